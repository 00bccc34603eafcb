"""pygls's protocol, less the parts that do not suit us, on standard input and output."""

import asyncio
import json
import logging
import os
import sys
import threading
from collections.abc import Callable
from functools import partial
from typing import Any, BinaryIO

from lsprotocol import types
from pygls.exceptions import JsonRpcException, JsonRpcInvalidParams
from pygls.io_ import StdoutWriter
from pygls.protocol import LanguageServerProtocol
from pygls.protocol.language_server import lsp_method

from evalset_lsp.lsp.pacing import Pacing

logger = logging.getLogger(__name__)


class RequestError(JsonRpcException):
    """A request that cannot be met. The message is for the user."""

    CODE = types.LSPErrorCodes.RequestFailed


class Protocol(LanguageServerProtocol):
    def _register_builtin_features(self) -> None:
        super()._register_builtin_features()  # type: ignore[no-untyped-call]
        # We own the text: pygls splits lines at U+2028, which may stand inside a JSON string.
        for method in (
            types.TEXT_DOCUMENT_DID_OPEN,
            types.TEXT_DOCUMENT_DID_CHANGE,
            types.TEXT_DOCUMENT_DID_CLOSE,
        ):
            del self.fm.builtin_features[method]

    # pygls's own keeps every finished command's result for good, and cannot cancel one.
    @lsp_method(types.WORKSPACE_EXECUTE_COMMAND)
    async def lsp_workspace__execute_command(self, params: types.ExecuteCommandParams) -> Any:  # type: ignore[override]
        if params.command not in self.fm.commands:
            raise JsonRpcInvalidParams(f"There is no command {params.command!r}.")
        return await self.fm.commands[params.command](params)

    def receive(self, body: bytes, prepare: Callable[[str | None], None]) -> None:
        """Handle one message, once `prepare` has heard its method.

        One that is malformed gets an answer too, if it asked for one.
        """
        try:
            data = json.loads(body)
        except (ValueError, RecursionError):
            self._refuse(None, types.ErrorCodes.ParseError, "The message is not JSON.")
            return
        if not isinstance(data, dict) or data.get("jsonrpc") != self.VERSION:
            message_id = data.get("id") if isinstance(data, dict) else None
            self._refuse(message_id, types.ErrorCodes.InvalidRequest, "This is not JSON-RPC 2.0.")
            return
        if self._workspace is None and data.get("method") not in (types.INITIALIZE, types.EXIT):
            if "id" in data and "method" in data:
                code = types.ErrorCodes.ServerNotInitialized
                self._refuse(data["id"], code, "The first request must be initialize.")
            return
        try:
            message = self.structure_message(data)
        except JsonRpcException:
            complaint = f"The parameters of {data.get('method')!r} are malformed."
            logger.warning(complaint)
            if "id" in data and "method" in data:
                self._refuse(data["id"], types.ErrorCodes.InvalidParams, complaint)
            return
        prepare(getattr(message, "method", None))
        self.handle_message(message)

    def _refuse(self, message_id: Any, code: int, message: str) -> None:
        error = {"code": code, "message": message}
        self._send_data({"jsonrpc": self.VERSION, "id": message_id, "error": error})


async def serve_stdio(
    protocol: Protocol, prepare: Callable[[str | None], None], pacing: Pacing
) -> None:
    """Returns when the client closes the connection."""
    loop = asyncio.get_running_loop()
    closed = asyncio.Event()
    protocol.set_writer(StdoutWriter(sys.stdout.buffer))
    sys.stdout = sys.stderr  # so that no stray print can corrupt the protocol

    pacing.deliver = partial(protocol.receive, prepare=prepare)

    def read() -> None:
        # Not sys.stdin: the interpreter would wait for its lock when it exits.
        stdin = os.fdopen(os.dup(sys.stdin.fileno()), "rb")
        try:
            while (body := _read_message(stdin)) is not None:
                pacing.put(body)
                loop.call_soon_threadsafe(pacing.deliver_next)
            loop.call_soon_threadsafe(closed.set)
        except RuntimeError:  # the loop has ended first
            pass

    threading.Thread(target=read, daemon=True).start()
    await closed.wait()


def _read_message(stream: BinaryIO) -> bytes | None:
    length = None
    while line := stream.readline():
        # A header may follow the remains of a message whose length was misstated.
        _, found, value = line.lower().rpartition(b"content-length:")
        if found and value.strip().isdigit() and len(value) < 14:
            length = int(value)
        elif not line.strip() and length is not None:
            return stream.read(length)
    return None
