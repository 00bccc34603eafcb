"""Finds and renames a tool or an argument in all the eval files that are about it."""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from evalset_lsp.core.choices import renamed_mocks
from evalset_lsp.core.findings import Replacement
from evalset_lsp.core.location import Location
from evalset_lsp.core.markup import quoted
from evalset_lsp.document.nodes import JsonPath, Span
from evalset_lsp.document.reading import is_yaml
from evalset_lsp.document.ref import Ref
from evalset_lsp.document.spelling import nearest
from evalset_lsp.document.strings import span_within
from evalset_lsp.formats.interface.evalfile import EvalFile, Place
from evalset_lsp.formats.interface.tools import Inventory, KnownTool, Mention, Subject

_TOOL_NAME = re.compile(r"[\w.:-]*[\w:-]")
_MAX_CANDIDATES = 3


class Use(NamedTuple):
    file: EvalFile
    base: JsonPath
    mention: Mention

    @property
    def span(self) -> Span:
        """Of the name, without quotes."""
        mention, document = self.mention, self.file.document
        path = self.base + (mention.path or ())
        start, end = document.locate(path, "key" if mention.in_key else "value")[0]
        within = span_within(document, path, mention.span) if mention.span else None
        return within or (start + 1, end - 1)

    @property
    def location(self) -> Location:
        start, end = map(self.file.document.lines.position, self.span)
        return Location(self.file.path, *start, *end)


def use_at(file: EvalFile, place: Place, offset: int) -> Use | None:
    if file.is_runnable and place.case is None:
        return None
    base = () if place.case is None else file.case_path(place.case)
    for use in _uses(file, base, place.scope, file.tools.inventory()):
        mention = use.mention
        is_here = mention.path == place.inner and mention.in_key == place.in_key
        if is_here and (mention.span is None or use.span[0] <= offset <= use.span[1]):
            return use
    return None


def uses_in(file: EvalFile, origin: Inventory | None, sought: Subject | None = None) -> list[Use]:
    """`origin` stands in for the file's agent if that is unknown."""
    inventory = file.tools.inventory() or origin
    scopes = ((file.case_path(i), file.case(i)) for i in range(len(file.cases)))
    return [
        use
        for base, scope in (scopes if file.is_runnable else [((), file.shell)])
        for use in _uses(file, base, scope, inventory, sought)
    ]


def _uses(
    file: EvalFile,
    base: JsonPath,
    scope: Ref,
    inventory: Inventory | None,
    sought: Subject | None = None,
) -> Iterator[Use]:
    mentions = list(file.tools.mentions(scope))
    known = {*_declared(inventory), *([sought] if sought else ())}
    for mention in mentions:
        subject: Subject | None = mention.subject
        if mention.role == "prose":
            has_place = span_within(file.document, base + (mention.path or ()), (0, 0))
            subject = _meant(mention, mentions, known) if has_place else None
        if subject and mention.path is not None:
            yield Use(file, base, mention._replace(subject=subject))


def _declared(inventory: Inventory | None) -> Iterator[Subject]:
    for tool in inventory.tools if inventory else ():
        yield from (Subject(tool.name, each) for each in ((), *(tool.arguments or ())))


def _meant(word: Mention, mentions: Sequence[Mention], known: set[Subject]) -> Subject | None:
    """A shared argument is that of the tool which its text names, or else which its case does."""
    in_case = {each.subject for each in mentions if each.role != "prose"}
    fitting = {e for e in known | in_case if e.tool and e.name == word.subject.name}
    if word.subject in fitting:
        return word.subject
    in_text = {each.subject for each in mentions if each.path == word.path}
    for named in (in_text, in_case):
        fitting = {each for each in fitting if Subject(each.tool) in named} or fitting
    return fitting.pop() if len(fitting) == 1 else None


def definitions(inventory: Inventory | None, subject: Subject) -> list[Location]:
    tools = _tools(inventory, subject) if inventory else ()
    found = (
        (tool.arguments or {}).get(subject.argument) if subject.argument else tool.location
        for tool in tools
    )
    return list(dict.fromkeys(filter(None, found)))


def _tools(inventory: Inventory, subject: Subject) -> Sequence[KnownTool]:
    return inventory.named(subject.tool) if subject.tool else inventory.tools


