"""What a new user meets in each editor: prompts, choices, colours and pickers."""

import json
import os
import subprocess

import pytest

from tests.editors.harness import (
    EVALSET,
    contrast,
    eventually,
    hue,
    replace,
    slow_project,
    travel_project,
)
from tests.formats.adk.conversations.desk import without_evals
from tests.support.programs import EVALSET_LSP, adk_python
from tests.support.projects import write
from tests.support.stand_in import StandIn

STATUS = ".statusbar-item"
ROW = ".quick-input-list .monaco-list-row"
STEP = ".getting-started-step"
STRICT = {"tests/eval/strict.json": {"criteria": {"response_match_score": 1.0}}}
OTHER = "tests/eval/evalsets/other.evalset.json"
COMMENT = "# Keep this comment.\n"
HUES = {"response 0.82": "green", "✗ trajectory": "red", "~ stale": "amber"}


@pytest.fixture
def model():
    with StandIn() as model:
        model.slow(0.5)
        yield model


def script(path, text):
    write(path.parent, {path.name: f"#!/bin/sh\n{text}\n"})
    path.chmod(0o755)
    return path


def repository(folder, model):
    """Two projects whose sets have one name. The first has a second set and a second config."""
    first, second = slow_project(folder / "first", model), travel_project(folder / "second")
    write(first, STRICT | {OTHER: {"eval_set_id": "other", "eval_cases": []}})
    replace(first / "pyproject.toml", "[project]", f"{COMMENT}[project]")
    (folder / ".git").mkdir()
    return first, second


def assert_saved(project):
    """The command line runs one set with the chosen config, and the other as before."""
    eventually(lambda: "strict.json" in (project / "pyproject.toml").read_text())
    assert (project / "pyproject.toml").read_text().startswith(COMMENT)
    doctor = subprocess.run([EVALSET_LSP, "doctor", "--format=json", project], capture_output=True)
    sets = json.loads(doctor.stdout)["sets"]
    configs = [each["value"] for one in sets for each in one["found"] if each["name"] == "config"]
    assert configs == ["strict.json", "eval_config.json"]


def assert_told_apart(editor):
    eventually(lambda: {text: hue(editor.colours(text)[0]) for text in HUES} == HUES)
    eventually(lambda: all(contrast(*editor.colours(text)) >= 4.5 for text in HUES))


def test_vscode_leads_from_no_server_set_or_environment_to_a_recorded_case(start_vscode, tmp_path):
    site = write(tmp_path / "site", {"package.json": {"name": "site"}})
    with_set, without_set = (
        travel_project(tmp_path),
        write(without_evals(tmp_path), {"uv.lock": ""}),
    )
    # The real uv would ask a registry.
    uv = script(tmp_path / "bin/uv", f'echo "$@" > asked; ln -s {adk_python().parents[1]} .venv')
    path = {"PATH": f"{uv.parent}{os.pathsep}/usr/bin{os.pathsep}/bin"}
    code = start_vscode(site, settings={"evalset.server.path": ""}, environment=path)
    code.open(site / "package.json")
    code.log("No server was found.")
    code.page.wait_for_timeout(1000)
    code.lacks(".notification-list-item", "Evalset")
    code.lacks(STATUS, "Evalset")

    code.open_folder(with_set)
    code.notification("Evalset needs its language server").get_by_text("Don't Ask Again").click()
    code.page.wait_for_timeout(1000)  # for the answer to be stored
    code.open_folder(with_set)
    prompt = code.shows(STATUS, "install the server")
    code.lacks(".notification-list-item", "Evalset")
    prompt.click()
    code.notification("Evalset needs its language server")

    code.open_folder(without_set)
    code.command("Testing: Focus on Test Explorer View")
    code.shows(".welcome-view .monaco-button", "Install Server")
    # As a batch file, it is started through the shell.
    shim = script(tmp_path / "my tools/evalset-lsp.cmd", f'exec {EVALSET_LSP} "$@"')
    write(without_set, {".vscode/settings.json": {"evalset.server.path": str(shim)}})
    link = code.shows(".welcome-view", "no eval set yet").get_by_text("walkthrough")
    # VS Code takes up to five seconds after a reload to learn of a walkthrough.
    eventually(lambda: link.click(delay=500) or code.find(STEP, "Create a set").count())
    code.lacks(STEP, "Get the language server")
    code.shows(".welcome-view .monaco-button", "Create First Set").click()

    code.test("No Python environment was found")
    code.shows(STATUS, "No Python environment was found").click()
    code.shows(".monaco-dialog-box", "Run `uv sync`")
    code.dialog("Run in Terminal")
    code.shows(f"{STATUS} [aria-label*='run with {without_set / '.venv/bin/python'}']")
    assert (without_set / "asked").read_text() == "sync\n"
    code.lacks(STATUS, "No Python environment")
    code.command("Evalset: Doctor")
    code.line("interpreter: .venv/bin/python, because it is in the project")
    code.line("package manager: uv")

    code.open(next(without_set.rglob("*.evalset.json")))
    code.lens("Run set")
    code.command("Evalset: Record Case")
    code.answer("Message 1", "A100 is broken.")
    code.line("desk: I opened a ticket")
    code.answer("Message 2", "Is there a warranty?")
    code.line("policy_expert")
    code.answer("Message 3", "")
    code.notification('Saved 2 turns as "a100_is_broken"')
    code.shows(STATUS, "1/1 passed")


