"""Saves a run with ADK's own results manager, where `adk web` finds it."""

import json
from pathlib import Path
from typing import Any

from ..protocol import OWN_RESULT
from ..redaction import Redactor

_IDENTIFIERS = frozenset({"eval_set_id", "eval_id", "metric_name", "rubric_id", "name", "data"})


def save(
    manager: Any, agent: Path, results: list[Any], redactor: Redactor, summaries: list[Any]
) -> None:
    if manager is None:
        raise LookupError("this ADK's storage for results was not found")

    def redacted(value: Any, **changes: str) -> Any:
        fields = redactor.value(value.model_dump(mode="json"), _IDENTIFIERS)
        return type(value).model_validate_json(json.dumps(fields | changes))

    manager.save_eval_set_result(
        app_name=agent.name,
        eval_set_id=results[0].eval_set_id,
        eval_case_results=[redacted(each, eval_set_file=OWN_RESULT) for each in results],
        **({"multi_run_case_summaries": list(map(redacted, summaries))} if summaries else {}),
    )
