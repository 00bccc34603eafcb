import json
from pathlib import Path

import pytest

from tests.api import harness as desk
from tests.editors.harness import (
    EVALSET,
    assert_saved,
    assert_told_apart,
    cheaper_model_is_worse,
    gates_project,
    hold_runs,
    library_project,
    line_of,
    orders_project,
    recording_project,
    replace,
    repository,
    slow_project,
    travel_project,
    uipath_projects,
)
from tests.support.agents_cli import CONFIG, DATASET
from tests.support.programs import EVALSET_LSP, REPOSITORY
from tests.support.projects import write


@pytest.fixture
def project(tmp_path):
    return travel_project(tmp_path)


def test_from_a_mistake_to_scores_and_their_history(start_neovim, project):
    replace(project / EVALSET, '"search_flights"', '"serch_flights"')
    nvim = start_neovim(project)
    nvim.command(f"edit {EVALSET}")

    nvim.row("serch_flights", sign=("E", "W"))
    nvim.row("▶ Run set")
    nvim.go_to("serch_flights")
    nvim.choose_next('"search_flights"')
    nvim.api.input("gra")
    nvim.until(lambda: "serch" not in nvim.text() and not nvim.diagnostics())

    before = nvim.text()
    nvim.go_to("book_flight")
    nvim.complete('ci"boo', "book_flight")
    assert nvim.text() == before

    nvim.api.current.window.cursor = (line_of(project / EVALSET, "search_then_book") - 1, 0)
    nvim.choose_next("Run case")
    nvim.lua("vim.lsp.codelens.run()")
    nvim.row("search_then_book", '✗ trajectory 0.50: "seats" was 2; expected 3', sign="✗")
    nvim.row("Rerun 1 failed case")

    nvim.command("Evalset diff")
    nvim.row("seats: 3", "seats: 2")
    assert nvim.api.current.window.options["diff"]
    nvim.api.input("q")
    nvim.until(lambda: len(nvim.api.windows) == 1)

    nvim.command("Evalset quickfix")
    [failure] = nvim.api.funcs.getqflist()
    assert failure["lnum"] == line_of(project / EVALSET, '"seats"')
    assert "was 2; expected 3" in failure["text"]
    nvim.command("cclose")

    nvim.command('%s/"seats": 3/"seats": 2/')
    nvim.row("search_then_book", "✓ trajectory 1.00 (+0.50)", "re-scored", sign="✓")
    nvim.command("%s/book two seats/book just two seats/")
    nvim.row("search_then_book", "stale", "the case changed", sign="~")
    nvim.go_to("search_then_book")
    nvim.command("Evalset run")
    nvim.row("search_then_book", "✓ trajectory 1.00", sign="✓")
    nvim.until(lambda: "Rerun" not in nvim.screen() and "Cancel" not in nvim.screen())

    nvim.command("Evalset compare")
    nvim.row("| tool_trajectory_avg_score", "0.50", "1.00")
    nvim.command("close")
    nvim.choose_next("1 failed")
    nvim.command("Evalset history")
    nvim.row("evalset://run-")
    assert "seats" in nvim.text()
    nvim.lua("""
        vim.ui.open = function(path) vim.g.opened = path end
        vim.ui.select = function(items, _, choose) choose(items[#items]) end
        vim.ui.input = function(options, answer) answer(options.default) end
    """)
    nvim.command("Evalset compare pick html")  # from within the report
    nvim.until(lambda: nvim.lua("return vim.g.opened"))
    assert "<h1>" in (project / nvim.lua("return vim.g.opened")).read_text()
    nvim.command("Evalset export")
    nvim.says("Wrote eval-results.json")
    assert '"status": "failed"' in (project / "eval-results.json").read_text()
    nvim.command("close")
    nvim.command("Evalset export last run.csv")
    nvim.says("Wrote last run.csv")
    assert "search_then_book" in (project / "last run.csv").read_text()

    nvim.command("Evalset set")
    nvim.says("✓ 3/3 passed")
    nvim.until(lambda: nvim.lua("return require('evalset').summary()") == "✓ 3/3 passed")

    hold_runs(project)
    nvim.go_to("Please cancel")
    nvim.command("Evalset run")
    nvim.command("Evalset output")
    nvim.row("\\x1b[31mwaiting at the gate")
    nvim.row("Running… cancel")
    nvim.row('"eval_id": "cancel_booking"', sign="…")
    nvim.command("Evalset cancel")
    nvim.says("cancelled")
    nvim.until(lambda: "Running…" not in nvim.screen())

    nvim.command("Evalset restart")
    nvim.until(lambda: nvim.lua("return vim.lsp.buf_is_attached(0, 2)"))
    nvim.row("search_then_book", "trajectory 1.00", "stale", sign="~")  # the tools were edited


