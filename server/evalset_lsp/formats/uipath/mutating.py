"""The wrong outputs of a UiPath set's cases, and the evaluators that would notice them."""

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from evalset_lsp.core.findings import NewFile
from evalset_lsp.core.markup import listed, quoted
from evalset_lsp.core.naming import free_name, free_stem
from evalset_lsp.document.edits import Put
from evalset_lsp.document.nodes import JsonPath
from evalset_lsp.document.ref import Ref, leaves, name_of, replaced
from evalset_lsp.formats.interface.mutating import (
    Mending,
    Mutating,
    Mutation,
    Remedy,
    Specimen,
    Suite,
)
from evalset_lsp.formats.interface.plan import ConfigEdit, NewEvaluator
from evalset_lsp.formats.interface.wrong_values import (
    Reply,
    as_text,
    is_secret,
    mentions,
    other_values,
    shown,
)
from evalset_lsp.formats.uipath.files import SetFile
from evalset_lsp.formats.uipath.keys import member
from evalset_lsp.formats.uipath.kinds import CODED, EXACT, OUTPUT, Kind
from evalset_lsp.formats.uipath.manage.evaluators import evaluator_value
from evalset_lsp.formats.uipath.running.evidence import is_judge, is_scorable, reads_any
from evalset_lsp.formats.uipath.scoring import (
    criteria_of,
    target_path,
    written_expectations,
)
from evalset_lsp.results.model import CaseResult, Evidence
from evalset_lsp.worker.uipath.spans import STEPS

_OUTPUT_PATH = ("agentExecutionOutput", "result", "output")
_CONTAINS = CODED["uipath-contains"]
_MAX_VALUES = 20  # of one output


@dataclass(frozen=True)
class _Evaluate(Remedy):
    """With an evaluator for one key of the output."""

    kind: Kind
    key: str
    criteria: Any


@dataclass(frozen=True)
class _Value:
    """One leaf of the output."""

    actual: Ref
    expected: Ref  # as the case has it, if it does
    given: str  # the inputs, and what the tools returned

    @property
    def is_prose(self) -> bool:
        return " " in (self.actual.text or "").strip()


class _Wrong(NamedTuple):
    change: str
    value: Any
    fact: str | None = None  # that the right text has, and this one lacks


class SetMutating(Mutating[SetFile]):
    def original(self, evidence: Evidence) -> Any:
        def total(report: Any) -> float:
            rows = Ref(report).key("evaluationRunResults").items()
            return sum(row.at(("result", "score")).value or 0 for row in rows)

        return dict(max(evidence["behaviour"], key=lambda each: (is_scorable(each), total(each))))

    def mutations(self, specimen: Specimen) -> Iterator[Mutation]:
        case, report = self.file.case(specimen.position), self.original(specimen.evidence)
        output = Ref(Ref(report).at(_OUTPUT_PATH).value)
        results = [each["value"] for each in report.get(STEPS, ()) if each["kind"] == "result"]
        given = as_text([member(case, "inputs").value, results])
        usable = (e for e in leaves(output) if e.path and e.value is not None)
        values = [_Value(each, self._expected(case, each.path), given) for each in usable]
        values.sort(key=lambda each: not each.expected.present)
        for value in values[:_MAX_VALUES]:
            for wrong in _wrong(value, specimen):
                yield self._mutation(case, report, value, wrong, specimen.suite)

    def _expected(self, case: Ref, path: JsonPath) -> Ref:
        found = [member(case, OUTPUT).at(path)]
        for each in written_expectations(case, self.file.scoring):
            at = Ref(each.output).at(path)
            targets = [target_path(key.value) for key in each.evaluator.targets]
            if each.evaluator.is_on("negated"):
                return Ref(None, each.anchor, False)
            if each.kind.key == OUTPUT and at.present:
                is_in_place = not (each.is_default or each.value.text)
                found.insert(0, Ref(at.value, each.anchor + (path if is_in_place else ())))
            elif each.kind.method in ("class", "contains") and targets == [path]:
                found.append(Ref(each.value.value, each.anchor))
        return next((each for each in found if each.present), Ref(None, (), False))

    def _mutation(
        self, case: Ref, report: Any, value: _Value, made: _Wrong, suite: Suite
    ) -> Mutation:
        change, wrong, fact = made
        scoring, path = self.file.scoring, value.actual.path
        requested = scoring.requested(case)
        blind = [each for each in requested if not reads_any(each, [str(path[0])])]
        is_read = any(e not in blind for e in requested) and value.expected.present
        return Mutation(
            kind="wrong-reply",
            change=f"the output's {name_of(path)} {change}",
            turn=None,
            path=value.expected.path or ("id",),
            unnoticed="No evaluator notices that much of a difference."
            if is_read
            else "No evaluator compares that key of the output.",
            behaviour=lambda: replaced(report, (*_OUTPUT_PATH, *path), wrong),
            remedy=lambda: self._remedy(value, wrong, fact, suite),
            unread_by=frozenset(
                scoring.title(e) for e in blind if is_judge(e) and e.kind and e.kind.has_target
            ),
        )

    def _all_match(self, path: JsonPath, suite: Suite) -> bool:
        """A low-code evaluator applies to every case of its set."""
        outputs = {each.id: Ref(each.actual_output).at(path) for each in suite.results}
        wanted = {
            c.id: member(self.file.case(n), OUTPUT).at(path) for n, c in enumerate(self.file.cases)
        }
        return all(each.present for each in wanted.values()) and all(
            each.value == wanted[case_id].value for case_id, each in outputs.items()
        )

    def _remedy(self, value: _Value, wrong: Any, fact: str | None, suite: Suite) -> Remedy | None:
        actual, key = value.actual, name_of(value.actual.path)
        if self.file.is_flow or target_path(key) != actual.path:
            return None
        is_expected = value.expected.present and value.expected.value == actual.value
        if self.file.flavour == "low-code":
            is_safe = is_expected and self._all_match(actual.path, suite)
            return _Evaluate(f"Match {quoted(key)} exactly", EXACT, key, None) if is_safe else None
        if value.is_prose and fact and fact.lower() not in wrong.lower():
            title = f"Check that {quoted(key)} contains {quoted(fact)}"
            return _Evaluate(title, _CONTAINS, key, {_CONTAINS.key: fact})
        if value.is_prose and not is_expected:
            return None
        nested = actual.value
        for step in reversed(actual.path):
            nested = {step: nested} if isinstance(step, str) else [*[None] * step, nested]
        return _Evaluate(f"Match {quoted(key)} exactly", EXACT, key, {OUTPUT: nested})

    def evidence(self, stored: Evidence, behaviours: list[Any]) -> Evidence:
        return {"behaviour": behaviours, "altered": stored.get("altered", ["*"])}

    def mending(
        self, remedies: Mapping[int, Sequence[Remedy]], passes: Mapping[int, CaseResult]
    ) -> Mending:
        file, made = self.file, _Evaluators(self.file)
        changes = []
        for index, own in remedies.items():
            written = criteria_of(file.case(index))
            criteria = dict(written.value) if written.is_object else {}
            for each in (remedy for remedy in own if isinstance(remedy, _Evaluate)):
                name = made.for_key(each, criteria)
                criteria |= {name: each.criteria} if each.criteria else {}
            if file.flavour == "coded":
                changes.append(Put((*file.case_path(index), *written.path), criteria))
        refs = [each.value for each in file.refs.items()]
        is_weighted = any(isinstance(each, dict) for each in refs)
        refs += [{"ref": name} if is_weighted else name for name in made.unlisted]
        names = listed(each.path.name for each in made.files)
        config = ConfigEdit(f"create {names}" if names else "", tuple(made.files))
        return Mending([*changes, Put(file.refs.path, refs)], config)


