"""The local commands of `uip agent eval`, for low-code and coded projects."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, cast

from evalset_lsp.core.findings import NewFile
from evalset_lsp.core.jsonfile import JsonFile, read_json
from evalset_lsp.core.markup import counted, listed, quoted
from evalset_lsp.core.naming import free_name, free_stem
from evalset_lsp.core.settings import Settings
from evalset_lsp.document.document import Document
from evalset_lsp.document.ref import Ref
from evalset_lsp.document.snippets import filled
from evalset_lsp.document.style import Style
from evalset_lsp.formats.interface.evalfile import EvalFile
from evalset_lsp.formats.interface.manager import (
    Manager,
    appending,
    pick,
    require_json,
    require_loadable,
)
from evalset_lsp.formats.interface.pass_marks import USUAL_MARK
from evalset_lsp.formats.interface.plan import (
    ConfigEdit,
    Entry,
    ManageError,
    NewCase,
    NewEvaluator,
    NewSet,
    Plan,
    Rewrite,
    option,
    several,
)
from evalset_lsp.formats.interface.setting_edits import setting_edit
from evalset_lsp.formats.uipath.agent import is_low_code_agent
from evalset_lsp.formats.uipath.detection import FOLDERS, SETS_FOLDER, Flavour
from evalset_lsp.formats.uipath.files import SetFile, UiPathFile
from evalset_lsp.formats.uipath.keys import member
from evalset_lsp.formats.uipath.kinds import BEHAVIOR, EXACT, JUDGE, OUTPUT
from evalset_lsp.formats.uipath.manage.evaluators import (
    TYPES,
    adding,
    evaluator_value,
    falls_back,
    find_type,
    removing,
    type_name,
)
from evalset_lsp.formats.uipath.manage.new_case import case_value
from evalset_lsp.formats.uipath.project import (
    Evaluator,
    Project,
    evaluators,
    find_project,
    is_flow,
    project_flavour,
)
from evalset_lsp.formats.uipath.schemas import shipped_schema
from evalset_lsp.formats.uipath.scoring import Scoring, criteria_paths, expectations
from evalset_lsp.formats.uipath.templates import blank_set
from evalset_lsp.schema.completion import respelt, uses_aliases

# What `uip agent init` gives a low-code set.
_SET_DEFAULTS = {
    "batchSize": 10,
    "modelSettings": [],
    "agentMemoryEnabled": False,
    "agentMemorySettings": [],
    "lineByLineEvaluation": False,
}


class UiPathManager(Manager):
    def owns(self, file: EvalFile) -> bool:
        return isinstance(file, UiPathFile)

    def is_present(self) -> bool:
        return bool(self._projects)

    # Sets

    def sets(self) -> Sequence[EvalFile]:
        return [file for project in self._projects for file in self._sets_of(project)]

    def set_entry(self, file: EvalFile) -> Entry:
        file = cast(SetFile, file)
        counts = {"cases": len(file.cases), "evaluators": len({ref.value for ref in file.ref_ids})}
        details = counts | {"kind": file.flavour}
        return Entry(file.shell.key("id").text, file.shell.key("name").text, file.path, details)

    def init(self, request: NewSet, *, judge: bool) -> Plan:
        scope, (project, flavour) = self.scope, self._destination(request.kind)
        own = [each for each in evaluators(scope.files, project) if each.flavour == flavour]
        kinds = [each.kind for each in own if each.kind and each.kind.key == OUTPUT]
        lacks = not any(each.method == "judge" for each in kinds) if judge else not kinds
        evaluator = self._output_evaluator(project, flavour, judge=judge) if lacks else None
        plan = self._new_set(request, [evaluator.entries[0]] if evaluator else [])
        if evaluator:
            created, notes = [*plan.created, *evaluator.created], [*plan.notes, *evaluator.notes]
            plan = replace(plan, created=created, notes=notes)
        return plan.along_with(self._pass_mark(project, plan.created[0].path, scope.settings))

    def _output_evaluator(
        self, project: Project, flavour: Flavour, *, judge: bool, keys: Sequence[str] = ()
    ) -> Plan:
        """An agent that runs in UiPath's cloud has a model there, which a judge can share."""
        in_cloud = is_low_code_agent(self.scope.files, project.root) and flavour == "low-code"
        judge = judge or (in_cloud and not self.scope.settings.entrypoint)
        request = NewEvaluator(kind=flavour, type=type_name(flavour, JUDGE if judge else EXACT))
        if keys:
            request = replace(request, evaluator_config={"targetOutputKey": list(keys)})
        plan = self.add_evaluator(request, None)
        whose = " on the agent's own model" if flavour == "low-code" else ""
        how = (
            f"has a judge{whose} compare outputs, at one more model call for each case of a run"
            if judge
            else f"requires {listed(map(quoted, keys)) or 'the whole output'} to be as expected"
        )
        return replace(plan, notes=[f"{quoted(plan.entries[0].title)} {how}.", *plan.notes])

    def _pass_mark(self, project: Project, path: Path, settings: Settings) -> ConfigEdit:
        if settings.threshold is not None:
            return ConfigEdit()
        is_alone = all(each.path == path for each in self._sets_of(project))
        return setting_edit(self.scope.files, path, {"threshold": USUAL_MARK}, for_all=is_alone)

    def add_set(self, request: NewSet) -> Plan:
        return self._new_set(request, ())

    def _new_set(self, request: NewSet, new_evaluators: Sequence[Entry]) -> Plan:
        project, flavour = self._destination(request.kind)
        known = evaluators(self.scope.files, project)
        entries = map(self.set_entry, self._sets_of(project))
        name = _new_name(request.name, "new-set", "set", [*entries])
        if request.evaluators is None:
            chosen = [each for each in known if each.id and each.flavour == flavour]
        else:
            chosen = [_pick(key, known, "in this project") for key in request.evaluators]
        notes = [
            f"{each.path.name} is left out, since it is no {flavour} evaluator."
            for each in known
            if request.evaluators is None and each not in chosen
        ]
        ids = list(dict.fromkeys(self._ref(project, each) for each in chosen))
        by_file = is_flow(self.scope.files, project)
        ids += [each.path.name if by_file else each.id or "" for each in new_evaluators]
        path = self._free_path(project.sets_folder, name)
        value = filled(blank_set(path, flavour, ())) | {"name": name, "evaluatorRefs": ids}
        value |= _SET_DEFAULTS if flavour == "low-code" else {}
        details = {"cases": 0, "evaluators": len(ids), "kind": flavour}
        return Plan(
            f"Added the set {quoted(name)} with {counted(len(ids), 'evaluator')}.",
            [Entry(value["id"], name, path, details)],
            created=[self._new_file(path, value)],
            notes=notes,
        )

    # Cases

    def case_entry(self, file: EvalFile, index: int) -> Entry:
        return _case_entry(cast(SetFile, file), file.case(index))

    def add_case(self, file: EvalFile, request: NewCase) -> Plan:
        file = cast(SetFile, file)
        require_json(file.path, file.document)
        scoring, plan = file.scoring, self._with_case(file, request)
        notes = []
        if request.expected_agent_behavior and not _reads(scoring, BEHAVIOR):
            notes.append(
                "No evaluator of this set reads the expected behavior. Add a trajectory "
                "evaluator, which asks a judge, to its refs."
            )
        if request.expected is None or _reads(scoring, OUTPUT):
            return plan.along_with(ConfigEdit(), *notes)
        # A coded evaluator scores only the cases that name it, and a low-code one scores all.
        others = map(file.case, range(len(file.cases) if file.flavour == "low-code" else 0))
        expecting = [bool(member(each, OUTPUT).value) for each in others]
        if not all(expecting):
            notes.append(
                "No evaluator of this set reads the expected output, and one would fail the cases "
                "that have none. Put this case in a set that has one."
            )
            return plan.along_with(ConfigEdit(), *notes)
        if expecting:
            notes.append(
                f"The outputs of {counted(len(expecting), 'other case')} are compared too."
            )
        return self._with_compared_case(file, request).along_with(ConfigEdit(), *notes)

    def _with_compared_case(self, file: SetFile, request: NewCase) -> Plan:
        """With an evaluator for its output: one that the project has, or else a new one."""
        usable = (e for e in file.evaluators if e.id and e.flavour == file.flavour)
        keys = _keys_to_compare(file, request.expected)
        exact = (e for e in usable if e.kind == EXACT and not e.is_on("negated"))
        evaluator = next((e for e in exact if {key.value for key in e.targets} == set(keys)), None)
        made = Plan("", [])
        if evaluator is None:
            made = self._output_evaluator(file.project, file.flavour, judge=False, keys=keys)
            (new,) = made.created
            evaluator = Evaluator(JsonFile(new.path, Document(new.text)), file.flavour)
        ref = adding(file.refs, self._ref(file.project, evaluator))
        document = Document(Rewrite.of(file.path, file.document, ref).text)
        longer = SetFile(replace(file.source, document=document), file.flavour)
        longer.evaluators = tuple(dict.fromkeys((*file.evaluators, evaluator)))
        plan = self._with_case(longer, request)
        rewrite = Rewrite.to(file.path, file.document, plan.texts[file.path])
        edit = ConfigEdit(f"add {quoted(evaluator.name)} to the set's refs", tuple(made.created))
        edit += self._pass_mark(file.project, file.path, file.settings)
        return replace(plan, rewritten=[rewrite]).along_with(edit, *made.notes)

    def _with_case(self, file: SetFile, request: NewCase) -> Plan:
        cases = [Entry(case.id, case.name, file.path) for case in file.cases]
        name = _new_name(request.name, "new-case", "case", cases)
        if not isinstance(request.criteria, dict | None):
            raise ManageError(
                f"{option('criteria')} takes an object, with an evaluator's id or name as key."
            )
        criteria = {
            _pick(key, file.scoring.evaluators, f"in the refs of {file.path.name}").id: value
            for key, value in (request.criteria or {}).items()
        }
        value, notes = case_value(request, name, file.scoring, criteria)
        shape = file.schema.root.at(file.shell.value, file.case_path(0))
        spelt = respelt(shape, value, uses_aliases(file.schema, file.document.text))
        return Plan(
            f"Added the case {quoted(name)}.",
            [_case_entry(file, Ref(value))],
            rewritten=[appending(file, [spelt])],
            notes=notes,
        )

    # Evaluators

    def evaluator_types(self, kind: str | None = None) -> dict[str, str]:
        return {name: each.summary for name, each in TYPES[self._destination(kind)[1]].items()}

    def evaluators(self) -> list[Entry]:
        files = self.scope.files
        return [_entry(each) for project in self._projects for each in evaluators(files, project)]

    def add_evaluator(self, request: NewEvaluator, into: EvalFile | None) -> Plan:
        project, flavour = self._destination(request.kind)
        known = evaluators(self.scope.files, project)
        type_, kind = find_type(flavour, request.type or "exact-match")
        name = _new_name(request.name, type_, "evaluator", [*map(_entry, known)])
        path = self._free_path(project.evaluators_folder, name)
        value, notes = evaluator_value(request, flavour, kind, name, path)
        value["id"] = free_name(value["id"], {each.id for each in known})
        require_loadable(shipped_schema(f"{flavour}-evaluator").root, value, "The new evaluator")
        rewritten = []
        if isinstance(into, SetFile):
            require_json(into.path, into.document)
            ref = path.name if into.is_flow else value["id"]
            rewritten.append(Rewrite.of(into.path, into.document, adding(into.refs, ref)))
        return Plan(
            f"Added the evaluator {quoted(name)}.",
            [Entry(value["id"], name, path, {"type": type_, "kind": flavour})],
            created=[self._new_file(path, value)],
            rewritten=rewritten,
            notes=notes,
        )

    def remove_evaluator(self, key: str | Path) -> Plan:
        files = self.scope.files
        known = [
            (project, each) for project in self._projects for each in evaluators(files, project)
        ]
        found = [pair for pair in known if key in (pair[1].path, pair[1].path.name)]
        if len(found) == 1:
            [(project, evaluator)] = found
        else:
            choices = [(pair, _entry(pair[1])) for pair in known]
            project, evaluator = pick(str(key), "evaluator", f"in {self.scope.folder}", choices)
        # A ref stays good while another file has the same id.
        others = {each.id for each in evaluators(files, project) if each is not evaluator}
        gone = {evaluator.id, evaluator.path.name} - others
        rewritten, notes = [], []
        for file in self._sets_of(project, require_all=True):
            if changes := list(removing(Ref(file.document.value()), gone)):
                rewritten.append(Rewrite.of(file.path, file.document, *changes))
                if falls_back(file.shell, file.refs, gone):
                    notes.append(f"{file.path.name} is now scored by its evaluatorRefs.")
                if losing := sum(
                    any(path[-1] in gone for path in criteria_paths(case)) for case in file.cases
                ):
                    cases = counted(losing, "case")
                    notes.append(f"Its criteria in {cases} of {file.path.name} went with it.")
        message = f"Removed the evaluator {quoted(evaluator.name)}"
        message += f" and its refs in {counted(len(rewritten), 'set')}." if rewritten else "."
        return Plan(
            message, [_entry(evaluator)], rewritten=rewritten, deleted=[evaluator.path], notes=notes
        )

    # Where things are

    @cached_property
    def _projects(self) -> list[Project]:
        """The one at the folder, then any others below it."""
        scope = self.scope
        if isinstance(scope.near, UiPathFile):
            return [scope.near.project]
        below = [file.project for file in scope.eval_files() if isinstance(file, UiPathFile)]
        return list(dict.fromkeys([*filter(None, [self._project_here]), *below]))

    @cached_property
    def _project_here(self) -> Project | None:
        files = self.scope.files
        project = find_project(files, self.scope.folder)
        if project is None or files.is_dir(project.sets_folder.parent):
            return project
        # An A2A agent card, which an ADK agent may have, is called agent.json too.
        card = read_json(files, project.root / "agent.json")
        return None if card and "skills" in card.document.keys else project

    def _destination(self, kind: str | None) -> tuple[Project, Flavour]:
        scope, projects = self.scope, self._projects
        flavour = cast(Flavour | None, kind)
        if isinstance(scope.near, UiPathFile):
            return scope.near.project, flavour or scope.near.flavour
        if len(projects) > 1 and self._project_here is None:
            names = ", ".join(dict.fromkeys(each.root.name for each in projects[:8]))
            raise several("projects", names)
        usual = scope.folder / FOLDERS[flavour or "low-code"] / SETS_FOLDER
        project = projects[0] if projects else Project(scope.folder, usual)
        return project, flavour or project_flavour(scope.files, project)

    def _sets_of(self, project: Project, *, require_all: bool = False) -> list[SetFile]:
        """With `require_all`, a file there that might hide a ref is refused."""
        names = self.scope.files.listing(project.sets_folder).files
        paths = [project.sets_folder / name for name in names if name.endswith(".json")]
        for path in paths if require_all else ():
            if (file := read_json(self.scope.files, path)) is None:
                raise ManageError(f"Cannot read {path}, which may refer to the evaluator.")
            require_json(path, file.document)
        return [file for file in map(self.scope.open, paths) if isinstance(file, SetFile)]

    def _ref(self, project: Project, evaluator: Evaluator) -> str:
        if evaluator.id is None:
            raise ManageError(f"{evaluator.path.name} has no id to refer to.")
        return evaluator.path.name if is_flow(self.scope.files, project) else evaluator.id

    def _free_path(self, folder: Path, name: str) -> Path:
        return folder / f"{free_stem(self.scope.files, folder, name, '.json')}.json"

    def _new_file(self, path: Path, value: Any) -> NewFile:
        """Laid out like its neighbours."""
        files = self.scope.files
        names = (name for name in files.listing(path.parent).files if name.endswith(".json"))
        neighbour = next(filter(None, (read_json(files, path.parent / n) for n in names)), None)
        style = neighbour.document.style if neighbour else Style()
        return NewFile(path, style.render(value) + style.newline)


