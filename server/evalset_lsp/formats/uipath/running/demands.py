"""What a case demands of the agent, in the form in which a gate tells a weaker case."""

import re
from typing import Any

from evalset_lsp.core.markup import quoted
from evalset_lsp.document.ref import Ref
from evalset_lsp.formats.uipath.scoring import (
    Expectation,
    Scoring,
    criteria_of,
    expectations,
    target_path,
)

_MANY_CALLS = 1000


def demands(case: Ref, scoring: Scoring) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for evaluator in (each for each in scoring.requested(case) if each.kind is None):
        criteria = criteria_of(case).key(evaluator.id or "")
        found[f"what {quoted(evaluator.id or '')} expects"] = criteria.value
    for each in expectations(case, scoring):
        evaluator, title = each.evaluator, quoted(each.evaluator.id or "")
        found[f"what {title} expects"] = _expected(each)
        found[f"the kind of {title}"] = each.kind.title
        found[f"the exact match of {title}"] = each.kind.method == "exact"
        found[f"{title} on the whole output"] = each.kind.has_target and not evaluator.targets
        found[f"letter case in {title}"] = evaluator.is_on("caseSensitive")
        found[f"the strict mode of {title}"] = evaluator.is_on("strict")
        is_whole = each.kind.key == "toolCalls" and not evaluator.is_on("subset")
        found[f"the whole of each argument in {title}"] = is_whole
    return {name: value for name, value in found.items() if value}


def _expected(expectation: Expectation) -> Any:
    value, is_negated = expectation.value, expectation.evaluator.is_on("negated")
    if is_negated:
        return {"anything but": value.value}
    if expectation.kind.method == "contains" and value.text:
        return {"$regex": re.escape(value.text)}
    if expectation.kind.key == "toolCallsCount":
        return {each.name: _counts(each.value) for each in value.members()}
    output, targets = Ref(expectation.output), expectation.evaluator.targets
    if targets and output.is_object:  # it reads no other key
        return {key.value: output.at(target_path(key.value)).value for key in targets}
    return output.value


def _counts(comparison: Any) -> Any:
    match comparison:
        case [str(sign), int(count)] if sign != "!=":
            low = 0 if "<" in sign else count + (sign == ">")
            high = _MANY_CALLS if ">" in sign else count - (sign == "<")
            return {"$range": [low, high]}
    return comparison
