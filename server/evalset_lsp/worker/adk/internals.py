"""Every private name of ADK that the worker uses, and what differs between ADK's releases.

A name that a verdict depends on is required from the release that brought it, so importing this
module raises `IncompatibleError` if one has gone. `self_test` shows that they also work.
"""

import asyncio
import functools
import importlib
import inspect
import sys
from collections.abc import Awaitable, Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from google.adk.cli import cli_eval
from google.adk.cli.utils import evals
from google.adk.evaluation import eval_case, metric_evaluator_registry
from google.adk.evaluation.base_eval_service import InferenceConfig
from google.adk.evaluation.eval_config import EvalConfig
from google.adk.evaluation.local_eval_service import LocalEvalService
from google.adk.evaluation.local_eval_set_results_manager import LocalEvalSetResultsManager
from google.adk.tools.base_authenticated_tool import BaseAuthenticatedTool

from .release import IncompatibleError, is_from


def _module(name: str, *, required: bool) -> Any:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise
        if required:
            raise IncompatibleError(f"it has no module {name}") from error
        return None


def _member(owner: Any, name: str, *, required: bool = True) -> Any:
    """Found before it is required, it is used: 1.x gets some of the changes of 2.x."""
    found = getattr(owner, name, None)
    if found is None and required:
        place = getattr(owner, "__name__", type(owner).__name__)
        raise IncompatibleError(f"{place} has no {name}")
    return found


def _has_field(model: Any, name: str, *, required: bool) -> bool:
    """ADK's models drop an unknown key without a word."""
    if required and name not in model.model_fields:
        raise IncompatibleError(f"{model.__name__} has no {name}")
    return name in model.model_fields


# Loading the agent

_get_app_or_root_agent = _member(cli_eval, "get_app_or_root_agent", required=is_from(2, 7))
_get_root_agent = _member(cli_eval, "get_root_agent", required=not _get_app_or_root_agent)
RUNS_THE_APP = bool(_get_app_or_root_agent)


def load_as_adk_eval(folder: Path) -> tuple[Any, Any]:
    """The root agent, and its `App` if this release evaluates with one."""
    if RUNS_THE_APP:
        app, root_agent = asyncio.run(_get_app_or_root_agent(str(folder)))
        return root_agent, app
    root_agent = _get_root_agent(str(folder))
    return asyncio.run(root_agent) if inspect.iscoroutine(root_agent) else root_agent, None


# The config

_OPTIONS = {
    name: _has_field(EvalConfig, name, required=is_from(*first))
    for name, first in {
        "custom_metrics": (1, 23),
        "live_model_config": (2, 6),
        "multi_run_config": (2, 14),
        "parallelism": (2, 14),
    }.items()
}
for _name in ("use_live", "live_timeout_seconds"):
    _has_field(InferenceConfig, _name, required=_OPTIONS["live_model_config"])
HAS_CUSTOM_METRICS = _OPTIONS["custom_metrics"]


def option(config: Any, name: str) -> Any:
    """Of an `EvalConfig`, or `None` in a release from before that option."""
    return getattr(config, name) if _OPTIONS[name] else None


# Inferring and scoring

for _name in ("_perform_inference_single_eval_item", "_evaluate_metric"):
    _member(LocalEvalService, _name)

# Left out of trajectories.
IGNORED_CALLS: list[str] = sorted(
    _member(eval_case, "_FRAMEWORK_FUNCTION_CALL_NAMES", required=is_from(2, 15)) or ()
)


_SEEDS_EVENTS = _has_field(eval_case.SessionInput, "events", required=is_from(2, 17))


def history_of(case: Any) -> list[Any]:
    """The events that its session starts with."""
    return list((_SEEDS_EVENTS and case.session_input and case.session_input.events) or ())


class HookedService(LocalEvalService):  # type: ignore[misc]
    """Lets a subclass stand around each inference and each metric."""

    async def around_inference(self, ids: dict[str, str], infer: Callable[[], Any]) -> Any:
        """`ids` are those of the `InferenceResult`."""
        raise NotImplementedError

    async def around_metric(self, name: str, compute: Callable[[], Awaitable[Any]]) -> Any:
        raise NotImplementedError

    async def _perform_inference_single_eval_item(self, **request: Any) -> Any:
        ids = {name: request[name] for name in ("app_name", "eval_set_id")}
        ids["eval_case_id"] = request["eval_case"].eval_id
        infer = functools.partial(super()._perform_inference_single_eval_item, **request)
        return await self.around_inference(ids, infer)

    async def _evaluate_metric(self, eval_metric: Any, *args: Any, **kwargs: Any) -> Any:
        compute = functools.partial(super()._evaluate_metric, eval_metric, *args, **kwargs)
        return await self.around_metric(eval_metric.metric_name, compute)

    async def session(self, case: Any, inference: Any) -> Any:
        """Before 2.15 ADK looks for it under the wrong app, and leaves it out of the result."""
        given = case.session_input
        return await _member(self, "_session_service").get_session(
            app_name=given.app_name if given else "EvaluationGenerator",
            user_id=given.user_id if given else "test_user_id",
            session_id=inference.session_id or "",
        )


