"""What a run tells its user about running the same set with ADK's own commands."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence

from evalset_lsp.core.errors import RunError
from evalset_lsp.core.markup import listed, quoted
from evalset_lsp.core.project import installed_version, package_folders
from evalset_lsp.formats.adk.differences import AdkCommands
from evalset_lsp.formats.adk.files.evalset import EvalsetFile
from evalset_lsp.formats.adk.metrics import CHECKS, FINAL_STATE
from evalset_lsp.formats.adk.rules.mocks import what_adk_ignores
from evalset_lsp.formats.adk.rules.no_agent import why_no_agent
from evalset_lsp.formats.adk.versions import upgrade_advice


def notices(file: EvalsetFile) -> list[str]:
    """The differences that `check` does not report."""
    found = AdkCommands(file.source, file.project).differences()
    return [each.message for each in found if not each.is_finding]


def adk_eval_command(file: EvalsetFile, case_ids: Sequence[str]) -> str:
    """To be run from the project's root. Raises `RunError` where `adk eval` has no equivalent."""
    project = file.project
    if project.agent is None:
        raise RunError("{}. {}".format(*why_no_agent(project, file.source)))
    if project.agent_name:
        raise RunError(
            f"This set is for the sub-agent {quoted(project.agent_name)}, and `adk eval` runs only "
            "root agents. In pytest, give AgentEvaluator that agent_name."
        )
    if file.settings.model:
        raise RunError("`adk eval` runs the agent's own model, and cannot follow `model`.")
    if not file.set_id.present:
        raise RunError(f"Convert {file.path.name} to an evalset before giving it to `adk eval`.")
    commands = AdkCommands(file.source, project)
    target = commands.shown(file.path)
    if ":" in target.removeprefix(file.path.drive):
        raise RunError(f'`adk eval` cannot open {quoted(target)}, because it holds ":".')
    if set(case_ids) and set(case_ids) != {case.id for case in file.cases}:
        if unusable := [each for each in case_ids if re.search(r"[:,]|^\s*$", each)]:
            raise RunError(f"`adk eval` cannot select a case with the id {quoted(unusable[0])}.")
        target += f":{','.join(case_ids)}"
    paths = (commands.shown(project.agent.folder), target)
    words = ["adk", "eval", *(f"./{each}" if each.startswith("-") else each for each in paths)]
    if project.config.path:
        words += ["--config_file_path", commands.shown(project.config.path)]
    roots = os.pathsep.join(map(commands.shown, commands.missing_roots()))
    if os.name == "nt":
        command = " ".join(map(_for_cmd, words))
        return f'set "PYTHONPATH={roots}" && {command}' if roots else command
    return f"PYTHONPATH={shlex.quote(roots)} {shlex.join(words)}" if roots else shlex.join(words)


def adk_eval_warnings(file: EvalsetFile, case_ids: Sequence[str]) -> Iterator[str]:
    """Where that command would do more harm, or pass what fails here."""
    project, version = file.project, file.version
    config = project.config
    chosen = (i for i, case in enumerate(file.cases) if case.id in case_ids or not case_ids)
    views = [file.view(file.case(index)) for index in chosen]
    if outcome := what_adk_ignores(file):
        yield f"`adk eval` {outcome}."
    own = [quoted(each.name) for each in config.criteria.values() if each.own]
    if own and not _has_our_package(file):
        yield (
            f"`adk eval` skips {' and '.join(own)} unless evalset-lsp is installed in the "
            "project's environment, and can then pass a case that fails here. Install it there."
        )
    checks = [line.check for view in views for line in view.check_lines if config.own(CHECKS)]
    named = (name for check in checks if check and check.is_for_checks for name in check.tools)
    if inner := dict.fromkeys(name for name in named if name in project.inner_tools):
        yield (
            f"`adk eval` does not see {listed(map(quoted, inner))} inside an AgentTool, so it "
            "can pass a check that fails here."
        )
    if any(check and check.kind == "lacks" for check in checks):
        yield (
            "`adk eval` shows checks neither a workflow's output nor a result that ends a turn, "
            "so it can pass forbidden text there. Its oldest releases also hide an earlier "
            "agent's reply."
        )
    if project.compares_state and any(view.final_state.members() for view in views):
        yield f'`adk eval` does not compare "{FINAL_STATE}", so it passes a wrong state.'
    if not version.has("cli exits by verdict"):
        yield (
            f"`adk eval` {version.text} exits with 0 even if cases fail. "
            + upgrade_advice("cli exits by verdict")
        )


def _has_our_package(file: EvalsetFile) -> bool:
    files, python = file.files, file.interpreter
    on_path = filter(None, os.getenv("PYTHONPATH", "").split(os.pathsep))
    folders = (*package_folders(files, python), *(file.root / each for each in on_path))
    is_there = any(files.is_file(each / "evalset_lsp" / "checks.py") for each in folders)
    return is_there or bool(installed_version(files, python, "evalset_lsp"))


def _for_cmd(word: str) -> str:
    return word if re.fullmatch(r"[\w./:-]+", word) else '"{}"'.format(word.replace('"', '""'))
