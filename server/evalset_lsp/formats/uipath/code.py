"""The agent's traced tools and mockable functions, read from its Python without running it."""

import ast
import re
import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from evalset_lsp.core.files import Files, tracked
from evalset_lsp.core.location import Location
from evalset_lsp.core.project import nearby_files
from evalset_lsp.document.spelling import nearest
from evalset_lsp.formats.uipath.calls import Use, uses_in
from evalset_lsp.python.imports import absolute_imports
from evalset_lsp.python.source import CodeFile, Site, parse_python
from evalset_lsp.python.syntax import Definition, argument, last_name, parameters_of, string_of

TRACING = '`@traced(span_type="tool")`'

_MAX_MODULES = 200
_DECORATORS = ("traced", "mockable")
# Any other package, such as an agent framework, may trace tools or make them mockable itself.
_PLAIN_PACKAGES = {"uipath", "pydantic", "httpx", "requests", "dotenv", "yaml", "typing_extensions"}


class Function(NamedTuple):
    name: str
    tool_name: str | None  # in the trace, if it is traced as a tool
    mock_name: str | None  # if it is `@mockable`
    parameters: tuple[str, ...]  # those that a trace records
    returns_object: bool  # and one with no "content", the only key that UiPath reads
    location: Location | None = None  # of its name
    is_method: bool = False
    parameter_locations: tuple[tuple[str, Location], ...] = ()


@dataclass(frozen=True)
class AgentCode:
    functions: tuple[Function, ...] = ()
    is_readable: bool = False  # every module parses, and spells out the names that it declares
    is_complete: bool = False  # and no package could add tools or mocks
    mock_uses: frozenset[Use] = frozenset()  # of the `@mockable` functions

    @cached_property
    def tool_names(self) -> list[str]:
        return [each.tool_name for each in self.functions if each.tool_name]

    @cached_property
    def mock_names(self) -> list[str]:
        return [each.mock_name for each in self.functions if each.mock_name]

    @property
    def traces_nothing(self) -> bool:
        return self.is_complete and not self.tool_names

    def tool(self, name: object) -> Function | None:
        found = [each for each in self.functions if name and each.tool_name == name]
        return found[0] if len(found) == 1 else None

    def function(self, name: str) -> Function | None:
        """By its own name, or else by the name in its trace."""
        return next((each for each in self.functions if name in (each.name, each.tool_name)), None)

    def traces(self, name: str) -> bool:
        tidied = re.sub(r"[^a-zA-Z0-9_-]", "", "_".join(name.split()))  # UiPath tries this too
        return name in self.tool_names or tidied in self.tool_names

    def never_mocks(self, name: str) -> bool:
        is_certain = self.is_complete or (self.is_readable and self.function(name) is not None)
        return is_certain and name not in self.mock_names

    def why_never_traced(self, name: str) -> str | None:
        """For a name that looks like one of the agent's tools, but is in no trace."""
        if not self.is_complete or self.traces(name):
            return None
        if function := self.function(name):
            traced = function.tool_name
            return f'is traced as "{traced}"' if traced else f"lacks {TRACING}"
        guess = nearest(name, self.tool_names, cutoff=0.9)
        return f'is traced as "{guess}"' if guess else None


class _Module(NamedTuple):
    functions: tuple[Function, ...]
    imports: frozenset[str]
    is_readable: bool
    uses: frozenset[Use] = frozenset()


@tracked
def agent_code(files: Files, root: Path, evaluators_folder: Path) -> AgentCode:
    paths = [
        path
        for path in nearby_files(files, root)
        if path.suffix == ".py"
        and not path.is_relative_to(evaluators_folder)
        and not path.name.startswith(("test_", "conftest."))
    ]
    if not 0 < len(paths) <= _MAX_MODULES:
        return AgentCode()
    modules = [_module(files, path) for path in paths]
    own = {part for path in paths for part in path.relative_to(root).with_suffix("").parts}
    plain = own | _PLAIN_PACKAGES | (sys.stdlib_module_names - {"importlib"})
    is_readable = all(each.is_readable for each in modules)
    functions = tuple(function for each in modules for function in each.functions)
    mockable = {each.name for each in functions if each.mock_name}
    return AgentCode(
        functions,
        is_readable,
        is_readable and all(each.imports <= plain for each in modules),
        frozenset(use for each in modules for use in each.uses if use.name in mockable),
    )


@tracked
def _module(files: Files, path: Path) -> _Module:
    source = parse_python(files, path)
    if source.tree is None:
        return _Module((), frozenset(), False)
    nodes = source.walk()
    definitions = [each for each in nodes if isinstance(each, Definition)]
    understood = {
        decorator.func if isinstance(decorator, ast.Call) else decorator
        for each in definitions
        for decorator in each.decorator_list
        if not isinstance(decorator, ast.Call) or _is_spelt_out(decorator)
    }
    imports = {each.partition(".")[0] for node in nodes for each in absolute_imports(node)}
    is_readable = True
    for node in nodes:
        if isinstance(node, ast.alias):
            is_readable &= not (node.asname and node.name in _DECORATORS)
        elif isinstance(node, ast.Name | ast.Attribute) and node not in understood:
            is_readable &= last_name(node) not in (*_DECORATORS, "is_tool_simulated")
    classes = (each for each in nodes if isinstance(each, ast.ClassDef))
    models = {
        each.name
        for each in classes
        if "BaseModel" in map(last_name, each.bases) and not _has_content(each)
    }
    functions = tuple(_function(source, each, models | {"dict", "Dict"}) for each in definitions)
    return _Module(functions, frozenset(imports), is_readable, uses_in(nodes))


def _is_spelt_out(decorator: ast.Call) -> bool:
    naming = (each.value for each in decorator.keywords if each.arg in ("name", "span_type", None))
    return all(isinstance(each, ast.Constant) for each in (*decorator.args, *naming))


def _function(source: CodeFile, node: Definition, object_types: set[str]) -> Function:
    decorators = {last_name(each): each for each in node.decorator_list}
    traced, mockable = decorators.get("traced"), decorators.get("mockable")
    tool_name = mock_name = None
    if "tool" in decorators:  # LangChain's
        tool_name = string_of(argument(decorators["tool"], 0, "name_or_callable")) or node.name
    elif (string_of(argument(traced, 2, "span_type")) or "").lower() == "tool":
        tool_name = string_of(argument(traced, 0, "name")) or node.name
    if mockable:
        mock_name = string_of(argument(mockable, 0, "name")) or node.name
    given = [each for each, _ in parameters_of(node.args)]
    options = {each.arg for each in traced.keywords} if isinstance(traced, ast.Call) else set()
    is_hidden = bool(options & {"hide_input", "input_processor"})
    parameters = () if is_hidden else tuple(a.arg for a in given if a.arg not in ("self", "cls"))
    # LangChain wraps a result in a message, whose content UiPath does read.
    returns_object = (
        "tool" not in decorators
        and last_name(node.returns) in object_types
        and not _has_content(node)
    )
    is_method = any(each.arg in ("self", "cls") for each in given[:1])
    function = Function(
        node.name, tool_name, mock_name, parameters, returns_object, is_method=is_method
    )
    if tool_name is None:
        return function
    places = tuple((each.arg, Site(source, each).location) for each in given)
    return function._replace(location=Site(source, node).location, parameter_locations=places)


def _has_content(node: ast.AST) -> bool:
    return any("content" in vars(each).values() for each in ast.walk(node))
