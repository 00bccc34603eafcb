"""Puts off the large libraries that ADK imports and most runs never use.

Only ADK's own modules get a placeholder, which imports the real library on first use. None enters
`sys.modules`, so the project and other libraries import as they always do.
"""

import builtins
import contextlib
import importlib
import importlib.util
import sys
from collections.abc import Iterator, Mapping, Sequence
from types import SimpleNamespace
from typing import Any

_IMPORTERS = ("google.adk.", "rouge_score.")
_LIBRARIES = (
    "agentplatform",
    "google.cloud.aiplatform",
    "google.cloud.exceptions",
    "google.cloud.storage",
    "nltk",
    "numpy",
    "pandas",
    "vertexai",
)
# With the library that each belongs to.
_SUBMODULES = {"vertexai.preview.example_stores": "vertexai", "vertexai.preview.rag": "vertexai"}
_STEMMER = "nltk.stem.porter"


class _Deferred:
    def __init__(self, name: str) -> None:
        object.__setattr__(self, "name", name)

    def __getattribute__(self, attribute: str) -> Any:
        return getattr(_real(self), attribute)

    def __setattr__(self, attribute: str, value: Any) -> None:
        setattr(_real(self), attribute, value)

    def __delattr__(self, attribute: str) -> None:
        delattr(_real(self), attribute)


def _real(deferred: _Deferred) -> Any:
    return importlib.import_module(object.__getattribute__(deferred, "name"))


@contextlib.contextmanager
def deferring() -> Iterator[None]:
    real_import = builtins.__import__

    def deferring_import(
        name: str,
        globals: Mapping[str, Any] | None = None,
        locals: Mapping[str, Any] | None = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> Any:
        if not level and globals and str(globals.get("__name__")).startswith(_IMPORTERS):
            wanted = {each: f"{name}.{each}" for each in fromlist or ()}
            if not wanted and "." not in name and _can_wait(name):
                return _Deferred(name)
            if wanted and all(map(_can_wait, wanted.values())):
                return SimpleNamespace(**{each: _Deferred(wanted[each]) for each in wanted})
            if [*wanted.values()] == [_STEMMER] and _can_wait("nltk"):
                with contextlib.suppress(ImportError, AttributeError):  # it needs more of nltk
                    return SimpleNamespace(porter=_stemmer_alone())
        return real_import(name, globals, locals, fromlist, level)

    builtins.__import__ = deferring_import
    try:
        yield
    finally:
        builtins.__import__ = real_import


def in_use() -> list[str]:
    """Those that this process has imported after all."""
    return [each for each in (*_LIBRARIES, *_SUBMODULES) if each in sys.modules]


def _can_wait(name: str) -> bool:
    """A library that is not installed fails at once, as ADK expects."""
    library = _SUBMODULES.get(name, name)
    if library not in _LIBRARIES or name in sys.modules:
        return False
    return importlib.util.find_spec(library) is not None


def _stemmer_alone() -> Any:
    """ROUGE's own copy, without the packages around it, which import SciPy and scikit-learn."""
    try:
        for package in ("nltk", "nltk.stem"):
            spec = importlib.util.find_spec(package)
            assert spec
            sys.modules[package] = importlib.util.module_from_spec(spec)
        return importlib.import_module(_STEMMER)
    finally:
        for name in [each for each in [*sys.modules] if each.partition(".")[0] == "nltk"]:
            del sys.modules[name]
