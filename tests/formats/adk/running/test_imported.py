"""The real formats are read in test_versions.py and test_web.py."""

import subprocess
import sys

from evalset_lsp.core.files import Files
from evalset_lsp.formats.adk.running.imported import imported_results
from evalset_lsp.formats.adk.running.shapes import essence
from tests.support.projects import write

NOTHING_TO_IMPORT = """
import pathlib, sys
from evalset_lsp.formats.adk.running.imported import imported_results
from evalset_lsp.core.files import Files

assert imported_results(Files(), *[pathlib.Path(sys.argv[1])] * 2, "set") == {}
assert "pydantic" not in sys.modules
"""


def stored(agent, time, status, set_id="set"):
    metric = {"metricName": "m", "threshold": 1, "score": 1, "evalStatus": status}
    turn = {"actualInvocation": {"finalResponse": {"parts": [{"text": "Hello."}]}}}
    result = {
        "evalId": "a",
        "finalEvalStatus": status,
        "overallEvalMetricResults": [metric],
        "evalMetricResultPerInvocation": [turn],
    }
    content = {"evalSetId": set_id, "creationTimestamp": time, "evalCaseResults": [result]}
    write(agent, {f".adk/eval_history/app_{set_id}_{time}.evalset_result.json": content})


def test_an_empty_history_costs_no_heavy_import(tmp_path):
    (tmp_path / ".adk" / "eval_history").mkdir(parents=True)

    subprocess.run([sys.executable, "-c", NOTHING_TO_IMPORT, tmp_path], check=True)


def test_the_newest_readable_result_of_this_very_set_wins(tmp_path):
    files = Files()
    stored(tmp_path, 9.5, status=2)
    assert imported_results(files, tmp_path, tmp_path, "set")["a"].result.status == "failed"

    stored(tmp_path, 10.5, status=1)
    stored(tmp_path, 11.5, status=2, set_id="other_set")
    for time, broken in enumerate([[], '"text"', {"eval_case_results": [1]}], 12):
        write(tmp_path, {f".adk/eval_history/app_set_{time}.evalset_result.json": broken})
    files.refresh()

    newest = imported_results(files, tmp_path, tmp_path, "set")["a"]
    assert (newest.result.status, newest.finished_at) == ("passed", 10.5)


def test_a_copy_that_adk_rewrote_has_the_same_essence():
    written = {"inlineData": {"data": "+/8="}, "userPersona": "NOVICE", "args": {}}
    rewritten = {"inline_data": {"data": "-_8="}, "user_persona": {"id": "NOVICE"}, "text": None}

    assert essence(written) == essence(rewritten)
    assert essence({"args": {"userId": 1}}) != essence({"args": {"user_id": 1}})
