"""Renames a tool or an argument in the agent's own files: its Python, its YAML and its prompts."""

import ast
import re
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from evalset_lsp.analysis.discovery import json_files
from evalset_lsp.api.renaming import rivals_of, tools_of
from evalset_lsp.core.files import Files
from evalset_lsp.core.location import Location
from evalset_lsp.core.markup import quoted
from evalset_lsp.core.project import folders_up_to
from evalset_lsp.core.prose import SPELT_LIKE_CODE, named_in
from evalset_lsp.document.reading import is_yaml
from evalset_lsp.formats.interface.tools import Inventory, KnownTool, Subject
from evalset_lsp.python.imports import import_roots
from evalset_lsp.python.quotes import Quote, arguments_beside, comparisons, quotes_in
from evalset_lsp.python.references import References, references_in
from evalset_lsp.python.renaming import CodeRenaming, Sources, declared_by, definition_at
from evalset_lsp.python.source import CodeFile, Site, parse_python, read_source
from evalset_lsp.python.syntax import Definition, last_name, string_of

_PROMPT_SUFFIXES = (".md", ".txt", ".j2", ".jinja", ".jinja2", ".prompt")
_PROMPT_LABEL = re.compile(r"(?i)prompt|instruction|description")
_NAME_LABEL = re.compile(r"(?i)name_*$")
_SOME_NAME = re.compile(r"(?i)^tool$|names?\W*$|\.get\('(\w+_)?name'")
_OF_A_TOOL = re.compile(r"(?i)tool|call|func")
_THEN_TOOL = re.compile(r"[`'\"*]* tool\b")
_MAKES_A_CALL = ("FunctionCall", "from_function_call")  # of google-genai
_ARGUMENTS = re.compile(r"(?i)(args|arguments|tool_input)\W*$")


class CodeChanges(NamedTuple):
    places: list[Location]
    doubts: list[Location]  # where the old name stays, although it may mean the same


def code_changes(
    files: Files, root: Path, agents: Sequence[Inventory], subject: Subject, name: str
) -> CodeChanges:
    """For the agents that share the tool. Raises `ValueError` if it cannot be renamed rightly."""
    sources = _sources(files, root, agents)
    own = {path for agent in agents for path in agent.sources}
    python = {path: each for path, each in sources.items() if path.suffix == ".py"}
    for path, source in python.items():
        if source.tree is None and (path in own or re.search(_word(subject.name), source.text)):
            raise ValueError(f"{path.name} is not valid Python. Mend it, then rename.")
    tools = [tool for agent in agents for tool in tools_of(agent, subject)]
    if not tools:
        return CodeChanges([], [])

    def roots(path: Path) -> list[Path]:
        around = (each for agent in agents for each in import_roots(root, agent.home))
        folders = dict.fromkeys([*folders_up_to(path.parent, root), *around])
        # A package is seldom on the path itself, and the less so the deeper it lies.
        return sorted(folders, key=lambda each: (each / "__init__.py" in python) * len(each.parts))

    with references_in(
        {path: each.text for path, each in python.items()}, root, roots
    ) as references:
        kind = _Argument if subject.argument else _Tool
        return kind(sources, references, agents, subject, name).changes(tools)


def _word(name: str) -> str:
    return rf"\b{re.escape(name)}\b"


def _sources(files: Files, root: Path, agents: Sequence[Inventory]) -> dict[Path, CodeFile]:
    """The project's Python and YAML, and the text files that an agent's source names."""
    own = [path for agent in agents for path in agent.sources if files.is_file(path)]
    code = "".join(files.text(path) or "" for path in own)
    paths = [
        path
        for path in json_files(root, (".py", ".yaml", ".yml", *_PROMPT_SUFFIXES))
        if path.suffix not in _PROMPT_SUFFIXES
        or (path.name in code and any(path.is_relative_to(each.home) for each in agents))
    ]
    found = (
        parse_python(files, path) if path.suffix == ".py" else read_source(files, path)
        for path in dict.fromkeys([*own, *paths])
    )
    return {each.path: each for each in found if each}


