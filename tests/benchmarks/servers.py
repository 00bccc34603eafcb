"""Drives a language server, and reads what it costs. Needs Linux."""

import re
import time
from pathlib import Path

from tests.support.lsp import Client
from tests.support.programs import REPOSITORY

SET = "tests/eval/evalsets/generated.evalset.json"
PEER = REPOSITORY / ".tools/peer/node_modules/.bin/vscode-json-language-server"
_CAPABILITIES = {
    "textDocument": {
        "diagnostic": {},
        "completion": {"completionItem": {"snippetSupport": True}},
    }
}
_CLOCK_OF_PROCESS = 2


class Server(Client):
    def __init__(self, root, peer_schema=None, command=None):
        """With a schema, it is the peer."""
        command = [PEER, "--stdio"] if peer_schema else command
        super().__init__(root, None, _CAPABILITIES, command)
        if peer_schema:
            schemas = [{"fileMatch": ["*.evalset.json"], "schema": peer_schema}]
            settings = {"json": {"validate": {"enable": True}, "schemas": schemas}}
            self.notify("workspace/didChangeConfiguration", settings=settings)

    @property
    def cpu_seconds(self):
        """Of all its threads since it started, to the nanosecond."""
        return time.clock_gettime(~self.process.pid << 3 | _CLOCK_OF_PROCESS)

    def settle(self, seconds=0.4):
        """Waits for the work that the server has put off."""
        while True:
            before = self.cpu_seconds
            time.sleep(seconds)
            if self.cpu_seconds - before < seconds / 20:
                return

    def has_answered(self, number):
        return number in self._responses

    def memory(self, figure):
        """In MB: VmHWM is the peak, and VmRSS the present."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(rf"{figure}:\s*(\d+)", status)[1]) / 1024

    def diagnose(self):
        found = self.ask("diagnostic", SET)["items"]
        assert any("final_respons" in each["message"] for each in found), found
        return found

    def after(self, needle, start=0):
        return self.position(SET, self.text(SET).index(needle, start) + len(needle))

    def type(self, position, text, over=0):
        """Replace `over` characters. Our copy of the text stays as it is, to save time."""
        self.versions[self.uri(SET)] += 1
        end = position | {"character": position["character"] + over}
        self.notify(
            "textDocument/didChange",
            textDocument={"uri": self.uri(SET), "version": self.versions[self.uri(SET)]},
            contentChanges=[{"range": {"start": position, "end": end}, "text": text}],
        )
