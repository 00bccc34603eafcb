"""A small LSP client that talks to the real server over stdio."""

import itertools
import json
import queue
import re
import subprocess
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

from tests.support.programs import EVALSET_LSP, warm_evalset_lsp
from tests.support.projects import write

CAPABILITIES = {
    "textDocument": {"rename": {"prepareSupport": True}},
    "workspace": {
        "applyEdit": True,
        "workspaceEdit": {"documentChanges": True, "resourceOperations": ["create", "delete"]},
        "codeLens": {"refreshSupport": True},
        "inlayHint": {"refreshSupport": True},
    },
    "window": {"workDoneProgress": True, "showDocument": {"support": True}},
}
# What every editor of today declares. A `bare` client does not.
_MARKDOWN = ["markdown"]
_RICH = {
    "hover": {"contentFormat": _MARKDOWN},
    "completion": {"completionItem": {"documentationFormat": _MARKDOWN}},
    "documentSymbol": {"hierarchicalDocumentSymbolSupport": True},
    "codeAction": {"codeActionLiteralSupport": {"codeActionKind": {"valueSet": []}}},
}
_UNITS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}


class ResponseError(Exception):
    pass


def _merged(first, second):
    if not isinstance(first, dict):
        return second
    return first | {key: _merged(first.get(key), value) for key, value in second.items()}


def path_of(uri):
    return Path(url2pathname(urlparse(uri).path.replace("%3A", ":", 1)))