class _Renaming:
    """Code is renamed by what it refers to. A string is judged by what is done with it."""

    def __init__(
        self,
        sources: Sources,
        references: References,
        agents: Sequence[Inventory],
        subject: Subject,
        name: str,
    ) -> None:
        self.sources, self.references, self.agents = sources, references, agents
        self.subject, self.old, self.new = subject, subject.name, name
        self.code = CodeRenaming(sources, references, self.old, name)
        self.own = {path for agent in agents for path in agent.sources}
        self.own |= {path for path in sources if path.suffix in _PROMPT_SUFFIXES}
        in_code = {each.location for each in references.words(self.old)}
        self.quotes = [q for each in sources.values() for q in quotes_in(each, self.old, in_code)]

    def changes(self, tools: Sequence[KnownTool]) -> CodeChanges:
        for tool in {(each.name, each.location): each for each in tools}.values():
            self.follow(tool)
        places, doubts = set(self.code.places), set(self.code.unknown)
        self.own |= {each.path for each in places}
        for quote in self.quotes:
            is_meant = self.means_it(quote)
            if is_meant is not False:
                (places if is_meant else doubts).add(quote.location)
        return CodeChanges(_in_order(places), _in_order(doubts - places))

    def follow(self, tool: KnownTool) -> None:
        raise NotImplementedError

    def means_it(self, quote: Quote) -> bool | None:
        """`None` if that cannot be told."""
        raise NotImplementedError

    def is_in_prompt(self, quote: Quote) -> bool:
        path = quote.source.path
        return (
            path.suffix in _PROMPT_SUFFIXES
            or any(each.holds(quote.location) for agent in self.agents for each in agent.prompts)
            or (path in self.own and bool(_PROMPT_LABEL.search(quote.label)))
        )

    def deals_in_calls(self, place: Location) -> bool:
        """As a scripted model does. In a tool's own code, its name may be that of a remote call."""
        source, tools = self.sources[place.path], [t for agent in self.agents for t in agent.tools]
        calls = (each for each in source.walk() if isinstance(each, ast.Call))
        made = (Site(source, each) for each in calls if last_name(each) in _MAKES_A_CALL)
        if place.path in self.own and any(each.extent.holds(place) for each in made):
            return True
        names = {each.name for each in tools}
        compared = (each for each in source.walk() if isinstance(each, ast.Compare))
        return (
            place.path in self.own
            and not any(each.location and each.location.path == place.path for each in tools)
            and any(
                string_of(each.comparators[0]) in names and _is_a_tools_name(each.left)
                for each in compared
            )
        )

    def foreign(self) -> ValueError:
        return ValueError(
            f"{quoted(self.old)} is not named by this project's code. Rename it where it is "
            "defined, such as in its library or server. A quick fix then updates the eval files."
        )


class _Tool(_Renaming):
    def changes(self, tools: Sequence[KnownTool]) -> CodeChanges:
        places, doubts = super().changes(tools)
        return CodeChanges(_in_order({*places, *self._spoken()}), doubts)

    def _spoken(self) -> Iterator[Location]:
        """Where a prompt says "the fetch_page tool" for `fetch_page_tool`."""
        short = self.old.removesuffix("_tool")
        if not SPELT_LIKE_CODE.fullmatch(short) or any(each.named(short) for each in self.agents):
            return
        for quote in (q for each in self.sources.values() for q in quotes_in(each, short)):
            is_tool = _THEN_TOOL.match(quote.line, quote.location.end_column)
            if is_tool and self.is_in_prompt(quote):
                yield quote.location

    def follow(self, tool: KnownTool) -> None:
        place = tool.location
        function = definition_at(self.sources, place) if place else None
        if function and getattr(function.node, "name", "") == self.old:
            self.code.function(function)
            return
        if any(each.name == self.old for agent in self.agents for each in agent.agents):
            raise ValueError(f"{quoted(self.old)} is also a sub-agent, which is not renamed here.")
        if self.old.isidentifier() and not self.new.isidentifier():
            raise ValueError(f"{quoted(self.new)} cannot be the name of this tool.")
        if place is None or not (literals := self._naming(place, function)):
            raise self.foreign()
        self.code.places |= {each.location for each in literals}

    def _naming(self, place: Location, function: Site | None) -> list[Quote]:
        """The string that gives a tool another name than its function's, or an agent its name."""
        own = [each for each in self.quotes if each.source.path in self.own]
        whole = [each for each in own if each.is_whole_string]
        named = [e for e in whole if e.is_labels_value and _NAME_LABEL.search(e.label)]
        in_yaml = [each for each in own if is_yaml(each.source.path)]
        return (
            [each for each in whole if function and each.is_in_decorator_of([function])]
            or [each for each in (*named, *in_yaml) if place.holds(each.location)]
            or (named if len(named) == 1 else [])
        )

    def means_it(self, quote: Quote) -> bool | None:
        if meant := self._looked_up(quote):
            return any(each.location in meant for each in self.code.definitions)
        if quote.source.path not in self.own and self._has_namesake:
            return False
        if quote.is_whole_string:
            is_named = quote.is_in_decorator_of(self.code.definitions)
            is_compared = self._is_compared_with_a_tools_name(quote)
            is_free = not (quote.is_data or (quote.is_labels_value and quote.label != "name"))
            is_called = is_free and self.deals_in_calls(quote.location)
            return is_named or is_compared or is_called or None
        is_remark = quote.is_remark and quote.source.path in self.own
        if quote.is_code_word and not quote.dotted and (is_remark or self.is_in_prompt(quote)):
            return True
        return None if quote.is_code_word and not quote.is_remark else False

    def _looked_up(self, quote: Quote) -> set[Location]:
        """What a string refers to that Python or the runner takes for a name."""
        path = quote.source.path
        if quote.dotted:
            return self.references.imported(quote.dotted, path)
        if quote.is_whole_string and quote.label == "__all__":
            return self.references.at_end(self.old, path)
        return self.references.at_end(f"({quote.owner}).{self.old}", path) if quote.owner else set()

    @cached_property
    def _has_namesake(self) -> bool:
        ours = {each.node for each in self.code.definitions}
        return any(
            isinstance(node, Definition) and node.name == self.old and node not in ours
            for source in self.sources.values()
            if self.old in source.text
            for node in source.walk()
        )

    def _is_compared_with_a_tools_name(self, quote: Quote) -> bool:
        """As a callback's guard is, which would stop guarding if it kept the old name."""
        others = quote.compared_with
        if quote.is_labels_value and quote.label:
            others = list(comparisons(self.sources.values(), quote.label))
        is_distinct = bool(SPELT_LIKE_CODE.fullmatch(self.old))
        return any(
            _is_a_tools_name(each) or (is_distinct and _SOME_NAME.search(ast.unparse(each)))
            for each in others
        )


