"""Runs the command line in a terminal, and types at its prompts."""

import os
import select
import subprocess

from tests.support.programs import EVALSET_LSP

_SECONDS = 90


class Terminal:
    def __init__(self, root, *arguments, env=None):
        self._ours, theirs = os.openpty()
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
        self._process = subprocess.Popen([EVALSET_LSP, *arguments], cwd=root, env=env, **streams)
        os.close(theirs)
        self.output, self.exit_code, self._seen = "", None, 0

    def __enter__(self):
        return self

    def __exit__(self, error, *_):
        try:
            while not error and self._read():
                pass
        finally:
            if error:
                self._process.kill()
            self.exit_code = self._process.wait(_SECONDS)
            os.close(self._ours)

    def answer(self, prompt, text):
        while prompt not in self.output[self._seen :]:
            assert self._read(), self.output
        self._seen = len(self.output)
        os.write(self._ours, f"{text}\n".encode())

    def _read(self):
        assert select.select([self._ours], [], [], _SECONDS)[0], self.output
        try:
            data = os.read(self._ours, 4096)
        except OSError:  # the program has ended
            return False
        self.output += data.decode(errors="replace")
        return bool(data)