# Tools

_member(BaseAuthenticatedTool, "_run_async_impl")
_node_tool = _module("google.adk.tools._node_tool", required=False)
_argument_error = _member(_node_tool, "arg_validation_error", required=False)


def disconnect(tool: Any, body: Callable[..., Any]) -> None:
    """Gives a copy of a tool this body, and takes away its ways to a server and a sign-in."""
    vars(tool).update(
        _credentials_manager=None,
        _mcp_session_manager=None,
        _should_run_generator_as_node=lambda context: False,
    )
    if isinstance(tool, BaseAuthenticatedTool):
        tool._run_async_impl = body


def refuse_arguments(name: str, error: Exception) -> Any:
    """As an `AgentTool` does. Older releases let the error end the run."""
    if not _argument_error:
        raise error
    return _argument_error(name, error)


def http_method(tool: Any) -> str | None:
    """Of a tool that was made from an API's description."""
    endpoint = getattr(getattr(tool, "_rest_api_tool", tool), "endpoint", None)
    return str(getattr(endpoint, "method", "")).upper() or None


def mcp_hints(tool: Any) -> dict[str, Any] | None:
    """What an MCP server says of its tool. `None` for any other tool."""
    if (described := getattr(tool, "_mcp_tool", None)) is None:
        return None
    hints = getattr(described, "annotations", None)
    return dict(hints.model_dump(by_alias=True, exclude_none=True)) if hints else {}


# Judges and their clients

SDK_LOGGERS = {"openai": "openai._base_client", "anthropic": "anthropic._base_client"}


class VerdictReader(NamedTuple):
    """A method that makes a score of the answer that its task has just had."""

    owner: type
    name: str
    has_verdict: Callable[[Any, Any], bool]  # given its first argument and its result


_MATCH = "evaluation.final_response_match_v2.FinalResponseMatchV2Evaluator"
_RUBRICS = "evaluation.rubric_based_evaluator.RubricBasedEvaluator"
_SIMULATOR = (
    "evaluation.simulation.per_turn_user_simulator_quality_v1.PerTurnUserSimulatorQualityV1"
)


def _find(path: str, *first: int) -> Any:
    module, _, name = path.rpartition(".")
    required = is_from(*first)
    return _member(_module(f"google.adk.{module}", required=required), name, required=required)


def vote_counters() -> Iterator[tuple[type, str]]:
    """The methods that make one result of a turn's samples."""
    for path in (_MATCH, _RUBRICS):
        yield _find(path, 1, 20), "aggregate_per_invocation_samples"
    if simulator := _find(_SIMULATOR, 1, 40):
        yield simulator, "_aggregate_samples"


def verdict_readers() -> Iterator[VerdictReader]:
    convert = "convert_auto_rater_response_to_score"
    grounded = _find("evaluation.hallucinations_v1.HallucinationsV1Evaluator", 1, 20)
    readers = [
        VerdictReader(_find(_MATCH, 1, 20), convert, _has_score),
        VerdictReader(_find(_RUBRICS, 1, 20), convert, _has_each_rubric),
        VerdictReader(grounded, "_evaluate_nl_response", lambda _, pair: pair[0] is not None),
    ]
    if simulator := _find(_SIMULATOR, 1, 40):
        readers.append(VerdictReader(simulator, "_convert_llm_response_to_score", _has_score))
    if semantic := _find("tools.tool_args_matcher._semantic_arg_matcher.SemanticArgMatcher", 2, 17):
        parse = _member(semantic, "_parse_judgement")
        readers.append(
            VerdictReader(semantic, "_collect_response_text", lambda _, text: bool(parse(text)))
        )
    return (each for each in readers if _member(each.owner, each.name))


def _has_score(evaluator: Any, result: Any) -> bool:
    return result.score is not None


def _has_each_rubric(evaluator: Any, result: Any) -> bool:
    effective = getattr(evaluator, "get_effective_rubrics_list", None)
    due = effective() if effective else _member(evaluator, "_rubrics")
    answered = {each.rubric_id for each in result.rubric_scores or () if each.score is not None}
    return all(each.rubric_id in answered for each in due)


def takes_judge_model(metric_name: str) -> bool:
    criterion = getattr(evaluator_class(metric_name), "criterion_type", None)
    return "judge_model_options" in getattr(criterion, "model_fields", ())


