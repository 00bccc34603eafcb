"""Whole cases, sets and evaluators with holes to fill in, and fresh ids and timestamps."""

import uuid
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from evalset_lsp.document.snippets import Hole
from evalset_lsp.formats.uipath.contract import Field
from evalset_lsp.formats.uipath.detection import Flavour
from evalset_lsp.formats.uipath.kinds import BEHAVIOR, CODED, OUTPUT, PLACEHOLDERS, PORTABLE, Kind
from evalset_lsp.formats.uipath.project import Evaluator
from evalset_lsp.formats.uipath.scoring import Scoring, target_path

_BLANK_CRITERIA: dict[str, Any] = {
    "toolCallsOrder": [Hole()],
    "toolCallsCount": Hole({}),
    "toolCalls": [{"name": Hole(), "args": Hole({})}],
    "toolOutputs": [{"name": Hole(), "output": Hole()}],
}
_QUESTIONS = {
    "judge": "Score from 0 to 100 how closely the actual output matches the expected one in "
    "meaning, and say why.",
    "trajectory": "Score from 0 to 100 how closely the agent's run follows the expected "
    "behavior, and say why.",
}
_OWN_OPTIONS: dict[str, dict[str, Any]] = {
    "uipath-binary-classification": {"positiveClass": Hole()},
    "uipath-multiclass-classification": {"classes": [Hole()]},
}


def new_id() -> str:
    return str(uuid.uuid4())


def timestamps() -> dict[str, str]:
    now = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    return {"createdAt": now, "updatedAt": now}


def blank_prompt(kind: Kind) -> str:
    needed = list(PLACEHOLDERS[kind.method])[:2]
    return "\n\n".join((_QUESTIONS[kind.method], *(f"{name}:\n{{{{{name}}}}}" for name in needed)))


def blank_output(output: Field | None, readers: Sequence[Evaluator]) -> Any:
    """With what `readers` look at, and nothing else."""
    blank: dict[str, Any] = {}
    targets = [[target_path(key.value) for key in each.targets] for each in readers]
    # A key that the agent never returns is a slip in the evaluator, and is not passed on.
    targets = [[e for e in each if not (output and output.rules_out(e))] for each in targets]
    if output and not (targets and all(targets)):
        blank = output.skeleton(complete=True)
    for path in (path for each in targets for path in each):
        names = path[: next((i for i, step in enumerate(path) if isinstance(step, int)), None)]
        owner = blank
        for name in map(str, names[:-1]):
            if not isinstance(owner.get(name), dict):
                owner[name] = {}
            owner = owner[name]
        field = output.at(names) if output else None
        if names:
            unknown = Hole() if names == path else Hole([])
            owner[str(names[-1])] = field.skeleton(complete=True) if field else unknown
    return blank or Hole({})


def blank_criteria(evaluator: Evaluator, scoring: Scoring) -> Any:
    kind = evaluator.kind
    if kind is None:
        known = dict(scoring.custom_criteria).get(evaluator.id or "")
        # Empty criteria would stand for the default, which it may not have.
        if known and known.properties:
            return known.skeleton(complete=not known.required)
        return Hole({})
    expected = blank_output(scoring.output, [evaluator])
    if evaluator.flavour == "low-code":
        return {OUTPUT: expected, BEHAVIOR: Hole()}
    label = next((each.value for each in evaluator.option("classes").items()), "")
    usual = Hole(label if kind.method == "class" else "")
    return {kind.key: expected if kind.key == OUTPUT else _BLANK_CRITERIA.get(kind.key, usual)}


def blank_case(scoring: Scoring, name: str) -> dict[str, Any]:
    inputs = scoring.inputs.skeleton(complete=not scoring.inputs.required) if scoring.inputs else {}
    case = {"id": new_id(), "name": Hole(name), "inputs": inputs or Hole({})}
    if scoring.flavour == "coded":
        criteria = {each.id: blank_criteria(each, scoring) for each in scoring.evaluators}
        return case | {"evaluationCriterias": criteria or Hole({})}
    return case | {
        OUTPUT: blank_output(scoring.output, output_readers(scoring)),
        BEHAVIOR: Hole(),
        "evalSetId": scoring.set_id or "",
        **timestamps(),
    }


def output_readers(scoring: Scoring) -> list[Evaluator]:
    return [each for each in scoring.evaluators if each.kind and each.kind.key == OUTPUT]


def blank_set(path: Path, flavour: Flavour, known: Sequence[Evaluator]) -> dict[str, Any]:
    body = {
        "id": new_id(),
        "name": Hole(path.stem),
        "evaluatorRefs": [each.id for each in known if each.id and each.flavour == flavour],
        "evaluations": Hole([]),
    }
    if flavour == "coded":
        return {"version": "1.0", **body}
    return {"fileName": path.name, **body, **timestamps()}


def blank_evaluators(path: Path, flavour: Flavour) -> Iterator[tuple[Kind, dict[str, Any]]]:
    if flavour == "coded":
        for type_id, kind in CODED.items():
            config: dict[str, Any] = {"name": Hole(path.stem)}
            config |= {"targetOutputKey": Hole("*")} if kind.has_target else {}
            config |= {"model": Hole()} if kind.method in PLACEHOLDERS else {}
            config |= _OWN_OPTIONS.get(type_id, {})
            head = {"version": "1.0", "id": Hole(path.stem), "evaluatorTypeId": type_id}
            yield kind, head | {"evaluatorConfig": config}
        return
    for (category, type_), kind in PORTABLE.items():
        body = {"fileName": path.name, "id": new_id(), "name": Hole(path.stem)}
        body |= {"description": kind.title, "category": category, "type": type_}
        if kind.method in PLACEHOLDERS:
            body |= {"prompt": blank_prompt(kind), "model": Hole("same-as-agent")}
        yield kind, body | {"targetOutputKey": Hole("*"), **timestamps()}
