import json
import os
import subprocess
from pathlib import Path

import pytest

from tests.support.programs import adk_python


class Oracle:
    """Asks oracle.py."""

    def __init__(self, version):
        self.version = version
        command = [adk_python(version), "-P", Path(__file__).with_name("oracle.py")]
        # Otherwise LiteLLM, which ADK imports, fetches its price list.
        offline = os.environ | {"LITELLM_LOCAL_MODEL_COST_MAP": "True"}
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=offline
        )

    def _ask(self, *question):
        print(json.dumps(question), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())

    def refusal(self, kind, text):
        return self._ask("loads", kind, text)

    def run(self, folder, argument="demo.evalset.json", runner="adk_eval", **plays):
        return self._ask("run", str(folder), runner, argument, plays)


@pytest.fixture(scope="session")
def real_adk():
    """Gives the oracle of a release, started on first use."""
    oracles = {}

    def of(version="2.17.1"):
        if version not in oracles:
            oracles[version] = Oracle(version)
        return oracles[version]

    yield of
    for oracle in oracles.values():
        oracle.process.communicate()
