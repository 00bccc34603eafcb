import json

import pytest
from hypothesis import given, settings

from evalset_lsp.document.document import Document
from evalset_lsp.document.edits import Insert, Put, Remove, Rename, edits_for
from evalset_lsp.document.text import apply_edits
from tests.support.strategies import LAYOUTS, documents, layouts


def changed(text, *changes):
    return apply_edits(text, edits_for(Document(text), changes))


@settings(max_examples=300)
@given(documents, documents, layouts)
def test_putting_any_value_gives_that_value(old, new, layout):
    text = changed(layout({"keep": "é", "it": old}), Put(("it",), new))
    assert json.loads(text) == {"keep": "é", "it": new}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
@pytest.mark.parametrize(
    ("change", "after"),
    [
        (Put(("b", "c", "d"), [1]), {"a": [{"x": 1}, 2], "b": {"c": {"d": [1]}}}),
        (Put(("a", 0, "y"), {"z": 0}), {"a": [{"x": 1, "y": {"z": 0}}, 2], "b": {}}),
        (Insert(("a",), {"n": 0}, 0), {"a": [{"n": 0}, {"x": 1}, 2], "b": {}}),
        (Insert(("a",), 3), {"a": [{"x": 1}, 2, 3], "b": {}}),
        (Remove(("a", 0)), {"a": [2], "b": {}}),
        (Remove(("a", 0, "x")), {"a": [{}, 2], "b": {}}),
        (Remove(("b",)), {"a": [{"x": 1}, 2]}),
        (Rename(("a",), "z"), {"z": [{"x": 1}, 2], "b": {}}),
    ],
)
def test_the_result_keeps_the_layout(layout, change, after):
    assert changed(layout({"a": [{"x": 1}, 2], "b": {}}), change) == layout(after)


def test_only_the_difference_is_rewritten():
    text = '[ {"name":"a",  "args": {"n": 1.50, "to": "\\u00e9"}} ]'
    wanted = [{"args": {"to": "é", "n": 2}, "name": "a"}]
    assert changed(text, Put((), wanted)) == text.replace("1.50", "2")
