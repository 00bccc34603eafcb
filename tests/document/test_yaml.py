"""YAML is read as `yaml.safe_load` reads it, and edited without harm to its other lines."""

import json
import random
import re
from pathlib import Path

import pytest
import yaml

from evalset_lsp.document.cursor import cursor_at, path_at
from evalset_lsp.document.edits import Insert, Put, Remove, Rename, edits_for
from evalset_lsp.document.reading import parse
from evalset_lsp.document.ref import Ref
from evalset_lsp.document.snippets import Hole, Suggestion, insertion
from evalset_lsp.document.strings import span_within
from evalset_lsp.document.text import apply_edits
from tests.support.mutations import places

BLOCKS = """\
# kept: top
names:   # kept: after a key
  - one
  # kept: between items
  - "two"

flush:
- a: 1
  # kept: inside an item
  b: [x, 'y', {c: no}]
- code: |
    def f():
        return "é"  # Python's
  folded: >-
    some
    words
-
  - deep
- - nested
  - again
empty:
none: []
wide: [
  one,
  # kept: between brackets
  two
]
last: 1.10
"""
ALIASES = """\
base: &base
  model: flash
  count: 2
other: &other {model: pro, extra: on}
word: &word text
one:
  <<: *base
  count: 3
both:
  <<: [*other, *base]
same: *base
again: [*word, *word]
"""
SCALARS = """\
booleans: [yes, No, on, OFF, y, n, true, "yes"]
numbers: [0o17, 017, 0x1F, 1_000, 1:30, 1e3, 1.0e+3, .5, .inf, +1]
nulls: [~, null, Null, none, ""]
tagged: [!!str 1, !!int "2", !!float 3]
twice: 1
twice: {<<: {a: 1}, <<: {b: 2}}
"""
VALUES = ["word", "yes", "a: b # c", "", " x\ny", "def f():\n    pass\n", "l1\nl2", 3, None, [], {}]
VALUES += [["x", "y"], {"k": ["v"], "code": "a\n  b\n"}, [{"k": 1, "l": 2}]]


def read(text):
    return parse(Path("config.yaml"), text)


def edited(text, *changes):
    return apply_edits(text, edits_for(read(text), changes))


@pytest.mark.parametrize("text", [BLOCKS, ALIASES, SCALARS])
@pytest.mark.parametrize("saved", [str, lambda t: "\ufeff" + t.replace("\n", "\r\n")])
def test_values_are_the_safe_loaders(text, saved):
    document = read(saved(text))
    assert document.is_valid()
    assert json.dumps(document.value(), sort_keys=True) == json.dumps(
        yaml.safe_load(text), sort_keys=True
    )


def test_only_a_key_written_twice_is_a_duplicate():
    assert [problem.kind for _, problem in read(SCALARS).problems()] == ["duplicate-key"] * 2
    assert read(ALIASES).problems() == []


def test_damaged_text_is_refused_exactly_when_the_loader_refuses_it():
    chance, refused = random.Random(0), 0
    slips = [*":-[]{}\"'#&*!|>\t\n ?,=%@\0", "<<", "---\n", "!x ", "2026-13-45", ""]
    for _ in range(400):
        text = chance.choice([BLOCKS, ALIASES])
        at = chance.randrange(len(text))
        text = text[:at] + chance.choice(slips) + text[at + chance.randrange(3) :]
        document = read(text)
        try:
            yaml.safe_load(text)
        except (yaml.YAMLError, ValueError):
            refused += 1
            assert not document.is_valid(), text
        else:
            assert document.is_valid() or "<<: !" in text, text  # a merge's tag is never read
        for offset in range(max(at - 8, 0), min(at + 8, len(text))):
            path_at(document, offset)
            cursor = cursor_at(document, offset)
            assert cursor is None or cursor.start <= offset <= cursor.end
    assert 100 < refused < 300


