"""What the worker's source may name."""

import ast
import re
import sys
from pathlib import Path

import pytest

from evalset_lsp import worker

WORKER = Path(worker.__file__).parent
SOURCES = [*WORKER.rglob("*.py"), WORKER.with_name("checks.py")]
# What each runner brings.
LIBRARIES = {
    "adk": {"google", "debugpy", "pydantic", "tenacity"},
    "agents_cli": {"google", "uvicorn"},
    "uipath": {"uipath", "opentelemetry", "rich"},
}
PRIVATE = re.compile(r"(?:^|\.)_[A-Za-z]")


def imported(tree):
    """The full name of each absolute import."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def private_names(source):
    """Those with an underscore that are neither the file's own nor the standard library's."""
    tree = ast.parse(source)
    classes = [node for node in ast.walk(tree) if isinstance(node, ast.ClassDef)]
    imports = list(imported(tree))
    foreign = {name.rpartition(".")[2] for name in imports if name.startswith("google")}
    owners = {"self", *(sys.stdlib_module_names & set(imports))}
    names = [name for name in imports if name.startswith("google")]
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute) and ast.unparse(node.value) not in owners:
            names.append(node.attr)
        elif isinstance(node, ast.Constant) and re.fullmatch(r"[\w.]+", str(node.value)):
            names.append(str(node.value))
    for each in classes:
        # In a subclass of ADK's, any private member may be an inherited one.
        if {ast.unparse(base).split(".")[0] for base in each.bases} & {*foreign, "internals"}:
            for node in (inner for member in each.body for inner in ast.walk(member)):
                names += [getattr(node, field, None) or "" for field in ("attr", "name")]
    return set(filter(PRIVATE.search, names))


def test_only_internals_holds_private_names_of_adk():
    texts = {path.relative_to(WORKER.parent).as_posix(): path.read_text() for path in SOURCES}
    using_adk = {name for name, text in texts.items() if "/adk/" in name or "google.adk" in text}

    found = {name: names for name in using_adk if (names := private_names(texts[name]))}

    assert "_evaluate_metric" in found.pop("worker/adk/internals.py")
    assert found == {}


@pytest.mark.parametrize(
    "source",
    [
        "from google.adk.evaluation import _hidden",
        "from google.adk._hidden import shown",
        "registry._hidden.clear()",
        "getattr(eval_case, '_hidden', ())",
        "logging.getLogger('google_genai._hidden')",
        "from google.adk import Agent\nclass Ours(Agent):\n  async def _hidden(self): ...",
        "class Ours(internals.Service):\n  def read(self): return self._hidden",
    ],
)
def test_each_way_to_reach_a_private_name_is_noticed(source):
    assert private_names(source)


def test_the_worker_needs_only_python_3_10_and_the_runner():
    for path in WORKER.rglob("*.py"):
        allowed = sys.stdlib_module_names - {"tomllib"} | LIBRARIES.get(path.parent.name, set())
        allowed |= {"dotenv"}  # which all three bring
        tree = ast.parse(path.read_text(), feature_version=(3, 10))

        assert {name.split(".")[0] for name in imported(tree)} <= allowed, path