def quieten_client(model: Any) -> None:
    """LiteLLM prints where to get help with every error, and ADK may import it only on demand."""
    module = sys.modules.get("google.adk.models.lite_llm")
    if module and isinstance(model, module.LiteLlm):
        getattr(module, "_ensure_litellm_imported", lambda: None)()
        vars(importlib.import_module("litellm"))["suppress_debug_info"] = True


# Repetitions

REPEATS = _OPTIONS["multi_run_config"]  # and aggregates the repetitions, by the config's rules
_has_field(InferenceConfig, "num_runs", required=REPEATS)
_aggregator = _module(
    "google.adk.evaluation._eval_case_result_multi_run_aggregator", required=REPEATS
)
_aggregate = _member(_aggregator, "aggregate_eval_case_results", required=REPEATS)
_load_methods = _member(_aggregator, "load_aggregation_methods", required=REPEATS)
_check_k = _member(_aggregator, "check_pass_k_criteria_against_num_runs", required=is_from(2, 15))


def check_rules(rules: Any, repeat: int) -> None:
    """Raises what `adk eval` raises about a `MultiRunConfig` before it starts."""
    if REPEATS:
        _load_methods(rules)
    if _check_k:
        _check_k(rules, repeat)


def aggregate(results: list[Any], rules: Any) -> dict[str, Any]:
    """One case's repetitions, shaped like a `MultiRunCaseSummary`."""
    (case,) = _aggregate(results, multi_run_config=rules)
    return {
        "overall_eval_metric_results": [
            each.model_dump(mode="json") for each in case.overall_eval_metric_results
        ],
        "cross_run_results": list(map(_rule_result, case.cross_run_results)),
        "max_crashed_runs": case.max_crashed_runs,
    }


def _rule_result(result: Any) -> Any:
    if is_from(2, 15):
        return result.model_dump(mode="json")
    return vars(result) | {"status": result.status.value}  # a dataclass


# The registry of metrics

METRIC_REGISTRY = _member(metric_evaluator_registry, "DEFAULT_METRIC_EVALUATOR_REGISTRY")
_KEEPS_FUNCTION_PATHS = is_from(2, 7) or (is_from(1, 39, 1) and not is_from(2, 0))
_TABLES = {"_registry": True, "_custom_function_paths": _KEEPS_FUNCTION_PATHS}
_register_from_config = _member(
    metric_evaluator_registry, "register_custom_metrics_from_config", required=is_from(2, 6)
)


def registry_tables() -> list[dict[str, Any]]:
    """All that registering a metric changes."""
    tables = (_member(METRIC_REGISTRY, name, required=needed) for name, needed in _TABLES.items())
    return [each for each in tables if each is not None]


def evaluator_class(metric_name: str) -> Any:
    entry = _member(METRIC_REGISTRY, "_registry").get(metric_name)
    return entry[0] if entry else None


def register_custom_metrics(config: Any) -> None:
    if _register_from_config:
        _register_from_config(config)
        return
    # Before 2.6 the `adk eval` command does this itself.
    module = _module("google.adk.evaluation.custom_metric_evaluator", required=True)
    evaluator = _member(module, "_CustomMetricEvaluator")
    register = _member(METRIC_REGISTRY, "_register", required=_KEEPS_FUNCTION_PATHS)
    for name, metric in config.custom_metrics.items():
        info = metric.metric_info or cli_eval.get_default_metric_info(metric_name=name)
        info = info.model_copy(update={"metric_name": name})
        if register:
            register(info, evaluator, metric.code_config.name)
        else:
            METRIC_REGISTRY.register_evaluator(info, evaluator)


# Saving for `adk web`. No verdict depends on it, so what has gone fails only the saving.

_storage = _module("google.adk.cli.utils._eval_storage", required=False)
_create_managers = _member(_storage, "create_eval_managers", required=False)
_summarize = _member(_aggregator, "summarize_eval_case_results", required=False)


def results_manager(agents_folder: Path, storage_uri: str | None) -> Any:
    """`None` if there is no telling where this release keeps results."""
    if _create_managers:
        return _create_managers(storage_uri, str(agents_folder))[1]
    if is_from(2, 14):
        return None
    if storage_uri:
        return evals.create_gcs_eval_managers_from_uri(storage_uri).eval_set_results_manager
    return LocalEvalSetResultsManager(agents_dir=str(agents_folder))


def summaries(results: list[Any], rules: Any) -> list[Any]:
    """Of repeated cases, which `adk eval` saves from 2.15 on."""
    if _summarize:
        return list(_summarize(results, multi_run_config=rules))
    if is_from(2, 15):
        raise LookupError("this ADK's summary of repeated cases was not found")
    return []
