"""Which evaluators score a case, and against what, as `uipath eval` decides it."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from evalset_lsp.document.nodes import JsonPath
from evalset_lsp.document.ref import Ref
from evalset_lsp.formats.interface.evalfile import Case
from evalset_lsp.formats.uipath.agent import EntryPoint
from evalset_lsp.formats.uipath.code import AgentCode
from evalset_lsp.formats.uipath.contract import Field
from evalset_lsp.formats.uipath.detection import Flavour
from evalset_lsp.formats.uipath.keys import member
from evalset_lsp.formats.uipath.kinds import BEHAVIOR, OUTPUT, Kind
from evalset_lsp.formats.uipath.project import Evaluator
from evalset_lsp.formats.uipath.scales import ScoreRange, built_in_range

_STEP = re.compile(r"([^.\[\]]+)|\[(\d{1,9})\]")
_MAX_TARGET_KEYS = 200
_MAX_TARGET_DEPTH = 4
_UNREAD = AgentCode()

CriteriaPaths = tuple[JsonPath, ...]  # from a case; each ends in an evaluator's id


@dataclass(frozen=True)
class Scoring:
    """All that the checks of one case read. Equal for as long as none of it changes."""

    flavour: Flavour
    set_id: str | None
    evaluators: tuple[Evaluator, ...]  # those that the set's refs resolve to
    custom_criteria: tuple[tuple[str, Field], ...]  # by evaluator id, where a schema is known
    entry_point: EntryPoint | None
    code: AgentCode = _UNREAD
    custom_ranges: tuple[tuple[Evaluator, ScoreRange | None], ...] = ()

    def range_of(self, evaluator: Evaluator) -> ScoreRange | None:
        if evaluator.source:
            return dict(self.custom_ranges).get(evaluator)
        return built_in_range(evaluator)

    def is_yes_or_no(self, evaluator: Evaluator) -> bool:
        scale = self.range_of(evaluator)
        return scale is not None and scale.is_yes_or_no

    def requested(self, case: Ref) -> list[Evaluator]:
        """The evaluators that must score a case."""
        named = criteria_of(case)
        if self.flavour == "low-code":
            return list(self.evaluators)
        return [each for each in self.evaluators if named.key(each.id or "").present]

    @cached_property
    def by_id(self) -> dict[str | None, Evaluator]:
        return {each.id: each for each in reversed(self.evaluators)}

    def title(self, evaluator: Evaluator) -> str:
        """Its name in results, which tells it from the others."""
        is_shared = sum(each.name == evaluator.name for each in self.evaluators) > 1
        return f"{evaluator.name} ({evaluator.path.stem})" if is_shared else evaluator.name

    @property
    def inputs(self) -> Field | None:
        return self.entry_point.inputs if self.entry_point else None

    @property
    def output(self) -> Field | None:
        return self.entry_point.output if self.entry_point else None


class Expectation(NamedTuple):
    """What one built-in evaluator compares the agent's work with."""

    evaluator: Evaluator
    kind: Kind
    value: Ref  # in the case, unless `is_default`
    anchor: JsonPath  # where the case gives it, or asks for the default
    is_default: bool = False

    @property
    def output(self) -> Any:
        """The value that target keys are looked up in: a coded evaluator parses JSON text."""
        if self.value.text is not None and self.evaluator.flavour == "coded":
            try:
                return json.loads(self.value.text)
            except (ValueError, RecursionError):
                pass
        return self.value.value

    def absent_targets(self) -> list[Ref]:
        if self.kind.key != OUTPUT:
            return []
        return [key for key in self.evaluator.targets if not has_target(self.output, key.value)]


def refs_of(eval_set: Ref, flavour: Flavour) -> Ref:
    """The list in force."""
    weighted = member(eval_set, "evaluatorConfigs")
    in_force = flavour == "coded" and weighted.items()
    return weighted if in_force else member(eval_set, "evaluatorRefs")


def ids_in(refs: Ref) -> list[Ref]:
    """The evaluator ids in `evaluatorRefs` or `evaluatorConfigs`."""
    ids = (each.key("ref") if each.is_object else each for each in refs.items())
    return [each for each in ids if each.text is not None]


def criteria_of(case: Ref) -> Ref:
    return member(case, "evaluationCriterias")


def expectations(case: Ref, scoring: Scoring) -> Iterator[Expectation]:
    """One may lack its value: then the runner cannot score the case."""
    criteria = criteria_of(case)
    for evaluator in scoring.evaluators:
        if (kind := evaluator.kind) is None:
            continue
        if scoring.flavour == "low-code":
            if kind.key in (OUTPUT, BEHAVIOR):
                value = member(case, kind.key)
                yield Expectation(evaluator, kind, value, value.path)
        elif (entry := criteria.key(evaluator.id or "")).present:
            yield _coded_expectation(case, entry, evaluator, kind)


def _coded_expectation(case: Ref, entry: Ref, evaluator: Evaluator, kind: Kind) -> Expectation:
    shared, is_coded = member(case, OUTPUT), evaluator.flavour == "coded"
    takes_shared = is_coded and kind.key == OUTPUT and not entry.key(OUTPUT).present
    if takes_shared and shared.value is not None:
        return Expectation(evaluator, kind, shared, shared.path)
    if entry.value not in (None, {}):
        own = member(entry, kind.key)
        return Expectation(evaluator, kind, own, own.path)
    default = evaluator.option("defaultEvaluationCriteria") if is_coded else Ref(None)
    return Expectation(evaluator, kind, member(default, kind.key), entry.path, is_default=True)


def written_expectations(case: Ref, scoring: Scoring) -> Iterator[Expectation]:
    """Those whose value is all in the files, which a conversation's expected output is not."""
    is_filled_in = is_conversation(case)
    return (e for e in expectations(case, scoring) if not (is_filled_in and e.kind.key == OUTPUT))


def is_conversation(case: Ref) -> bool:
    """The loader adds the messages of such a case to its inputs and its expected output."""
    keys = ("conversationalInputs", "conversationalExpectedOutput")
    return any(member(case, key).is_object for key in keys)


def target_path(key: str) -> JsonPath:
    """The steps of a `targetOutputKey` such as `items[0].name`."""
    return tuple(name or int(index) for name, index in _STEP.findall(key))


def has_target(output: Any, key: str) -> bool:
    return Ref(output).at(target_path(key)).present


def target_keys(output: Field) -> list[tuple[str, Field]]:
    """The keys that an output offers as a target, the shallowest first."""
    found = list(output.properties.items())
    for key, field in found:
        if len(found) < _MAX_TARGET_KEYS and len(target_path(key)) < _MAX_TARGET_DEPTH:
            found += [(f"{key}.{name}", inner) for name, inner in field.properties.items()]
            if "array" in field.kinds and (item := field.child(0)):
                found.append((f"{key}[0]", item))
    return found


def criteria_paths(case: Case) -> CriteriaPaths:
    """A UiPath case's facts. A low-code case has none."""
    paths: CriteriaPaths = case.facts
    return paths
