import ast
import subprocess
import sys

import pytest

from evalset_lsp.python.syntax import parse

# Each with what it means, as far as the syntax of 3.11 can say it.
NEWER = {
    'x = f"é{d["k"]}!"': """x = f"é{d['k']}!" """,
    'x = "{a}" f"{{b}} {f"{d["k"]}"!r}"': """x = "{a}" f'''{{b}} {f"{d['k']}"!r}'''""",
    'x = rf"\\d{a # why\r\n}{b:{d["w"]}}"': 'x = rf"\\d{a}{b:s}"',
    'x = F"""\n{a:=5}\n{d["""k"""]}""".strip()': """x = f"\\n{a:s}\\n{d['k']}".strip()""",
    'x = t"a{b}" t"{c!r}"': "x = Template(b, c)",
    'x = t""': "x = Template()",
    "def f[T: (int, str), *Ts, **P](a: T): ...": "def f(a: T): ...",
    "async def f[\n  T = int,  # why\n  *Ts = *tuple[int],\n] (a): ...": "async def f(a): ...",
    "class A[T = int]:\n  def f[**P = [int]](self): ...": "class A:\n  def f(self): ...",
    "class A[T: str = str](B, c=1): ...": "class A(B, c=1): ...",
    "if a:\n  type A = int\ntype(a).b = 1": "if a:\n  0; A = int\ntype(a).b = 1",
    "type A[\n  T = int\n] = list[T]": "A = list[T]",
    "try: a\nexcept A, b.B, C: c": "try: a\nexcept A | b.B | C: c",
    "try: a\nexcept* A, B: c": "try: a\nexcept* A | B: c",
}


@pytest.mark.skipif(sys.version_info >= (3, 12), reason="ast reads some of these itself")
@pytest.mark.parametrize("source", NEWER)
def test_newer_syntax_keeps_its_meaning(source):
    assert ast.dump(parse(source)) == ast.dump(ast.parse(NEWER[source].strip()))


@pytest.mark.parametrize("source", NEWER)
def test_names_keep_their_places(source):
    source += "; last\nend"
    names = [each for each in ast.walk(parse(source)) if isinstance(each, ast.Name)]
    assert "end" in [each.id for each in names]
    assert all(ast.get_source_segment(source, n) == n.id for n in names if n.id != "Template")


@pytest.mark.parametrize(
    "source",
    [
        'x = f"{d["k"]"',
        'x = f"{d["k"]!z}"',
        'x = f"{d["k"]} }"',
        'x = y f"{d["k"]}"',
        'x = t"a" "b"',
        "def f[T = ](a): ...",
        "def f[](a): ...",
        "def f[T]: ...",
        "def f[T](a:",
        "type A =",
        "try: a\nexcept A, B as c: d",
        "type A = int\n  x = 1",
        "type A = '\ud800'",
        "type A = " + "[" * 5000,
    ],
    ids=lambda source: ascii(source[:30]),
)
def test_a_broken_file_has_no_tree(source):
    assert parse(source) is None


def test_the_second_parser_is_loaded_only_when_needed():
    code = "import sys, evalset_lsp.python.syntax as p; p.parse('a'); print(*sys.modules)"
    assert "tree_sitter" not in subprocess.check_output([sys.executable, "-c", code], text=True)