@pytest.mark.parametrize(
    ("text", "marked", "cause"),
    [
        ("a: 1\nhalf\nb: 2\n", "half", "no colon"),
        ("half\nb: 2\n", "half", "no colon"),
        ("a:\n\t- x\nb: 2\n", "\t", "no tab"),
        ("a: Score: high\nb: 2\n", ":", "quoted"),
        ('a: "open\nb: 2\n', '"open', "not closed"),
        ("a: [x, y\nb: 2\n", "[x, y", "closing ]"),
        ("a:\n    x: 1\n  y: 2\nb: 2\n", "y: 2", "indentation"),
        ("a: *nowhere\nb: 2\n", "*nowhere", "No anchor"),
        ("a: !!python/name:os.getcwd x\nb: 2\n", "!!python/name:os.getcwd x", "cannot load"),
        ("a: {{prompt}}\nb: 2\n", "{prompt}", "Quote text"),
        ("b: 2\n---\na: 1\n", "---", "second document"),
        ("a: caf\udce9\nb: 2\n", "\udce9", "not UTF-8"),
    ],
)
def test_one_slip_gives_one_problem_and_spares_the_other_lines(text, marked, cause):
    document = read(text)
    ((_, problem),) = document.problems()
    assert text[problem.start : problem.end] == marked
    assert cause in problem.message
    assert document.value()["b"] == 2


LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 16))
TOWER = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 135))
PAST_LIMITS = {
    "aliases": LAUGHS,
    "aliases of a long string": f"a: &a {'x' * 50_000}\nb: [{'*a, ' * 60}]",
    "depth by aliases": TOWER,
    "a loop": "a: &a [*a]",
    "depth": "a: " + "[" * 5000,
    "size": "a: " + "x" * 300_000,
    "digits": "a: " + "9" * 5000,
}


@pytest.mark.parametrize("limit", PAST_LIMITS)
def test_past_a_limit_it_stops(limit):
    document = read(PAST_LIMITS[limit])
    assert [problem.kind for _, problem in document.problems()] == ["limit"]
    json.dumps(document.value())


def changes_to(value, chance):
    """Each change, with the value that it should give."""
    for path in places(value):
        for kind in (Put, Remove, Rename, Insert, "add"):
            expected = json.loads(json.dumps(value))
            owner, step = Ref(expected).at(path[:-1]).value, path[-1]
            new = chance.choice(VALUES)
            if kind is Put:
                owner[step] = new
                yield Put(path, new), expected
            elif kind is Remove:
                del owner[step]
                yield Remove(path), expected
            elif kind is Rename and isinstance(step, str):
                owner["on"] = owner.pop(step)
                yield Rename(path, "on"), expected
            elif kind is Insert and isinstance(owner[step], list):
                index = chance.randint(0, len(owner[step]))
                owner[step].insert(index, new)
                yield Insert(path, new, index), expected
            elif kind == "add" and isinstance(owner[step], dict):
                owner[step]["new"] = new
                yield Put((*path, "new"), new), expected


@pytest.mark.parametrize(
    "text", [BLOCKS, "\ufeff" + BLOCKS.replace("\n", "\r\n").rstrip()], ids=["clean", "Windows"]
)
def test_every_edit_gives_its_value_and_keeps_the_comments_outside_it(text):
    document = read(text)
    for change, expected in changes_to(yaml.safe_load(text), random.Random(len(text))):
        after = apply_edits(text, edits_for(document, [change]))
        assert yaml.safe_load(after) == expected, (change, after)
        node = document.node(change.path) if isinstance(change, Put | Remove) else None
        outside = text[: node.outer_start] + text[node.end :] if node else text
        assert all(each in after for each in re.findall(r"# kept[ :\w]*", outside)), (change, after)
        assert "\r" not in text or not re.search("(?<!\r)\n", after)
        assert after.startswith(text[0])


