"""Journeys in VS Code. A window takes longer to open than most of them, so they share one."""

import functools
import os
import re
import shutil
import subprocess
from contextlib import ExitStack

import pytest

from tests.api import harness as desk
from tests.editors import vscode
from tests.editors.harness import (
    EVALSET,
    assert_saved,
    assert_told_apart,
    cheaper_model_is_worse,
    eventually,
    gates_project,
    hold_runs,
    hue,
    library_project,
    orders_project,
    replace,
    repository,
    slow_project,
    travel_project,
    uipath_projects,
)
from tests.editors.panel import Panel
from tests.editors.vscode import LENS, PINNED, ROW, STATUS
from tests.formats.uipath.cloud.harness import FakeUip, success
from tests.support.agents_cli import CONFIG, DATASET
from tests.support.programs import EVALSET_LSP
from tests.support.projects import write

SET = "booking.evalset.json"
SETTINGS = ".vscode/settings.json"
BOOK, HOME, CANCEL = "search_then_book", "search_from_home", "cancel_booking"


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    return write(tmp_path_factory.mktemp("workspace"), {"notes.json": {}, SETTINGS: {}})


@pytest.fixture(scope="module")
def windows(browser, extensions, workspace, agents_cli_variables, tmp_path_factory):
    """Gives the open window, or a new one once a test has failed and left it in any state."""
    with ExitStack() as stack:

        @functools.lru_cache(maxsize=1)
        def after(failures):
            stack.close()
            home, variables = tmp_path_factory.mktemp("home"), agents_cli_variables
            code = stack.enter_context(
                vscode.window(browser, home, extensions, workspace, environment=variables)
            )
            code.open(workspace / "notes.json")  # which starts the extension
            return code

        yield after


@pytest.fixture
def folder(workspace, tmp_path):
    """The test's part of the workspace."""
    (own := workspace / tmp_path.name).mkdir()
    yield own
    shutil.rmtree(own, ignore_errors=True)
    write(workspace, {SETTINGS: {}})


@pytest.fixture
def code(windows, folder, request):
    failures = request.session.testsfailed
    code = windows(failures)
    code.command("Testing: Focus on Test Explorer View")
    code.lacks(".test-explorer .monaco-list-row")  # the sets of the test before
    yield code
    if request.session.testsfailed == failures:
        code.tidy(folder)


@pytest.fixture
def project(folder):
    return travel_project(folder)


def test_from_a_mistake_to_scores_a_diff_the_history_and_coverage(code, project, workspace):
    evalset = project / EVALSET
    replace(evalset, '"search_flights"', '"serch_flights"')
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
    code.click_lens("Run case")
    code.line("search_then_book", '✗ trajectory 0.50: "seats" was 2; expected 3')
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
    assert (workspace / "eval-results.csv").read_text().count("search_then_book") >= 2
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
    code.click_lens("History")
    code.pick("1 failed")
    code.preview("Failures (1)")

    code.open(evalset)
    code.command("File: Save")
    code.lacks(".tab.dirty")
    code.change(evalset, '"cancel_booking", "args"', '"book_flight", "args"')
    code.open(tools := project / "app/tools.py")
    code.go_to(tools, "def cancel_booking")
    code.lens("No case expects this")
    code.click_lens("Add a case for cancel_booking")
    code.line('"name": "cancel_booking"')
    code.command("Evalset: Show Tool Coverage")
    code.shows(".tab", "coverage.md")
    code.command("Evalset: Inspect Agent")
    code.shows(".tab", "tools.md")


def test_the_explorer_streams_cancels_debugs_and_keeps_incomplete_from_green(code, project):
    tools = project / "app/tools.py"
    gate = hold_runs(project)
    write(project, {"tests/none/eval_config.json": {"criteria": {}}})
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


def asked(model, text):
    return sum(text in request.message for request in model.requests)


def test_a_set_is_green_only_if_every_case_is_and_current_whoever_ran_it(
    code, model, folder, agents_cli_variables
):
    project = slow_project(folder, model)
    evalset = project / EVALSET
    code.open(evalset)
    code.lens("Run set")
    code.show_tests()

    with model.hang(when=lambda request: "Tokyo" not in request.message):
        code.run_test(SET, "Run Test")
        code.icons({HOME: "Passed", BOOK: "Running"})
        code.command("Test: Cancel Test Run")
        gap = "2 cases have no verdict"
        code.icons({SET: "Errored", HOME: "Passed", BOOK: "Skipped", gap: "Errored"})

    shell = os.environ | agents_cli_variables  # the window's, of which ADK reads some
    subprocess.run([EVALSET_LSP, "run", evalset], capture_output=True, check=False, env=shell)
    red = {SET: "Failed", BOOK: "Failed", HOME: "Passed", CANCEL: "Passed"}
    code.icons(red)
    code.lacks(".test-explorer .monaco-list-row", "no verdict")
    code.test(BOOK).click()
    code.shows(".test-output-peek .editor.original .view-line", "seats: 3")
    code.shows(".test-output-peek .codicon-close").click()
    code.go_to(evalset, "{")

    for start_run in (lambda: code.run_test(SET, "Run Test"), lambda: code.click_lens("Rerun")):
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
    code.change(evalset, "Yes, book", "Book")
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

    code.change(evalset, "any flights", "late flights")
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
    code.shows(STATUS, "agent:")
    code.show_tests()
    code.icons(one_stale)
    code.change(evalset, "late flights", "any flights")
    code.icons(green)
    code.change(evalset, "any flights", "cheap flights")
    code.icons(one_stale)
    code.change(evalset, "cheap flights", "any flights")
    code.icons(green)

    replace(project / "app/agent.py", "You help", "You assist")
    code.icons(dict.fromkeys(green, "Skipped, outdated"))


