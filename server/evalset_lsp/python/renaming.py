"""Finds every place in code that has to change with the name of a function, parameter or field."""

import ast
import keyword
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from evalset_lsp.core.location import Location
from evalset_lsp.core.markup import quoted
from evalset_lsp.python.references import References, Word
from evalset_lsp.python.source import CodeFile, Site
from evalset_lsp.python.syntax import Definition, bound_name, last_name, own_nodes, parameters_of

Sources = Mapping[Path, CodeFile]
_Scope = Definition | ast.ClassDef | ast.Lambda


def line_of(place: Location) -> str:
    return f"{place.path.name}, line {place.line + 1}"


def definition_at(sources: Sources, place: Location) -> Site | None:
    """The function that is named at `place`, or the function or class that declares it."""
    source = sources.get(place.path)
    for node in source.walk() if source else ():
        if source and isinstance(node, Definition | ast.ClassDef):
            site = Site(source, node)
            is_named = isinstance(node, Definition) and site.location == place
            if is_named or place in declared_by(site).values():
                return site
    return None


def declared_by(owner: Site) -> dict[str, Location]:
    """A function's parameters, or a class's fields."""
    node, source = owner.node, owner.source
    if isinstance(node, Definition):
        return {each.arg: Site(source, each).location for each, _ in parameters_of(node.args)}
    targets = (each.target for each in getattr(node, "body", ()) if isinstance(each, ast.AnnAssign))
    return {each.id: Site(source, each).location for each in targets if isinstance(each, ast.Name)}


