"""Evalsets and their cases, as `adk eval_set` would make them."""

import re
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NoReturn, cast

from evalset_lsp.core.findings import NewFile
from evalset_lsp.core.markup import counted, listed, quoted
from evalset_lsp.core.naming import free_name, free_stem
from evalset_lsp.document.document import Document
from evalset_lsp.document.ref import Ref
from evalset_lsp.document.style import Style
from evalset_lsp.formats.adk.agent.locate import is_agent_folder, locate_agents
from evalset_lsp.formats.adk.criteria import new_criterion, reply_metric, reply_note
from evalset_lsp.formats.adk.editing.enforcing import changed, enforce
from evalset_lsp.formats.adk.editing.mock_setting import mocking_edit
from evalset_lsp.formats.adk.files.base import AdkFile
from evalset_lsp.formats.adk.files.evalset import EvalsetFile, NamedListFile
from evalset_lsp.formats.adk.metrics import JUDGE_PLACEHOLDER, MEANING_MATCH, TRAJECTORY
from evalset_lsp.formats.adk.mocks import unmocked_effects
from evalset_lsp.formats.adk.new_cases import imported_case, scenario_cases, scripted_case
from evalset_lsp.formats.adk.project import Project
from evalset_lsp.formats.interface.accepting import Enforcement
from evalset_lsp.formats.interface.conversation import Partner, Transcript
from evalset_lsp.formats.interface.evalfile import EvalFile, Source
from evalset_lsp.formats.interface.job import Job
from evalset_lsp.formats.interface.manager import (
    Manager,
    Row,
    appending,
    changed_by,
    imported,
    require_json,
)
from evalset_lsp.formats.interface.plan import (
    Entry,
    ManageError,
    NewCase,
    NewEvaluator,
    NewSet,
    Plan,
    option,
    several,
)
from evalset_lsp.schema.completion import respelt, uses_aliases

_SUFFIX = ".evalset.json"