def test_nothing_is_green_for_a_cancelled_stale_or_incomplete_result(start_neovim, model, tmp_path):
    def shows(*signs, summary):
        drawn = """
            local namespace = vim.api.nvim_get_namespaces()['evalset.signs']
            local marks = vim.api.nvim_buf_get_extmarks(0, namespace, 0, -1, { details = true })
            return vim.tbl_map(function(mark) return mark[4].sign_hl_group end, marks)
        """
        nvim.until(lambda: nvim.lua(drawn) == [f"Evalset{sign}" for sign in signs])
        line = nvim.lua("return require('evalset').summary()")
        assert summary in line and not line.startswith("✓"), line

    project = slow_project(tmp_path, model)
    nvim = start_neovim(project)
    nvim.command(f"edit {EVALSET}")
    nvim.row("▶ Run set")
    with model.hang(when=lambda request: "Tokyo" not in request.message):
        nvim.command("Evalset set")
        shows("Running", "Passed", "Running", summary="2 not run")
        nvim.command("Evalset cancel")
        shows("Passed", summary="2 not run")
    nvim.command("Evalset quickfix")
    nvim.says("no failures to list. 1 passed · 2 not run")

    nvim.command("Evalset set")
    shows("Failed", "Passed", "Passed", summary="1 failed")
    with model.hang() as hung:
        nvim.command("Evalset failed")
        hung.wait()
        shows("Running", "Passed", "Passed", summary="1 failed")
        nvim.command("Evalset cancel")
        shows("Failed", "Passed", "Passed", summary="1 failed")

    nvim.command("%s/Yes, book two/Yes, book/")
    shows("Stale", "Passed", "Passed", summary="2 passed · 1 stale")
    nvim.row('"eval_id": "search_then_book"', sign="~")

    judged = {"final_response_match_v2": 0.5, "response_match_score": 0.1}
    write(project, {"tests/eval/eval_config.json": {"criteria": judged}})
    model.nonsense(role="judge")
    nvim.until(lambda: "3 stale" in nvim.lua("return require('evalset').summary()"))
    nvim.command("Evalset set")
    shows(*["Incomplete"] * 3, summary="3 incomplete")
    nvim.until(nvim.diagnostics)
    nvim.command("Evalset quickfix")
    nvim.row("booking.evalset.json|", "warning")


def test_a_score_follows_edits_with_no_model_call(start_neovim, model, tmp_path):
    project = slow_project(tmp_path, model)
    nvim = start_neovim(project)
    nvim.command(f"edit {EVALSET}")
    nvim.row("▶ Run set")
    nvim.go_to("search_then_book")
    model.refuse(429, times=1)
    echoed = "_G.echoed = ''; vim.api.nvim_echo = function(c) echoed = echoed .. c[1][1] end"
    nvim.lua(f"_G.echo = vim.api.nvim_echo; {echoed}")
    nvim.command("Evalset run")
    nvim.row("search_then_book", "✗ trajectory 0.50", sign="✗")
    nvim.row("▶ Run case (about")
    assert "429" in nvim.lua("vim.api.nvim_echo = echo; return echoed")
    calls = len(model.requests)

    nvim.command('%s/"seats": 3/"seats": 2/')
    nvim.row("search_then_book", "✓ trajectory 1.00", "re-scored", sign="✓")
    nvim.command('%s/"seats": 2/"seats": 4/')
    nvim.row("search_then_book", "✗ trajectory 0.50", "re-scored", sign="✗")
    nvim.go_to('"seats": 4')
    nvim.choose_next("Accept the actual calls")
    nvim.api.input("gra")
    nvim.row("search_then_book", "✓ trajectory 1.00", sign="✓")

    nvim.go_to("search_then_book")
    nvim.command("Evalset trace")
    nvim.row("evalset://trace")
    assert "book_flight" in nvim.text()
    nvim.command("close")
    nvim.command("Evalset replay")
    nvim.row("search_then_book", "replayed", sign="✓")
    nvim.choose_next("Yes")
    nvim.command("Evalset command")
    nvim.until(lambda: ".json:search_then_book" in nvim.api.funcs.getreg('"'))
    nvim.command("Evalset export results.xml")
    nvim.says("Wrote results.xml")
    assert "<testcase" in (project / "results.xml").read_text()
    assert len(model.requests) == calls

    nvim.command("Evalset outdated")
    nvim.says("✓ 3/3 passed")
    nvim.command("Evalset output")
    nvim.row(f"Model calls: agent {len(model.requests) - calls} (")


