"""Each part of the product once, as a user of Windows has it: CRLF, spaces, shares, pipes."""

import json
import os
import subprocess
from pathlib import Path

import psutil

from evalset_lsp.store.history import History
from tests.support.lsp import Client
from tests.support.programs import EVALSET_LSP, adk_python, missing, runner_python
from tests.support.projects import copy_example
from tests.support.results import case, run_of

SET = "tests/eval/evalsets/booking.evalset.json"
SMOKE = "evaluations/eval-sets/smoke.json"


def cli(folder, *arguments, code=0, **options):
    done = subprocess.run([EVALSET_LSP, *arguments], cwd=folder, capture_output=True, **options)
    output, errors = done.stdout.decode(), done.stderr.decode()
    assert done.returncode == code, output + errors
    return output, errors


def checked_out(name, parent):
    """As git leaves it on Windows, in a home folder with a space and an accent."""
    project = copy_example(name, parent / "Zoë Doe")
    for path in (*project.rglob("*.json"), *project.rglob("*.py")):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    return project


class VsCode(Client):
    def uri(self, path):
        """With a small drive letter and an escaped colon."""
        uri = super().uri(path)
        return f"file:///{uri[8].lower()}%3A{uri[10:]}"


def test_check_finds_and_fixes_and_keeps_line_ends(tmp_path):
    project = checked_out("adk-travel", tmp_path)
    assert "no findings" in "".join(cli(project, "check"))
    clean = (project / SET).read_bytes()
    (project / SET).write_bytes(clean.replace(b'"book_flight"', b'"book_fligt"'))

    output, _ = cli(project, "check", "--format", "github", code=1)
    assert f"file={SET}," in output
    assert "unknown-tool" in output

    (project / SET).write_bytes(clean.replace(b"\r\n  ]", b",\r\n  ]"))
    cli(project, "check", "--fix")
    assert (project / SET).read_bytes() == clean


def test_a_pattern_finds_its_files_though_the_shell_leaves_it(tmp_path):
    project = checked_out("adk-travel", tmp_path)
    assert "Checked 1 file" in "".join(cli(project, "check", r"tests\eval\evalsets\*.json"))


def test_arguments_are_saved_as_they_were_typed(tmp_path):
    project = checked_out("uipath-coded", tmp_path)
    ticket = "5%% off $$9, %OS% ~ 返金"
    cli(project, "case", "add", "~", "--set", "smoke", "--inputs", json.dumps({"ticket": ticket}))
    cli(project, "evaluator", "add", "whole", "--type", "exact-match", "--target-key", "*")

    saved = (project / SMOKE).read_bytes()
    case = json.loads(saved)["evaluations"][-1]
    assert (case["name"], case["inputs"]) == ("~", {"ticket": ticket})
    assert saved.count(b"\n") == saved.count(b"\r\n")
    evaluator = json.loads((project / "evaluations/evaluators/whole.json").read_bytes())
    assert evaluator["evaluatorConfig"]["targetOutputKey"] == "*"


def test_a_uipath_run_is_shown_cleanly_and_kept(tmp_path):
    project = checked_out("uipath-coded", tmp_path)
    agent = project / "main.py"
    agent.write_bytes(
        agent.read_bytes().replace(b"    urgent = ", '    print("✓ asked"); urgent = '.encode())
    )
    count = len(json.loads((project / SMOKE).read_bytes())["evaluations"])
    run = ("run", "--python", runner_python("uipath"), "--threshold", "0.5")

    output, errors = cli(project, *run)

    assert f"✓ {count}/{count} passed" in output
    assert f"[{count}/{count}] ✓" in errors
    assert errors.count("✓ asked") == count
    assert all("✓" in line or line.endswith(" - Running...") for line in errors.splitlines())
    assert "\\r" not in errors
    cli(project, *run, "--outdated")
    (kept,) = json.loads(cli(project, "runs", "list", "--format", "json")[0])
    assert len(kept["cases"]) == count


def test_a_project_on_a_share_is_checked_and_has_a_history(tmp_path):
    if not (share := os.environ.get("EVALSET_TEST_SHARE")):
        missing(r"EVALSET_TEST_SHARE names no \\host\share to write in")
    project = checked_out("adk-travel", Path(share, tmp_path.parent.name))
    result = case("cancel_booking", file=str(project / SET))
    History(project).add_result(run_of(result, run_id="abc"), result)

    # From outside, since Wine starts no process in a share.
    assert "Checked 2 files: no findings" in "".join(cli(tmp_path, "check", project))
    (run,) = json.loads(cli(tmp_path, "runs", "list", "--path", project, "--format", "json")[0])
    assert [each["file"] for each in run["cases"]] == [str(project / SET)]


def test_an_editor_checks_runs_and_rescores_and_then_lets_go_of_the_packages(tmp_path):
    project = checked_out("adk-travel", tmp_path)
    with VsCode(project, {"python": adk_python()}, {"experimental": {"evalset": True}}) as client:
        client.open(SET)
        client.replace(SET, '"book_flight"', '"book_fligt"')
        assert client.codes(SET, ["unknown-tool"])
        client.replace(SET, '"book_fligt"', '"book_flight"')
        assert "book_flight" in client.hover(SET, '"book_flight"')

        number = client.start(
            "workspace/executeCommand",
            command="evalset.runSet",
            arguments=[{"uri": client.uri(SET)}],
        )
        assert [case["status"] for case in client.finish(number, 900)["cases"]] == ["passed"] * 3
        assert client.hints(SET)[0] == "✓ 3/3 passed"

        client.replace(SET, '"seats": 2', '"seats": 3')
        client.wait_until(lambda: client.hints(SET)[0].startswith("✗ 2 passed"), 600)

        def workers():
            children = psutil.Process(client.process.pid).children(recursive=True)
            return [each for each in children if "start.py" in " ".join(each.cmdline())]

        waiting = workers()
        assert waiting
        client.notify("evalset/left")
        assert not psutil.wait_procs(waiting, 60)[1]

        client.replace(SET, '"seats": 3', '"seats": 2')
        agent = project / "app/agent.py"
        agent.write_bytes(agent.read_bytes() + b"# changed\r\n")
        client.wait_until(lambda: "stale" in client.hints(SET)[0])