class AdkManager(Manager):
    def owns(self, file: EvalFile) -> bool:
        return isinstance(file, AdkFile)

    def is_present(self) -> bool:
        return bool(self.sets() or self._agents())

    def set_entry(self, file: EvalFile) -> Entry:
        set_id, name = cast(EvalsetFile, file).set_id.text, file.shell.key("name").text
        return Entry(set_id, name, file.path, {"cases": len(file.cases)})

    def add_set(self, request: NewSet) -> Plan:
        request.allow_only("an ADK evalset", "kind")
        folder, sets = self._folder_for_sets(), self.sets()
        siblings = [file for file in sets if file.path.parent == folder]
        taken = {key for each in map(self.set_entry, siblings) for key in (each.id, each.name)}
        name = request.name or free_name("new_set", taken, "_")
        if name in taken:
            raise ManageError(f"There is already a set {quoted(name)} in {folder}.")
        # `adk web` finds a set by its id, which must be the file's name and a plain ASCII word.
        word = free_name(re.sub(r"\W+", "_", name, flags=re.ASCII).strip("_") or "set", taken, "_")
        set_id = free_stem(self.scope.files, folder, word, _SUFFIX, "_")
        value = {
            "eval_set_id": set_id,
            "name": name,
            "eval_cases": [],
            "creation_timestamp": round(time.time(), 3),
        }
        style = siblings[0].document.style if siblings else Style()
        created = NewFile(folder / (set_id + _SUFFIX), style.render(value) + style.newline)
        entry = Entry(set_id, name, created.path, {"cases": 0})
        return Plan(f"Added the set {quoted(name)}.", [entry], created=[created])

    def init(self, request: NewSet, *, judge: bool) -> Plan:
        if not self._agents():
            raise ManageError(f"There is no ADK agent in {self.scope.folder}.")
        scope, plan = self.scope, self.add_set(request)
        (new,) = plan.created
        source = Source(new.path, Document(new.text), scope.files, scope.root, scope.settings)
        file = EvalsetFile(source)
        plan = self._with_config(plan, file, judge)
        if not (names := unmocked_effects(file, ())):
            return plan
        effects = file.project.tools_with_effects
        told = listed((f"{name} ({effects[name].what})" for name in names), 12)
        note = f"These tools seem to change the world, so they are mocked and never run: {told}."
        return plan.along_with(mocking_edit(source, file.project, names), note)

    def _with_config(self, plan: Plan, file: EvalsetFile, judge: bool) -> Plan:
        project, (new,) = file.project, plan.created
        if project.config.path:
            return _under_given_config(plan, project, judge)
        config, notes = _first_config(project, judge)
        style = file.document.style
        # The one name and place that ADK's own runners look for.
        created = NewFile(
            new.path.with_name("test_config.json"), style.render(config) + style.newline
        )
        return replace(plan, created=[new, created], notes=notes)

    def talk(self, file: EvalFile, start: Transcript, partner: Partner) -> Job:
        from evalset_lsp.formats.adk.saving import talk

        return talk(_extensible(file, start.name), start, partner)

    def read_session(self, file: EvalFile, name: str, source: str, from_turn: int) -> Transcript:
        from evalset_lsp.formats.adk.history import require_seeding
        from evalset_lsp.formats.adk.sessions import as_transcript, load_session

        file = _extensible(file, name)
        if from_turn > 1:
            require_seeding(file)
        session = load_session(source, file.running.env_folder)
        return as_transcript(name, session, file.version, from_turn)

    def start_from_turn(
        self,
        file: EvalFile,
        index: int,
        number: int,
        evidence: Callable[[], dict[str, Any]],
        without_secrets: Callable[[Any], Any],
    ) -> Plan:
        from evalset_lsp.formats.adk.history import start_from_turn

        return start_from_turn(_extensible(file, None), index, number, evidence, without_secrets)

    def record(self, file: EvalFile, transcript: Transcript, *, literal: bool = False) -> Plan:
        from evalset_lsp.formats.adk.saving import record

        return record(_extensible(file, transcript.name), transcript, literal=literal)

    def case_entry(self, file: EvalFile, index: int) -> Entry:
        return _case_entry(cast(EvalsetFile, file), file.cases[index].id, file.case(index))

    def add_case(self, file: EvalFile, request: NewCase) -> Plan:
        file = _extensible(file, request.name)
        if request.name in {case.id for case in file.cases} - {None}:
            raise ManageError(f"{file.path.name} already has a case {quoted(request.name or '')}.")
        if request.scenarios_file:
            cases, notes = scenario_cases(file, request, request.scenarios_file)
        else:
            cases, notes = [scripted_case(file, request)], []
        written, entries, needed = _enforced(file, dict(enumerate(cases, len(file.cases))))
        rewrite = appending(file, [*written.values()])
        added = f"the case {quoted(entries[0].title)}" if len(cases) == 1 else None
        message = f"Added {added or counted(len(cases), 'case')}."
        plan = Plan(message, entries, rewritten=[rewrite] if cases else [], notes=notes)
        return plan.along_with(needed.config, *needed.notes)

    def import_cases(self, file: EvalFile, rows: Sequence[Row]) -> Plan:
        file = _extensible(file, *(row.id for row in rows))
        cases = changed_by(file, rows, lambda row, index: imported_case(file, row, index))
        written, entries, needed = _enforced(file, cases)
        project, notes = file.project, [*needed.notes]
        is_exact = project.trajectory and project.trajectory.match_type == "EXACT"
        if is_exact and not project.calls_nothing and any(i >= len(file.cases) for i in cases):
            notes.append(
                "The config compares calls, so a new case fails if the agent calls a tool. Run "
                "it and accept its calls, or import into a set with a config of its own."
            )
        return imported(file, written, entries, len(rows)).along_with(needed.config, *notes)

    def blank_sets(self) -> list[NewFile]:
        text = Style().render({"eval_set_id": "new_set", "eval_cases": []})
        agents = self._agents()
        own = [each for each in agents if each.is_relative_to(self.scope.folder)]
        return [NewFile(agent / f"new_set{_SUFFIX}", text) for agent in own or agents]

    def evaluator_types(self, kind: str | None = None) -> dict[str, str]:
        return {}

    def evaluators(self) -> NoReturn:
        raise ManageError(
            'ADK has no evaluator files. Its metrics are the "criteria" of the eval config.'
        )

    def add_evaluator(self, request: NewEvaluator, into: EvalFile | None) -> NoReturn:
        self.evaluators()

    def remove_evaluator(self, key: str | Path) -> NoReturn:
        self.evaluators()

    def _agents(self) -> tuple[Path, ...]:
        scope = self.scope
        if scope.settings.agent and is_agent_folder(scope.files, scope.settings.agent):
            return (scope.settings.agent,)
        return locate_agents(scope.files, scope.folder, scope.root, ())

    def _folder_for_sets(self) -> Path:
        """Beside the other sets, or else in the agent's folder, where `adk web` looks."""
        scope = self.scope
        if scope.near and scope.near.is_runnable:
            return scope.near.path.parent
        folders = Counter(file.path.parent for file in self.sets())
        agents = self._agents()
        if scope.folder in folders or scope.folder.name == "evalsets":
            return scope.folder
        if len(agents) > 1:
            names = ", ".join(agent.name for agent in agents[:8])
            raise several("agents", names)
        elsewhere = {each for each in folders if is_agent_folder(scope.files, each)} - {*agents}
        for folder, _ in folders.most_common():
            if folder not in elsewhere:
                return folder
        is_above = agents and agents[0].is_relative_to(scope.folder)
        return agents[0] if is_above else scope.folder


