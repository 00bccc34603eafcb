"""The script that the user's interpreter is given: `python start.py AGENT_FOLDER`."""

import importlib.util
import sys
from pathlib import Path
from types import ModuleType

# Loading the package by path keeps all of evalset-lsp's folders off the user's `sys.path`.
_PACKAGE = "_evalset_lsp"


def load(module: str) -> ModuleType:
    """One of the worker's, such as "adk.serve"."""
    folder = Path(__file__).resolve().parent
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != folder]
    spec = importlib.util.spec_from_file_location(_PACKAGE, folder.parent / "__init__.py")
    assert spec
    sys.modules[_PACKAGE] = importlib.util.module_from_spec(spec)
    return importlib.import_module(f"{_PACKAGE}.worker.{module}")


if __name__ == "__main__":
    load("adk.serve").serve(Path(sys.argv.pop()))
