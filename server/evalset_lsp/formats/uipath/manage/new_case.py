"""The content of a new case."""

from collections.abc import Mapping
from typing import Any

from evalset_lsp.core.markup import quoted
from evalset_lsp.document.snippets import filled
from evalset_lsp.formats.interface.plan import ManageError, NewCase, option
from evalset_lsp.formats.uipath.kinds import BEHAVIOR, OUTPUT
from evalset_lsp.formats.uipath.scoring import Scoring
from evalset_lsp.formats.uipath.templates import blank_case, new_id, timestamps

_Json = dict[str, Any]
_CRITERIA = "evaluationCriterias"
_OPTIONS = (
    *("inputs", "expected", "expected_agent_behavior", "simulate_input"),
    *("input_generation_instructions", "simulate_tools", "simulation_instructions"),
    "tools_to_simulate",
)


def case_value(
    request: NewCase, name: str, scoring: Scoring, criteria: Mapping[str | None, Any]
) -> tuple[_Json, list[str]]:
    """With notes for the user. `criteria` are those that were given, by evaluator id."""
    is_coded = scoring.flavour == "coded"
    request.allow_only(f"a {scoring.flavour} case", *_OPTIONS, *["criteria"] * is_coded)
    if not request.draft and (request.name is None or request.inputs is None):
        raise ManageError(f"A UiPath case needs a {option('name')} and {option('inputs')}.")
    blank = filled(blank_case(scoring, name)) if request.draft else {}
    inputs = blank["inputs"] if request.inputs is None else request.inputs
    head = {"id": new_id(), "name": name, "inputs": inputs}
    if not is_coded:
        return head | _low_code(request, scoring, blank), []
    expectations, notes = _coded(request, scoring, criteria, blank.get(_CRITERIA, {}))
    return head | expectations | _mocking(request), notes


def _low_code(request: NewCase, scoring: Scoring, blank: _Json) -> _Json:
    tools = {"toolsToSimulate": _tools(request)} if request.tools_to_simulate else {}
    return {
        OUTPUT: blank.get(OUTPUT, {}) if request.expected is None else request.expected,
        BEHAVIOR: request.expected_agent_behavior or "",
        "simulateInput": request.simulate_input,
        "inputGenerationInstructions": request.input_generation_instructions or "",
        "simulateTools": request.simulate_tools,
        "simulationInstructions": request.simulation_instructions or "",
        **tools,
        "evalSetId": scoring.set_id or "",
        "source": "manual",
        **timestamps(),
    }


def _coded(
    request: NewCase, scoring: Scoring, given: Mapping[str | None, Any], blanks: _Json
) -> tuple[_Json, list[str]]:
    expectations = {OUTPUT: request.expected, BEHAVIOR: request.expected_agent_behavior}
    criteria, notes, used = {}, [], set()
    for evaluator_id, evaluator in ((each.id, each) for each in scoring.evaluators):
        key = evaluator.kind.key if evaluator.kind else ""
        if evaluator_id in given:
            criteria[evaluator_id] = given[evaluator_id]
        elif expectations.get(key) is not None:
            # A low-code evaluator insists on both keys, whichever it reads.
            both = {OUTPUT: {}, BEHAVIOR: ""} if evaluator.flavour == "low-code" else {}
            criteria[evaluator_id] = both | {key: expectations[key]}
            used.add(key)
        elif evaluator.option("defaultEvaluationCriteria").value:
            criteria[evaluator_id] = None
        elif evaluator_id in blanks:
            criteria[evaluator_id] = blanks[evaluator_id]
        else:
            notes.append(f"{quoted(evaluator.name)} has no criteria here, so it skips this case.")
    # What no evaluator takes is kept on the case, for one that is added later.
    kept = {key: each for key, each in expectations.items() if each is not None and key not in used}
    return kept | {_CRITERIA: criteria}, notes


def _mocking(request: NewCase) -> _Json:
    """As UiPath's loader turns a low-code case's flags into strategies."""
    strategies: _Json = {}
    if request.simulate_tools:
        prompt = request.simulation_instructions or ""
        strategy = {"type": "llm", "prompt": prompt, "toolsToSimulate": _tools(request)}
        strategies["mockingStrategy"] = strategy
    elif request.simulation_instructions or request.tools_to_simulate:
        raise ManageError(
            f"A coded case keeps how to simulate tools only with {option('simulate_tools')}."
        )
    if request.simulate_input != bool(request.input_generation_instructions):
        raise ManageError(
            f"A coded case needs {option('simulate_input')} and "
            f"{option('input_generation_instructions')} together."
        )
    if request.simulate_input:
        strategies["inputMockingStrategy"] = {"prompt": request.input_generation_instructions}
    return strategies


def _tools(request: NewCase) -> list[_Json]:
    return [{"name": name} for name in request.tools_to_simulate or ()]
