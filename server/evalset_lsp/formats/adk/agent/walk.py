"""A bounded walk over the folders of a project that may hold its Python."""

from collections import deque
from pathlib import Path

from evalset_lsp.core.files import Files, tracked
from evalset_lsp.core.project import is_foreign

_MAX_FOLDERS = 3000
_MAX_DEPTH = 8
# A folder with more subfolders than this is a data set, unless it holds Python itself.
_MAX_SUBFOLDERS = 500
_BUILD_OUTPUT = frozenset({"build", "dist"})


@tracked
def project_folders(files: Files, root: Path) -> tuple[dict[Path, tuple[str, ...]], bool]:
    """The file names in each folder, shallowest first, and whether the walk reached them all."""
    found: dict[Path, tuple[str, ...]] = {}
    pending = deque([(root, 0)])
    while pending and len(found) < _MAX_FOLDERS:
        folder, depth = pending.popleft()
        listing = files.listing(folder)
        if depth and ("pyvenv.cfg" in listing.files or "conda-meta" in listing.folders):
            continue
        found[folder] = tuple(name for name in listing.files if name.endswith((".py", ".yaml")))
        is_data = len(listing.folders) > _MAX_SUBFOLDERS and not found[folder]
        if depth < _MAX_DEPTH and not is_data:
            names = (n for n in listing.folders if not is_foreign(n) and n not in _BUILD_OUTPUT)
            pending.extend((folder / name, depth + 1) for name in names)
    return found, not pending
