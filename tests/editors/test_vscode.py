import codecs
import json
import subprocess
import sys
import sysconfig
import zipfile
from dataclasses import fields
from pathlib import Path

import pytest

from evalset_lsp import __version__
from evalset_lsp.core.settings import Settings
from tests.editors import vscode
from tests.editors.harness import (
    EVALSET,
    eventually,
    hold_runs,
    replace,
    slow_project,
    travel_project,
    uipath_projects,
)
from tests.formats.uipath.cloud.harness import FakeUip, success
from tests.support.programs import EVALSET_LSP, adk_python, environment_with
from tests.support.projects import copy_example, write
from tests.support.stand_in import StandIn

STATUS = ".statusbar-item"


@pytest.fixture
def project(tmp_path):
    return travel_project(tmp_path)


def test_from_a_mistake_to_scores_a_diff_the_history_and_coverage(start_vscode, project):
    evalset = project / EVALSET
    replace(evalset, '"search_flights"', '"serch_flights"')
    code = start_vscode(project)
    code.command("Problems: Focus on Problems View")
    code.problems('No tool "serch_flights"')

    code.open(evalset)
    code.shows(STATUS, "agent: app", "config: eval_config.json", "ADK: 2.17.1")
    code.go_to(evalset, "rch_flights")
    code.fix('"search_flights"')
    code.problems()
    code.command("View: Toggle Panel Visibility")

    code.go_to(evalset, '_flight", "args": { "flight_id": "BA178"')
    code.press("Delete", times=len("_flight"))
    code.command("Trigger Suggest")
    code.shows(".suggest-widget .monaco-list-row.focused", "book_flight")
    code.keys.press("Enter")
    code.line('{ "name": "book_flight", "args": { "flight_id": "BA178", "seats": 3 } }')
    code.command("Show or Focus Hover")
    code.shows(".monaco-hover", "Book seats on a flight")
    code.keys.press("Escape")

    code.go_to(evalset, "{")
    code.lens("Run set")
    code.lens("Run case").click()
    code.line("search_then_book", "✗ trajectory 0.50 · response 0.97")
    code.shows(".test-error-content-widget", "was 2; expected 3")
    code.shows(".glyph-margin-widgets .codicon-testing-failed-icon")
    code.show_tests()
    code.test("search_then_book", "Failed").click()
    code.shows(".test-output-peek .editor.original .view-line", "seats: 3")
    code.shows(".test-output-peek .editor.modified .view-line", "seats: 2")
    code.shows(".test-output-peek .codicon-close").click()

    code.go_to(evalset, "3 } }")
    code.keys.press("Delete")
    code.keys.type("2")
    code.line("search_then_book", "re-scored")
    code.command("Evalset: Run Case at Cursor")
    code.lacks(".view-line", "re-scored")
    code.test("search_then_book", "Passed")
    code.go_to(evalset, "two seats")
    code.keys.type("just ")
    # Longer than VS Code lets a hint be by default.
    code.line("~ stale · ✓ trajectory 1.00", "response 0.97")

    code.command("Evalset: Export Run")
    code.pick("1 failed")
    code.pick("CSV")
    code.shows(".quick-input-widget .monaco-button", "OK").click()
    code.line("search_then_book", "tool_trajectory_avg_score")
    assert (project / "eval-results.csv").read_text().count("search_then_book") >= 2
    code.open(evalset)
    code.command("Evalset: Show Expected and Actual")
    code.shows(".monaco-diff-editor .editor.modified .view-line", "Response: I booked 2 seats")
    code.open(evalset)
    code.command("Evalset: Compare Runs")
    code.shows(".quick-input-box input[placeholder^='Compare which']")
    code.keys.press("Enter")
    code.shows(".quick-input-box input[placeholder^='With which']")
    code.pick("1 failed")
    code.preview("improved")
    code.command("Evalset: Show History")  # while a report is in front
    code.shows(".quick-input-box input[placeholder*='which']")
    code.keys.press("Escape")
    code.open(evalset)
    code.go_to(evalset, "{")
    code.lens("History").click()
    code.pick("1 failed")
    code.preview("Failures (1)")

    code.open(evalset)
    code.command("File: Save")
    code.lacks(".tab.dirty")
    replace(evalset, '"cancel_booking", "args"', '"book_flight", "args"')
    code.open(tools := project / "app/tools.py")
    code.go_to(tools, "def cancel_booking")
    code.lens("No case expects this")
    code.lens("Add a case for cancel_booking").click()
    code.line('"name": "cancel_booking"')
    code.command("Evalset: Show Tool Coverage")
    code.shows(".tab", "coverage.md")
    code.command("Evalset: Inspect Agent")
    code.shows(".tab", "tools.md")


