"""The example, as its script runs it: with the real program, started anew for each call."""

import json
import os
import subprocess

from tests.support.agents_cli import library_project
from tests.support.programs import EVALSET_LSP, runner_python


def test_the_example_passes(tmp_path):
    program = runner_python("agents-cli", cold=True).with_name("agents-cli")
    command = ["./offline.sh", EVALSET_LSP, "run", "--agents-cli", program, "--format", "json"]
    no_login = {k: v for k, v in os.environ.items() if not k.startswith("GOOGLE_")}

    run = json.loads(subprocess.check_output(command, cwd=library_project(tmp_path), env=no_login))

    assert run["runner"] == "agents-cli 1.11.0"
    assert [each["status"] for each in run["cases"]] == ["passed", "passed"]
