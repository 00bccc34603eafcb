"""Where a name stands in strings and comments, and what the code around it makes of it."""

import ast
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from evalset_lsp.core.location import Location
from evalset_lsp.core.prose import code_words
from evalset_lsp.python.source import CodeFile, Site
from evalset_lsp.python.syntax import Definition, last_name, string_of

_BLANK_ESCAPE = re.compile(r"\\[nrt]")
_DOTTED_PREFIX = re.compile(r"(?:\w+\.)+$")
_DOC_HEADING = re.compile(r"\s*(Args|Arguments|Parameters|Attributes|Returns?|Yields|Raises):?\s*")
_DOC_ENTRY = re.compile(r"\s*(?:[-*] |:(?:param|type) (?:\S+ )?)?(\w+) ?(?:\(.*?\))?:")
_HOLDERS = (ast.Tuple, ast.List, ast.Set, ast.BinOp, ast.IfExp, ast.MatchValue, ast.MatchOr)
_KEY_METHODS = ("get", "pop", "setdefault")


@dataclass(frozen=True)
class Quote:
    """A name in a Python file that is no part of the code, or in a file that is not Python."""

    source: CodeFile
    location: Location
    around: tuple[ast.AST, ...]  # its string, if it is in one, and then all that holds that

    @property
    def line(self) -> str:
        """Of the same length, with a blank for each line break that is written as an escape."""
        return _BLANK_ESCAPE.sub("  ", self.source.lines[self.location.line])

    @property
    def name(self) -> str:
        return self.line[self.location.column : self.location.end_column]

    @property
    def dotted(self) -> str | None:
        """The path that it ends, as in `shop.tools.refund`."""
        prefix = _DOTTED_PREFIX.search(self.line[: self.location.column][-500:])
        goes_on = re.match(r"\.\w", self.line[self.location.end_column :])
        return prefix[0] + self.name if prefix and not goes_on else None

    @property
    def is_whole_string(self) -> bool:
        return bool(self.around) and string_of(self.around[0]) == self.name

    @property
    def is_code_word(self) -> bool:
        is_key_or_path = re.match(r'\\?":|[./]\w', self.line[self.location.end_column :])
        span = self.location.column, self.location.end_column
        return not is_key_or_path and any(each.span() == span for each in code_words(self.line))

    @property
    def is_remark(self) -> bool:
        """In a docstring or a comment."""
        if not self.around:
            return self.source.tree is not None
        return isinstance(self.around[1], ast.Expr)

    @property
    def is_documented_parameter(self) -> bool:
        """Whether it heads an entry of a docstring, other than one about the result."""
        entry = _DOC_ENTRY.match(self.line.replace('"""', "   "))
        if not (entry and entry.start(1) == self.location.column and self.around):
            return False
        above = self.source.lines[getattr(self.around[0], "lineno", 1) : self.location.line]
        headings = [each[1] for each in map(_DOC_HEADING.fullmatch, above) if each]
        return not headings or headings[-1].startswith(("A", "P"))

    @property
    def function(self) -> Site | None:
        found = (each for each in self.around if isinstance(each, Definition))
        return next((Site(self.source, each) for each in found), None)

    @cached_property
    def _use(self) -> tuple[ast.AST | None, ast.AST | None]:
        """The string with the collection that holds it, and what is around that."""
        for inner, outer in zip(self.around, self.around[1:], strict=False):
            is_key = isinstance(outer, ast.Dict) and inner in outer.keys
            is_made = isinstance(outer, ast.Call) and last_name(outer) in ("frozenset", "set")
            if not (is_key or is_made or isinstance(outer, _HOLDERS)):
                return inner, outer
        return None, None

    @property
    def label(self) -> str:
        """The variable or keyword that its string is given to, or the function that returns it."""
        for node in self.around:
            match node:
                case ast.keyword(arg=str(name)):
                    return name
                case ast.Assign([to, *_]) | ast.AnnAssign(to) | ast.AugAssign(to):
                    return last_name(to) or ""
                case ast.Return() if self.function:
                    return getattr(self.function.node, "name", "")
                case ast.stmt():
                    break
        return ""

    @property
    def is_labels_value(self) -> bool:
        """Whether the label stands for the string, or for a collection of which it is a key."""
        return isinstance(self._use[1], ast.keyword | ast.Assign | ast.AnnAssign | ast.AugAssign)

    @property
    def compared_with(self) -> list[ast.expr]:
        """Also what it is looked up in, or what is looked up in a dict that has it as a key."""
        inner, outer = self._use
        if isinstance(outer, ast.match_case):
            return [next(each.subject for each in self.around if isinstance(each, ast.Match))]
        operands = _operands(outer)
        return [each for each in operands if each is not inner] if inner in operands else []

    @property
    def is_data(self) -> bool:
        """Whether it is in a dict, or is looked up in something."""
        is_entry = any(isinstance(each, ast.Dict) for each in self.around[1:2])
        return is_entry or bool(_operands(self._use[1]))

    @property
    def owner(self) -> str | None:
        """Of `getattr(owner, "name")` and its kin."""
        match self.around:
            case [string, ast.Call(args=[owner, second, *_]) as call, *_] if second is string:
                is_kin = last_name(call) in ("getattr", "hasattr", "setattr", "object")
                return ast.unparse(owner) if is_kin else None
        return None

    def is_in_decorator_of(self, definitions: Collection[Site]) -> bool:
        nodes = (inner for each in definitions for inner in ast.walk(each.node))
        decorators = (each for node in nodes for each in getattr(node, "decorator_list", ()))
        return any(each in self.around for each in decorators)


