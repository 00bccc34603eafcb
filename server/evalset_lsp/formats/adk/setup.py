"""What an ADK set lacks before it can run, and the agents that it could run on."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from evalset_lsp.core.files import Files, tracked
from evalset_lsp.core.markup import quoted
from evalset_lsp.document.ref import Ref
from evalset_lsp.formats.adk.agent.facts import Model
from evalset_lsp.formats.adk.agent.locate import is_agent_folder
from evalset_lsp.formats.adk.agent.walk import project_folders
from evalset_lsp.formats.adk.files.base import AdkFile
from evalset_lsp.formats.adk.files.evalset import EvalsetFile
from evalset_lsp.formats.adk.metrics import JUDGE_PLACEHOLDER
from evalset_lsp.formats.adk.mocks import named_in, unmocked_effects
from evalset_lsp.formats.adk.models import by_name, is_gemini, lacking_behaviour
from evalset_lsp.formats.adk.needs import Use, agent_uses, missing_for
from evalset_lsp.formats.adk.project import Project
from evalset_lsp.formats.adk.versions import upgrade_advice
from evalset_lsp.formats.interface.evalfile import EvalFile
from evalset_lsp.formats.interface.setup import (
    ChoiceKind,
    Choosable,
    Missing,
    Setup,
    missing_package,
)

REQUIREMENTS = ("google-adk[eval]",)

_ADKS_DEFAULT = Model("gemini-")  # which one depends on the release


class EvalsetSetup(Setup[EvalsetFile]):
    def reasons(self) -> dict[str, str]:
        pairing = self.file.pairing
        return {"agent": pairing.agent_reason, "config": pairing.config_reason}

    def run_context(self) -> dict[str, str]:
        project = self.file.project
        inner = f" ({project.agent_name})" if project.agent_name else ""
        return {
            "agent": project.agent.folder.name + inner if project.agent else "not found",
            "config": project.config.path.name if project.config.path else "ADK's defaults",
            "ADK": self.file.version.text if self.file.version.is_known else "not found",
        }

    def real_effects(self, index: int | None = None) -> Sequence[str]:
        """Of a case, those that it expects: any other is a fault of the agent."""
        file = self.file
        names = unmocked_effects(file, range(len(file.cases)) if index is None else [index])
        if index is None or not names or not file.cases[index].turns:
            return names
        expected = file.per_case(file.case_nodes[index], "named tools", self._named_tools)
        has_inner = not expected.isdisjoint(
            t.name for t in file.project.every_tool.values() if t.agent
        )
        return [n for n in names if n in expected or (has_inner and n in file.project.inner_tools)]

    def _named_tools(self, case: Ref) -> set[str]:
        view = self.file.view(case)
        names = {name.value for turn in view.turns for name in turn.tool_names if name.text}
        owners = (case, *(turn.ref for turn in view.turns))
        return names.union(*(named_in(each, "calls", "before", "approves") for each in owners))

    def missing(self) -> Sequence[Missing]:
        files, root, settings = self.file.files, self.file.root, self.file.settings
        if settings.server_url:
            return ()
        runner = missing_package(files, root, settings.python, "google-adk", REQUIREMENTS)
        needed = _needed(files, self.file.project, root, settings.python, self._is_simulated)
        # One cause: without ADK, there is no point in naming what comes with it.
        return [runner, *(e for e in needed if e.kind != "runner")] if runner else needed

    def advice(self) -> Sequence[str]:
        project, found = self.file.project, []
        has_other = _has_other_model(project)
        for who, key, name in _helpers(project, self._is_simulated):
            if name is None:
                problem = f'{who} has no "{key}", so ADK uses a Gemini model of its own choice'
                found.append(f"{problem}, which may be retired. {_set(key, project)}.")
            elif has_other and is_gemini(by_name(name)):
                problem = f"{who} is a Gemini model, and the agent's is not"
                found.append(f"{problem}, so a run needs both providers. {_set(key, project)}.")
        return found

    @property
    def _is_simulated(self) -> bool:
        file = self.file
        unwritten = (file.case(i) for i, case in enumerate(file.cases) if not case.turns)
        return any(case.field("conversation_scenario").is_object for case in unwritten)

    def choosable(self, subject: ChoiceKind, configs: Sequence[EvalFile]) -> Choosable:
        files, project = self.file.files, self.file.project
        if subject == "config":
            paths = [each.path for each in configs if isinstance(each, AdkFile)]
            return Choosable("config", project.config.path, paths)
        found = project_folders(files, self.file.root)[0]
        agents = [each for each, names in found.items() if names and is_agent_folder(files, each)]
        return Choosable("agent", project.agent.folder if project.agent else None, agents)

    def runner_command(self, case_ids: Sequence[str]) -> str:
        from evalset_lsp.formats.adk.other_runners import adk_eval_command

        return adk_eval_command(self.file, case_ids)

    def runner_warnings(self, case_ids: Sequence[str]) -> Sequence[str]:
        from evalset_lsp.formats.adk.other_runners import adk_eval_warnings

        return list(adk_eval_warnings(self.file, case_ids))


@tracked
def _needed(
    files: Files, project: Project, root: Path, python: str | None, is_simulated: bool
) -> tuple[Missing, ...]:
    if project.agent is None:
        return ()
    uses, unnamed = agent_uses(project.models), []
    for who, key, name in _helpers(project, is_simulated):
        model = _ADKS_DEFAULT if name is None else by_name(name)
        can_change = is_gemini(model) and (name is None or _has_other_model(project))
        uses.append(Use(who, model, _set(key, project) if can_change else ""))
        if name is not None and name.strip() in ("", JUDGE_PLACEHOLDER):
            unnamed.append(Missing("set", f"{who} has no model.", f"{_set(key, project)}."))
        elif needed := not project.registers_models and lacking_behaviour(model, project.version):
            problem = f"ADK {project.version.text} cannot make a model of {quoted(model.name)}."
            step = f'{upgrade_advice(needed)} Or change "{key}".'
            unnamed.append(Missing("runner", problem, step))
    return (*unnamed, *missing_for(files, project.agent, root, python, uses))


def _helpers(project: Project, is_simulated: bool) -> Iterator[tuple[str, str, str | None]]:
    """The other models of a run: who each is, the key that names it, and that name."""
    for name, criterion in project.config.criteria.items():
        if criterion.asks_a_model:
            yield f"The judge of {quoted(name)}", "judge_model", criterion.judge_model.text
    if is_simulated:
        simulator = Ref(project.config.options.get("user_simulator_config"))
        yield "The simulated user", "user_simulator_config.model", simulator.key("model").text


def _has_other_model(project: Project) -> bool:
    return bool(project.models) and not any(map(is_gemini, project.models))


def _set(key: str, project: Project) -> str:
    name = project.judge.name
    return f'Set "{key}" to ' + (f"the agent's {quoted(name)}" if name else "a model that you use")
