"""Throwaway projects for tests."""

import json
import shutil
import textwrap

from tests.support.programs import EXAMPLES


def write(root, files):
    """Create `files`, a mapping of relative path to text, bytes or a JSON value."""
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            content = textwrap.dedent(content).encode()
        elif not isinstance(content, bytes):
            content = (json.dumps(content, indent=2, ensure_ascii=False) + "\n").encode()
        path.write_bytes(content)
    return root


def copy_example(name, parent):
    leftovers = shutil.ignore_patterns(".evalset-lsp", ".adk", ".uipath", "__pycache__", ".venv")
    return shutil.copytree(EXAMPLES / name, parent / name, ignore=leftovers)
