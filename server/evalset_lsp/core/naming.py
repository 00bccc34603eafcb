"""Names for new things, and file names made from what users type."""

import itertools
import re
from collections.abc import Container
from pathlib import Path

from evalset_lsp.core.files import Files

_MAX_STEM = 50  # characters, of up to four bytes each
_WINDOWS_DEVICE = re.compile(r"con|prn|aux|nul|(com|lpt)\d", re.IGNORECASE)


def free_name(name: str, taken: Container[str | None], separator: str = "-") -> str:
    """`name`, with a number after it if it is taken."""
    numbered = (f"{name}{separator}{number}" for number in itertools.count(2))
    return next(each for each in itertools.chain([name], numbered) if each not in taken)


def free_stem(files: Files, folder: Path, name: str, suffix: str, separator: str = "-") -> str:
    """The start of a file name that is new in `folder`, and safe on every system."""
    stem = re.sub(r"[^\w-]+", separator, name)[:_MAX_STEM].strip("-" + separator) or "unnamed"
    listing = files.listing(folder)
    present = {each.casefold() for each in (*listing.files, *listing.folders)}
    taken = {stem} if _WINDOWS_DEVICE.fullmatch(stem) else set()
    while (fresh := free_name(stem, taken, separator)).casefold() + suffix in present:
        taken.add(fresh)
    return fresh
