"""Parses a file as JSON or as YAML, by its name."""

import os
from pathlib import Path

from evalset_lsp.document.document import Document
from evalset_lsp.document.text import NOTHING_KEPT, Kept

YAML_SUFFIXES = (".yaml", ".yml")
SUFFIXES = (".json", *YAML_SUFFIXES)


def is_yaml(path: Path) -> bool:
    return os.fspath(path).endswith(YAML_SUFFIXES)


def parse(
    path: Path, text: str, previous: Document | None = None, kept: Kept = NOTHING_KEPT
) -> Document:
    """Work done on `previous`, an earlier version of the text, is reused."""
    if is_yaml(path):
        from evalset_lsp.document.yaml.document import YamlDocument

        return YamlDocument(text)
    return Document(text, previous, kept)