def test_uipath_sets_are_fixed_and_run_here_and_in_the_cloud(start_neovim, tmp_path):
    smoke, in_cloud, uip = uipath_projects(tmp_path)
    nvim = start_neovim(tmp_path, f"require('evalset').setup({{ settings = {{ uip = '{uip}' }} }})")
    nvim.lua("vim.lsp.config('evalset', { cmd = { ..., 'server' } })", str(EVALSET_LSP))
    nvim.command(f"edit {smoke}")

    nvim.row('"tols"', sign=("E", "W"))
    nvim.go_to("tols")
    nvim.choose_next('"tools"')
    nvim.api.input("gra")
    nvim.row('"tools": null')
    nvim.command("Evalset run")
    nvim.row('"refund"', "✗ team 0.00", sign="✗")
    nvim.command("Evalset diff")
    nvim.row("evalset://actual")
    assert "billing" in nvim.text()
    nvim.command("only")

    nvim.command(f"edit {smoke}")
    nvim.choose_next("exact")
    nvim.command("Evalset add evaluator urgency")
    nvim.until(lambda: nvim.api.current.buffer.name.endswith("urgency.json"))

    nvim.command(f"edit {in_cloud}")
    nvim.row("Run in the cloud")
    nvim.command("Evalset cloud run")
    nvim.row('"c2"', "• semantic 0.40", sign="•")
    nvim.choose_next("0.86")
    nvim.command("Evalset cloud results")
    nvim.row("Too curt.")


def test_a_snippet_completes_between_quotes(start_neovim, project):
    replace(project / EVALSET, '"name": "Booking flights"', '"nam"')
    replace(project / EVALSET, '"invocation_id": "search"', '""')
    nvim = start_neovim(project)
    nvim.command(f"edit {EVALSET}")
    nvim.row("▶ Run set")

    nvim.go_to('nam"')
    nvim.complete("a", "name", then="Trips")
    nvim.go_to('""')
    nvim.complete("ainvo", "invocation_id", then="first")

    evalset = json.loads(nvim.text())
    assert evalset["name"] == "Trips"
    assert evalset["eval_cases"][0]["conversation"][0]["invocation_id"] == "first"


def test_unopened_files_unsaved_python_and_the_chosen_config_count(start_neovim, project):
    write(project, {"tests/eval/strict.json": {"criteria": {"response_match_score": 1.0}}})
    nvim = start_neovim(project)
    nvim.command("edit app/tools.py")
    assert nvim.lua("return #vim.lsp.get_clients({ _uninitialized = true })") == 0
    nvim.command("%s/def cancel_booking(flight_id/def cancel_booking(booking_id/")

    nvim.command("split tests/eval/eval_config.json")

    nvim.until(lambda: "booking.evalset.json" in dict(nvim.diagnostics()))
    nvim.command("wincmd p")
    renamers = "return #vim.lsp.get_clients({ bufnr = 0, method = 'textDocument/rename' })"
    assert nvim.lua(renamers) == 0
    nvim.command("undo")
    nvim.until(lambda: not nvim.diagnostics())

    nvim.command(f"edit {EVALSET}")
    nvim.row("▶ Run set")
    nvim.choose_next("strict.json")
    nvim.command("Evalset config")
    nvim.row("Save choice")
    nvim.command("Evalset")
    nvim.says("config: strict.json")

    nvim.command("checkhealth evalset")
    nvim.row("OK", "evalset-lsp, version")
    nvim.row("OK", "booking.evalset.json")
    nvim.row("agent: app")


def test_sets_and_cases_are_added_listed_and_removed(start_neovim, project):
    nvim = start_neovim(project)
    nvim.command("edit app/agent.py")

    nvim.command("Evalset add set refunds")
    nvim.until(lambda: nvim.api.current.buffer.name.endswith("refunds.evalset.json"))
    nvim.row("Add a case")
    added = Path(nvim.api.current.buffer.name)
    nvim.choose_next("Yes")
    nvim.command("Evalset remove set")
    nvim.until(lambda: not added.exists())

    nvim.choose_next("ooking")
    nvim.command("Evalset list sets")
    nvim.row('"eval_set_id": "booking"')
    nvim.row("▶ Run case")
    before = nvim.text()
    nvim.command("Evalset add case lost_luggage")
    nvim.until(lambda: "lost_luggage" in nvim.text())
    nvim.choose_next("search_from_home")
    nvim.command("Evalset list cases")
    nvim.until(lambda: "search_from_home" in nvim.api.current.line)
    nvim.go_to("lost_luggage")
    nvim.command("Evalset remove case")
    nvim.until(lambda: nvim.text() == before)


