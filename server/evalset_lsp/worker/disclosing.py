"""Tells the server of secrets as a run meets them, so that it knows each before it is printed."""

import contextlib
import json
import os
from collections.abc import Iterator
from pathlib import Path
from types import FrameType
from typing import Any

from . import auditing, credentials
from .callers import is_users_file, package_of
from .redaction import Redactor
from .trace import Step, as_text

# Starts a line of JSON in the process's output, which the server takes out.
DISCLOSURE = "\0evalset-lsp secrets "
_MAX_REPORTED = 50_000
_LOADERS = ("dotenv", "decouple", "environ")  # pydantic-settings uses the first
_LIST = Path(".evalset-lsp", "env-files")
_NOT_LOADED = (".example", ".sample", ".template", ".dist", ".py", ".pyc")
_CONFIGS = (".toml", ".json", ".yaml", ".yml", ".ini", ".cfg")
_MAX_CONFIG_BYTES = 64 << 10  # a larger file is data

_met: dict[str, credentials.Credential] = {}  # all that this process has disclosed
_outputs: list[int] = []
_roots: list[Path] = []


def is_env_file(name: str) -> bool:
    """By its name: `.env.local`, `prod.env` or `.env-test`, but not `.env.example`."""
    is_named_so = name.startswith((".env.", ".env-", ".env_")) or name.endswith(".env")
    return is_named_so and not name.endswith(_NOT_LOADED)


def loaded_env_files(root: Path) -> Iterator[Path]:
    """Those that the project's runs have opened. A re-score needs them as much as the run did."""
    with contextlib.suppress(OSError):
        yield from (root / os.fsdecode(each) for each in (root / _LIST).read_bytes().splitlines())


def watch_secrets() -> None:
    """For the rest of a process whose working folder is the project's root."""
    root, noted, configs = Path.cwd(), set[str](), set[str]()
    _roots[:] = [root]
    # The agent may redirect its own output, to a file for example.
    _outputs[:] = [os.dup(1), os.dup(2)]

    def audit(frame: FrameType, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and not isinstance(arguments[0], int):
            path = os.fsdecode(arguments[0])
            if package_of(frame) in _LOADERS or is_env_file(path.rpartition(os.sep)[2]):
                note(os.path.abspath(path))  # noqa: PTH100
            elif path.endswith(_CONFIGS) and not arguments[2] & (os.O_WRONLY | os.O_RDWR):
                look_into(os.path.abspath(path))  # noqa: PTH100
        elif event == "os.putenv":
            name, value = map(os.fsdecode, arguments)
            disclose({name: value})

    def note(path: str) -> None:
        if path not in noted:
            noted.add(path)
            with contextlib.suppress(OSError):
                _add_to_list(root, Path(path))

    def look_into(path: str) -> None:
        if path not in configs and is_users_file(path):
            configs.add(path)
            with contextlib.suppress(OSError, ValueError):
                if (file := Path(path)).is_file() and file.stat().st_size <= _MAX_CONFIG_BYTES:
                    disclose({"": file.read_text("utf-8", "replace")})

    auditing.listen(("open", "os.putenv"), audit)


def redactor(secrets: dict[str, str]) -> Redactor:
    """The server's as it is now, from the `secrets` that it knew when the run began."""
    whole = Redactor(secrets, lambda: [path for each in _roots for path in loaded_env_files(each)])
    whole.read_env_files()
    for found in list(_met.values()):
        whole.remember(found)
    return whole


def _add_to_list(root: Path, path: Path) -> None:
    if path.is_file() and path not in loaded_env_files(root):
        (target := root / _LIST).parent.mkdir(exist_ok=True)
        if not (ignore := target.with_name(".gitignore")).exists():
            ignore.write_text("*\n")
        with target.open("ab") as file:
            file.write(
                os.fsencode(path.relative_to(root) if root in path.parents else path) + b"\n"
            )


def disclose(value: dict[str, Any]) -> None:
    """The credentials in it."""
    # A value that holds itself, or changes meanwhile, is for the runner to refuse.
    with contextlib.suppress(OSError, RuntimeError):
        for _, found in credentials.in_json(value):
            if found.value not in _met:
                _met[found.value] = found
                for output in _outputs:
                    os.write(output, f"{DISCLOSURE}{json.dumps(found)}\n".encode())


def abridged(each: Step) -> Step:
    """For progress, which a tool's result of many megabytes should not hold up."""
    if len(text := as_text(each["value"])) <= _MAX_REPORTED:
        return each
    disclose({each["name"] or "": each["value"]})  # since the server never sees the rest
    return {**each, "value": text[:_MAX_REPORTED] + "…"}