def test_the_explorer_streams_cancels_debugs_and_keeps_incomplete_from_green(start_vscode, project):
    tools = project / "app/tools.py"
    gate = hold_runs(project)
    write(project, {"tests/none/eval_config.json": {"criteria": {}}})
    code = start_vscode(project)
    code.open(project / EVALSET)
    code.lens("Run set")
    code.show_tests()

    code.run_test("booking.evalset.json", "Run Test")
    code.command("Test: Show Output")
    code.shows(".xterm-rows", "\\x1b[31mwaiting at the gate")
    code.lens("Cancel run")
    code.command("Test: Cancel Test Run")
    code.test("cancel_booking", "Skipped")
    code.lacks(".test-explorer .monaco-list-row[aria-label*='(Passed)']", "booking.evalset.json")
    code.lens("Run set")
    gate.unlink()

    code.open(tools)
    code.go_to(tools, 'return {"flight_id": flight_id, "cancelled"')
    code.command("Debug: Toggle Breakpoint")
    code.run_test("cancel_booking", "Debug Test")
    code.shows(".debug-call-stack .stack-frame", "cancel_booking", "tools.py")
    code.shows(".debug-variables .expression", "flight_id", "'AF007'")
    code.command("Debug: Continue")
    code.lacks(".debug-toolbar")
    code.show_tests()
    code.test("cancel_booking", "Passed")

    code.open(project / EVALSET)
    code.shows(STATUS, "config: eval_config.json", "passed").click()
    code.pick("Choose Config")
    code.pick("tests/none/eval_config.json")
    code.shows(STATUS, "1 incomplete")  # scored again, by no criteria
    code.run_test("search_from_home", "Run Test")
    code.test("search_from_home", "Errored")
    code.shows(STATUS, "2 incomplete")


SET = "booking.evalset.json"
BOOK, HOME, CANCEL = "search_then_book", "search_from_home", "cancel_booking"


@pytest.fixture
def model():
    with StandIn() as model:
        model.slow(0.5)
        yield model


def asked(model, text):
    return sum(text in request.message for request in model.requests)