def test_the_command_completes_and_explains_misuse(start_neovim, project):
    write(project, {"package.json": {"name": "site"}})
    nvim = start_neovim(project)

    assert nvim.api.funcs.getcompletion("Evalset com", "cmdline") == ["command", "compare"]
    assert nvim.api.funcs.getcompletion("Evalset add ", "cmdline") == ["case", "evaluator", "set"]
    nvim.command("Evalset rnu")
    nvim.says('There is no subcommand "rnu"')
    nvim.command(f"edit {EVALSET}")
    nvim.row("▶ Run set")
    for command, message in {
        "run": "There is no case under the cursor",
        "set twice": "repeat is wrong",
        "list": '"list" takes one of: cases, evaluators, sets',
        "add evaluator": "Only UiPath projects have evaluators",
        "compare": "There is no run of",
        "export results.txt": "ends in .csv, .json, .xml or",
        "rescore twice": 'takes "offline" or nothing',
    }.items():
        nvim.command(f"Evalset {command}")
        nvim.says(message)
    nvim.command("edit package.json")
    nvim.until(lambda: nvim.lua("return #vim.lsp.get_clients({ bufnr = 0 })"))
    nvim.command("Evalset set")
    nvim.says("not an ADK, agents-cli or UiPath eval file")
    assert not nvim.lua("return vim.lsp.inlay_hint.is_enabled({ bufnr = 0 })")


def test_a_missing_server_is_named_and_help_covers_every_subcommand(start_neovim, project):
    nvim = start_neovim(project, "require('evalset').setup({ cmd = { 'no-such-server' } })")

    nvim.command(f"edit {EVALSET}")
    nvim.row("! The server is not installed. Correct `cmd`")
    nvim.command("edit package.json")
    assert "not installed" not in nvim.screen() + nvim.messages()
    nvim.command("checkhealth evalset")
    nvim.row("ERROR", "no-such-server is not installed")

    for name in nvim.api.funcs.getcompletion("Evalset ", "cmdline"):
        nvim.command(f"help :Evalset-{name}")
        assert f"*:Evalset-{name}*" in nvim.api.current.line
    doc = REPOSITORY / "editors/nvim/doc"
    copy = write(project / "doc", {"evalset.txt": (doc / "evalset.txt").read_bytes()})
    nvim.command(f"helptags {copy}")
    assert (doc / "tags").read_text() == (copy / "tags").read_text()


def test_from_no_set_to_a_recorded_case_that_passes(start_neovim, tmp_path):
    nvim = start_neovim(recording_project(tmp_path))
    nvim.command("Evalset init")
    nvim.row("Record a case", "Add a case")

    nvim.api.input(":Evalset record<CR>A100 is broken.<CR>")
    nvim.row("reply: I opened a ticket")
    nvim.row("[Save]")
    nvim.choose_next("Save")
    nvim.api.input("<CR><CR>")
    nvim.says('Saved 1 turn as "a100_is_broken"')
    nvim.api.input("<Esc><C-w>kq")

    nvim.row("✓ 1/1 passed")
    nvim.until(lambda: '"a100_is_broken"' in nvim.text() and "$regex" in nvim.text())

    nvim.go_to('"A100"')
    nvim.command('substitute/"A100"/"A1"/')
    nvim.row("✗ 1 failed")
    nvim.choose_next("Accept")
    nvim.command("Evalset accept-set")
    nvim.row("✓ 1/1 passed")


@pytest.mark.parametrize("first", ["orders/regression.evalset.json", "pyproject.toml"])
def test_a_fix_in_a_closed_or_hidden_file_is_saved(start_neovim, tmp_path, first):
    project = orders_project(tmp_path)
    replace(project / "pyproject.toml", '"open_ticket", "issue_refund"', '"open_ticket"')
    nvim = start_neovim(project)
    nvim.command(f"edit {first}")
    nvim.command("edit orders/regression.evalset.json")
    nvim.row("runs for real: issue_refund")
    nvim.go_to("eval_set_id")

    nvim.choose_next("Mock")
    nvim.lua("vim.lsp.buf.code_action()")

    nvim.until(lambda: '"issue_refund"' in (project / "pyproject.toml").read_text())