def _enforced(
    file: EvalsetFile, cases: Mapping[int, Any]
) -> tuple[dict[int, Any], list[Entry], Enforcement]:
    """As they are to be written, so that a metric reads what they expect."""
    needed = enforce(file, cases)
    shape = file.schema.root.at(file.shell.value, file.case_path(0))
    aliased = uses_aliases(file.schema, file.document.text)
    written = {index: changed(case, needed.changes.get(index, ())) for index, case in cases.items()}
    entries = [_case_entry(file, Ref(c).field("eval_id").text, Ref(c)) for c in written.values()]
    new = (index for index in written if index >= len(file.cases))
    return written | {i: respelt(shape, written[i], aliased) for i in new}, entries, needed


def _extensible(file: EvalFile, *names: str | None) -> EvalsetFile:
    """The set, if it can take cases of these names."""
    require_json(file.path, file.document)
    if isinstance(file, NamedListFile) or not isinstance(file, EvalsetFile):
        raise ManageError(
            f"{file.path.name} is in one of ADK's older formats. Convert it to an evalset "
            "first, with the editor's code action."
        )
    if not file.set_id.present:
        raise ManageError(f'{file.path.name} has no "eval_set_id", so ADK would refuse it.')
    for name in (each for each in names if re.search("[:,]", each or "")):
        raise ManageError(
            '`adk eval` cannot select a case whose id holds ":" or ",", '
            f"as {quoted(name or '')} does."
        )
    return file


def _case_entry(file: EvalsetFile, case_id: str | None, case: Ref) -> Entry:
    turns, scenario = file.view(case).turns, case.field("conversation_scenario")
    details = {
        "turns": len(turns) if turns or not scenario.is_object else None,
        "inputs": turns[0].user_text if turns else scenario.field("starting_prompt").text,
        "expected": (turns[-1].response_text or None) if turns else None,
    }
    return Entry(case_id, None, file.path, details)


def _under_given_config(plan: Plan, project: Project, wants_judge: bool) -> Plan:
    """The config is the user's, and may score other sets, so `init` leaves it as it is."""
    config = project.config
    name = config.path.name if config.path else ""
    if wants_judge and not config.scoring(MEANING_MATCH):
        raise ManageError(
            f'{name} applies already, and has no judge. Add "{MEANING_MATCH}" to it, and leave '
            f"out {option('judge')}."
        )
    later = "" if config.reply else " It compares no replies until a case expects one."
    return replace(plan, notes=[f"It is scored by {name}.{later}"])


def _first_config(project: Project, wants_judge: bool) -> tuple[dict[str, Any], list[str]]:
    """With notes on what it checks."""
    judge, criteria, notes = project.judge, dict[str, Any](), []
    if not project.calls_nothing:
        criteria[TRAJECTORY] = 1.0
        notes.append("Tool calls must be as expected.")
    if wants_judge and not judge.name:
        name = MEANING_MATCH
        notes.append(
            f'Name the judge\'s model in place of "{JUDGE_PLACEHOLDER}": {judge.obstacle}. '
            "It will cost one more model call for each turn of a run."
        )
    else:
        name = reply_metric(judge)
        notes.append(reply_note(judge))
    return {"criteria": criteria | {name: new_criterion(name, judge)}}, notes
