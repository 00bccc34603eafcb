"""Messages are read as lsprotocol's own converter reads them."""

import attrs
import pytest
from lsprotocol import types
from pygls.protocol import default_converter

from evalset_lsp.lsp.structuring import make_converter
from tests.support.lsp import CAPABILITIES

OURS, THEIRS = make_converter(), default_converter()
DOCUMENT = {"uri": "file:///a.json", "version": 1}
RANGE = {"start": {"line": 0, "character": 1}, "end": {"line": 2, "character": 3}}
DIAGNOSTIC = {"range": RANGE, "message": "", "code": "schema", "tags": [1], "data": {"a": [1]}}
OTHERS = {"general": [], "experimental": {"evalset": True}, "newer": 1}


@pytest.mark.parametrize(
    ("kind", "data"),
    [
        (types.InitializeParams, {"processId": None, "capabilities": CAPABILITIES | OTHERS}),
        (
            types.DidChangeTextDocumentParams,
            {
                "textDocument": DOCUMENT,
                "contentChanges": [{"text": "a"}, {"text": "", "range": RANGE, "rangeLength": 2}],
            },
        ),
        (
            types.CodeActionParams,
            {"textDocument": DOCUMENT, "range": RANGE, "context": {"diagnostics": [DIAGNOSTIC]}},
        ),
    ],
)
def test_a_message_is_read_alike(kind, data):
    assert OURS.structure(data, kind) == THEIRS.structure(data, kind)


def test_every_key_is_spelt_alike():
    for kind in types.ALL_TYPES_MAP.values():
        if isinstance(kind, type) and attrs.has(kind):
            for name, given in OURS.get_structure_hook(kind).overrides.items():
                first, *others = name.removesuffix("_").split("_")
                assert given.rename == first + "".join(map(str.title, others))
