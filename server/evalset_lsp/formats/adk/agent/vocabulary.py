"""Whether a project's text could give a tool a name, for an agent that is not read in full.

It goes by words alone, so it holds however the tools reach the agent.
"""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from evalset_lsp.core.files import Files, tracked
from evalset_lsp.core.project import project_root
from evalset_lsp.formats.adk.agent.builtin_tools import OWN_NAMES
from evalset_lsp.formats.adk.agent.facts import ANY_TOOL, AgentFacts
from evalset_lsp.formats.adk.agent.unwritten import unwritten_names
from evalset_lsp.formats.adk.agent.walk import project_folders

_WORD = re.compile(r"\w+")
_CODE_SUFFIXES = (".py", ".ipynb")
_DATA_SUFFIXES = (".json", ".yaml", ".yml", ".toml", ".ini", ".cfg")
_MAX_DATA_FILES = 50  # in one folder; more are a data set
_MAX_FILES = 3000
_MAX_MODULES = 300  # each is parsed
_TEST_FOLDER = re.compile(r"tests?|evals?|eval_?sets|evaluations?|results|traces")
_TEST_MODULE = re.compile(r"test_.*|.*_test\.py|conftest\.py")
# Sets, datasets, results and sessions repeat a name without giving it to any tool.
_EVAL_DATA = re.compile(
    r"""\b(eval_?set_?id|eval_?cases|expected_?tool\w*|function_?call)["']?\s*:""", re.IGNORECASE
)


@tracked
def whole_project(files: Files, folder: Path) -> AgentFacts | None:
    """Stands for an agent that was not found, if the project around `folder` builds any."""
    root = project_root(files, folder)
    code = _agent_code(files, root, ())
    texts = (files.text(path) or "" for path in code if len(code) <= _MAX_MODULES)
    return AgentFacts(root) if any("google.adk" in t and "Agent(" in t for t in texts) else None


def could_name(files: Files, facts: AgentFacts, name: str) -> bool:
    """Whether the source spells the name, may build it, or takes tools from elsewhere."""
    agents = facts.root.tree(inside_tools=True) if facts.root else ()
    partial = (t.name for agent in agents for t in agent.other_tools or ())
    patterns = (*OWN_NAMES, *(each for each in partial if each != ANY_TOOL.name))
    if any(fnmatchcase(name, pattern) for pattern in patterns):
        return True
    code = _agent_code(files, facts.folder, facts.sources)
    is_unwritten = any(fnmatchcase(name, pattern) for pattern in unwritten_names(files, code))
    return is_unwritten or is_written(files, facts, name)


def is_written(files: Files, facts: AgentFacts, name: str) -> bool:
    code = _agent_code(files, facts.folder, facts.sources)
    parts = [f" {each} " for each in _WORD.findall(name)]

    def is_in(paths: tuple[Path, ...]) -> bool:
        return any(all(part in words for part in parts) for words in _words_in(files, paths))

    # Only a name that the agent's own code lacks is worth reading the whole project for.
    return is_in(code) or (rest := _project_source(files, facts.folder)) is None or is_in(rest)


@tracked
def _agent_code(files: Files, folder: Path, imported: tuple[Path, ...]) -> tuple[Path, ...]:
    """With all the Python in its folder, since an import may go by a computed name."""
    scripts = (path for path in _source_under(files, folder) if path.suffix == ".py")
    return tuple(dict.fromkeys((*imported, *scripts)))


@tracked
def _project_source(files: Files, agent_folder: Path) -> tuple[Path, ...] | None:
    """`None` if there is too much to read."""
    root = project_root(files, agent_folder)
    paths = {*_source_under(files, root), *_source_under(files, agent_folder)}
    is_whole = project_folders(files, root)[1] and len(paths) <= _MAX_FILES
    return tuple(sorted(paths)) if is_whole else None


def _source_under(files: Files, top: Path) -> Iterator[Path]:
    for folder in project_folders(files, top)[0]:
        if not any(map(_TEST_FOLDER.fullmatch, folder.relative_to(top).parts)):
            names = files.listing(folder).files
            data = [each for each in names if each.endswith(_DATA_SUFFIXES)]
            scripts = (
                n for n in names if n.endswith(_CODE_SUFFIXES) and not _TEST_MODULE.fullmatch(n)
            )
            yield from (folder / each for each in scripts)
            yield from (folder / each for each in data if len(data) <= _MAX_DATA_FILES)


@tracked
def _words_in(files: Files, paths: tuple[Path, ...]) -> tuple[str, ...]:
    return tuple(_words(files, path) for path in paths)


@tracked
def _words(files: Files, path: Path) -> str:
    """Each once, between spaces. A set of them would take ten times the memory."""
    text = files.text(path) or ""
    if path.suffix not in _CODE_SUFFIXES and _EVAL_DATA.search(text):
        return ""
    return f" {' '.join(sorted(set(_WORD.findall(text))))} "