class _Evaluators:
    """Finds an evaluator for a remedy among the project's, or else makes one."""

    def __init__(self, file: SetFile) -> None:
        self._file = file
        self.files: list[NewFile] = []
        self.unlisted: list[str] = []
        self._known = [
            (each.id, each.kind, [key.value for key in each.targets])
            for each in file.evaluators
            if each.id and each.flavour == file.flavour and not each.is_on("negated")
            if not each.is_line_by_line
        ]

    def for_key(self, remedy: _Evaluate, criteria: Mapping[str, Any]) -> str:
        """Its id. A case can give each evaluator only one criterion."""
        fitting = (k for k, *shape in self._known if shape == [remedy.kind, [remedy.key]])
        free = (each for each in fitting if criteria.get(each, remedy.criteria) == remedy.criteria)
        name = next(free, None) or self._new(remedy)
        if name not in (*self.unlisted, *(each.value for each in self._file.ref_ids)):
            self.unlisted.append(name)
        return name

    def _new(self, remedy: _Evaluate) -> str:
        file, folder = self._file, self._file.project.evaluators_folder
        words = re.sub(r"\W+", "-", f"{remedy.key} {remedy.kind.method}").strip("-")
        taken = {
            *(e.id for e in file.evaluators),
            *(e.path.stem for e in self.files),
        }
        name = free_stem(file.files, folder, free_name(words, taken), ".json")
        path, request = folder / f"{name}.json", NewEvaluator(target_key=remedy.key)
        value, _ = evaluator_value(request, file.flavour, remedy.kind, name, path)
        style = file.document.style
        self.files.append(NewFile(path, style.render(value) + style.newline))
        self._known.append((value["id"], remedy.kind, [remedy.key]))
        return str(value["id"])


def _wrong(value: _Value, specimen: Specimen) -> Iterator[_Wrong]:
    actual, expected = value.actual, value.expected
    outputs = [
        (each.title, Ref(each.actual_output).at(actual.path).value)
        for each in specimen.suite.results[:_MAX_VALUES]
    ]
    if value.is_prose:
        reply = Reply(
            actual.value,
            expected.text or "",
            value.given,
            value.given.split("\n"),
            specimen.secrets,
        )
        others = [
            (name, text) for name, text in outputs if isinstance(text, str) and text != actual.value
        ]
        facts = reply.facts()
        for each in reply.wrong(others, specimen.random) if expected.present or facts else ():
            lost = (fact for fact in facts if not mentions(each.text, fact))
            yield _Wrong(each.change, each.text, each.fact or next(lost, None))
        return
    is_given = not isinstance(actual.value, bool) and mentions(value.given, actual.value)
    if (expected.present or is_given) and not is_secret(
        actual.name, actual.value, specimen.secrets
    ):
        candidates = other_values(actual.value, (other for _, other in outputs))
        wrong = (e for e in candidates if str(e).lower() != str(expected.value).lower())
        yield from (_Wrong(f"were {shown(e)}", e) for e in itertools.islice(wrong, 1))
