"""Hypothesis strategies for JSON text as people write and break it."""

import json

from hypothesis import strategies as st

AWKWARD = 'ab "\\/{}[],:\t\n\u2028\x85é日本😀'
strings = st.text(AWKWARD, max_size=6)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e9, 1e9) | strings,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(strings, inner, max_size=3),
    max_leaves=8,
)
objects = st.dictionaries(strings, values, max_size=3)
documents = values | st.fixed_dictionaries({"id": strings, "cases": st.lists(objects, max_size=4)})

LAYOUTS = {
    "two spaces": lambda v: json.dumps(v, indent=2, ensure_ascii=False),
    "tabs and CRLF": lambda v: json.dumps(v, indent="\t", ensure_ascii=False).replace("\n", "\r\n"),
    "one line, escaped": json.dumps,
    "minified": lambda v: json.dumps(v, separators=(",", ":"), ensure_ascii=False),
}
layouts = st.sampled_from(list(LAYOUTS.values()))
KEYSTROKES = [
    *"{}[],:\"\\ \n\t1e-x/'",
    "",
    "",
    "\r\n",
    "\r",
    "😀",
    "日",
    "\u2028",
    '"a": ',
    "{}",
    "//",
]
# Where in the text, how much to delete, what to type.
keystrokes = st.lists(
    st.tuples(
        st.integers(0, 10_000), st.sampled_from([0, 0, 1, 1, 7, 90]), st.sampled_from(KEYSTROKES)
    ),
    max_size=6,
)


def span_of(keystroke, text):
    place, deleted, _ = keystroke
    start = place * len(text) // 10_000
    return start, min(start + deleted, len(text))


def typed(text, keystroke):
    start, end = span_of(keystroke, text)
    return text[:start] + keystroke[2] + text[end:]
