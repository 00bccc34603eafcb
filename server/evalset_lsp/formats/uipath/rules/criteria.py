"""Whether a case is scored at all, and whether its evaluators can use its criteria."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from evalset_lsp.core.findings import Finding, Fix, Rule, did_you_mean, fix
from evalset_lsp.core.markup import quoted
from evalset_lsp.document.edits import Put, Remove
from evalset_lsp.document.nodes import JsonPath
from evalset_lsp.document.ref import Ref
from evalset_lsp.document.snippets import filled
from evalset_lsp.document.spelling import camel, nearest, snake
from evalset_lsp.formats.uipath.criteria_class import CriteriaClass
from evalset_lsp.formats.uipath.gaps import allows_none
from evalset_lsp.formats.uipath.keys import member
from evalset_lsp.formats.uipath.kinds import BEHAVIOR, COMPARISONS, MULTICLASS, OUTPUT
from evalset_lsp.formats.uipath.project import Evaluator
from evalset_lsp.formats.uipath.rules.cases import is_misspelt
from evalset_lsp.formats.uipath.rules.examples import coded_case, coded_example
from evalset_lsp.formats.uipath.rules.mismatches import mismatches
from evalset_lsp.formats.uipath.schemas import CRITERIA_OUTCOME
from evalset_lsp.formats.uipath.scoring import (
    Expectation,
    Scoring,
    criteria_of,
    criteria_paths,
    expectations,
)
from evalset_lsp.formats.uipath.templates import blank_criteria

if TYPE_CHECKING:
    from evalset_lsp.formats.uipath.files import SetFile


UNSCORED_CASE = Rule(
    "unscored-case",
    "warning",
    what="No evaluator would score this case: its criteria are empty, or the set has no refs.",
    why="The agent runs, nothing is checked, and UiPath reports success.",
    remedy="Add criteria for an evaluator, or add evaluators to the refs.",
    example=coded_example(coded_case(expectedOutput={"team": "billing"}, evaluationCriterias={})),
)
INVALID_CRITERION = Rule(
    "invalid-criterion",
    "error",
    what="Criteria do not fit their evaluator's type, or are `null` and the evaluator has no "
    "default. Criteria that do not fit a custom evaluator's class or saved schema are a warning. "
    "So is an expected call of a function that is not traced as a tool under that name.",
    why="The set loads, but UiPath gives up on the case and records a 0 for every evaluator. "
    "A call that is not in the trace only loses its own marks.",
    remedy="Use the keys that the type takes. Completion lists them.",
    example=coded_example(
        coded_case(evaluationCriterias={"exact": {"expectedOuput": {"team": "billing"}}})
    ),
)
UNUSABLE_MOCK = Rule(
    "unusable-mock",
    "warning",
    what="A `mockingStrategy` has an unknown type, lacks what its type needs, or names a function "
    "that is not `@mockable`. A mock goes by the function's own name or by "
    "`@mockable(name=...)`, never by the name in `@traced`. Or its `arguments` are passed "
    "otherwise than in any call, or it raises an error that the agent catches by type.",
    why="The set loads, but UiPath ignores the mock, so the agent calls its real tools. It never "
    "matches an argument by position with one by name, and wraps a mock's error in its own.",
    remedy="Apply the fix, or start from a snippet.",
    example=coded_example(
        coded_case(
            mockingStrategy={
                "type": "mockito",
                "config": [{"function": "pick_team", "then": [{"type": "retrun", "value": "x"}]}],
            }
        )
    ),
)


def no_criteria(case: Ref, scoring: Scoring) -> Iterator[Finding]:
    criteria = criteria_of(case)
    if scoring.flavour == "coded" and criteria.value == {} and scoring.evaluators:
        message = (
            "An evaluator scores only the cases that name it here, so nothing checks this one."
        )
        yield UNSCORED_CASE.finding(criteria.path, message, *score_with(case, scoring))


def score_with(case: Ref, scoring: Scoring) -> Iterator[Fix]:
    """A fix for each of the set's evaluators that does not score this case."""
    criteria, is_shared = criteria_of(case), member(case, OUTPUT).value is not None
    for evaluator_id, evaluator in reversed(scoring.by_id.items()):
        if evaluator_id and criteria.is_object and evaluator_id not in criteria.value:
            kind = evaluator.kind if evaluator.flavour == "coded" else None
            needs_none = is_shared and kind and kind.key == OUTPUT
            value = None if needs_none else filled(blank_criteria(evaluator, scoring))
            put = Put((*criteria.path, evaluator_id), value)
            yield fix(f"Score with {quoted(evaluator.name)}", put)


def no_refs(file: SetFile) -> Iterator[Finding]:
    refs = file.refs
    if not file.cases or refs.value not in (None, []) or is_misspelt(file, refs):
        return
    named = {path[-1] for case in file.cases for path in criteria_paths(case)}
    ids = [each.id for each in file.evaluators if each.id in named] or [
        each.id for each in file.evaluators if each.id and each.flavour == file.flavour
    ]
    yield UNSCORED_CASE.finding(
        refs.path if refs.present else file.cases_path,
        f'With no evaluator in "{refs.name}", the agent runs and no case is scored.',
        fix("List the evaluators", Put(refs.path, ids)) if ids else None,
    )