def test_a_set_is_green_only_if_every_case_is_and_current_whoever_ran_it(
    start_vscode, model, tmp_path
):
    project = slow_project(tmp_path, model)
    evalset = project / EVALSET
    code = start_vscode(project)
    code.open(evalset)
    code.lens("Run set")
    code.show_tests()

    with model.hang(when=lambda request: "Tokyo" not in request.message):
        code.run_test(SET, "Run Test")
        code.icons({HOME: "Passed", BOOK: "Running"})
        code.command("Test: Cancel Test Run")
        gap = "2 cases have no verdict"
        code.icons({SET: "Errored", HOME: "Passed", BOOK: "Skipped", gap: "Errored"})

    subprocess.run([EVALSET_LSP, "run", evalset], capture_output=True, check=False)
    red = {SET: "Failed", BOOK: "Failed", HOME: "Passed", CANCEL: "Passed"}
    code.icons(red)
    code.lacks(".test-explorer .monaco-list-row", "no verdict")
    code.test(BOOK).click()
    code.shows(".test-output-peek .editor.original .view-line", "seats: 3")
    code.shows(".test-output-peek .codicon-close").click()
    code.go_to(evalset, "{")

    for start_run in (lambda: code.run_test(SET, "Run Test"), code.lens("Rerun").click):
        with model.hang(when=lambda request: "London" in request.message) as hung:
            start_run()
            hung.wait()
            code.icons({BOOK: "Running", HOME: "Passed", CANCEL: "Passed"})
            code.command("Test: Cancel Test Run")
            code.icons(red)
    model.reset()
    with model.hang() as hung:
        code.command("Test: Rerun Failed Tests")
        hung.wait()
        code.command("Test: Cancel Test Run")
        code.icons(red)
    assert asked(model, "London") == len(model.requests)

    code.run_test(HOME, "Run Test")
    eventually(lambda: asked(model, "Tokyo") == 2)
    code.icons(red)
    code.test(BOOK).click()
    code.shows(".test-output-peek .editor.original .view-line", "seats: 3")
    code.shows(".test-output-peek .codicon-close").click()

    replace(evalset, '"seats": 3', '"seats": 2')
    replace(evalset, "Yes, book", "Book")
    code.icons({SET: "Failed, outdated", BOOK: "Failed, outdated", HOME: "Passed"})
    code.run_test(BOOK, "Run Test")
    green = dict.fromkeys((SET, BOOK, HOME, CANCEL), "Passed")
    code.icons(green)

    code.go_to(evalset, "any flights")
    code.keys.type("x")
    one_stale = green | {SET: "Errored, outdated", HOME: "Skipped, outdated"}
    code.icons(one_stale)
    code.keys.press("Control+z")
    code.icons(green)
    code.reload()
    code.show_tests()
    code.icons(green)

    replace(evalset, "any flights", "cheap flights")
    code.icons(one_stale)
    model.reset()
    code.run_test(CANCEL, "Run Test")
    eventually(lambda: model.usage["agent"]["calls"] == 2)
    code.icons(one_stale)
    code.command("Test: Rerun Last Run")
    eventually(lambda: model.usage["agent"]["calls"] == 4)
    code.icons(one_stale)
    assert asked(model, "cancel") == len(model.requests)
    code.reload()
    code.show_tests()
    code.icons(one_stale)

    replace(project / "app/agent.py", "You help", "You assist")
    code.icons(dict.fromkeys(green, "Skipped, outdated"))


def test_a_score_follows_edits_and_a_failure_is_debugged_with_no_model_call(
    start_vscode, model, tmp_path
):
    project = slow_project(tmp_path, model)
    evalset, tools = project / EVALSET, project / "app/tools.py"
    code = start_vscode(project)
    code.open(tools)
    code.go_to(tools, 'tool_context.state["bookings"] = ')
    code.command("Debug: Toggle Breakpoint")
    code.open(evalset)
    code.lens("Run set")
    code.show_tests()
    model.refuse(429, times=1)
    code.run_test(BOOK, "Run Test")
    code.shows(STATUS, "429")
    code.icons({BOOK: "Failed"})
    calls = len(model.requests)

    code.go_to(evalset, "3 } }")
    code.keys.press("Delete")
    code.keys.type("2")
    code.icons({BOOK: "Passed"})
    code.keys.type("4567", delay=250)
    code.icons({BOOK: "Failed"})
    code.shows(".monaco-editor.focused .view-line", '"seats": 24567')
    code.command("Test: Show Output")
    older = code.shows(".test-output-peek-tree .monaco-list-row", "older results").inner_text()
    assert int(older.split()[0]) <= 3  # the run and the pass, and not one for each key

    code.test(BOOK).click()
    code.shows(".editor.original .view-line", "seats: 24567")
    code.shows(".test-output-peek :text('Debug This Failure')")
    code.shows(".test-output-peek .codicon-close").click()
    code.test(BOOK).click(button="right")
    code.shows(".monaco-menu .action-item", "Debug This Failure").click(delay=200)
    code.shows(".debug-call-stack .stack-frame", "book_flight", "tools.py")
    code.keys.press("Shift+F5")
    code.lacks(".debug-toolbar")
    code.open(evalset)
    code.lacks(STATUS, "Running")
    code.lacks(".view-line", "replayed")

    code.go_to(evalset, "24567")  # VS Code saves before it debugs
    code.command("Quick Fix...")
    code.shows(".action-widget .monaco-list-row", "Accept the actual calls")
    code.keys.press("Enter")
    code.show_tests()
    code.icons({BOOK: "Passed"})
    code.open(evalset)
    code.command("Evalset: Show Trace")
    code.preview("book_flight")
    assert len(model.requests) == calls


