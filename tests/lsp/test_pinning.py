"""Where a score may stand, however the file is laid out."""

import pytest

from evalset_lsp.lsp.pinning import UnpinnedLines


@pytest.mark.parametrize(
    "marked",
    [
        '{\n "id": "a"^,$\n "turns": [\n ]\n}',
        '{"id": "a"^$, "turns": [{}]}',
        '^{\r\n "user": {\r\n  "text": "[ { \\" ["$\r\n }\r\n}',
        '{"id": "a"^, "turns": [\n\n {"text": "b"},$\n {}\n]}',
        '^{\n "user":\n {\n  "text": "b"$\n }\n}',
        '{"id": "a"^, "turns": [\n], "state": {\n}}$',
        '{"id": "a"^, "turns": [\n]}, {',
    ],
)
def test_a_label_moves_to_the_first_line_that_opens_no_block(marked):
    """`^` is where it belongs, and `$` where it goes."""
    text = marked.replace("^", "").replace("$", "")
    wanted = marked.replace("^", "").index("$") if "$" in marked else None

    assert UnpinnedLines(text).place(marked.index("^"), len(text)) == wanted
