"""Reads the syntax of Python 3.12 to 3.14 with the `ast` of 3.11.

Tree-sitter finds each new construct, and it is overwritten with older syntax of the same size.
So every position holds, and `ast` still decides whether the rest of the file is sound.
"""

import ast
import re
from bisect import bisect_right

import tree_sitter_python
from tree_sitter import Language, Node, Parser, Query, QueryCursor

_PYTHON = Language(tree_sitter_python.language())
_CONSTRUCTS = Query(
    _PYTHON,
    """
    [(string) (concatenated_string)] @string
    (function_definition (type_parameter) @parameters)
    (class_definition (type_parameter) @parameters)
    (type_alias_statement left: (type [(identifier) (generic_type)] @alias))
    (except_clause "," @comma)
    """,
)
_STRING_START = re.compile(rb"r?[ft]r?['\"]", re.IGNORECASE)


def parse_newer(text: str) -> ast.Module:
    """Raises what `ast.parse` raises."""
    source = text.encode()
    found = QueryCursor(_CONSTRUCTS).captures(Parser(_PYTHON).parse(source).root_node)
    rewrite = _Rewrite(source)
    # Inner strings go first, as the one around them keeps only its expressions.
    for node in sorted(found.get("string", ()), key=lambda each: -each.start_byte):
        rewrite.string(node)
    for node in found.get("parameters", ()):
        rewrite.type_parameters(node)
    for node in found.get("alias", ()):
        rewrite.alias(node)
    for node in found.get("comma", ()):
        rewrite.comma(node)
    tree = ast.parse(rewrite.text.decode())
    return ast.fix_missing_locations(rewrite.visit(tree)) if rewrite.strings else tree


class _Rewrite(ast.NodeTransformer):
    def __init__(self, source: bytes) -> None:
        self.source = source
        self.text = bytearray(source)
        self.line_starts = [0, *(each.end() for each in re.finditer(rb"\r\n|\r|\n", source))]
        # By position: each overwritten string without its expressions, and if it is a t-string.
        self.strings: dict[tuple[int, int], tuple[ast.JoinedStr, bool]] = {}

    def _of(self, node: Node) -> bytes:
        return self.source[node.start_byte : node.end_byte]

    def _put(self, start: int, text: bytes) -> None:
        self.text[start : start + len(text)] = text

    def _blank(self, start: int, end: int) -> None:
        self._put(start, re.sub(rb"[^\r\n]", b" ", self.source[start:end]))

    def string(self, node: Node) -> None:
        """`f"a{x}b{y}"` becomes `{_ [x] [y]}`, until `visit_Set` turns it back."""
        if node.has_error or (node.parent and node.parent.type == "concatenated_string"):
            return
        parts = [node] if node.type == "string" else node.children
        parts = [each for each in parts if each.type == "string"]
        prefixes = [_STRING_START.match(self.source, each.start_byte) for each in parts]
        if not any(prefixes) or _is_expression(self._of(node)):
            return
        templates = {bool(each and b"t" in each[0].lower()) for each in prefixes}
        if len(templates) > 1:
            return  # a t-string joins only with its own kind
        outline = b" ".join(map(self._outline, parts))
        joined = ast.parse(outline.decode(), mode="eval").body
        fields = [each for part in parts for each in part.children if each.type == "interpolation"]
        kept = [(each, _expression(each)) for each in fields]
        texts = [bytes(self.text[inner.start_byte : inner.end_byte]) for _, inner in kept]
        self._blank(node.start_byte, node.end_byte)
        self._put(node.start_byte, b"{_")
        self._put(node.end_byte - 1, b"}")
        for (field, inner), text in zip(kept, texts, strict=True):
            self._put(field.start_byte, b"[")
            self._put(inner.start_byte, text)
            self._put(field.end_byte - 1, b"]")
        if isinstance(joined, ast.JoinedStr):
            line = bisect_right(self.line_starts, node.start_byte)
            column = node.start_byte - self.line_starts[line - 1]
            self.strings[line, column] = joined, True in templates

    def _outline(self, string: Node) -> bytes:
        """The string as an f-string with `0` for each expression."""
        pieces, done = [], string.start_byte
        for child in string.children:
            pieces.append(self.source[done : child.start_byte])
            done = child.end_byte
            if child.type == "string_start":
                pieces.append(self._of(child).lower().replace(b"t", b"f"))
            elif child.type == "interpolation":
                marks = {each.type: self._of(each) for each in child.children}
                is_plain = marks.keys().isdisjoint(("=", "format_specifier", "named_expression"))
                conversion = marks.get("type_conversion", b"")
                pieces.append(b"{0%b%b}" % (conversion, b"" if is_plain else b":s"))
            else:
                pieces.append(self._of(child))
        return b"".join(pieces)

    def visit_Set(self, node: ast.Set) -> ast.AST:
        self.generic_visit(node)
        if (node.lineno, node.col_offset) not in self.strings:
            return node
        joined, is_template = self.strings[node.lineno, node.col_offset]
        for each in ast.walk(joined):
            ast.copy_location(each, node)
        fields = [each for each in joined.values if isinstance(each, ast.FormattedValue)]
        chain = node.elts[0]
        for field in reversed(fields):
            if isinstance(chain, ast.Subscript):
                field.value, chain = chain.slice, chain.value
        if is_template:  # which is no `str`
            template = ast.Call(ast.Name("Template", ast.Load()), [f.value for f in fields], [])
            return ast.copy_location(template, node)
        return joined

    def type_parameters(self, node: Node) -> None:
        """`def f[T](x)` becomes `def f(   x)`, and `class A[T]:` becomes `class A( ):`."""
        self._drop_parameters(node)
        self._put(node.start_byte, b"(")
        following = node.next_sibling
        if following and self._of(following).startswith(b"("):
            self._blank(node.end_byte, following.start_byte + 1)
        elif node.parent and node.parent.type == "class_definition":
            self._put(node.end_byte - 1, b")")

    def _drop_parameters(self, node: Node) -> None:
        # The grammar has no defaults for them, so they are checked as a function's would be.
        inner = self.text[node.start_byte + 1 : node.end_byte - 1]
        ast.parse(b"def _(*, %b): ..." % re.sub(rb"\*+(?=\s*\w)", b"", inner))
        self._blank(node.start_byte, node.end_byte)

    def alias(self, name: Node) -> None:
        """`type A = B` becomes `0;   A = B`, and `type A[T] = B` becomes `(    A  ) = B`."""
        start = name.parent.parent.start_byte if name.parent and name.parent.parent else 0
        if name.type == "identifier":
            self._put(start, b"0;  ")
        else:
            self._drop_parameters(name.children[-1])
            self._put(start, b"(   ")
            self._put(name.end_byte - 1, b")")

    def comma(self, node: Node) -> None:
        """`except A, B:` becomes `except A| B:`."""
        clause = node.parent.children if node.parent else []
        if not any(each.type in ("as", "as_pattern") for each in clause):
            self._put(node.start_byte, b"|")


def _expression(field: Node) -> Node:
    inner = field.child_by_field_name("expression") or field
    # The grammar takes the format in `{x:=5}` for an assignment.
    return inner.children[0] if inner.type == "named_expression" else inner


def _is_expression(text: bytes) -> bool:
    try:
        ast.parse(b"(%b)" % text, mode="eval")
    except SyntaxError:
        return False
    return True
