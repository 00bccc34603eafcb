import json

import pytest
from hypothesis import given, settings

from evalset_lsp.document.document import Document
from evalset_lsp.document.text import Edit, apply_edits
from tests.support.strategies import LAYOUTS, documents, keystrokes, layouts, typed


def strictly_valid(text):
    def refuse(constant):
        raise ValueError(constant)

    try:
        json.dumps(json.loads(text, parse_constant=refuse), ensure_ascii=False).encode()
    except ValueError:
        return False
    return True


def faults(document):
    return [(at, p) for at, p in document.problems() if p.kind != "duplicate-key"]


@settings(max_examples=400)
@given(documents, layouts, keystrokes)
def test_agrees_with_a_strict_parser_and_with_a_fresh_parse(value, layout, strokes):
    document = Document(layout(value))
    assert document.value() == value
    for stroke in strokes:
        document = Document(typed(document.text, stroke), document)
        fresh = Document(document.text)
        assert document.problems() == fresh.problems()
        assert document.value() == fresh.value()
        assert (not faults(document)) == strictly_valid(document.text)
        if not faults(document):
            assert document.value() == json.loads(document.text)


@pytest.mark.parametrize(
    ("text", "cause", "marked", "repaired"),
    [
        ('{"a": 1,}', "trailing comma", ",", '{"a": 1}'),
        ('{"a": 1} // why', "comments", "// why", '{"a": 1}'),
        ('{\n  # why\n  "a": 1}', "comments", "# why", '{\n  "a": 1}'),
        ('{"a": /* why */ 1}', "comments", "/* why */", '{"a": 1}'),
        ('\ufeff{"a": 1}', "BOM", "\ufeff", '{"a": 1}'),
        ("""{"a": 'say "hi"'}""", "single quotes", """'say "hi"'""", '{"a": "say \\"hi\\""}'),
        ('{"a": “b”}', "curly quotes", "“b”", '{"a": "b"}'),
        ('{"a": "b”, "c": 1}', "curly quotes", '"b”', '{"a": "b", "c": 1}'),
        ('{"a": True}', "True as true", "True", '{"a": true}'),
        ('{"a": None}', "None as null", "None", '{"a": null}'),
        ("{a: 1}", "double quotes", "a", '{"a": 1}'),
        ('{"a": 1 "b": 2}', "comma is missing", "1", '{"a": 1, "b": 2}'),
        ('{"a": "C:\\data"}', "backslash", "\\", '{"a": "C:\\\\data"}'),
        ('{"a":\u00a01}', "U+00A0", "\u00a0", '{"a": 1}'),
        ('{"a": "caf\udce9"}', "not UTF-8", "\udce9", None),
        ("\udcff\udcfe{\0}\0", "UTF-16", "\udcff", None),
        ('{"a": "\\ud83d"}', "surrogate", '"\\ud83d"', None),
        ('{"a": "say "hi" now", "b": 1}', "ends the string early", '"', None),
        ('["{"a": 1}"]', "ends the string early", '"', None),
        ('{"a": .5}', "not a JSON number", ".5", None),
        ('{"a": }', "no value", '"a"', None),
        ('{"a": "b\n}', "closing quote", '"b', None),
        ("{} {}", "follows the end", "{", None),
        ("", "empty", "", None),
        ("```json\n{}", "code fence", "```json", "{}"),
    ],
)
def test_names_the_cause_once(text, cause, marked, repaired):
    [(_, problem)] = Document(text).problems()
    assert cause in problem.message
    assert text[problem.start : problem.end] == marked
    assert (apply_edits(text, [problem.repair.edit]) if problem.repair else None) == repaired


def test_blames_the_bracket_that_indentation_shows_to_be_open():
    text = '{\n  "a": {\n    "b": {\n      "c": 1\n  }\n}'
    [(_, problem)] = Document(text).problems()
    assert problem.start == text.index('{\n      "c"')


CASES = [{"id": name, "turns": [{"say": {"text": "hi"}, "calls": [1]}], "x": 1} for name in "abc"]


@pytest.mark.parametrize("layout", ["two spaces", "tabs and CRLF", "minified"])
@pytest.mark.parametrize("typed_text", ["", '"', "{", "}", "[", "]", '"na', '"name": '])
def test_no_slip_inside_a_case_damages_its_neighbours(layout, typed_text):
    text = LAYOUTS[layout]({"cases": CASES})
    middle = Document(text).node(("cases", 1))
    for offset in range(middle.children[0].end + 1, middle.end - 1):
        document = Document(
            apply_edits(text, [Edit(offset, offset + (not typed_text), typed_text)])
        )
        first, *_, last = document.value()["cases"]
        assert (first, last) == (CASES[0], CASES[2]), document.text


@pytest.mark.parametrize("depth", [129, 900, 200_000])
@pytest.mark.parametrize("frame", ["%s", '{"cases": [{"a": %s}]}'])
def test_deep_nesting_is_one_limit_problem(depth, frame):
    document = Document(frame % ("[" * depth + "]" * depth))
    assert [problem.kind for _, problem in document.problems()] == ["limit"]


def test_nesting_at_the_limit_is_accepted():
    assert not Document('{"cases": [{"a": %s}]}' % ("[" * 125 + "]" * 125)).problems()
