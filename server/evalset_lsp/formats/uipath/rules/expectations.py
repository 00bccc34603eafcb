"""Expectations that an evaluator cannot compare anything with."""

import json
from collections.abc import Iterator
from functools import partial

from evalset_lsp.core.findings import Finding, Fix, Replacement, Rule, did_you_mean, fix
from evalset_lsp.core.markup import quoted
from evalset_lsp.document.edits import Put, Rename
from evalset_lsp.document.ref import Ref
from evalset_lsp.document.snippets import filled
from evalset_lsp.document.spelling import nearest
from evalset_lsp.formats.uipath.gaps import Gap, compared_parts, evaluator_gap, gaps, is_blank
from evalset_lsp.formats.uipath.kinds import BEHAVIOR, OUTPUT
from evalset_lsp.formats.uipath.project import Evaluator
from evalset_lsp.formats.uipath.rules.examples import (
    ENTRY_POINTS,
    low_code_case,
    low_code_evaluator,
    low_code_example,
)
from evalset_lsp.formats.uipath.scoring import (
    Expectation,
    Scoring,
    criteria_of,
    expectations,
    is_conversation,
    target_path,
)
from evalset_lsp.formats.uipath.templates import blank_case, blank_output

_MAX_RETARGETS = 4

TARGET_KEY = Rule(
    "target-key",
    "error",
    what="An evaluator's `targetOutputKey` is absent from a case's expected output. It is a "
    "warning for the low-code evaluators that then use the whole expected output.",
    why="The key is applied to both sides. A low-code exact match or similarity then compares "
    "nothing and scores 100; a coded evaluator scores 0.",
    remedy='Keep the enclosing keys in the expected output: `{"team": "billing"}`.',
    example=low_code_example(
        low_code_case(expectedOutput={"teams": "sales"}),
        low_code_evaluator(targetOutputKey="team"),
        ENTRY_POINTS,
    ),
)
EMPTY_EXPECTATION = Rule(
    "empty-expectation",
    "warning",
    what="An expectation is empty or cannot fail: an empty output, behaviour or search text, "
    "empty `args` for a tool that takes some, a count such as `>= 0`, or a negated match that "
    "could never be equal. [uipath.md](uipath.md#full-marks-for-nothing) lists every form.",
    why="A low-code judge fails on an empty one. The other evaluators give marks to anything, "
    "so a run shows the case as `incomplete`.",
    remedy="Write what you expect, or run the case and accept its output.",
    example=low_code_example(
        low_code_case(expectedOutput={}), low_code_evaluator(0, 6), ENTRY_POINTS
    ),
)


def unusable_expectations(case: Ref, scoring: Scoring) -> Iterator[Finding]:
    """Evaluators that share an expectation share its finding."""
    by_cause: dict[object, Finding] = {}
    is_filled_in = is_conversation(case)
    for each in expectations(case, scoring):
        if each.kind.key == OUTPUT and (
            is_filled_in or not isinstance(each.value.value, dict | str)
        ):
            continue
        absent, emptiness = each.absent_targets(), _emptiness(each, scoring)
        if absent and not (emptiness and _uses_whole(each)):
            found = [(key.value, _absent_target(each, key, scoring)) for key in absent]
        elif emptiness:
            found = [("", _empty(each, emptiness, scoring))]
        else:
            found = [(gap.path, _gap_finding(each, gap)) for gap in gaps(each, scoring)]
        for key, finding in found:
            earlier = by_cause.get((each.anchor, key))
            if earlier is None or (earlier.severity, finding.severity) == ("warning", "error"):
                by_cause[each.anchor, key] = finding
    yield from by_cause.values()


def unfilled_case(case: Ref, scoring: Scoring) -> Iterator[Finding]:
    """An empty input may be the point of a case, but not while its expectations are blanks too."""
    inputs = case.key("inputs")
    empty = [each.name for each in inputs.members() if each.value == ""]
    if not empty or (blank := filled(blank_case(scoring, "")))["inputs"] != inputs.value:
        return
    if scoring.flavour == "coded":
        blanks, given = criteria_of(Ref(blank)), criteria_of(case).members()
        written = [each.value == blanks.key(each.name).value for each in given if each.value]
        is_unfilled = bool(written) and all(written)
    else:
        is_unfilled = all(case.key(key).value == blank[key] for key in (OUTPUT, BEHAVIOR))
    if is_unfilled:
        yield EMPTY_EXPECTATION.finding(
            inputs.path,
            f"This case still has only blanks. Write {', '.join(map(quoted, empty))} and what "
            "you expect.",
        )


def _gap_finding(expectation: Expectation, gap: Gap) -> Finding:
    evaluator, is_default = expectation.evaluator, expectation.is_default
    return EMPTY_EXPECTATION.finding(
        expectation.anchor if is_default else gap.path,
        f"{gap.cause}, so {quoted(evaluator.name)} {gap.effect}. {gap.remedy}",
        related=[(evaluator.file.location(gap.path), "The default")] if is_default else (),
    )


def blind_evaluator(evaluator: Evaluator) -> Iterator[Finding]:
    labels = (evaluator.option("positiveClass"), *evaluator.option("classes").items())
    for label in labels if evaluator.kind and evaluator.kind.method == "class" else ():
        if label.value == "":
            message = "This class has no name yet. Write one that the agent returns."
            yield EMPTY_EXPECTATION.finding(label.path, message)
    if gap := evaluator_gap(evaluator):
        message = f"{gap.cause}, so this evaluator {gap.effect}. {gap.remedy}"
        yield EMPTY_EXPECTATION.finding(gap.path, message)


