"""What a run tells its user about running the same set with ADK's own commands."""

import os
import re
import shlex
from collections.abc import Sequence

from evalset_lsp.core.errors import RunError
from evalset_lsp.core.markup import quoted
from evalset_lsp.formats.adk.differences import AdkCommands
from evalset_lsp.formats.adk.files.evalset import EvalsetFile
from evalset_lsp.formats.adk.rules.no_agent import why_no_agent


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


def _for_cmd(word: str) -> str:
    return word if re.fullmatch(r"[\w./:-]+", word) else '"{}"'.format(word.replace('"', '""'))