def test_coverage_is_shown_on_the_tools_and_a_case_is_added_from_there(start_neovim, project):
    path = project / EVALSET
    path.write_text(path.read_text().replace('"cancel_booking"', '"book_flight"'))
    nvim = start_neovim(project)
    nvim.command(f"edit {EVALSET}")
    nvim.row("▶ Run set")
    nvim.command("Evalset coverage")
    nvim.row("No case expects: cancel_booking")
    nvim.command("only | edit app/tools.py")
    nvim.go_to("def cancel_booking")
    nvim.row("No case expects this", "Add a case for cancel_booking")
    nvim.api.input("w")
    nvim.choose_next("Add a case")
    nvim.api.input("gra")
    nvim.until(lambda: '"eval_id": "cancel_booking"' in nvim.text())
    # The stub covers the tool only once it asks something.
    nvim.command('%substitute/"text": ""/"text": "Cancel BA178."/')
    nvim.command("edit app/tools.py")
    nvim.row("Expected by 1 case")
    nvim.until(lambda: "No case expects this" not in str(nvim.screen()))
    nvim.command("Evalset inspect")
    nvim.row("search_flights", "origin, destination")


def test_from_a_mistake_in_yaml_to_a_graded_dataset(start_neovim, agents_cli_variables, tmp_path):
    nvim = start_neovim(library_project(tmp_path))
    nvim.lua("for name, value in pairs(...) do vim.env[name] = value end", agents_cli_variables)
    nvim.command(f"edit {CONFIG}")
    nvim.row("brevty", sign="E")
    nvim.go_to("brevty")
    nvim.complete("cwbre", "brevity")
    nvim.until(lambda: "  - brevity  # short" in nvim.text() and not nvim.diagnostics())
    nvim.command("write")

    nvim.command(f"edit {DATASET}")
    nvim.row("▶ Run set")
    nvim.command("Evalset set")
    nvim.row("on_the_shelf", "✗ same_reply 0.00", sign="✗")
    nvim.row("remembers_the_title", "✓ same_reply 1.00", sign="✓")

    nvim.command("%s/We have 3/We have 2/")
    nvim.row("on_the_shelf", "stale", sign="~")
    nvim.command("Evalset rescore")
    nvim.row("on_the_shelf", "✓ same_reply 1.00", sign="✓")


def test_through_a_day_in_a_repository(start_neovim, model, tmp_path):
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
        nvim.row("Run the remaining 2 cases", "History")
    assert "outdated" not in nvim.screen()
    nvim.choose_next("Run the remaining")
    nvim.lua("vim.lsp.codelens.run()")
    nvim.row("✗ 2 passed · 1 failed")

    nvim.command("%s/Please cancel/Cancel/")
    nvim.command("set termguicolors")
    for background in ("dark", "light"):
        nvim.command(f"set background={background}")
        assert_told_apart(nvim)
    nvim.lua("vim.lsp.inlay_hint.enable(false)")
    nvim.until(lambda: "trajectory 1.00" not in nvim.screen())
    nvim.command("write")

    nvim.choose_next("strict.json")
    nvim.command("Evalset config")
    nvim.row("History", "Save choice in pyproject.toml")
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


def test_a_gate_another_model_and_an_exported_comparison(start_neovim, model, tmp_path):
    project = cheaper_model_is_worse(tmp_path / "desk", model)
    nvim = start_neovim(project)
    nvim.command(f"edit {desk.SET}")
    nvim.row("▶ Run set")

    nvim.command("Evalset gate main:absent.json")
    nvim.says("git finds no commit here")
    nvim.command("Evalset model gemini-cheap")
    nvim.row("shop regressed: The agent did not call")
    nvim.command("Evalset export-comparison cheap.md")
    nvim.says("Wrote cheap.md")
    assert (project / "cheap.md").read_text().startswith("## shop regressed.")
    nvim.command("close")

    nvim.command("Evalset gate")
    nvim.row("The gate failed against main")
    nvim.row("Vanished: bank")


def test_a_spreadsheet_is_imported_and_its_survivors_are_fixed(start_neovim, model, tmp_path):
    nvim = start_neovim(gates_project(tmp_path / "gates", model))
    nvim.command(f"edit {desk.SET}")
    nvim.row("Add a case")
    nvim.choose_next("Ideal")
    nvim.command("Evalset import gates.csv")
    nvim.until(lambda: "Gate 7 is open" in nvim.text())
    nvim.command("write | Evalset set")
    nvim.row("Test the tests")
    nvim.command("Evalset mutate")
    nvim.row('"final_response"', sign="W")
    nvim.command("Evalset mutate report")
    nvim.row("would still pass if the reply said 8 in place of 7")
    nvim.command("close | Evalset mutate fix")
    nvim.row("Catches 100% of mutants")