def tools_of(inventory: Inventory, subject: Subject) -> list[KnownTool]:
    """Those that are the subject, or have it. A named one may, if its arguments are unknown."""
    return [
        tool
        for tool in _tools(inventory, subject)
        if not subject.argument
        or (subject.argument in tool.arguments if tool.arguments is not None else subject.tool)
    ]


def rivals_of(inventory: Inventory, subject: Subject) -> set[str]:
    """The other tools that have an argument of this name, with a definition of its own."""
    ours = definitions(inventory, subject)
    return {
        tool.name
        for tool in inventory.tools
        for argument, place in (tool.arguments or {}).items()
        if argument[-1] == subject.name and place not in ours
    }


def is_declared(inventory: Inventory, subject: Subject) -> bool:
    return any(
        not subject.argument or subject.argument in (tool.arguments or ())
        for tool in _tools(inventory, subject)
    )


class Search:
    """Among `files`, from the point of view of one agent, which may be unknown."""

    def __init__(self, files: Sequence[EvalFile], origin: Inventory | None) -> None:
        self._origin, self.paths = origin, {file.path for file in files}
        self._files = [(file, file.tools.inventory()) for file in files]

    def uses(self, subject: Subject, successor: Subject | None = None) -> list[Use]:
        """`successor` is what the code calls it now."""
        return [
            use
            for file in self.related(subject, successor or subject)
            for use in uses_in(file, self._origin, subject)
            if _means(use.mention.subject, subject)
        ]

    def related(self, *subjects: Subject) -> list[EvalFile]:
        """Another agent's files count where they reach the very same definition."""

        def defined(inventory: Inventory | None) -> set[object]:
            tools = (t for s in subjects for t in (inventory.named(s.tool) if inventory else ()))
            return {tool.location or (inventory and inventory.home) for tool in tools}

        ours, home = defined(self._origin), self._origin and self._origin.home
        is_ambiguous = any(defined(inventory) - ours for _, inventory in self._files)
        return [
            file
            for file, inventory in self._files
            if (
                inventory.home == home or ours & defined(inventory)
                if inventory
                else not (is_ambiguous and self._origin)
            )
        ]

    def agents(self, subject: Subject) -> list[tuple[EvalFile, Inventory]]:
        """Each that has a part in the subject, with one of its files."""
        related = [file for search, same in self.alike(subject) for file in search.related(same)]
        found = ((file, each) for file, each in self._files if each and file in related)
        return list({each.home: (file, each) for file, each in found}.values())

    def alike(self, subject: Subject) -> list[tuple["Search", Subject]]:
        """With the arguments of other tools that have the same definition, as a model's field."""
        places = definitions(self._origin, subject) if subject.argument else []
        others = {
            (inventory.home, Subject(tool.name, argument)): inventory
            for _, inventory in self._files
            for tool in (inventory.tools if inventory else ())
            for argument, place in (tool.arguments or {}).items()
            if inventory and place in places and not _means(Subject(tool.name, argument), subject)
        }
        files = [file for file, _ in self._files]
        return [(self, subject), *((Search(files, i), same) for (_, same), i in others.items())]

    def rename(self, subject: Subject, name: str) -> list[Replacement]:
        """In eval files and settings. Raises `ValueError` for a bad name, or an unreadable use."""
        if name == subject.name:
            return []
        if not (name.strip() if subject.argument else _TOOL_NAME.fullmatch(name)):
            noun = "an argument" if subject.argument else "a tool"
            raise ValueError(f"{quoted(name)} cannot be the name of {noun}.")
        new, origin = subject.renamed(name), self._origin
        for agent in filter(None, (origin, *(each for _, each in self.agents(subject)))):
            is_agents = not subject.argument and any(each.name == name for each in agent.agents)
            if is_declared(agent, subject) and (is_declared(agent, new) or is_agents):
                owner = quoted(subject.tool) if subject.argument and subject.tool else "The agent"
                raise ValueError(
                    f"{owner} already has {quoted(name)}, so the two would be mixed up."
                )
        for file in self.related(subject, new):
            if subject.name in file.document.text and not file.document.is_valid():
                syntax = "YAML" if is_yaml(file.path) else "JSON"
                raise ValueError(f"{file.path.name} is not valid {syntax}. Mend it, then rename.")
        found = (self._replacement(use, subject, name) for use in self.uses(subject, new))
        mocks = () if subject.argument else self._in_settings(subject, new)
        return list(dict.fromkeys(filter(None, (*found, *mocks))))

    def _in_settings(self, old: Subject, new: Subject) -> list[Replacement]:
        related = self.related(old, new)
        sets = {file.path: file in related for file, _ in self._files if file.is_runnable}
        return renamed_mocks(related[0].files, sets, old.name, new.name) if related else []

    def _replacement(self, use: Use, subject: Subject, name: str) -> Replacement | None:
        mention, text = use.mention, json.dumps(name, ensure_ascii=False)[1:-1]
        if mention.in_key and mention.path:
            path, document = use.base + mention.path, use.file.document
            is_general = mention.subject.tool is None
            if document.node((*path[:-1], name)):
                if is_general:
                    return None
                line = use.location.line + 1
                raise ValueError(f"{use.file.path.name}, line {line}, has {quoted(name)} already.")
            if is_general and subject.tool and self._is_shared(subject):
                # The setting is for every tool, so the others keep theirs.
                value = json.dumps(use.file.shell.at(path).value, ensure_ascii=False)
                text += f'": {value}, "{document.text[slice(*use.span)]}'
        return Replacement(use.location, text)

    def _is_shared(self, subject: Subject) -> bool:
        """Whether another tool has an argument of this name."""
        for file, inventory in self._files:
            tools = inventory.tools if inventory else ()
            owners = {tool.name for tool in tools if subject.argument in (tool.arguments or ())}
            others = (use.mention.subject for use in uses_in(file, None))
            owners |= {s.tool for s in others if s.tool and s.argument == subject.argument}
            if owners - {subject.tool}:
                return True
        return False