def _keys_to_compare(file: SetFile, expected: Any) -> list[str]:
    """Where only a part of the output is expected, on which a match of the whole would fail."""
    output = file.scoring.output
    if file.flavour != "coded" or output is None or not isinstance(expected, dict):
        return []
    return list(expected) if expected.keys() < output.properties.keys() else []


def _reads(scoring: Scoring, key: str) -> bool:
    return any(each.kind and each.kind.key == key for each in scoring.evaluators)


def _new_name(given: str | None, usual: str, noun: str, entries: Sequence[Entry]) -> str:
    """Commands and the cloud's results go by names, so none is used twice."""
    taken = {key for entry in entries for key in (entry.id, entry.name)}
    if given is not None and given in taken:
        raise ManageError(f"Another {noun} already goes by {quoted(given)}.")
    return given or free_name(usual, taken)


def _entry(evaluator: Evaluator) -> Entry:
    type_ = type_name(evaluator.flavour, evaluator.kind)
    type_ = type_ or (evaluator.kind.title if evaluator.kind else evaluator.source and "custom")
    details = {"type": type_, "kind": evaluator.flavour}
    return Entry(evaluator.id, evaluator.name, evaluator.path, details)


def _pick(key: str, known: Sequence[Evaluator], where: str) -> Evaluator:
    return pick(key, "evaluator", where, [(each, _entry(each)) for each in known])


def _case_entry(file: SetFile, case: Ref) -> Entry:
    def expected(key: str) -> Any:
        read = (
            each.value.value for each in expectations(case, file.scoring) if each.kind.key == key
        )
        return next(read, member(case, key).value)

    details = {
        "inputs": case.key("inputs").value,
        "expected": expected(OUTPUT),
        "expected_agent_behavior": expected(BEHAVIOR) or None,
    }
    return Entry(case.key("id").text, case.key("name").text, file.path, details)