def _operands(node: ast.AST | None) -> list[ast.expr]:
    match node:
        case ast.Compare():
            return [node.left, *node.comparators]
        case ast.Subscript():
            return [node.value, node.slice]
        case ast.Call(ast.Attribute(owner, method), [key, *_]) if method in _KEY_METHODS:
            return [owner, key]
    return []


def comparisons(sources: Iterable[CodeFile], variable: str) -> Iterator[ast.expr]:
    """What a variable is compared with, and what is looked up in it."""
    for source in sources:
        for node in source.walk() if variable in source.text else ():
            if variable in map(last_name, operands := _operands(node)):
                yield from (each for each in operands if last_name(each) != variable)


def arguments_beside(source: CodeFile, names: Collection[str], key: str) -> Iterator[Location]:
    """A keyword or a dict's key, in a call or a tuple that has one of the names as a string."""
    for node in source.walk() if key in source.text else ():
        given = [
            each.value if isinstance(each, ast.keyword) else each
            for each in ast.iter_child_nodes(node)
        ]
        if not (
            isinstance(node, ast.Call | ast.Tuple) and any(string_of(e) in names for e in given)
        ):
            continue
        keys = (e for each in given if isinstance(each, ast.Dict) for e in each.keys if e)
        keywords = (each for each in getattr(node, "keywords", ()) if each.arg == key)
        for each in (*(e for e in keys if string_of(e) == key), *keywords):
            if place := Site(source, each).find(re.compile(re.escape(key))):
                yield place


def quotes_in(source: CodeFile, name: str, in_code: Collection[Location] = ()) -> Iterator[Quote]:
    word = re.compile(rf"(?<!\w){re.escape(name)}(?!\w)")
    for number, line in enumerate(source.lines) if name in source.text else ():
        for match in word.finditer(_BLANK_ESCAPE.sub("  ", line)):
            place = Location(source.path, number, match.start(), number, match.end())
            if place not in in_code:
                around = _around(source, source.tree, place) if source.tree else ()
                yield Quote(source, place, around)


def _around(source: CodeFile, node: ast.AST, place: Location) -> tuple[ast.AST, ...]:
    if isinstance(node, ast.Constant | ast.JoinedStr):
        return (node,) if Site(source, node).extent.holds(place) else ()
    for child in ast.iter_child_nodes(node):
        is_near = getattr(child, "end_lineno", place.line + 1) > place.line
        if is_near and (inner := _around(source, child, place)):
            return (*inner, node)
    return ()