class Client:
    """Use it in a `with` block. Files are named by path, and places by the text found there."""

    def __init__(
        self, root, settings=None, capabilities=None, command=None, *, bare=False, cold=False
    ):
        self.root = root
        self.texts, self.versions = {}, {}
        self.received = []  # the server's notifications and requests
        self.configuration = {}
        self.choose = lambda question: None
        self._ids = itertools.count(1)
        self._inbox, self._responses = queue.Queue(), {}
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._program = EVALSET_LSP if cold or command else warm_evalset_lsp()
        self._process = subprocess.Popen(
            command or [self._program, "server", "--stdio"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            cwd=root,
        )
        threading.Thread(target=self._read, daemon=True).start()
        self.capabilities = self.request(
            "initialize",
            processId=None,
            rootUri=root.as_uri(),
            workspaceFolders=[{"uri": root.as_uri(), "name": "project"}],
            capabilities=_merged(
                {} if bare else {"textDocument": _RICH}, CAPABILITIES | (capabilities or {})
            ),
            initializationOptions=json.loads(json.dumps(settings, default=str)),
        )["capabilities"]
        self.notify("initialized")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with suppress(OSError):
            self._process.stdin.close()
        try:
            self._process.wait(20)
        finally:
            self._process.kill()
            print(self.log, end="")
            self._log.close()

    @property
    def process(self):
        assert self._program == EVALSET_LSP, "Only a `cold` client starts the server itself."
        return self._process

    @property
    def log(self):
        self._log.seek(0)
        return self._log.read().decode(errors="replace")

    # Messages

    def send(self, **message):
        self.send_bytes(json.dumps({"jsonrpc": "2.0", **message}).encode())

    def send_bytes(self, body):
        self._process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self._process.stdin.flush()

    def notify(self, method, /, **params):
        self.send(method=method, params=params)

    def start(self, method, /, **params):
        self.send(id=(number := next(self._ids)), method=method, params=params)
        return number

    def finish(self, number, timeout=180):
        self.wait_until(lambda: number in self._responses, timeout)
        response = self._responses.pop(number)
        if "error" in response:
            raise ResponseError(response["error"]["message"])
        return response["result"]

    def request(self, method, /, **params):
        return self.finish(self.start(method, **params))

    def wait_until(self, condition, timeout=30):
        deadline = time.monotonic() + timeout
        while not (value := condition()):
            assert time.monotonic() < deadline, f"timed out; the server's log:\n{self.log}"
            with suppress(queue.Empty):
                self._handle(self._inbox.get(timeout=0.1))
        return value

    def sent(self, method):
        """The parameters of each message of this kind so far."""
        return [each.get("params") for each in self.received if each["method"] == method]

    def _read(self):
        while line := self._process.stdout.readline():
            if line.startswith(b"Content-Length"):
                length = int(line.split(b":")[1])
            elif not line.strip():
                self._inbox.put(json.loads(self._process.stdout.read(length)))
        self._inbox.put(None)

    def _handle(self, message):
        assert message is not None, f"the server ended; its log:\n{self.log}"
        if "method" not in message:
            self._responses[message["id"]] = message
            return
        self.received.append(message)
        if "id" in message:
            self.send(id=message["id"], result=self._answer(message))
        elif message["method"] == "evalset/save":
            for uri in message["params"]["uris"]:
                if uri in self.texts:
                    self.save(path_of(uri))

    def _answer(self, request):
        if request["method"] == "workspace/configuration":
            return [self.configuration.get(i["section"]) for i in request["params"]["items"]]
        if request["method"] == "workspace/applyEdit":
            self.apply(request["params"]["edit"])
            return {"applied": True}
        if request["method"] == "window/showMessageRequest":
            return self.choose(request["params"])
        return {"success": True} if request["method"] == "window/showDocument" else None

    # Documents

    def uri(self, path):
        return path if str(path).startswith("untitled:") else (self.root / path).as_uri()

    def text(self, path):
        return self.texts[self.uri(path)]

    def open(self, path, text=None):
        uri = self.uri(path)
        self.texts[uri] = path_of(uri).read_bytes().decode("utf-8-sig") if text is None else text
        self.versions[uri] = self.versions.get(uri, 0) + 1
        language = "python" if uri.endswith(".py") else "json"
        item = {"uri": uri, "languageId": language, "version": self.versions[uri]}
        self.notify("textDocument/didOpen", textDocument=item | {"text": self.texts[uri]})
        return path

    def close(self, path):
        del self.texts[self.uri(path)]
        self.notify("textDocument/didClose", textDocument={"uri": self.uri(path)})

    def splice(self, path, start, end, new):
        uri = self.uri(path)
        change = {"range": self.range(path, start, end), "text": new}
        self.texts[uri] = self.texts[uri][:start] + new + self.texts[uri][end:]
        self.versions[uri] += 1
        document = {"uri": uri, "version": self.versions[uri]}
        self.notify("textDocument/didChange", textDocument=document, contentChanges=[change])

    def replace(self, path, old, new):
        start = self.text(path).index(old)
        self.splice(path, start, start + len(old), new)

    def position(self, path, offset):
        lines = re.split(r"\r\n|\r|\n", self.text(path)[:offset])
        codec, size = _UNITS[self.capabilities.get("positionEncoding", "utf-16")]
        return {"line": len(lines) - 1, "character": len(lines[-1].encode(codec)) // size}

    def offset(self, path, position):
        pieces = re.split(r"(\r\n|\r|\n)", self.text(path))
        codec, size = _UNITS[self.capabilities.get("positionEncoding", "utf-16")]
        line = "".join(pieces[2 * position["line"] :][:1])
        before = line.encode(codec)[: position["character"] * size].decode(codec)
        return sum(map(len, pieces[: 2 * position["line"]])) + len(before)

    def range(self, path, start, end):
        return {"start": self.position(path, start), "end": self.position(path, end)}

    def covered(self, path, where):
        """The text in a range."""
        return self.text(path)[self.offset(path, where["start"]) : self.offset(path, where["end"])]

    def edit(self, path, edits):
        spans = [
            (self.offset(path, e["range"]["start"]), number, self.offset(path, e["range"]["end"]))
            for number, e in enumerate(edits)
        ]
        for start, number, end in sorted(spans, reverse=True):
            self.splice(path, start, end, edits[number]["newText"])

    def apply(self, workspace_edit):
        """Edited files are opened and left unsaved, as in an editor."""
        steps = workspace_edit.get("documentChanges") or [
            {"textDocument": {"uri": uri}, "edits": edits}
            for uri, edits in workspace_edit.get("changes", {}).items()
        ]
        for step in steps:
            if step.get("kind") == "create":
                path_of(step["uri"]).parent.mkdir(parents=True, exist_ok=True)
                path_of(step["uri"]).touch()
            elif step.get("kind") == "delete":
                path_of(step["uri"]).unlink()
            else:
                uri = step["textDocument"]["uri"]
                path = uri if uri.startswith("untitled:") else path_of(uri)
                if self.uri(path) not in self.texts:
                    self.open(path)
                self.edit(path, step["edits"])

    def save(self, path):
        (self.root / path).write_bytes(self.text(path).encode())
        self.notify("textDocument/didSave", textDocument={"uri": self.uri(path)})

    def announce(self, *paths):
        """As an editor's file watcher does. Unprompted, a server that has read many files is slow
        to notice a change."""
        changes = [
            {"uri": self.uri(path), "type": 2 if (self.root / path).exists() else 3}
            for path in paths
        ]
        self.notify("workspace/didChangeWatchedFiles", changes=changes)

    def write(self, files):
        """Change files outside the editor."""
        write(self.root, files)
        self.announce(*files)

    # Features

    def ask(self, feature, path, **params):
        return self.request(
            f"textDocument/{feature}", textDocument={"uri": self.uri(path)}, **params
        )

    def at(self, feature, path, needle, **params):
        """Ask with the cursor just inside the first occurrence of `needle`."""
        position = self.position(path, self.text(path).index(needle) + 1)
        return self.ask(feature, path, position=position, **params)

    def diagnostics(self, path, until=lambda found: True):
        """The pushed diagnostics for the file's present text, once they satisfy `until`."""
        uri = self.uri(path)

        def latest():
            own = [p for p in self.sent("textDocument/publishDiagnostics") if p["uri"] == uri]
            is_current = own and (
                uri not in self.texts or own[-1].get("version") == self.versions[uri]
            )
            return is_current and until(own[-1]["diagnostics"]) and own[-1]

        return self.wait_until(latest)["diagnostics"]

    def codes(self, path, expected=None):
        """With `expected`, waits until those are the codes."""

        def codes(found):
            return [each["code"] for each in found]

        return codes(self.diagnostics(path, lambda found: expected in (None, codes(found))))

    def hover(self, path, needle):
        found = self.at("hover", path, needle)
        return found and found["contents"]["value"]

    def actions(self, path, needle, **context):
        start = self.text(path).index(needle) + 1
        where = self.range(path, start, start)
        found = self.ask("codeAction", path, range=where, context={"diagnostics": [], **context})
        return {action["title"]: action for action in found or ()}

    def lenses(self, path):
        return [lens["command"] for lens in self.ask("codeLens", path) or ()]

    def hints(self, path):
        whole = self.range(path, 0, len(self.text(path)))
        return [hint["label"] for hint in self.ask("inlayHint", path, range=whole) or ()]

    def execute(self, command):
        """Carry out a lens's or an action's command."""
        return self.request(
            "workspace/executeCommand", command=command["command"], arguments=command["arguments"]
        )

    def command(self, name, /, **argument):
        return self.execute({"command": f"evalset.{name}", "arguments": [argument]})
