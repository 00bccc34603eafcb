import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalset_lsp.document import text as text_module
from evalset_lsp.document.text import Edit, Text
from tests.support.strategies import keystrokes, span_of

UNITS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}


def counted_by_hand(text, offset, encoding):
    lines = re.split(r"\r\n|\r|\n", text[:offset])
    codec, size = UNITS[encoding]
    return len(lines) - 1, len(lines[-1].encode(codec)) // size


@given(st.text("ab\r\n\t\u2028\x85é日😀", max_size=60), keystrokes, st.sampled_from(list(UNITS)))
def test_positions_stay_right_through_edits(value, strokes, encoding):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text_module, "_MARK_SPACING", 5)
        text = Text(value, encoding)
        for stroke in strokes:
            text.position(len(text.value))
            text = text.edited(Edit(*span_of(stroke, text.value), stroke[2]))
        for offset in range(len(text.value) + 1):
            if offset and text.value.startswith("\r\n", offset - 1):
                continue
            position = counted_by_hand(text.value, offset, encoding)
            assert text.position(offset) == position
            assert text.offset(*position) == offset


def test_positions_past_the_end_are_held_back():
    text = Text("ab\r\ncd")
    assert text.offset(0, 99) == 2
    assert text.offset(9, 0) == 6
