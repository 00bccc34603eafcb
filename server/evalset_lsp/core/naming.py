"""Names for new things, and file names made from what users type."""

import itertools
import re
from collections.abc import Container
from pathlib import Path
from typing import Any

from evalset_lsp.core.digest import digest
from evalset_lsp.core.files import Files

_WORDS_IN_ID = 4
_MAX_STEM = 50  # characters, of up to four bytes each
_WINDOWS_DEVICE = re.compile(r"con|prn|aux|nul|(com|lpt)\d", re.IGNORECASE)


def free_name(name: str, taken: Container[str | None], separator: str = "-") -> str:
    """`name`, with a number after it if it is taken."""
    numbered = (f"{name}{separator}{number}" for number in itertools.count(2))
    return next(each for each in itertools.chain([name], numbered) if each not in taken)


def id_from_words(text: str, identity: Any) -> str:
    """Its first words, and a digest that tells it from others which start alike."""
    words = re.findall(r"\w{1,20}", text[:200].lower())[:_WORDS_IN_ID]
    return "_".join([*words, digest(identity)[:6]])


def free_stem(files: Files, folder: Path, name: str, suffix: str, separator: str = "-") -> str:
    """The start of a file name that is new in `folder`, and safe on every system."""
    stem = re.sub(r"[^\w-]+", separator, name)[:_MAX_STEM].strip("-" + separator) or "unnamed"
    listing = files.listing(folder)
    present = {each.casefold() for each in (*listing.files, *listing.folders)}
    taken = {stem} if _WINDOWS_DEVICE.fullmatch(stem) else set()
    while (fresh := free_name(stem, taken, separator)).casefold() + suffix in present:
        taken.add(fresh)
    return fresh
