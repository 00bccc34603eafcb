"""Which environment variables a run asks for. Their values never leave its process."""

import os
import sys
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

from .callers import MAPPING_CODE, asker, is_for_user, is_users, is_users_file, package_of, stack
from .protocol import Asked

# The C library and the interpreter read these for themselves.
_READ_NATIVELY = ("TZ", "PYTHONHASHSEED", "PYTHONOPTIMIZE")
# These go through all variables for proxies, for `${NAME}` in a `.env`, or for another program.
_KNOWN_LISTERS = frozenset({"urllib", "requests", "dotenv", "subprocess"})


class VariableReads:
    def __init__(self) -> None:
        self._by_project: set[str] = set()
        self._by_libraries = set(_READ_NATIVELY)
        self._whole = False
        # The very strings that every listing gives out. To fetch one is not to ask for it by name.
        self._listed: dict[str | bytes, str | bytes] = {}

    def start(self) -> Callable[[], None]:
        """Returns how to stop."""
        environment: Any = type(os.environ)
        get, iterate = environment.__getitem__, environment.__iter__

        def watched(mapping: Any, name: Any) -> Any:
            if isinstance(name, (str, bytes)) and self._listed.get(name) is not name:
                is_own = is_users(asker(sys._getframe(1)))
                (self._by_project if is_own else self._by_libraries).add(os.fsdecode(name).upper())
            return get(mapping, name)

        def listing(mapping: Any) -> Iterator[Any]:
            self._note_listing(sys._getframe(1))
            return iter([self._listed.setdefault(name, name) for name in iterate(mapping)])

        def stop() -> None:
            environment.__getitem__, environment.__iter__ = get, iterate

        environment.__getitem__, environment.__iter__ = watched, listing
        return stop

    @property
    def extent(self) -> object:
        return len(self._by_project), len(self._by_libraries), self._whole

    def asked(self) -> Asked:
        # ADK reads some of its switches as it is imported, which may be before we watch.
        early = {"ADK_*"} if "google.adk" in sys.modules else set()
        return {
            "by_project": sorted(self._by_project),
            "by_libraries": sorted((self._by_libraries | early) - self._by_project),
            "whole": self._whole,
        }

    def _note_listing(self, frame: FrameType) -> None:
        lister = asker(frame, skipped=MAPPING_CODE)
        package = package_of(lister)
        if is_users(lister):
            self._whole = True
        elif package == "pydantic_settings" and (source := _settings_source(lister)):
            module = sys.modules.get(source.settings_cls.__module__)
            is_own = is_users_file(getattr(module, "__file__", None) or "")
            (self._by_project if is_own else self._by_libraries).update(_settings_names(source))
        elif package not in _KNOWN_LISTERS and is_for_user(lister):
            self._whole = True
            self._by_libraries.add(f"{package.upper()}_*")


def _settings_source(frame: FrameType) -> Any:
    for each in stack(frame):
        if package_of(each) != "pydantic_settings":
            break
        if hasattr(source := each.f_locals.get("self"), "settings_cls"):
            return source
    return None


def _settings_names(source: Any) -> Iterator[str]:
    """pydantic-settings copies every variable, and then looks up those that its fields name."""
    prefix = getattr(source, "env_prefix", None) or ""
    delimiter = getattr(source, "env_nested_delimiter", None)
    for name, field in source.settings_cls.model_fields.items():
        choices = getattr(field.validation_alias, "choices", [field.validation_alias])
        aliases = [getattr(each, "path", [each])[0] for each in choices if each]
        for each in (*aliases, *(f"{prefix}{key}" for key in (name, *aliases))):
            yield each.upper()
            if delimiter:
                yield f"{each}{delimiter}*".upper()