class _Argument(_Renaming):
    def follow(self, tool: KnownTool) -> None:
        place = (tool.arguments or {}).get(self.subject.argument) or tool.location
        owner = definition_at(self.sources, place) if place else None
        if owner is None or self.old not in declared_by(owner):
            raise self.foreign()
        (self.code.parameter if isinstance(owner.node, Definition) else self.code.field)(owner)
        for source in self.sources.values():
            for each in arguments_beside(source, [tool.name], self.old):
                (self.code.places if self.deals_in_calls(each) else self.code.unknown).add(each)

    def means_it(self, quote: Quote) -> bool | None:
        is_inside = any(each.extent.holds(quote.location) for each in self.code.definitions)
        if quote.is_whole_string:
            return quote.is_in_decorator_of(self.code.definitions) or self._is_its_key(quote)
        if is_inside and quote.is_remark:
            return quote.is_documented_parameter or (quote.is_code_word and not _is_a_key(quote))
        if not (quote.is_code_word and self.is_in_prompt(quote)):
            return False
        return self._is_about_its_tool(named_in(quote.line, self._owners()))

    def _is_its_key(self, quote: Quote) -> bool | None:
        """As in a callback's `args["name"]`, or in a tool that takes its model as a dict."""
        holders, (*above, _) = quote.compared_with, self.subject.argument
        if above:
            is_key = any(above[-1] in _names_in(each) for each in holders)
            if not is_key and holders and quote.source.path in self.own:
                return None
        else:
            is_key = any(_ARGUMENTS.search(ast.unparse(each)) for each in holders)
        if not is_key:
            return False
        if quote.source.path not in self.own:
            return None
        return not self._rivals() or self._is_about_its_tool(self._tested_for(quote))

    def _tested_for(self, quote: Quote) -> set[str]:
        """The tools that the nearest `if` or function around a string names."""
        for node in quote.around:
            if isinstance(node, ast.If | Definition):
                test = node.test if isinstance(node, ast.If) else node
                names = {getattr(node, "name", None), *map(string_of, ast.walk(test))}
                if found := {each for each in self._owners() if each in names}:
                    return found
        return set()

    def _is_about_its_tool(self, named: set[str]) -> bool | None:
        rivals = named & self._rivals()
        return None if not named or (rivals and named - rivals) else not rivals

    def _rivals(self) -> set[str]:
        return {name for agent in self.agents for name in rivals_of(agent, self.subject)}

    def _owners(self) -> set[str]:
        own = (tool.name for agent in self.agents for tool in tools_of(agent, self.subject))
        return {*own, *self._rivals()}


def _is_a_tools_name(node: ast.expr) -> bool:
    return all(each.search(ast.unparse(node)) for each in (_SOME_NAME, _OF_A_TOOL))


def _is_a_key(quote: Quote) -> bool:
    """Of the result or the state, as a docstring or a comment writes one."""
    is_quoted = quote.line[: quote.location.column].endswith(("'", '"'))
    return is_quoted or quote.line.lstrip(" \t-*").startswith(f"{quote.name}:")


def _names_in(node: ast.AST) -> Iterator[str | None]:
    return (last_name(each) or string_of(each) for each in ast.walk(node))


def _in_order(places: Collection[Location]) -> list[Location]:
    return sorted(places, key=lambda each: (each.path, each.line, each.column))
