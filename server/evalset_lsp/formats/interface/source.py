"""A file, with the project around it."""

from dataclasses import dataclass
from pathlib import Path

from evalset_lsp.core.files import Files
from evalset_lsp.core.settings import Settings
from evalset_lsp.document.document import Document


@dataclass(frozen=True)
class Source:
    path: Path
    document: Document
    files: Files
    root: Path
    settings: Settings
