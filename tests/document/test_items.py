"""A text that is split again after edits gives what a fresh split gives, with little redone."""

import random

import pytest

from evalset_lsp.document.document import Document
from evalset_lsp.document.text import NOTHING_KEPT, Edit, Kept, apply_edits
from tests.support.strategies import KEYSTROKES, LAYOUTS

CASES = [{"id": name, "turns": [{"say": "hi 😀"}, {}], "x": 1} for name in "abcdeff"]
VALUES = [CASES, {"id": "set", "cases": CASES, "more": [*CASES[:2], 1, *CASES[:2]], "end": {}}]


def edited(document, edits):
    text = document.text
    kept = Kept(len(text), len(text))
    for edit in edits:
        kept, text = kept.after(edit, len(text)), apply_edits(text, [edit])
    return Document(text, document, kept)


def items(node):
    return [node] if node.chunk else [item for child in node.children for item in items(child)]


def outline(node):
    own = node.kind, node.start, node.end, node.name, node.scalar
    if chunk := node.chunk:
        return own, chunk.text, chunk.depth, chunk.well_formed
    return own, node.closed, [outline(child) for child in node.children]


def random_edit(chance, text, borders):
    def place():
        near = chance.choice(borders) + chance.randint(-2, 2)
        return (
            min(max(near, 0), len(text)) if chance.random() < 0.6 else chance.randint(0, len(text))
        )

    start = place()
    end = place() if chance.random() < 0.2 else min(start + chance.randint(0, 1), len(text))
    pasted = text[slice(*sorted((place(), place())))]
    return Edit(
        *sorted((start, end)), pasted if chance.random() < 0.2 else chance.choice(KEYSTROKES)
    )


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("value", VALUES, ids=["a list", "an object"])
def test_equals_a_fresh_split(value, layout):
    chance = random.Random(layout)
    document, undoing = Document(LAYOUTS[layout](value)), []
    for _ in range(250):
        text, edits = document.text, []
        borders = [0, *(end for item in items(document.root) for end in (item.start, item.end))]
        for _ in range(chance.choice([1, 1, 2, 3])):
            if chance.random() < len(undoing) / 4:
                edit = undoing.pop()
            else:
                edit = start, end, new = random_edit(chance, text, borders)
                undoing.append(Edit(start, start + len(new), text[start:end]))
            edits.append(edit)
            text = apply_edits(text, [edit])

        document, fresh = edited(document, edits), Document(text)

        assert outline(document.root) == outline(fresh.root), text
        assert document.problems() == fresh.problems(), text
        assert document.value() == fresh.value(), text
        path = (*chance.choice([(), ("cases",)]), chance.randrange(len(CASES)), "turns")
        assert document.locate(path) == fresh.locate(path), text
        one, other = document.node(path), fresh.node(path)
        assert (one and outline(one)) == (other and outline(other)), text


def test_a_list_that_moves_a_level_down_is_read_again():
    before = Document(LAYOUTS["minified"](CASES))
    after = edited(before, [Edit(0, 0, '{"cases":')])

    assert outline(after.root) == outline(Document(after.text).root)


def redone(before, after):
    known = {item.chunk for item in items(before.root)}
    return [index for index, item in enumerate(items(after.root)) if item.chunk not in known]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_only_the_case_that_changed_is_redone(layout):
    before = Document(LAYOUTS[layout](CASES).replace('"a"', "a"))  # one is broken throughout
    start = before.text.index('"c"') + 1
    after = edited(before, [Edit(start, start, "longer")])

    assert redone(before, after) == [2]
    assert redone(before, Document(after.text, before, NOTHING_KEPT)) == [2]


def test_cases_that_change_places_are_not_redone():
    before = Document(LAYOUTS["two spaces"](CASES))
    one, other = items(before.root)[1], items(before.root)[4]
    swap = [Edit(b.start, b.end, a.chunk.text) for a, b in ((one, other), (other, one))]

    assert redone(before, edited(before, swap)) == []