def test_uipath_sets_are_fixed_and_run_here_and_in_the_cloud(start_vscode, tmp_path):
    smoke, in_cloud, uip = uipath_projects(tmp_path / "work")
    code = start_vscode(tmp_path / "work", settings={"evalset.uip": str(uip)})
    code.open(smoke)

    code.shows(".view-overlays .cdr[class*='squiggly']")
    code.go_to(smoke, 'ols": null')
    code.fix('"tools"')
    code.line('"tools": null')
    code.command("Evalset: Run Case at Cursor")
    code.line('"refund"', "✗ team 0.00")
    code.shows(".test-error-content-widget", "expected: sales")

    code.command("File: Save")
    code.lacks(".tab.dirty")
    replace(smoke, '"Please refund my last order"', "null")  # an error, which is marked on the id
    code.line('"refund"', "stale")
    code.lens("Run case").click()
    score = code.shows(".view-line span span", "✗ error").bounding_box()
    code.lacks(".test-error-content-widget", "expected: sales")
    label = code.shows(".test-error-content-widget .inner").bounding_box()
    assert label["y"] + label["height"] / 2 < score["y"]

    code.command("Testing: Focus on Test Explorer View")
    code.open(in_cloud)
    code.lens("Run in the cloud")
    code.command("Evalset: Run Set in UiPath's Cloud")
    code.line('"c2"', "• semantic 0.40")
    code.lens("History").click()
    code.shows(".quick-input-list .monaco-list-row", "2/2 scored", "mean 0.68")
    code.keys.press("Escape")
    code.lacks(".codelens-decoration a", "Run case")
    row = code.test("default.json")
    row.hover()
    assert row.get_by_role("button", name="Run Test").count() == 0
    code.command("Test: Show Output")
    code.shows(
        ".test-output-peek-tree .monaco-list-row:has(.codicon-testing-skipped-icon)", "farewell"
    )

    FakeUip(uip.parent).script(list=success("List", [], sleep=600))
    code.open(in_cloud)
    code.command("Evalset: Show Cloud Results")
    code.shows(STATUS, "Waiting for the service")
    code.command("Evalset: Cancel Runs")
    code.notification("cancelled")


def test_untrusted_it_checks_beside_the_built_in_json_support_but_runs_nothing(
    start_vscode, project
):
    evalset, marker = project / EVALSET, project / "executed"
    for name, real in {"server": EVALSET_LSP, "python": adk_python()}.items():
        write(project, {name: f'#!/bin/sh\necho {name} >> {marker}\nexec {real} "$@"\n'})
        (project / name).chmod(0o755)
    own = {"evalset.server.path": str(project / "server"), "evalset.python": "./python"}
    broken = project / "tests/eval/broken.evalset.json"
    text = b'{"eval_set_id": "broken", "eval_cases": [],}'
    write(project, {".vscode/settings.json": own, broken: codecs.BOM_UTF8 + text})
    code = start_vscode(project, settings={"security.workspace.trust.enabled": True})
    code.shows(STATUS, "Restricted Mode")

    code.command("Problems: Focus on Problems View")
    code.problems("byte order mark", "JSON allows no trailing comma", "empty-set")
    code.open(broken)
    code.problems("byte order mark", "Trailing comma", "empty-set")

    code.open(evalset)
    code.shows(STATUS, "ADK: 2.17.1")
    code.lens("Run case").click()
    code.notification("Trust this workspace").get_by_text("Manage Workspace Trust").click()
    code.shows(".workspace-trust-editor .monaco-button", "Trust")
    code.keys.press("Escape")
    assert not marker.exists()

    code.open(evalset)
    code.command("Testing: Focus on Test Explorer View")
    code.run_test("booking.evalset.json", "Run Test")
    code.dialog("Trust Folder & Continue")
    code.line("✗ trajectory 0.50")
    code.shows(f"{STATUS} [aria-label*='run with {project / 'python'}']")
    assert set(marker.read_text().split()) == {"server", "python"}


