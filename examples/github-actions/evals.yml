# Copy to .github/workflows/evals.yml, and require the check `gate`. docs/ci.md explains it.
name: Evals

on:
  pull_request:
    types: [opened, reopened, synchronize, labeled, unlabeled]
  push:
    branches: [main]
  workflow_dispatch:

permissions:
  contents: read

# A new push makes the run of the last one pointless, and it costs model calls.
concurrency:
  group: evals-${{ github.ref }}
  cancel-in-progress: true

env:
  BASELINE: evals-baseline.json

jobs:
  # Never skip it for a pull request: GitHub counts a skipped check as passed.
  gate:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    timeout-minutes: 30
    outputs:
      has-summary: ${{ steps.summary.outputs.written }}
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: astral-sh/setup-uv@v7
      # evalset-lsp is one of the project's development dependencies.
      - name: Install
        run: uv sync --locked
      - name: Check
        run: uv run evalset-lsp check --format github
      - name: Gate
        env:
          GOOGLE_API_KEY: ${{ secrets.GOOGLE_API_KEY }}
          BASE: ${{ github.base_ref }}
          LABEL: ${{ github.head_ref }}
          ACCEPT_WEAKER: ${{ contains(github.event.pull_request.labels.*.name, 'accept-weaker') }}
        run: |
          base=$(git merge-base HEAD "origin/$BASE")
          flags=()
          # Until the base branch has a baseline, every case has to pass.
          if [ -n "$(git ls-tree "$base" -- "$BASELINE")" ]; then
            flags+=(--baseline "$base:$BASELINE")
            if [ "$ACCEPT_WEAKER" = true ]; then flags+=(--accept-weaker); fi
          fi
          uv run evalset-lsp run "${flags[@]}" --label="$LABEL" \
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
    if: >-
      !cancelled() && needs.gate.outputs.has-summary
      && github.event.pull_request.head.repo.full_name == github.repository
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
          ISSUES: repos/${{ github.repository }}/issues
          NUMBER: ${{ github.event.pull_request.number }}
        run: |
          set -o pipefail
          # Other workflows comment as the same user, so ours is known by its first line.
          export MARK='<!-- evalset-lsp -->'
          { echo "$MARK"; echo; cat summary.md; } > comment.md
          ours=$(gh api --paginate "$ISSUES/$NUMBER/comments" | jq --slurp '
            add | map(select(.user.login == "github-actions[bot]" and (.body | startswith(env.MARK))))
            | last.id // empty')
          if [ -n "$ours" ]; then
            gh api --silent --method PATCH "$ISSUES/comments/$ours" --field body=@comment.md
          else
            gh api --silent --method POST "$ISSUES/$NUMBER/comments" --field body=@comment.md
          fi

  measure:
    if: github.event_name != 'pull_request'
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: astral-sh/setup-uv@v7
      - name: Install
        run: uv sync --locked
      - name: Measure
        env:
          GOOGLE_API_KEY: ${{ secrets.GOOGLE_API_KEY }}
          BEFORE: ${{ github.event.before }}
        run: |
          new="$RUNNER_TEMP/baseline.json"
          flags=(--label="$GITHUB_REF_NAME" --format json --output "$new")
          if [ -n "$BEFORE" ] && git cat-file -e "$BEFORE:$BASELINE" 2>/dev/null; then
            # A regression that was merged must not become a known failure by itself.
            uv run evalset-lsp run --baseline "$BEFORE:$BASELINE" --accept-weaker "${flags[@]}"
          else
            # The first one, or one asked for by hand: what fails now is a known failure.
            uv run evalset-lsp run "${flags[@]}" || jq --exit-status '
              .state == "completed" and all(.cases[].status; . != "error" and . != "incomplete")
            ' "$new"
          fi
      - uses: actions/upload-artifact@v4
        with:
          name: evals-baseline
          path: ${{ runner.temp }}/baseline.json
          overwrite: true
          retention-days: 7

  refresh:
    needs: measure
    runs-on: ubuntu-latest
    timeout-minutes: 5
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
        with:
          # A protected branch needs the token of someone who may push to it.
          token: ${{ secrets.BASELINE_TOKEN || github.token }}
      - uses: actions/download-artifact@v5
        with:
          name: evals-baseline
          path: ${{ runner.temp }}
      - name: Commit
        run: |
          cp "$RUNNER_TEMP/baseline.json" "$BASELINE"
          git add "$BASELINE"
          git -c user.name='github-actions[bot]' -c user.email=github-actions@users.noreply.github.com \
            commit --message 'Refresh the eval baseline [skip ci]'
          git push
