"""Datasets and their cases."""

import itertools
import textwrap
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NoReturn, cast

from evalset_lsp.core.audience import option_name
from evalset_lsp.core.findings import NewFile
from evalset_lsp.core.markup import counted, quoted
from evalset_lsp.core.naming import free_name, free_stem
from evalset_lsp.document.document import Document
from evalset_lsp.document.ref import Ref
from evalset_lsp.document.style import Style
from evalset_lsp.formats.adk.conversation import text_of
from evalset_lsp.formats.agents_cli.cases import CaseView
from evalset_lsp.formats.agents_cli.detection import MANIFEST
from evalset_lsp.formats.agents_cli.files import ConfigFile, DatasetFile
from evalset_lsp.formats.agents_cli.manage import replies
from evalset_lsp.formats.agents_cli.manage.new_cases import (
    Exchange,
    content,
    exchanges_of,
    imported_case,
    new_case,
)
from evalset_lsp.formats.agents_cli.project import DEFAULT_FOLDERS, Project, load_project
from evalset_lsp.formats.interface.accepting import PLEASE_REVIEW
from evalset_lsp.formats.interface.conversation import Partner, Transcript
from evalset_lsp.formats.interface.evalfile import EvalFile
from evalset_lsp.formats.interface.job import Job, RunOptions
from evalset_lsp.formats.interface.manager import (
    Manager,
    Row,
    appending,
    changed_by,
    imported,
    require_json,
)
from evalset_lsp.formats.interface.pass_marks import USUAL_MARK
from evalset_lsp.formats.interface.plan import (
    Entry,
    ManageError,
    NewCase,
    NewEvaluator,
    NewSet,
    Plan,
    option,
)
from evalset_lsp.formats.interface.setting_edits import setting_edit
from evalset_lsp.store.restoring import withheld

_JUDGED_CONFIG = "metrics_to_run:\n  - final_response_match\n"
_FIRST_CONFIG = f"""\
metrics_to_run:
  - {replies.NAME}

custom_metrics:
  - name: {replies.NAME}
    custom_function: |
{textwrap.indent(replies.metric_code(), " " * 6)}"""
_JUDGED = "has a judge in Google Cloud compare replies, which is billed for each case of a run"
_ONLY_THE_LAST = "Only the last reply is graded. The turns before it are history, as text alone."


