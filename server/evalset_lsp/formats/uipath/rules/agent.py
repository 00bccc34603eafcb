"""Inputs, expected outputs and target keys, against the agent's own schemas."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from evalset_lsp.core.findings import Finding, Rule, did_you_mean, fix
from evalset_lsp.core.markup import quoted
from evalset_lsp.document.edits import Put
from evalset_lsp.document.nodes import JsonPath
from evalset_lsp.document.ref import Ref
from evalset_lsp.document.spelling import nearest
from evalset_lsp.formats.uipath.contract import Field
from evalset_lsp.formats.uipath.gaps import evaluator_gap
from evalset_lsp.formats.uipath.keys import member
from evalset_lsp.formats.uipath.kinds import EXACT, OUTPUT
from evalset_lsp.formats.uipath.rules.examples import ENTRY_POINTS, coded_case, coded_example
from evalset_lsp.formats.uipath.rules.mismatches import Mismatch, mismatches
from evalset_lsp.formats.uipath.scoring import (
    Expectation,
    Scoring,
    expectations,
    is_conversation,
    target_keys,
    target_path,
)

if TYPE_CHECKING:
    from evalset_lsp.formats.uipath.files import EvaluatorFile

_MAX_TARGET_FIXES = 8

INPUT_MISMATCH = Rule(
    "input-mismatch",
    "warning",
    what="`inputs` do not fit the schema in `agent.json` or `entry-points.json`.",
    why="With a missing or mistyped input the agent fails, and UiPath records zeros and exits "
    "with success. An input that it does not know is dropped.",
    remedy="Correct the input. If the agent has changed, refresh its schema with `uipath init`.",
    example=coded_example(coded_case(inputs={"tickets": "Refund me"}), beside=ENTRY_POINTS),
)


def input_mismatch(case: Ref, scoring: Scoring) -> Iterator[Finding]:
    inputs = case.key("inputs")
    if scoring.inputs is None or not inputs.is_object:
        return
    is_supplied = is_conversation(case) or (
        member(case, "inputMockingStrategy").is_object
        if scoring.flavour == "coded"
        else member(case, "simulateInput").value is True
    )
    for found in mismatches(scoring.inputs, inputs, partial=is_supplied):
        is_dropped = found.cause == "unknown" and found.meant not in found.field.required
        outcome = ", so it has no effect" if is_dropped else ", so the agent may refuse the case"
        yield found.finding(INPUT_MISMATCH, "The agent's input", outcome)


OUTPUT_MISMATCH = Rule(
    "output-mismatch",
    "warning",
    what="An expected output, or a `targetOutputKey`, does not fit the schema in `agent.json` or "
    "`entry-points.json`. That includes a required key left out under an exact match.",
    why="The agent does not return such a value, so the case loses points whatever it does.",
    remedy="Correct the key or value. If the agent has changed, refresh its schema with "
    "`uipath init`.",
    example=coded_example(
        coded_case(evaluationCriterias={"exact": {"expectedOutput": {"teams": "billing"}}}),
        beside=ENTRY_POINTS,
    ),
)


def output_mismatch(case: Ref, scoring: Scoring) -> Iterator[Finding]:
    if scoring.output is None or is_conversation(case):
        return
    readers: dict[JsonPath, list[Expectation]] = {}
    for each in expectations(case, scoring):
        if each.kind.key == OUTPUT and not each.is_default:
            readers.setdefault(each.anchor, []).append(each)
    if not scoring.evaluators:
        readers[member(case, OUTPUT).path] = []
    for path, own in readers.items():
        expected = case.at(path)
        # An empty one, and one that lacks a target key, have rules of their own.
        if expected.is_object and expected.value and not any(e.absent_targets() for e in own):
            for found in mismatches(scoring.output, expected):
                if _is_compared(found, found.ref.path[len(path) :], own):
                    is_missing = found.cause == "missing"
                    outcome = ", and an exact match fails without it" if is_missing else ""
                    yield found.finding(OUTPUT_MISMATCH, "The agent's output", outcome)


def _is_compared(found: Mismatch, path: JsonPath, readers: Sequence[Expectation]) -> bool:
    for each in readers:
        evaluator, is_exact = each.evaluator, each.kind is EXACT
        if evaluator_gap(evaluator):
            continue
        for target in [target_path(key.value) for key in evaluator.targets] or [()]:
            # A coded exact match compares a single value as text, in any letter case.
            as_text = is_exact and evaluator.flavour == "coded" and path == target
            is_alike = as_text and _reads_the_same(found)
            counts = is_exact if found.cause == "missing" else not is_alike
            if counts and path[: len(target)] == target and not evaluator.is_on("negated"):
                return True
    return not readers and found.cause != "missing"


def _reads_the_same(found: Mismatch) -> bool:
    changes = [change for each in found.fixes for change in each.changes]
    return any(
        isinstance(change, Put) and str(change.value).lower() == str(found.ref.value).lower()
        for change in changes
    )


def unknown_targets(file: EvaluatorFile) -> Iterator[Finding]:
    outputs: list[Field] = [each for each in file.outputs if each]
    if not outputs or len(outputs) < len(file.outputs):
        return
    for key in file.evaluator.targets:
        if all(output.rules_out(target_path(key.value)) for output in outputs):
            known = [name for output in outputs for name, _ in target_keys(output)]
            guess = nearest(key.value, known)
            options = [guess] if guess else list(dict.fromkeys(known))[:_MAX_TARGET_FIXES]
            fixes = [fix(f"Change to {quoted(each)}", Put(key.path, each)) for each in options]
            if not isinstance(key.path[-1], int):
                fixes.append(fix('Change to "*", the whole output', Put(key.path, "*")))
            is_false_pass = file.flavour == "low-code" and file.evaluator.kind is EXACT
            outcome = "passes every case unchecked" if is_false_pass else "has nothing to compare"
            yield OUTPUT_MISMATCH.finding(
                key.path,
                f"The agent's output has no {quoted(key.value)}, so this evaluator {outcome}."
                + did_you_mean(guess, known, "Keys"),
                *fixes,
                related=[(outputs[0].location, "The agent's output")],
            )