def test_a_score_follows_edits_and_a_failure_is_debugged_with_no_model_call(code, model, folder):
    project = slow_project(folder, model)
    evalset, tools = project / EVALSET, project / "app/tools.py"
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
    code.command("Test: Clear All Results")
    code.icons({BOOK: "Failed"})
    calls = len(model.requests)

    code.go_to(evalset, "3 } }")
    code.keys.press("Delete")
    code.keys.type("2")
    code.icons({BOOK: "Passed"})
    code.press("Control+ArrowDown", times=16)
    code.shows(PINNED, '"eval_cases"')
    code.keys.type("4567", delay=250)
    code.icons({BOOK: "Failed"})
    code.shows(".monaco-editor.focused .view-line", '"seats": 24567')
    code.shows(".test-error-content-widget", "was 2; expected 24567")
    code.shows(PINNED, '"conversation"')
    assert not re.search("[✓✗]|passed|stale", str(code.find(PINNED).all_inner_texts()))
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


def test_uipath_sets_are_fixed_and_run_here_and_in_the_cloud(code, folder, workspace):
    smoke, in_cloud, uip = uipath_projects(folder)
    write(workspace, {SETTINGS: {"evalset.uip": str(uip)}})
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
    code.lens("Run 1 outdated")
    # An error, which is marked on the id.
    code.change(smoke, '"Please refund my last order"', "null")
    code.line('"refund"', "stale")
    code.lacks(LENS, "outdated")  # now that is the whole set
    # While lenses are redrawn, the topmost is the next case's.
    eventually(lambda: code.find(LENS, "Run case").count() == 2)
    code.click_lens("Run case")
    code.line('"refund"', "✗ Input does not match")
    code.lacks(".test-error-content-widget")  # which would only repeat that line

    code.command("Testing: Focus on Test Explorer View")
    code.open(in_cloud)
    code.lens("Run in the cloud")
    code.command("Evalset: Run Set in UiPath's Cloud")
    code.line('"c2"', "• semantic 0.40")
    code.click_lens("History")
    code.shows(".quick-input-list .monaco-list-row", "2/2 scored", "mean 0.68")
    code.keys.press("Escape")
    code.lacks(LENS, "Run case")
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


def test_from_a_mistake_in_yaml_to_a_graded_dataset(code, folder):
    project = library_project(folder)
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
    code.click_lens("Run set")
    code.line("on_the_shelf", "✗ same_reply 0.00")
    code.show_tests()
    code.icons({"on_the_shelf": "Failed", "remembers_the_title": "Passed"})

    code.change(project / DATASET, "We have 3", "We have 2")
    code.line("on_the_shelf", "stale")
    code.click_lens("Re-score")
    code.line("on_the_shelf", "✓ same_reply 1.00")
    code.icons({"on_the_shelf": "Passed"})


def test_through_a_day_in_a_repository(code, model, folder, workspace):
    project, second = repository(folder, model)
    evalset = project / EVALSET
    code.page.set_viewport_size({"width": 1500, "height": 1900})
    code.test("second › booking.evalset.json")
    code.command("Evalset: Go to Set")
    code.shows(ROW, f"second/{second.name}/{EVALSET}")
    code.pick(f"first/{project.name}/{EVALSET}")
    code.lens("Run set")  # VS Code drops its request for lenses if the editor loses the focus
    code.command("Evalset: Export Run")
    code.notification("has not been run yet")

    with model.hang(when=lambda request: "Tokyo" not in request.message):
        code.click_lens("Run set")
        code.line("search_from_home", "✓ trajectory")
        code.click_lens("Cancel run")
        code.lens("Run the remaining 2 cases")
    code.lacks(LENS, "outdated")
    model.reset()
    code.click_lens("Run the remaining 2 cases")
    code.line("✗ 2 passed · 1 failed")
    assert not any("Tokyo" in request.message for request in model.requests)

    code.change(evalset, "Please cancel", "Cancel")
    for theme, kind in (("Dark Modern", "vs-dark"), ("Light Modern", "vs")):
        write(workspace, {SETTINGS: {"workbench.colorTheme": theme}})
        code.shows(f".monaco-workbench.{kind}")
        assert_told_apart(code)
        assert hue(code.colour_before("response 0.82")) == "grey"  # the comma

    code.command("Evalset: Choose Config")
    code.shows(ROW, "eval_config.json", "current")
    code.pick("strict.json")
    code.shows(STATUS, "config: strict.json")
    code.click_lens("Save choice in pyproject.toml")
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