def _means(found: Subject, wanted: Subject) -> bool:
    is_same_tool = found.tool == wanted.tool or None in (found.tool, wanted.tool)
    return is_same_tool and found.argument == wanted.argument


class Successor(NamedTuple):
    """What the code may have renamed something to that the cases still name."""

    old: Subject
    new: Subject
    is_likely: bool


def is_gone(inventory: Inventory, subject: Subject) -> bool:
    """Whether it is missing from the known tools, arguments or fields of an object."""
    if subject.tool is None or is_declared(inventory, subject):
        return False
    if any(tool.takes_any_argument for tool in inventory.named(subject.tool)):
        return False
    return not subject.argument or bool(_siblings(inventory, subject))


def _siblings(inventory: Inventory, subject: Subject) -> list[Subject]:
    if not subject.argument:
        return list(dict.fromkeys(Subject(t.name) for t in inventory.tools if t.is_recorded))
    arguments = (each for tool in inventory.named(subject.tool) for each in tool.arguments or ())
    return [Subject(subject.tool, each) for each in arguments if each[:-1] == subject.argument[:-1]]


def successors(
    inventory: Inventory, old: Subject, mentioned: Collection[Subject]
) -> list[Successor]:
    """The best first. A new name is a near one, or one that no case uses yet."""
    if not is_gone(inventory, old):
        return []
    known = _siblings(inventory, old)
    unused = [each for each in known if each not in mentioned]
    fitting = unused
    if not old.argument:
        given = {each.argument[:1] for each in mentioned if each.tool == old.tool} - {()}
        fitting = [
            each
            for each in unused
            if all(is_declared(inventory, Subject(each.tool, argument)) for argument in given)
        ]
    guess = nearest(old.name, (each.name for each in known))
    near = [old.renamed(guess)] if guess else []
    best = [each for each in near if each in unused] or fitting
    # A model may add fields to an object, and an agent may have tools that are not known.
    is_missed = len(old.argument) == 1 or not (old.argument or inventory.gap)
    is_sure = len(best) == 1 and is_missed
    candidates = list(dict.fromkeys([*best, *near] if best else [*near, *unused]))
    return [Successor(old, each, is_sure and each in best) for each in candidates[:_MAX_CANDIDATES]]