class DatasetManager(Manager):
    preferred_to = ("adk",)

    def owns(self, file: EvalFile) -> bool:
        return isinstance(file, DatasetFile | ConfigFile)

    def is_present(self) -> bool:
        """Its agent is an ADK agent too, so a project that has evalsets goes on with those."""
        files = self.scope.eval_files()
        return any(map(self.owns, files)) and all(self.owns(f) for f in files if f.is_runnable)

    def set_entry(self, file: EvalFile) -> Entry:
        return Entry(file.path.stem, None, file.path, {"cases": len(file.cases)})

    def add_set(self, request: NewSet) -> Plan:
        request.allow_only("an agents-cli dataset", "kind")
        folder, sets = self._folder_for_sets(), self.sets()
        if request.name in {file.path.stem for file in sets if file.path.parent == folder}:
            raise ManageError(f"There is already a set {quoted(request.name or '')} in {folder}.")
        stem = free_stem(self.scope.files, folder, request.name or "new-dataset", ".json")
        style = sets[0].document.style if sets else Style()
        created = NewFile(folder / f"{stem}.json", style.render({"eval_cases": []}) + style.newline)
        entry = Entry(stem, None, created.path, {"cases": 0})
        return Plan(f"Added the set {quoted(stem)}.", [entry], created=[created])

    def _folder_for_sets(self) -> Path:
        """The one place in which a file without cases is known to be a dataset."""
        project, files = self._project(), self.scope.files
        if project.manifest is None:
            raise ManageError(f"There is no {MANIFEST} in or above {self.scope.folder}.")
        folders = [project.root / name / "datasets" for name in DEFAULT_FOLDERS]
        return next(filter(files.is_dir, folders), folders[0])

    def init(self, request: NewSet, *, judge: bool) -> Plan:
        plan, scope = self.add_set(request), self.scope
        if config := self._project().config.path:
            if judge:
                raise ManageError(
                    f"{config.name} applies already. List final_response_match in it, and leave "
                    f"out {option('judge')}."
                )
            return replace(plan, notes=[f"It is graded by {config.name}."])
        path = self._folder_for_sets().with_name("eval_config.yaml")
        created = NewFile(path, _JUDGED_CONFIG if judge else _FIRST_CONFIG)
        note = f"{path.name} {_JUDGED if judge else replies.HOW}."
        plan = replace(plan, created=[*plan.created, created], notes=[note])
        if scope.settings.threshold is not None:
            return plan
        mark = {"threshold": USUAL_MARK}
        return plan.along_with(setting_edit(scope.files, plan.created[0].path, mark, for_all=True))

    def conversion(self, file: EvalFile, target: Path | None) -> Plan | None:
        from evalset_lsp.formats.agents_cli.manage.converting import conversion

        return conversion(self.scope, file, target)

    def case_entry(self, file: EvalFile, index: int) -> Entry:
        return _case_entry(file, file.cases[index].id, file.case(index))

    def add_case(self, file: EvalFile, request: NewCase) -> Plan:
        request.allow_only("a dataset's case", "messages", "responses")
        messages, responses = request.messages, request.responses
        message_option = option_name("messages", "--message")
        if not (request.draft or (request.name and messages)):
            raise ManageError(f"A dataset's case needs a name and {message_option}.")
        if len(messages) - len(responses) not in (0, 1):
            raise ManageError(
                f"Give as many of {option_name('responses', '--response')} as of {message_option}. "
                "Only the last, the reference, is optional."
            )
        exchanges = [
            Exchange(content("user", message), None if reply is None else content("model", reply))
            for message, reply in itertools.zip_longest(messages or [""], responses)
        ]
        name = request.name or free_name("new_case", {case.id for case in file.cases}, "_")
        plan = _adding(file, new_case(name, exchanges), f"Added the case {quoted(name)}.")
        plan = replace(plan, notes=[_ONLY_THE_LAST] if messages[1:] else [])
        return _compared(file, plan) if exchanges[-1].reply else plan

    def import_cases(self, file: EvalFile, rows: Sequence[Row]) -> Plan:
        require_json(file.path, file.document)
        cases = changed_by(
            file, rows, lambda row, i: imported_case(row, None if i is None else file.case(i))
        )
        views = {index: CaseView(Ref(case)) for index, case in cases.items()}
        entries = [_case_entry(file, view.id, view.ref) for view in views.values()]
        answered = [index for index, view in views.items() if view.reference.present]
        needed = replies.enforce(
            cast(DatasetFile, file), answered, has_unanswered=len(answered) < len(cases)
        )
        return imported(file, cases, entries, len(rows)).along_with(needed.config, *needed.notes)

    def talk(self, file: EvalFile, start: Transcript, partner: Partner) -> Job:
        from evalset_lsp.formats.agents_cli.running.planning import DatasetRunning
        from evalset_lsp.formats.agents_cli.running.talk import Talk

        if start.state is not None:
            raise ManageError("A dataset's case cannot start from a state: ADK refuses it.")
        if start.name in (case.id for case in file.cases):
            raise ManageError(
                f"{quoted(start.name)} exists. A dataset's case checks only its last reply, so "
                "another turn would end that check. Record a new case."
            )
        blank = new_case(start.name, [Exchange(content("user", ""))])
        text = _adding(file, blank, "").texts[file.path]
        longer = DatasetFile(replace(file.source, document=Document(text)))
        job, steps = DatasetRunning(longer).ungraded_job(RunOptions((start.name,)))
        return replace(job, steps=Talk(steps, partner, start.turns), notices=())

    def read_session(self, file: EvalFile, name: str, source: str, from_turn: int) -> Transcript:
        from evalset_lsp.formats.adk.sessions import as_transcript, load_session
        from evalset_lsp.formats.adk.versions import AdkVersion

        if from_turn > 1:
            raise ManageError("In a dataset's case, every turn but the last is history already.")
        session = load_session(source, file.running.env_folder)
        return as_transcript(name, session, AdkVersion.parse(None))

    def record(self, file: EvalFile, transcript: Transcript, *, literal: bool = False) -> Plan:
        turns, name = transcript.turns, transcript.name
        exchanges, notes = exchanges_of(turns), [*transcript.notes]
        if transcript.messages:
            pairs = zip(exchanges, transcript.messages, strict=True)
            exchanges = [each._replace(message=message) for each, message in pairs]
        for index, each in enumerate(exchanges):
            if reason := withheld(f"Reply {index + 1}", each.reply):
                exchanges[index] = each._replace(reply=None)
                notes.append(f"{reason}, so it is left out.")
        if turns[1:]:
            notes.append(_ONLY_THE_LAST)
        if any(turn.actual_calls for turn in turns):
            notes.append("The tool calls are not saved: a dataset has no key for expected calls.")
        if transcript.state:
            notes.append("The session's state is not saved: a dataset's case starts without one.")
        message = f"Saved {counted(len(turns), 'turn')} as {quoted(name)}."
        plan = replace(_adding(file, new_case(name, exchanges), message), notes=notes)
        if not exchanges[-1].reply:
            return plan
        return _compared(file, plan, f"The case now checks the last reply. {PLEASE_REVIEW}")

    def evaluator_types(self, kind: str | None = None) -> dict[str, str]:
        return {}

    def evaluators(self) -> NoReturn:
        raise ManageError("agents-cli has no evaluator files. Its metrics are in the eval config.")

    def add_evaluator(self, request: NewEvaluator, into: EvalFile | None) -> NoReturn:
        self.evaluators()

    def remove_evaluator(self, key: str | Path) -> NoReturn:
        self.evaluators()

    def _project(self) -> Project:
        scope = self.scope
        return load_project(scope.files, scope.folder, scope.root, scope.settings.config)


def _adding(file: EvalFile, case: dict[str, Any], message: str) -> Plan:
    require_json(file.path, file.document)
    if (name := case["eval_case_id"]) in (each.id for each in file.cases):
        raise ManageError(f"{file.path.name} already has a case {quoted(name)}.")
    return Plan(message, [_case_entry(file, name, Ref(case))], rewritten=[appending(file, [case])])


def _compared(file: EvalFile, plan: Plan, *notes: str) -> Plan:
    """With a metric for the new case's reference."""
    needed = replies.enforce(cast(DatasetFile, file), [len(file.cases)])
    return plan.along_with(needed.config, *needed.notes, *notes)


def _case_entry(file: EvalFile, case_id: str | None, case: Ref) -> Entry:
    view = CaseView(case)
    details = {
        "turns": len(view.user_events) or 1,
        "inputs": text_of(view.message),
        "expected": text_of(view.reference) or None,
    }
    return Entry(case_id, None, file.path, details)