@pytest.mark.parametrize(
    ("text", "change", "expected"),
    [
        ("a:\n- x  # why\n", Insert(("a",), "z"), "a:\n- x  # why\n- z\n"),
        ("a:\n- x\nb: []\n", Insert(("b",), "z"), "a:\n- x\nb:\n- z\n"),
        ("a: [x]\n", Insert(("a",), "z"), "a: [x, z]\n"),
        ("a: x  # why\n", Put(("a",), "1\n2\n"), "a: |  # why\n  1\n  2\n"),
        ("a: 1.10\n", Put(("a",), "1.1"), "a: '1.10'\n"),
        ("a: yes\n", Put(("a",), "true"), "a: 'yes'\n"),
        ('{"a": ["x"]}', Insert(("a",), "z"), '{"a": ["x", "z"]}'),
        ("a: &n 1\nb: *n\n", Put(("a",), 2), "a: &n 2\nb: *n\n"),
        ("a: &n 1\nb: *n\n", Put(("b",), 2), "a: &n 1\nb: 2\n"),
        ("a: &n 1\nb: *n\n", Remove(("a",)), "a: &n 1\nb: *n\n"),
        ("a: &n\n  x: 1\nb:\n  <<: *n\n", Rename(("b", "x"), "z"), "a: &n\n  z: 1\nb:\n  <<: *n\n"),
        (
            "a: &n {x: 1}\nb:\n  <<: *n\n",
            Put(("b", "z"), 2),
            "a: &n {x: 1}\nb:\n  <<: *n\n  z: 2\n",
        ),
        ("# note\n", Put(("a",), ["x"]), "# note\na:\n  - x\n"),
    ],
)
def test_an_edit_is_laid_out_like_its_file(text, change, expected):
    assert edited(text, change) == expected


@pytest.mark.parametrize(
    ("marked", "path", "in_key"),
    [
        ("a: 1\nha‸\nb: 2\n", (), True),
        ("ha‸\nb: 2\n", (), True),
        ("a:\n  - x\n  - ‸\nb: 2\n", ("a", 1), False),
        ("a:\n- x\n- y‸\n", ("a", 1), False),
        ("a:\n- x\n‸", (), True),
        ("a:\n  - x\n  ‸\n", ("a", 1), False),
        ("a:\n  - k: 1\n    ha‸\n  - k: 2\n", ("a", 0), True),
        ("a:\n  - k: |\n      code\n    ‸\n", ("a", 0), True),
        ("a:\r\n  - k: 1\r\n  - k: ‸\r\n", ("a", 1, "k"), False),
        ("a:\n  - k: 1\n    l: ‸\n", ("a", 0, "l"), False),
        ('a:\n  - "ha‸\n', ("a", 0), False),
        ("a: [x, ‸]\n", ("a", 1), False),
        ("a: [x, ha‸\nb: 2\n", ("a", 1), False),
        ("a:\n  ‸\nb: 2\n", ("a",), False),
        ("‸", (), False),
    ],
)
def test_the_cursor_knows_its_place_in_half_typed_text(marked, path, in_key):
    cursor = cursor_at(read(marked.replace("‸", "")), marked.index("‸"))
    assert (cursor.path, cursor.in_key) == (path, in_key)


@pytest.mark.parametrize("marked", ["a: 1  # no‸", "# ‸\na: 1", "a: |\n  x\n  ‸\n", "a:\n  -‸"])
def test_nothing_is_offered_in_a_comment_or_where_it_would_break(marked):
    assert cursor_at(read(marked.replace("‸", "")), marked.index("‸")) is None


def test_a_snippet_is_indented_from_its_line():
    text = "a:\n  - \n"
    document = read(text)
    cursor = cursor_at(document, len(text) - 1)
    suggestion = Suggestion("x", {"name": Hole("mine"), "code": "$x\ny\n"})
    assert insertion(document, cursor, suggestion, tab_stops=True) == (
        "name: ${1:mine}\n  code: |\n    \\$x\n    y"
    )
    assert insertion(document, cursor, suggestion, tab_stops=False) == (
        "name: mine\n    code: |\n      $x\n      y"
    )


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.yaml", "k: |2  # note\r\n    😀 'x'\r\n\r\n  HERE now\r\n"),
        ("a.yaml", "k: >\n  one\n  two HERE\n"),
        ("a.yaml", "k: 'it''s\n  HERE'"),
        ("a.yaml", 'k: &a "\\"\\n\\x41 \\\n  \\ HERE"'),
        ("a.json", json.dumps({"k": '😀 "é"\n\\n\tHERE.'})),
    ],
)
def test_a_stretch_of_a_string_is_found_however_it_is_written(name, text):
    document = parse(Path(name), text)
    start = document.value()["k"].index("HERE")
    assert text[slice(*span_within(document, ("k",), (start, start + 4)))] == "HERE"