def _uses_whole(expectation: Expectation) -> bool:
    """Whether it falls back on the whole expected output when the target key is absent."""
    evaluator = expectation.evaluator
    is_lenient = expectation.kind.method in ("judge", "csv") or evaluator.is_line_by_line
    return evaluator.flavour == "low-code" and is_lenient


def _absent_target(expectation: Expectation, key: Ref, scoring: Scoring) -> Finding:
    evaluator, expected = expectation.evaluator, expectation.value
    if _uses_whole(expectation):
        outcome = "compares that part of the output with all of this"
    else:
        outcome = "falsely scores 100" if evaluator.flavour == "low-code" else "scores 0"
    steps, claim = target_path(key.value), f"{quoted(evaluator.name)} compares {quoted(key.value)}"
    retargets = list(_retargets(expectation, key, scoring))
    found = partial(
        TARGET_KEY.finding,
        severity="warning" if _uses_whole(expectation) else None,
        related=[(evaluator.file.location(key.path), "The target key")],
    )
    if scoring.output and scoring.output.rules_out(steps):
        message = (
            f"{claim}, which the agent's output lacks, so it {outcome}. Correct "
            f'"targetOutputKey" in {evaluator.path.name}.'
        )
        return found(expectation.anchor, message, *retargets)
    whose = "its default" if expectation.is_default else "this"
    message = f"{claim}, which {whose} expected output lacks, so it {outcome}."
    if expectation.is_default:
        return found(expectation.anchor, message, *retargets)
    depth = next((i for i in range(len(steps)) if not expected.at(steps[: i + 1]).present), 0)
    owner, name = expected.at(steps[:depth]), str(steps[depth])
    if not (slip := nearest(name, owner.value) if owner.is_object else None):
        return found(
            expectation.anchor, message, _add_target(expectation, key, scoring), *retargets
        )
    path = (*owner.path, slip)
    rename = fix(f"Rename to {quoted(name)}", Rename(path, name))
    if scoring.output and scoring.output.at(steps):
        return found(path, message + did_you_mean(name), rename, *retargets, part="key")
    # Nothing tells which of the two is the slip.
    message += f" Either {quoted(slip)} here or the key in {evaluator.path.name} is misspelt."
    return found(path, message, *retargets, rename, part="key")


def _retargets(expectation: Expectation, key: Ref, scoring: Scoring) -> Iterator[Fix]:
    """Point the evaluator at a key that the expected output does have."""
    evaluator, output = expectation.evaluator, scoring.output
    taken, steps = [each.value for each in evaluator.targets], target_path(key.value)
    above = key.value[: key.value.rfind(".") + 1]
    names = [
        name
        for each in Ref(expectation.output).at(steps[:-1] if above else ()).members()
        if target_path(name := above + each.name) == each.path
        and name not in taken
        and not (output and output.rules_out(each.path))
    ]
    guess = nearest(key.value, names)
    for name in [guess] if guess else names[:_MAX_RETARGETS]:
        text = json.dumps(name, ensure_ascii=False)
        yield Fix(
            f"Change the target key in {evaluator.path.name} to {quoted(name)}",
            elsewhere=(Replacement(evaluator.file.location(key.path), text),),
        )


def _add_target(expectation: Expectation, key: Ref, scoring: Scoring) -> Fix | None:
    expected, steps = expectation.value, target_path(key.value)
    owners = (expected.at(steps[:depth]) for depth in range(1, len(steps)))
    if any(isinstance(s, int) for s in steps) or any(o.present and not o.is_object for o in owners):
        return None
    if expected.is_object:
        blank = Ref(filled(blank_output(scoring.output, [expectation.evaluator]))).at(steps)
        return fix(f"Add {quoted(key.value)}", Put(expected.path + steps, blank.value))
    return fix(f"Move it under {quoted(key.value)}", Put(expected.path + steps, expected.value))


def _emptiness(expectation: Expectation, scoring: Scoring) -> str | None:
    """What the evaluator does with this expectation, if it is an empty one."""
    evaluator, method, given = expectation.evaluator, expectation.kind.method, expectation.value
    if method in ("judge", "trajectory"):
        value = given.value if given.present or scoring.flavour == "coded" else ""
        parts = compared_parts(expectation)
        if is_blank(value) or all(is_blank(part.value) for part in parts):
            is_refused = evaluator.flavour == "low-code"
            return "fails and scores 0" if is_refused else "has nothing to judge by"
    elif method == "class" and given.value == "":
        return "has no class to compare with"
    elif evaluator.is_on("negated") or (evaluator.is_line_by_line and method != "contains"):
        return None
    elif (method, given.value) in (("similarity", {}), ("contains", "")):
        return "gives full marks to any output"
    elif method == "exact" and given.value == {}:
        return "passes only an agent that returns nothing"
    return None


def _empty(expectation: Expectation, outcome: str, scoring: Scoring) -> Finding:
    given, evaluator = expectation.value, expectation.evaluator
    outline = None
    if scoring.output and given.value == {} and not expectation.is_default:
        blank = filled(blank_output(scoring.output, [evaluator]))
        outline = fix("Insert the output's keys", Put(given.path, blank))
    lead = "The default" if expectation.is_default else "The"
    return EMPTY_EXPECTATION.finding(
        expectation.anchor,
        f'{lead} "{expectation.kind.key}" is {"empty" if given.present else "missing"}, so '
        f"{quoted(evaluator.name)} {outcome}.",
        outline,
    )