def test_vscode_through_a_day_in_a_repository(start_vscode, model, tmp_path):
    project, second = repository(tmp_path / "work", model)
    evalset = project / EVALSET
    code = start_vscode(tmp_path / "work", viewport={"width": 1500, "height": 1900})
    code.command("Evalset: Go to Set")
    code.shows(ROW, f"second/{second.name}/{EVALSET}")
    code.pick(f"first/{project.name}/{EVALSET}")
    code.lens("Run set")  # VS Code drops its request for lenses if the editor loses the focus
    code.command("Testing: Focus on Test Explorer View")
    code.test("second › booking.evalset.json")
    code.command("Evalset: Export Run")
    code.notification("has not been run yet")

    with model.hang(when=lambda request: "Tokyo" not in request.message):
        code.lens("Run set").click()
        code.line("search_from_home", "✓ trajectory")
        code.lens("Cancel run").click()
        rest = code.lens("Run the remaining 2 cases")
    model.reset()
    rest.click()
    code.line("2/3 passed", "1 failed")
    assert not any("Tokyo" in request.message for request in model.requests)

    replace(evalset, "Please cancel", "Cancel")
    for theme, kind in (("Dark Modern", "vs-dark"), ("Light Modern", "vs")):
        write(tmp_path / "work", {".vscode/settings.json": {"workbench.colorTheme": theme}})
        code.shows(f".monaco-workbench.{kind}")
        assert_told_apart(code)

    code.command("Evalset: Choose Config")
    code.shows(ROW, "eval_config.json", "current")
    code.pick("strict.json")
    code.shows(STATUS, "config: strict.json")
    code.lens("Save choice in pyproject.toml").click()
    assert_saved(project)
    code.command("Evalset: Choose Config")
    code.shows(ROW, "strict.json", "current")
    code.keys.press("Escape")

    # VS Code guesses "search_then_book" and the like from the file's other values.
    code.go_to(evalset, 'cancel_booking", "args"')
    code.press("Delete", times=len("cancel_booking"))
    code.command("Trigger Suggest")
    code.shows(".suggest-widget .monaco-list-row.focused", "tool")
    code.keys.press("Escape")
    code.go_to(evalset, '{ "name": "search_flights"')
    code.keys.type(", ")
    code.press("ArrowLeft", times=2)
    code.command("Trigger Suggest")
    code.shows(".suggest-widget .monaco-list-row", "search_flights", "tool call").click()
    code.keys.type("Fin", delay=100)
    code.page.wait_for_timeout(1000)  # in which a guess would be offered
    code.keys.press("Tab")
    code.keys.type("CDG")
    code.line('"origin": "Fin"')
    code.line('"destination": "CDG"')

    replace(project / "app/.env", "GOOGLE_API_KEY", "OTHER_KEY")
    code.shows(STATUS, "GOOGLE_API_KEY is not set")


def test_neovim_through_a_day_in_a_repository(start_neovim, model, tmp_path):
    project, second = repository(tmp_path / "work", model)
    (project / ".venv").rename(tmp_path / "environment")
    write(project, {"poetry.lock": ""})
    nvim = start_neovim(project)
    nvim.command(f"edit {EVALSET}")
    nvim.row("! No Python environment was found", "`poetry install`")
    (tmp_path / "environment").rename(project / ".venv")
    nvim.until(lambda: "No Python environment" not in nvim.screen())

    with model.hang(when=lambda request: "Tokyo" not in request.message):
        nvim.command("Evalset set")
        nvim.row("search_from_home", "✓ trajectory")
        nvim.command("Evalset cancel")
        nvim.row("Run the remaining 2 cases")
    nvim.choose_next("Run the remaining")
    nvim.lua("vim.lsp.codelens.run()")
    nvim.row("2/3 passed", "1 failed")

    nvim.command("%s/Please cancel/Cancel/")
    nvim.command("set termguicolors")
    for background in ("dark", "light"):
        nvim.command(f"set background={background}")
        assert_told_apart(nvim)
    nvim.lua("vim.lsp.inlay_hint.enable(false)")
    nvim.until(lambda: "trajectory 1.00" not in nvim.screen())
    nvim.command("write")

    nvim.command("set columns=220")  # for all of the set's lenses
    nvim.choose_next("strict.json")
    nvim.command("Evalset config")
    nvim.row("config: strict.json", "Save choice in pyproject.toml")
    nvim.command("Evalset save-choice")
    assert_saved(project)
    nvim.lua("vim.ui.select = function(items) vim.g.offered = items[1].label end")
    nvim.command("Evalset agent")
    nvim.until(lambda: nvim.api.vars.get("offered") == "app (current)")

    replace(project / "app/.env", "GOOGLE_API_KEY", "OTHER_KEY")
    nvim.row("! GOOGLE_API_KEY is not set", "app/.env")
    nvim.command("Evalset doctor")
    nvim.row("package manager: poetry")
    nvim.row("✗ tests/eval/evalsets/other.evalset.json")
    nvim.command("close")

    nvim.choose_next(f"second/{second.name}/{EVALSET}")
    nvim.command("Evalset list sets")
    nvim.until(lambda: nvim.api.current.buffer.name == str(second / EVALSET))