class CodeRenaming:
    """Its methods raise `ValueError` if the new name would change what the code means."""

    def __init__(self, sources: Sources, references: References, old: str, new: str) -> None:
        self._sources, self._references, self._old, self._new = sources, references, old, new
        self.definitions: list[Site] = []  # that are renamed, or whose parameter or field is
        self.places: set[Location] = set()
        self.unknown: set[Location] = set()  # uses of the name that could not be followed

    def function(self, site: Site) -> None:
        family = self._family(site)
        wanted, words = {each.location for each in family}, self._references.words(self._old)
        renamed = self._leading_to(wanted, [each for each in words if each.kind != "keyword"])
        classes = [owner for each in family if (owner := _class_of(each))]
        self._refuse(self._members(classes) if classes else self._rival_variables(renamed))

    def parameter(self, function: Site) -> None:
        family = [each for each in self._family(function) if self._old in declared_by(each)]
        wanted = {declared_by(each)[self._old] for each in family}
        self.places |= wanted
        for each in family:
            self.places |= self._locals(each)
            self._refuse(word.location for word in self._variables(self._new, each.extent))
        self._keywords(wanted, family)

    def field(self, model: Site) -> None:
        family = self._relatives(model, upwards=False)
        self.definitions += family
        wanted = {declared_by(each)[self._old] for each in family if self._old in declared_by(each)}
        self.places |= wanted
        words = self._references.words(self._old)
        self._leading_to(wanted, [each for each in words if each.kind == "attribute"])
        self._keywords(wanted, family)
        self._refuse(self._members(self._relatives(model, upwards=True)))

    def _leading_to(self, wanted: set[Location], words: list[Word]) -> list[Word]:
        found = {word: self._references.definitions(word.location) for word in words}
        renamed = [word for word, definitions in found.items() if definitions & wanted]
        self.places |= {word.location for word in renamed}
        self.unknown |= {word.location for word, definitions in found.items() if not definitions}
        return renamed

    def _keywords(self, wanted: set[Location], owners: Sequence[Site]) -> None:
        """jedi knows no model's constructor, and loses a signature in some decorators."""
        definitions, names = self._references.definitions, {each.location for each in owners}
        for word in self._references.words(self._old):
            if word.kind != "keyword":
                continue
            receivers = definitions(word.receiver) if word.receiver else set()
            if receivers & names or definitions(word.location) & wanted:
                self.places.add(word.location)
            elif (
                word.receiver and not receivers and self._text(word.receiver) in map(_name, owners)
            ):
                self.unknown.add(word.location)

    def _locals(self, function: Site) -> set[Location]:
        """The parameter's variable, also after it is assigned anew."""
        source, own = function.source, declared_by(function)[self._old]
        inner = (each for each in ast.walk(function.node) if each is not function.node)
        scopes = (Site(source, each) for each in inner if isinstance(each, _Scope))
        hidden = [part for each in scopes if _binds(each, self._old) for part in _inside(each)]
        return {
            place
            for statement in _inside(function)
            for place in (word.location for word in self._variables(self._old, statement))
            if not any(each.holds(place) for each in hidden)
            or own in self._references.definitions(place)
        }

    def _family(self, function: Site) -> list[Site]:
        """With its overrides, and with the others that one of its uses may mean instead."""
        name = _name(function)
        functions = (each for each in self._defined(name) if isinstance(each.node, Definition))
        namesakes = {each.location: each for each in functions if _name(each) == name}
        owner = _class_of(function)
        relatives = self._relatives(owner, upwards=True) if owner else []
        found = {function.location} | {
            place for place, each in namesakes.items() if _class_of(each) in relatives
        }
        for word in self._references.words(name) if len(namesakes) > len(found) else ():
            # An object whose class is one of two may be of two that have nothing in common.
            meant = self._references.definitions(word.location) if word.kind == "variable" else ()
            if function.location in meant:
                found |= namesakes.keys() & meant
        family = [each for place, each in namesakes.items() if place in found]
        self.definitions += family
        return family

    def _relatives(self, cls: Site, *, upwards: bool) -> list[Site]:
        """A class and those that derive from it. `upwards` adds its bases, and theirs likewise."""
        found = [cls]
        for known in found:
            name = _name(known)
            below = (e for e in self._defined(name) if known.location in self._bases(e, name))
            bases = [e for e in self._bases(known) if upwards and e.path in self._sources]
            above = (e for at in bases for e in self._defined(self._text(at)) if e.location == at)
            found += [each for each in (*below, *above) if each not in found]
        return found

    def _bases(self, cls: Site, name: str | None = None) -> set[Location]:
        bases = (each for each in getattr(cls.node, "bases", ()) if name in (None, last_name(each)))
        ends = (Site(cls.source, each).location for each in bases)
        return {place for end in ends for place in self._references.definitions(end)}

    def _defined(self, word: str) -> Iterator[Site]:
        """The functions and classes of the files that have this word."""
        for source in self._sources.values():
            for node in source.walk() if word in source.text else ():
                if isinstance(node, Definition | ast.ClassDef):
                    yield Site(source, node)

    def _variables(self, name: str, within: Location) -> list[Word]:
        words = self._references.words(name)
        return [each for each in words if each.kind == "variable" and within.holds(each.location)]

    def _members(self, classes: Sequence[Site]) -> Iterator[Location]:
        for cls in classes:
            for node in own_nodes(cls.node):
                if isinstance(node, ast.Name | Definition) and bound_name(node) == self._new:
                    yield Site(cls.source, node).location
            for node in ast.walk(cls.node):
                if isinstance(node, ast.Attribute) and ast.unparse(node) == f"self.{self._new}":
                    yield Site(cls.source, node).location

    def _rival_variables(self, renamed: list[Word]) -> Iterator[Location]:
        """Uses of the new name, except for the locals of functions that have no part in this."""
        ours = [each.location for each in renamed if each.kind == "variable"]
        for word in self._references.words(self._new):
            place = word.location
            if word.kind != "variable" or all(place.path != each.path for each in ours):
                continue
            source = self._sources[place.path]
            scopes = (n for n in source.walk() if isinstance(n, Definition | ast.ClassDef))
            is_private = any(
                (extent := site.extent).holds(place)
                and place != site.location
                and _binds(site, self._new)
                and not any(map(extent.holds, ours))
                for site in (Site(source, each) for each in scopes)
            )
            if not is_private:
                yield place

    def _refuse(self, clashes: Iterator[Location]) -> None:
        if not self._new.isidentifier() or keyword.iskeyword(self._new):
            raise ValueError(f"{quoted(self._new)} cannot be a name in Python.")
        if clash := next(clashes, None):
            raise ValueError(f"{quoted(self._new)} is taken in {line_of(clash)}.")

    def _text(self, place: Location) -> str:
        return self._sources[place.path].lines[place.line][place.column : place.end_column]


def _name(definition: Site) -> str:
    return getattr(definition.node, "name", "")


def _class_of(function: Site) -> Site | None:
    classes = (each for each in function.source.walk() if isinstance(each, ast.ClassDef))
    owner = next((each for each in classes if function.node in each.body), None)
    return Site(function.source, owner) if owner else None


def _inside(scope: Site) -> list[Location]:
    """Its body and its parameters' names. Their defaults belong to the scope around it."""
    node, source = scope.node, scope.source
    body = [node.body] if isinstance(node, ast.Lambda) else getattr(node, "body", [])
    parameters = (each for each in own_nodes(node) if isinstance(each, ast.arg))
    decorators = (inner for each in body for inner in getattr(each, "decorator_list", ()))
    extents = (Site(source, each).extent for each in (*body, *decorators))
    return [*extents, *(Site(source, each).location for each in parameters)]


def _binds(scope: Site, name: str) -> bool:
    """Whether the name is the scope's own."""
    nodes = list(own_nodes(scope.node))
    if any(name in each.names for each in nodes if isinstance(each, ast.Nonlocal | ast.Global)):
        return False
    return name in map(bound_name, nodes)
