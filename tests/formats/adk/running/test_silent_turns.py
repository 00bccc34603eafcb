"""A turn that ends at a confirmation has no reply for `init`'s metric to compare."""

import json

from tests.formats.adk.conversations.desk import cli
from tests.formats.adk.test_first_suites import CONFIG, TRAJECTORY, WORDS, agent, statuses
from tests.support.programs import adk_python
from tests.support.projects import write
from tests.support.stand_in import MODEL, Call, StandIn


def test_it_fails_only_if_a_reply_is_expected(tmp_path):
    calls = ("--set", "a", "--message", "Close", "--tool-uses", json.dumps([{"name": "close"}]))
    with StandIn(lambda request: Call("close", {})) as model:
        files = {"app/.env": model.dotenv, CONFIG: {"criteria": {TRAJECTORY: 1, WORDS: 0.8}}}
        write(tmp_path, agent(repr(MODEL)) | files)
        cli(tmp_path, "set", "add", "a")
        cli(tmp_path, "case", "add", "silent", *calls)
        cli(tmp_path, "case", "add", "wordy", *calls, "--response", "Closed.")
        done = cli(tmp_path, "run", "--python", adk_python(), "--format", "json")

    assert statuses(done) == {"silent": "passed", "wordy": "failed"}
