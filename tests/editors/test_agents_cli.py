"""From a mistake in a YAML config to a graded dataset, in each editor."""

import pytest

from tests.editors.harness import replace
from tests.support.agents_cli import CONFIG, DATASET, library_project


@pytest.fixture
def project(tmp_path):
    project = library_project(tmp_path)
    replace(project / CONFIG, "  - brevity\n", "  - brevty  # short\n")
    replace(project / DATASET, "We have 2", "We have 3")
    return project


def test_neovim(start_neovim, project, agents_cli_variables):
    nvim = start_neovim(project)
    nvim.lua("for name, value in pairs(...) do vim.env[name] = value end", agents_cli_variables)
    nvim.command(f"edit {CONFIG}")
    nvim.row("brevty", sign="E")
    nvim.go_to("brevty")
    nvim.complete("cwbre", "brevity")
    nvim.until(lambda: "  - brevity  # short" in nvim.text() and not nvim.diagnostics())
    nvim.command("write")

    nvim.command(f"edit {DATASET}")
    nvim.row("▶ Run set", "config: eval_config.yaml")
    nvim.command("Evalset set")
    nvim.row("on_the_shelf", "✗ same_reply 0.00", sign="✗")
    nvim.row("remembers_the_title", "✓ same_reply 1.00", sign="✓")

    nvim.command("%s/We have 3/We have 2/")
    nvim.row("on_the_shelf", "stale", sign="~")
    nvim.command("Evalset rescore")
    nvim.row("on_the_shelf", "✓ same_reply 1.00", sign="✓")


def test_vscode(start_vscode, project, agents_cli_variables, tmp_path):
    code = start_vscode(project, environment=agents_cli_variables)
    code.open(project / CONFIG)
    code.command("View: Focus Problems")
    code.problems('There is no metric "brevty"', "cannot be graded")
    code.open(project / CONFIG)
    code.go_to(project / CONFIG, "brevty")
    code.fix('Change to "brevity"')
    code.line("- brevity # short")
    code.problems()
    code.command("File: Save")

    code.open(project / DATASET)
    code.lens("Run set").click()
    code.line("on_the_shelf", "✗ same_reply 0.00")
    code.show_tests()
    code.icons({"on_the_shelf": "Failed", "remembers_the_title": "Passed"})

    replace(project / DATASET, "We have 3", "We have 2")
    code.line("on_the_shelf", "stale")
    code.lens("Re-score").click()
    code.line("on_the_shelf", "✓ same_reply 1.00")
    code.icons({"on_the_shelf": "Passed"})