def unusable_criteria(case: Ref, scoring: Scoring) -> Iterator[Finding]:
    """What the schema cannot tell. It checks the keys and their types."""
    for each in expectations(case, scoring):
        if each.is_default and not each.value.present:
            yield _no_default(each.anchor, case, each.evaluator, scoring)
        elif each.kind is MULTICLASS and not each.is_default:
            classes = [
                label.value for label in each.evaluator.option("classes").items() if label.text
            ]
            label = each.value.text
            if classes and label is not None and label.lower() not in map(str.lower, classes):
                yield _not_among(each.value, classes, "classes", each)
        elif each.kind.key == "toolCallsCount" and not each.is_default:
            for comparison in (count.at((0,)) for count in each.value.members()):
                if comparison.text is not None and comparison.text not in COMPARISONS:
                    yield _not_among(comparison, COMPARISONS, "comparisons", each)


def _no_default(path: JsonPath, case: Ref, evaluator: Evaluator, scoring: Scoring) -> Finding:
    blank = filled(blank_criteria(evaluator, scoring))
    keys = ", ".join(map(quoted, blank))
    advice = f"Give {keys}." if keys else 'Give it "defaultEvaluationCriteria": {}.'
    return INVALID_CRITERION.finding(
        path,
        f"{quoted(evaluator.name)} has no default criteria to fall back on, so "
        f"UiPath {CRITERIA_OUTCOME}. {advice}",
        fix("Add criteria", Put(path, blank)) if blank and not case.at(path).value else None,
        part="key",
    )


def _not_among(given: Ref, known: list[str], noun: str, expectation: Expectation) -> Finding:
    guess = nearest(given.value, known)
    return INVALID_CRITERION.finding(
        given.path,
        f"{quoted(given.value)} is none of the {noun} of {quoted(expectation.evaluator.name)}, "
        f"so it fails and scores 0.{did_you_mean(guess, known)}",
        fix(f"Change to {quoted(guess)}", Put(given.path, guess)) if guess else None,
    )


def untraced_tools(case: Ref, scoring: Scoring) -> Iterator[Finding]:
    for each in expectations(case, scoring) if scoring.code.is_complete else ():
        for name, place in named_tools(each.value) if each.kind.method == "tools" else ():
            # A count that no call meets checks nothing, which is another rule.
            is_gap = each.value.is_object and allows_none(place)
            if not is_gap and (why := scoring.code.why_never_traced(name)):
                yield INVALID_CRITERION.finding(
                    each.anchor if each.is_default else place.path,
                    f"{quoted(name)} {why}, so {quoted(each.evaluator.name)} never sees this call.",
                    severity="warning",
                )


def named_tools(criteria: Ref) -> Iterator[tuple[str, Ref]]:
    """In a list of names or calls, or as the keys of counts."""
    names = (call.key("name") if call.is_object else call for call in criteria.items())
    yield from ((each.value, each) for each in names if each.text)
    yield from ((count.name, count) for count in criteria.members())


def custom_criteria(case: Ref, scoring: Scoring) -> Iterator[Finding]:
    for evaluator_id, field in scoring.custom_criteria:
        entry, evaluator = criteria_of(case).key(evaluator_id), scoring.by_id[evaluator_id]
        if entry.present and entry.value in (None, {}):
            is_unset = evaluator.option("defaultEvaluationCriteria").value is None
            if is_unset and isinstance(field, CriteriaClass) and field.lacks_default:
                yield _no_default(entry.path, case, evaluator, scoring)
        elif entry.is_object:
            # UiPath's base class for criteria takes both spellings, and a case's own output.
            given = {spell(key) for key in entry.value for spell in (camel, snake)}
            if member(case, OUTPUT).value is not None:
                given |= {OUTPUT, snake(OUTPUT)}
            for found in mismatches(field, entry, also_given=given):
                yield found.finding(INVALID_CRITERION, quoted(evaluator.name), "", "warning")


def unfit_evaluators(file: SetFile) -> Iterator[Finding]:
    for ref in file.ref_ids if file.flavour == "low-code" else ():
        evaluator = file.scoring.by_id.get(ref.value)
        if evaluator and evaluator.kind and evaluator.kind.key not in (OUTPUT, BEHAVIOR):
            yield INVALID_CRITERION.finding(
                ref.path,
                f'{quoted(evaluator.name)} needs "{evaluator.kind.key}", which a low-code case '
                "cannot give, so UiPath records zeros for every case. Use it in a coded set.",
                fix("Remove the ref", Remove(ref.path)),
            )


def unknown_mocks(case: Ref, scoring: Scoring) -> Iterator[Finding]:
    code = scoring.code
    for name in mocked_names(case) if scoring.flavour == "coded" else ():
        if name.text is None or not code.never_mocks(name.text):
            continue
        function = code.function(name.text)
        right = function.mock_name if function else nearest(name.text, code.mock_names)
        if function and not right:
            cause = f"The function {quoted(function.name)} is not `@mockable`"
            advice = " Put `@mockable()` on it."
        else:
            cause = f"No `@mockable` function has the name {quoted(name.text)}"
            advice = did_you_mean(right, code.mock_names)
        yield UNUSABLE_MOCK.finding(
            name.path,
            f"{cause}, so UiPath ignores this mock and the real tool runs.{advice}",
            fix(f"Change to {quoted(right)}", Put(name.path, right)) if right else None,
        )


def mocked_names(case: Ref) -> list[Ref]:
    strategy = member(case, "mockingStrategy")
    if strategy.key("type").value == "llm":
        return [each.key("name") for each in member(strategy, "toolsToSimulate").items()]
    return [each.key("function") for each in mock_behaviours(case)]


def mock_behaviours(case: Ref) -> list[Ref]:
    strategy = member(case, "mockingStrategy")
    if strategy.key("type").value != "mockito":
        return []
    return strategy.key("config").items() or strategy.key("behaviors").items()
