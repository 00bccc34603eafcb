"""Tells with jedi what each use of a name refers to.

jedi sees only a copy of the source in a temporary folder. So it reads unsaved text, and finds no
config, environment or compiled module of the project.
"""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal, NamedTuple

import jedi
import parso
from jedi.file_io import FileIO
from jedi.inference.compiled.subprocess import InferenceStateSameProcess, functions

from evalset_lsp.core.location import Location
from evalset_lsp.python.source import Code

# Where a file's imports are looked for.
Roots = Callable[[Path], Sequence[Path]]
# Stands for any definition that is not in the project, such as a built-in.
ELSEWHERE = Location(Path())


class Word(NamedTuple):
    """A name in code, as opposed to one in a string or a comment."""

    location: Location
    kind: Literal["variable", "attribute", "keyword"]
    receiver: Location | None = None  # of a keyword: the name of what it is given to


class _SourceOnly(InferenceStateSameProcess):  # type: ignore[misc]
    """jedi's own asks the import hooks of our environment, and imports compiled modules."""

    def __init__(self, inference_state: object, roots: Sequence[Path]) -> None:
        super().__init__(inference_state)
        self._roots = roots

    def get_module_info(
        self,
        string: str,
        full_name: str,
        sys_path: Sequence[str] = (),
        path: Sequence[str] = (),
        **_: object,
    ) -> tuple[object, bool | None]:
        if full_name == "builtins":
            return None, False
        searched: Sequence[Path | str] = [*self._roots, *sys_path] if sys_path else path
        stems = [Path(each, string) for each in searched]
        for stem in stems:
            for file in (stem / "__init__.py", stem.with_name(f"{string}.py")):
                if file.is_file():
                    return FileIO(file), file.parent == stem
        folders = [str(stem) for stem in stems if stem.is_dir()]
        return (functions.ImplicitNSInfo(full_name, folders), True) if folders else (None, None)

    def load_module(self, dotted_name: str, **_: object) -> object:
        state = self._inference_state_weakref()
        if dotted_name != "builtins":
            return None
        return functions.load_module(state, dotted_name=dotted_name, sys_path=[])


class _Environment(jedi.InterpreterEnvironment):  # type: ignore[misc]
    def __init__(self, roots: Sequence[Path]) -> None:
        super().__init__()
        self._roots = roots

    def get_inference_state_subprocess(self, inference_state: object) -> _SourceOnly:
        return _SourceOnly(inference_state, self._roots)

    def get_sys_path(self) -> list[str]:
        return []


class References:
    def __init__(self, texts: Mapping[Path, str], root: Path, roots: Roots, folder: Path) -> None:
        self._texts, self._roots, self._folder = texts, roots, folder
        self._base = Path(os.path.commonpath([root, *(path.parent for path in texts)])).parent
        self._scripts: dict[Path, Any] = {}
        self._trees: dict[Path, Any] = {}
        for path, text in texts.items():
            self._copy_of(path).parent.mkdir(parents=True, exist_ok=True)
            self._copy_of(path).write_bytes(text.encode(errors="replace"))

    def words(self, name: str) -> list[Word]:
        found = []
        for path, text in self._texts.items():
            if name in text:
                if path not in self._trees:
                    self._trees[path] = parso.parse(text).get_used_names()  # type: ignore[no-untyped-call]
                found += [_word(path, leaf) for leaf in self._trees[path].get(name, ())]
        return found

    def definitions(self, at: Location) -> set[Location]:
        """Through imports and their aliases. There is none if it is unknown."""
        if at.path not in self._scripts:
            self._scripts[at.path] = self._script(self._texts[at.path], at.path)
        return self._followed(self._scripts[at.path], at.line + 1, at.end_column)

    def at_end(self, expression: str, module: Path) -> set[Location]:
        """What an expression would refer to after the last line of a module."""
        return self._of_last_word(f"{self._texts[module]}\n{expression}", module)

    def imported(self, dotted: str, beside: Path) -> set[Location]:
        """What a string such as `shop.tools.refund` would lead to."""
        parts = dotted.split(".")
        imports = (f"import {'.'.join(parts[:count])}\n" for count in range(len(parts) - 1, 0, -1))
        return self._of_last_word("".join(imports) + dotted, beside)

    def _of_last_word(self, code: str, beside: Path) -> set[Location]:
        question, lines = beside.with_name("__question__.py"), Code(code).lines
        found = self._followed(self._script(code, question), len(lines), len(lines[-1]))
        return {replace(each, path=beside) if each.path == question else each for each in found}

    def _script(self, text: str, path: Path) -> Any:
        roots = (each for each in self._roots(path) if each.is_relative_to(self._base))
        environment = _Environment(list(map(self._copy_of, roots)))
        # With the roots as its path, jedi would take `agent/agent.py` for the package `agent`.
        project = jedi.Project(self._folder, sys_path=[self._folder], smart_sys_path=False)
        return jedi.Script(text, path=self._copy_of(path), project=project, environment=environment)

    def _followed(self, script: Any, line: int, column: int) -> set[Location]:
        try:
            names = script.goto(line, column, follow_imports=True)
        except Exception:  # jedi fails on some code, and the name is then unknown
            return set()
        return set(map(self._location, names))

    def _location(self, name: Any) -> Location:
        path, copies = name.module_path, self._copy_of(self._base)
        if path is None or name.type == "module" or not path.is_relative_to(copies):
            return ELSEWHERE
        line, column = name.line - 1, name.column
        own = self._base / path.relative_to(copies)
        return Location(own, line, column, line, column + len(name.name))

    def _copy_of(self, path: Path) -> Path:
        return self._folder / "__project__" / path.relative_to(self._base)


@contextmanager
def references_in(texts: Mapping[Path, str], root: Path, roots: Roots) -> Iterator[References]:
    with TemporaryDirectory(prefix="evalset-lsp-") as folder:
        jedi.settings.cache_directory = folder
        yield References(texts, root, roots, Path(folder))


def _word(path: Path, leaf: Any) -> Word:
    place, parent = _place(path, leaf), leaf.parent
    if leaf.get_previous_leaf() == ".":
        return Word(place, "attribute")
    if parent.type != "argument" or leaf.get_next_leaf() != "=":
        return Word(place, "variable")
    given = parent.parent if parent.parent.type == "arglist" else parent
    called = given.get_previous_leaf().get_previous_leaf()
    is_partial = called.value == "partial" and given is not parent
    receiver = given.children[0].get_last_leaf() if is_partial else called
    return Word(place, "keyword", _place(path, receiver) if receiver.type == "name" else None)


def _place(path: Path, leaf: Any) -> Location:
    line, column = leaf.line - 1, leaf.column
    return Location(path, line, column, line, column + len(leaf.value))
