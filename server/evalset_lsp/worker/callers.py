"""Whose code is behind a call: the project's or a library's."""

import functools
import sys
from collections.abc import Iterator
from types import FrameType
from typing import Any

from .errors import is_users_code

is_users_file = functools.lru_cache(maxsize=8192)(is_users_code)  # asked on every watched call
_OURS = __name__.partition(".")[0]
MAPPING_CODE = frozenset({"os", "collections", "_collections_abc"})  # behind `os.environ`
# These only read what their caller names.
_GO_BETWEENS = (
    MAPPING_CODE
    | {"genericpath", "posixpath", "ntpath", "pathlib"}
    | {"glob", "codecs", "gzip", "configparser", "sqlite3", "dotenv", "decouple", "environs"}
    | {"environ", "pydantic_settings"}
)
_libraries: set[str] = set()  # the modules that are known not to be the project's


def users_modules() -> dict[str, dict[str, Any]]:
    """The names in each that has been imported, by its file."""
    found = {}
    for module in sorted({*sys.modules} - _libraries):
        names = names_in(sys.modules.get(module))
        if isinstance(path := names.get("__file__"), str):
            if is_users_file(path):
                found[path] = names
            else:
                _libraries.add(module)
    return found


def names_in(module: Any) -> dict[str, Any]:
    """Without waking a lazy module."""
    try:
        names: dict[str, Any] = object.__getattribute__(module, "__dict__")
    except AttributeError:
        return {}
    return names


def stack(frame: FrameType | None) -> Iterator[FrameType]:
    while frame:
        yield frame
        frame = frame.f_back


def module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def package_of(frame: FrameType) -> str:
    return module_of(frame).partition(".")[0]


def is_users(frame: FrameType) -> bool:
    return is_users_file(frame.f_code.co_filename)


def asker(frame: FrameType, skipped: frozenset[str] = _GO_BETWEENS) -> FrameType:
    """The nearest frame that does more than pass a request on."""
    for each in stack(frame):
        if is_users(each) or not ((package := package_of(each)) == _OURS or package in skipped):
            return each
    return frame


def is_for_user(frame: FrameType) -> bool:
    """Whether the project's code led here, other than by importing a library or by logging."""
    for each in stack(frame):
        if is_users(each):
            return True
        if package_of(each) in ("importlib", "logging", "loguru"):
            return False
    return False


def is_importing(frame: FrameType) -> bool:
    """Imports look into every folder on the path, and a new file there changes no result."""
    for each in stack(frame):
        if is_users(each):
            return False
        if (module := module_of(each)).startswith(("importlib", "linecache", "pkgutil")):
            return not module.startswith("importlib.resources")
    return False