def test_tools_are_mocked_in_one_step_and_a_recording_asks(code, folder):
    project = orders_project(folder)
    evalset = project / "orders/regression.evalset.json"
    replace(project / "pyproject.toml", '"open_ticket", "issue_refund"', '"open_ticket"')
    code.open(evalset)
    code.lens("Run set", "runs for real: issue_refund")
    code.go_to(evalset, "eval_set_id")
    code.fix('Mock "issue_refund"')
    code.lacks(".codelens-decoration", "runs for real")
    eventually(lambda: '"issue_refund"' in (project / "pyproject.toml").read_text())
    code.click_lens("Run case")
    code.line('"refund"', "mocked issue_refund")

    code.command("Evalset: Record Case")
    panel = Panel(code)
    panel.say("Refund A200.")
    panel.shows("footer", "Confirm issue_refund")
    panel.click("Approve")
    panel.answer("Type its result", '{"refund_id": "r7", "amount": 60}')
    panel.shows(".message", "I refunded $60, as r7.")
    panel.answer("Save", "")
    code.notification('Saved 1 turn as "refund_a200"')
    code.command("View: Close All Editor Groups")
    assert not (project / "desk.sqlite").exists()


def test_a_tool_is_renamed_in_python_and_the_set_and_one_undo_restores_all(code, folder):
    project = orders_project(folder)
    evalset = project / "orders/regression.evalset.json"
    others = ("orders/tools.py", "orders/agent.py", "orders/model.py", "pyproject.toml")
    before = {path: path.read_text() for path in (evalset, *(project / each for each in others))}

    def on_disk():
        return {path: path.read_text() for path in before}

    code.open(evalset)
    code.lens("Run set")
    code.go_to(evalset, 'issue_refund"')
    code.keys.press("F2")
    code.shows(".rename-box input").fill("pay_back")
    code.keys.press("Enter")
    renamed = {path: re.sub(r"\bissue_refund\b", "pay_back", old) for path, old in before.items()}
    eventually(lambda: on_disk() == renamed, on_disk)

    code.lacks(".tab.dirty")
    code.page.wait_for_timeout(3000)  # an undo misses the files that VS Code is just closing
    code.keys.press("Control+z")
    code.line('"name": "issue_refund"')
    code.shows(".tab.dirty", "tools.py")
    code.command("File: Save All Files")
    eventually(lambda: on_disk() == before, on_disk)


def test_sets_and_cases_are_added_and_removed(code, project):
    code.open(project / EVALSET)
    code.lens("Run set")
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


def test_a_gate_another_model_and_an_exported_comparison(code, model, folder, workspace):
    evalset = cheaper_model_is_worse(folder, model) / desk.SET
    code.open(evalset)
    code.lens("Run set")

    code.command("Evalset: Run Set on Another Model")
    code.answer("The model for every", "gemini-cheap")
    code.preview("shop regressed.")
    code.open(evalset)
    code.command("Evalset: Export Comparison")
    code.pick("gemini-cheap")
    code.shows(".quick-input-box input[placeholder^='With which']")
    code.pick("main")
    code.pick("Markdown")
    code.shows(".quick-input-widget .monaco-button", "OK").click()
    code.line("## shop regressed.")
    (workspace / "eval-comparison.md").unlink()

    code.open(evalset)
    code.command("Evalset: Run Set Against a Baseline")
    code.answer("The baseline", "evals-baseline.json")
    code.preview("Vanished: bank")


def test_a_spreadsheet_is_imported_and_its_survivors_are_fixed(code, model, folder):
    evalset = gates_project(folder, model) / desk.SET
    code.open(evalset)
    code.command("Evalset: Import Cases from Spreadsheet")
    code.pick("..")
    code.pick("gates.csv")
    code.notification("holds the reply").get_by_role("button", name="Ideal").click()
    code.notification("Imported 1 case")
    code.command("File: Save")
    code.click_lens("Run set")
    code.click_lens("Test the tests")
    code.click_lens("of mutants", "2 survivors")
    code.preview("would still pass if the reply said 8 in place of 7.")
    code.open(evalset)
    code.go_to(evalset, '"final_response"')
    code.fix("Add the check")
    code.lens("of mutants", "1 survivor")
    code.command("Evalset: Fix All Survivors")
    code.lens("Catches 100% of mutants")
    code.command("File: Save All")
