"""Whatever is typed, analysis neither fails nor depends on how the text came about."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evalset_lsp.analysis import editing
from evalset_lsp.analysis.checking import check, safe_edits
from evalset_lsp.document.cursor import cursor_at, path_at
from evalset_lsp.document.edits import edits_for
from evalset_lsp.document.snippets import insertion
from evalset_lsp.document.text import Kept, apply_edits
from tests.formats.adk.samples import SAMPLES
from tests.support.checking import Checked, workspace
from tests.support.mutations import mutations
from tests.support.programs import EXAMPLES
from tests.support.projects import copy_example
from tests.support.strategies import LAYOUTS, keystrokes, layouts, span_of, typed

NOTE = {"_note": "😀 日本 \u2028"}
MISTAKES = json.loads((EXAMPLES / "adk-mistakes/booking.evalset.json").read_text())
LEGACY = [{"query": "Hi", "expected_tool_use": [{"tool_name": "x", "tool_input": {}}]}]
FILES = {
    "booking.evalset.json": NOTE | MISTAKES | {"eval_cases": MISTAKES["eval_cases"] * 3},
    "rich.evalset.json": NOTE | SAMPLES["evalset"],
    "eval_config.json": NOTE | SAMPLES["config"],
    "session_input.json": SAMPLES["session-input"],
    "flat.test.json": LEGACY * 2,
    "named.evalset.json": [{"name": "a", "data": LEGACY, "initial_session": {"state": {}}}],
}
names = st.sampled_from(list(FILES))


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    root = copy_example("adk-travel", tmp_path_factory.mktemp("properties"))
    return root / "tests/eval/evalsets", workspace(root)


@settings(max_examples=300)
@given(names, layouts, keystrokes)
def test_findings_after_edits_equal_those_of_a_fresh_open(project, name, layout, strokes):
    folder, within = project
    file = within.open(folder / name, layout(FILES[name]), expected=True)
    for stroke in strokes:
        check(file)
        before = file.document
        (start, end), text = span_of(stroke, before.text), typed(before.text, stroke)
        kept = Kept(start, len(before.text) - end)
        file = within.open(file.path, text, previous=before, kept=kept, expected=True)
        assert check(file) == Checked(file.path, text, within).diagnostics


def use_every_feature(file, offset):
    document = file.document
    if cursor := cursor_at(document, offset):
        for suggestion in editing.complete(file, cursor):
            assert insertion(document, cursor, suggestion, tab_stops=True)
    if token := editing.token_at(file, offset):
        editing.hover(file, token[0])
        file.editing.definitions(token[0])
    for fix in file.editing.refactors(file.place(path_at(document, offset))):
        assert edits_for(document, fix.changes) or fix.elsewhere


@settings(max_examples=200)
@given(names, layouts, keystrokes, st.lists(st.floats(0, 1), min_size=4, max_size=4))
def test_every_feature_answers_in_half_typed_text(project, name, layout, strokes, places):
    folder, within = project
    text = layout(FILES[name])
    for stroke in strokes:
        text = typed(text, stroke)
    file = Checked(folder / name, text, within).file
    for place in (*places, *(stroke[0] / 10_000 for stroke in strokes)):
        use_every_feature(file, int(place * len(text)))


def without(value, path):
    """`value` with what lies at `path` blanked."""
    if not path or value is None:
        return None
    step, *rest = path
    if isinstance(value, list):
        return [without(item, rest) if i == step else item for i, item in enumerate(value)]
    return {key: without(item, rest) if key == step else item for key, item in value.items()}


def holder(document, path):
    """The nearest container above `path` that the text has."""
    path = path[:-1]
    while path and not ((node := document.node(path)) and node.is_container):
        path = path[:-1]
    return path


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("name", FILES)
def test_every_fix_leaves_valid_json_and_changes_nothing_else(project, name, layout):
    folder, within = project
    fixed = 0
    for change, value in mutations(FILES[name], 30, seed=layout):
        text = LAYOUTS[layout](value)
        checked = Checked(folder / name, text, within)
        for diagnostic in checked.diagnostics:
            for fix in (fix for fix in diagnostic.finding.fixes if fix.changes):
                after = checked.text_after(diagnostic, fix)
                before, now = value, json.loads(after)
                assert repr(now) != repr(before), (change, fix)
                for each in fix.changes:
                    place = holder(checked.file.document, diagnostic.base + each.path)
                    before, now = (without(side, place) for side in (before, now))
                assert now == before, (change, fix)
                assert "\r" not in text or after.count("\r\n") == after.count("\n")
                assert ("😀" in after) == ("😀" in text)
                fixed += 1
    assert fixed


@given(names, layouts, st.data())
def test_safe_fixes_give_back_the_clean_text(project, name, layout, data):
    folder, within = project
    clean = text = layout(FILES[name])
    closers = [i for i, c in enumerate(clean) if c in "]}" and clean[:i].rstrip()[-1] not in "[{"]
    for index in sorted(data.draw(st.sets(st.sampled_from(closers), min_size=1)), reverse=True):
        end = len(text[:index].rstrip())
        text = f"{text[:end]},{text[end:]}"
    checked = Checked(folder / name, "\ufeff" + text, within)
    edits = safe_edits(checked.file, checked.diagnostics)
    assert apply_edits(checked.file.document.text, edits) == clean
