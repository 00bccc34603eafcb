"""What a model is, beyond its name. Only the same model's answer may be reused.

That is its class, its options and where it is reached. For a class of the project's, such as a
wrapper or a scripted model, it is also all code and data that the class can name.
"""

import enum
import functools
import hashlib
import json
import logging
import os
import re
import sys
import weakref
from collections import deque
from collections.abc import Iterator
from pathlib import PurePath
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from ..callers import is_users_file, names_in, users_modules
from ..redaction import Redactor

_ADDRESS = ("base_url", "api_version", "extra_body")  # of a request's `http_options`
_PROVIDERS = re.compile(r"GOOGLE_|GEMINI_|VERTEX|OPENAI_|ANTHROPIC_|AZURE_|.*_(API_BASE|BASE_URL)$")
_WRAPPED = ("__wrapped__", "__func__", "fget", "func")  # by decorators and descriptors
_LIBRARY_DEPTH = 3  # further in lie connections and caches
_MAX_VALUES = 50_000

_by_class: dict[type, str | None] = {}
_by_instance: dict[int, str | None] = {}
_before_the_project: dict[str, str] = {}


def note_environment() -> None:
    """So that a provider's variable which the project's code sets can be told."""
    _before_the_project.update(os.environ)


def identity_of(model: Any, llm_request: Any) -> str | None:
    """`None` if it cannot be told."""
    if id(model) not in _by_instance:  # as it first was, before it counts or caches anything
        weakref.finalize(model, _by_instance.pop, id(model), None)
        by_project = {
            name: value
            for name in list(os.environ)
            if _PROVIDERS.match(name) and (value := os.environ[name])
            if value != _before_the_project.get(name)
        }
        state = [vars(model), getattr(model, "__pydantic_private__", None), by_project]
        if type(model) not in _by_class:
            _by_class[type(model)] = _digest(type(model))
        _by_instance[id(model)] = (kind := _by_class[type(model)]) and _digest(kind, state)
    options = getattr(llm_request.config, "http_options", None)
    address = [getattr(options, each, None) for each in _ADDRESS]
    own = _by_instance[id(model)]
    return _digest(own, address) if own and any(address) else own


def _digest(*values: Any) -> str | None:
    try:
        described = Redactor({}).value(_Description().of(values))
    except Exception:  # too large, or an object that resists being looked at
        return None
    return hashlib.sha256(json.dumps(described, sort_keys=True).encode()).hexdigest()[:16]


class _Description:
    """As JSON, in which comments, docstrings and line numbers leave no trace."""

    def __init__(self) -> None:
        self._seen: dict[int, Any] = {}
        self._left = _MAX_VALUES

    def of(self, value: Any, depth: int = 0) -> Any:
        self._left -= 1
        if self._left < 0:
            raise OverflowError
        if value is None or type(value) in (str, int, float, bool):
            return value
        if isinstance(value, re.Pattern):
            return [repr(value.pattern), value.flags]
        if isinstance(value, (str, bytes, int, float, enum.Enum, PurePath, logging.Logger)):
            return repr(value)
        if isinstance(value, tuple):
            return [self.of(each, depth) for each in value]
        if isinstance(value, (set, frozenset)):
            return sorted((self.of(each, depth) for each in value), key=repr)
        if id(value) in self._seen:
            return "again"
        self._seen[id(value)] = value
        if isinstance(value, dict):
            return {str(key): self.of(each, depth) for key, each in list(value.items())}
        if isinstance(value, (list, deque)):
            return [self.of(each, depth) for each in list(value)]
        return self._of_object(value, depth)

    def _of_object(self, value: Any, depth: int) -> Any:
        if issubclass(type(value), ModuleType):
            names = names_in(value)
            is_own = is_users_file(str(names.get("__file__")))
            return self._of_members(names) if is_own else names.get("__name__")
        if isinstance(value, type):
            bases = [self._of_members(vars(each)) for each in value.__mro__ if _is_own(each)]
            return [[each.__qualname__ for each in value.__mro__], bases]
        if isinstance(value, FunctionType) and is_users_file(value.__code__.co_filename):
            return self._of_function(value)
        if isinstance(value, functools.partial):
            return self.of((value.func, value.args, value.keywords))
        if isinstance(value, MethodType):
            return self.of((value.__func__, value.__self__), depth)
        is_own = _is_own(type(value))
        if not is_own and (inner := [v for n in _WRAPPED if (v := getattr(value, n, None))]):
            return self.of(inner[0])
        if callable(value) and not is_own:
            return getattr(value, "__qualname__", type(value).__qualname__)
        state = names_in(value) if is_own or depth < _LIBRARY_DEPTH else None
        return [self.of(type(value)), self.of(state, 0 if is_own else depth + 1)]

    def _of_members(self, names: Any) -> Any:
        return {
            name: self.of(value)
            for name, value in sorted(names.items())
            if not name.startswith("__") or isinstance(value, FunctionType)
        }

    def _of_function(self, function: FunctionType) -> Any:
        codes = list(_codes(function.__code__))
        named = sorted({name for code in codes for name in code.co_names})
        bodies = [
            (
                code.co_code.hex(),
                code.co_names,
                [c for c in code.co_consts if c != function.__doc__ and type(c) is not CodeType],
            )
            for code in codes
        ]
        # What it imports for itself is not among its globals.
        last_parts = {name.rpartition(".")[2] for name in named}
        imported = {
            module: {name: names[name] for name in named if name in names}
            for names in users_modules().values()
            if (module := str(names.get("__name__"))).rpartition(".")[2] in last_parts
        }
        used = {name: function.__globals__[name] for name in named if name in function.__globals__}
        cells = [each.cell_contents for each in function.__closure__ or ()]
        defaults = function.__defaults__, function.__kwdefaults__
        return self.of((bodies, used, imported, cells, defaults))


def _is_own(kind: type) -> bool:
    return is_users_file(str(names_in(sys.modules.get(kind.__module__)).get("__file__")))


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for each in code.co_consts:
        if isinstance(each, CodeType):
            yield from _codes(each)