def test_it_installs_the_server_it_carries_and_manages_files(start_vscode, project, tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/python3").symlink_to(Path(sys.executable).resolve())
    environment = {
        "PATH": f"{tmp_path / 'bin'}:/usr/bin:/bin",
        # The wheel's dependencies are borrowed, so that no registry is asked.
        "PYTHONPATH": sysconfig.get_path("purelib"),
        **dict.fromkeys(("PIP_NO_INDEX", "PIP_NO_DEPS", "PIP_IGNORE_INSTALLED", "UV_OFFLINE"), "1"),
    }
    code = start_vscode(project, settings={"evalset.server.path": ""}, environment=environment)

    code.notification("Evalset needs its language server").get_by_text(
        "Install", exact=True
    ).click()
    code.open(project / EVALSET)
    code.lens("Run set", "agent: app")
    assert list(tmp_path.glob(f"home/**/site-packages/evalset_lsp-{__version__}.dist-info"))

    # An update leaves alone the copy that another window may be running.
    [receipt] = tmp_path.glob("home/**/globalStorage/*/installed")
    replace(receipt, __version__, "0.0.1")
    code.command("Evalset: Restart Server")
    eventually(lambda: __version__ in receipt.read_text())
    assert len(list(receipt.parent.glob("server-*/bin/evalset-lsp"))) == 2
    code.command("Evalset: Add Set")
    code.answer("Name the new set", "refunds")
    code.shows(".tab.active", "refunds.evalset.json")
    code.shows(STATUS, "agent: app")
    code.command("Evalset: Add Case")
    code.answer("Name the new case", "lost_luggage")
    code.line('"eval_id": "lost_luggage"')
    code.shows(STATUS, "selected")
    code.command("Evalset: Remove Case at Cursor")
    code.lacks(".view-line", "lost_luggage")
    code.command("Evalset: Remove Set")
    code.shows(".monaco-dialog-box .monaco-button", "Delete").click()
    eventually(lambda: not list(project.rglob("refunds.evalset.json")))

    write(project, {".vscode/settings.json": {"evalset.server.path": "/bin/false"}})
    code.notification("The server /bin/false did not start")
    code.lacks(".notification-list-item", "connection")


def test_each_folder_gets_the_selected_interpreter_unless_it_sets_one(
    start_vscode, extensions, tmp_path
):
    """The Python extension cannot be installed offline, so a stand-in offers its API."""
    selected = environment_with("google_adk-1.40.0", tmp_path / "environment")
    manifest = {"name": "python", "publisher": "ms-python", "version": "1.0.0", "main": "main.js"}
    manifest |= {"engines": {"vscode": "^1.93.0"}, "activationEvents": []}
    stand_in = f"""
        const uri = {{ fsPath: {json.dumps(str(selected))} }};
        exports.activate = () => ({{
          environments: {{
            getActiveEnvironmentPath: () => ({{ id: "selected" }}),
            resolveEnvironment: async () => ({{ executable: {{ uri }} }}),
            onDidChangeActiveEnvironmentPath: () => ({{ dispose() {{}} }}),
          }},
        }});
    """
    with zipfile.ZipFile(tmp_path / "python.vsix", "w") as vsix:
        vsix.writestr("extension/package.json", json.dumps(manifest))
        vsix.writestr("extension/main.js", stand_in)
    for each in (tmp_path / "python.vsix", extensions.parent / vscode.VSIX.name):
        vscode.install(tmp_path / "home", tmp_path / "extensions", each)
    releases = {"selected": "1.40.0", "pyproject": "1.20.0", "setting": "2.17.1"}
    folders = {name: copy_example("adk-travel", tmp_path / name) for name in releases}
    files = {
        folders["pyproject"] / "pyproject.toml": (
            f"[tool.evalset-lsp]\npython = '{adk_python('1.20.0')}'"
        ),
        folders["setting"] / ".vscode/settings.json": {"evalset.python": str(adk_python())},
        "all.code-workspace": {
            "folders": [{"name": name, "path": str(path)} for name, path in folders.items()]
        },
    }
    code = start_vscode(
        write(tmp_path, files) / "all.code-workspace", extensions=tmp_path / "extensions"
    )

    for name, release in releases.items():
        code.open(folders[name] / EVALSET)
        code.shows(STATUS, f"ADK: {release}")
    code.command("Testing: Focus on Test Explorer View")
    for name in releases:
        code.test(f"{name} › booking.evalset.json")


def test_the_manifest_matches_the_server():
    manifest = json.loads((vscode.EXTENSION / "package.json").read_text())
    offered = manifest["contributes"]["configuration"]["properties"]

    assert manifest["version"] == __version__
    for field in fields(Settings):
        assert offered[f"evalset.{field.name}"]["default"] in (None, "", {}, [])
