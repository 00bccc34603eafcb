"""Each agent's `.env` in turn, in a worker that imported ADK under the first one's."""

import contextlib
import os
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from pathlib import Path

from ..errors import RefusedError
from ..variables import VariableReads

# Native libraries read these as they are loaded, where no hook sees it.
_READ_NATIVELY = ("SSL_*", "OPENSSL_*", "GRPC_*", "OMP_*", "OPENBLAS_*", "MKL_*")


class Environment:
    def __init__(self, agent: Path) -> None:
        # First, as in `adk eval`: on ADK 1.x a library that this imports loads a `.env` too.
        from google.adk.cli.utils import envs

        self._load_dotenv = envs.load_dotenv_for_agent
        self._original = dict(os.environ)
        self._loaded = self._original  # with the latest `.env`
        self._fixed = set(_READ_NATIVELY)  # patterns of what the imports depended on
        self._set_by_imports: dict[str, str] = {}
        self._load(agent)

    def _load(self, agent: Path) -> None:
        _become(self._original)
        try:
            self._load_dotenv(str(agent), ".")
        except (OSError, ValueError) as error:
            raise RefusedError(
                f"ADK cannot load the agent's .env ({error}). It must be a readable UTF-8 file."
            ) from error
        self._loaded = dict(os.environ)
        os.environ.update(self._set_by_imports)

    def change_to(self, agent: Path) -> bool:
        """Whether all is as in a worker that had started with this agent."""
        before = self._loaded
        try:
            self._load(agent)
        except RefusedError:
            return False
        changed = _differing(before, self._loaded)
        return not any(fnmatchcase(name.upper(), each) for name in changed for each in self._fixed)

    @contextlib.contextmanager
    def importing(self) -> Iterator[None]:
        before, reads = dict(os.environ), VariableReads()
        stop = reads.start()
        try:
            yield
        finally:
            stop()
            written = _differing(before, os.environ)
            self._set_by_imports |= {name: os.environ[name] for name in written & {*os.environ}}
            asked = reads.asked()
            self._fixed.update(asked["by_project"], asked["by_libraries"], map(str.upper, written))


def _become(wanted: Mapping[str, str]) -> None:
    for name in _differing(os.environ, wanted):
        if name in wanted:
            os.environ[name] = wanted[name]
        else:
            del os.environ[name]


def _differing(first: Mapping[str, str], second: Mapping[str, str]) -> set[str]:
    return {name for name, _ in set(first.items()) ^ set(second.items())}
