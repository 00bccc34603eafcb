# Copy to .github/workflows/evals.yml. docs/ci.md explains it.
name: Evals

on: pull_request

permissions:
  contents: read

# A new push makes the run of the last one pointless, and it costs model calls.
concurrency:
  group: evals-${{ github.ref }}
  cancel-in-progress: true

jobs:
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    outputs:
      has-summary: ${{ steps.summary.outputs.written }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: astral-sh/setup-uv@v7
      # evalset-lsp is one of the project's development dependencies.
      - name: Install
        run: uv sync --locked
      - name: Check
        run: uv run evalset-lsp check --format github
      # Pull requests from forks and from Dependabot get no secrets, so they are only checked.
      - name: Gate
        if: >-
          github.event.pull_request.head.repo.full_name == github.repository
          && github.actor != 'dependabot[bot]'
        env:
          GOOGLE_API_KEY: ${{ secrets.GOOGLE_API_KEY }}
          LABEL: ${{ github.head_ref }}
        run: >-
          uv run evalset-lsp run --baseline evals-baseline.json --label="$LABEL"
          --format markdown --output "$RUNNER_TEMP/summary.md"
      - name: Summary
        id: summary
        if: ${{ !cancelled() }}
        run: |
          if [ -s "$RUNNER_TEMP/summary.md" ]; then
            cat "$RUNNER_TEMP/summary.md" >> "$GITHUB_STEP_SUMMARY"
            echo written=true >> "$GITHUB_OUTPUT"
          fi
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() && steps.summary.outputs.written }}
        with:
          name: evals-summary
          path: ${{ runner.temp }}/summary.md
          overwrite: true
          retention-days: 7

  # A job of its own, so that the token that can write never meets the pull request's code.
  comment:
    needs: gate
    if: ${{ !cancelled() && needs.gate.outputs.has-summary }}
    runs-on: ubuntu-latest
    timeout-minutes: 5
    permissions:
      pull-requests: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          name: evals-summary
      - name: Comment
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
          NUMBER: ${{ github.event.pull_request.number }}
        run: gh pr comment "$NUMBER" --body-file summary.md --edit-last --create-if-none
