"""The editor's side of debugpy: just enough of the Debug Adapter Protocol."""

import asyncio
import itertools
import json

from evalset_lsp.processes import children


class Debugger:
    def __init__(self, python):
        self._python = python
        self._numbers = itertools.count(1)
        self._stream = asyncio.StreamReader()
        self._unread = []

    async def __aenter__(self):
        self._adapter = await children.start(
            [self._python, "-m", "debugpy.adapter"],
            cwd=self._python.parent,
            stdout=self._stream.feed_data,
            stderr=print,
            writable=True,
        )
        return self

    async def __aexit__(self, *_):
        await self._adapter.end()

    async def listen(self):
        await self.ask("initialize", adapterID="debugpy", pathFormat="path")
        self._send("attach", listen={"host": "127.0.0.1", "port": 0})
        return (await self._expect(event="debugpyWaitingForServer"))["port"]

    async def run_to(self, path, line):
        """The top frame, once the program has stopped at a breakpoint on that line."""
        await self._expect(event="initialized")
        await self.ask("setBreakpoints", source={"path": str(path)}, breakpoints=[{"line": line}])
        await self.ask("configurationDone")
        self._thread = (await self._expect(event="stopped"))["threadId"]
        return (await self.ask("stackTrace", threadId=self._thread))["stackFrames"][0]

    async def resume(self):
        self._send("continue", threadId=self._thread)

    async def ask(self, command, **arguments):
        return await self._expect(request_seq=self._send(command, **arguments))

    def _send(self, command, **arguments):
        number = next(self._numbers)
        message = {"seq": number, "type": "request", "command": command, "arguments": arguments}
        body = json.dumps(message).encode()
        self._adapter.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        return number

    async def _expect(self, **fields):
        while True:
            for message in self._unread:
                if fields.items() <= message.items():
                    self._unread.remove(message)
                    return message.get("body")
            header = await self._stream.readuntil(b"\r\n\r\n")
            self._unread.append(json.loads(await self._stream.readexactly(int(header.split()[1]))))
