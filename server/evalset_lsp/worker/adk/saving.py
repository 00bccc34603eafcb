"""Saves a run with ADK's own results manager, where `adk web` finds it."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from google.adk.cli.utils import evals
from google.adk.evaluation.local_eval_set_results_manager import LocalEvalSetResultsManager

from ..protocol import OWN_RESULT
from ..redaction import Redactor

try:
    from google.adk.cli.utils._eval_storage import create_eval_managers
except ImportError:
    create_eval_managers = None

_IDENTIFIERS = frozenset({"eval_set_id", "eval_id", "metric_name", "rubric_id", "name", "data"})


def results_manager(agent: Path, storage_uri: str | None) -> Any:
    if create_eval_managers:
        return create_eval_managers(storage_uri, str(agent.parent))[1]
    if storage_uri:
        return evals.create_gcs_eval_managers_from_uri(storage_uri).eval_set_results_manager
    return LocalEvalSetResultsManager(agents_dir=str(agent.parent))


def save(
    manager: Any, agent: Path, results: list[Any], redactor: Redactor, summaries: Sequence[Any] = ()
) -> None:
    def redacted(value: Any, **changes: str) -> Any:
        fields = redactor.value(value.model_dump(mode="json"), _IDENTIFIERS)
        return type(value).model_validate_json(json.dumps(fields | changes))

    manager.save_eval_set_result(
        app_name=agent.name,
        eval_set_id=results[0].eval_set_id,
        eval_case_results=[redacted(each, eval_set_file=OWN_RESULT) for each in results],
        **({"multi_run_case_summaries": list(map(redacted, summaries))} if summaries else {}),
    )
