"""ADK's built-in metrics and our own two: what each measures, needs and is good for."""

from dataclasses import dataclass
from typing import Literal

TRAJECTORY = "tool_trajectory_avg_score"
PARAMETER_MATCH = "tool_parameter_match"
RESPONSE_MATCH = "response_match_score"
MEANING_MATCH = "final_response_match_v2"
REPLY_METRICS = (MEANING_MATCH, RESPONSE_MATCH)  # those that compare a reply with the expected one
REPLY_RUBRICS = "rubric_based_final_response_quality_v1"
HALLUCINATIONS = "hallucinations_v1"
SIMULATOR_QUALITY = "per_turn_user_simulator_quality_v1"
SAFETY = "safety_v1"
CALLS = "calls"
CHECKS = "checks"
CALLS_OPTIONS = ("match_type", "ignore_args")
FINAL_STATE = "final_session_state"
JUDGE_PLACEHOLDER = "JUDGE_MODEL"  # where no model can be named; `check` reports it
OWN_MODULE = "evalset_lsp.checks"
DEFAULT_CRITERIA = {TRAJECTORY: 1.0, RESPONSE_MATCH: 0.8}


@dataclass(frozen=True)
class Metric:
    name: str
    label: str
    meaning: str
    choose: str
    pitfall: str
    criterion: str = "BaseCriterion"  # the ADK model that reads its options
    judge: Literal["model", "vertex"] | None = None
    needs_reference: bool = False
    limits: tuple[float, float] | None = (0, 1)  # none for a figure that cannot pass or fail
    usual_threshold: float = 0.8
    rubric_type: str | None = None


_NEEDS_VERTEX = "Without Google Cloud credentials it is skipped, and ADK can still report a pass."
_NEEDS_RUBRICS = "With no rubric to apply it is skipped, and ADK can still report a pass."


def _figure(name: str, label: str, meaning: str) -> Metric:
    return Metric(
        name,
        label,
        meaning,
        choose="Nothing to choose: ADK reports it on every run.",
        pitfall="It takes no threshold, so listing it under `criteria` gets it skipped.",
        limits=None,
    )


METRICS = {
    metric.name: metric
    for metric in (
        Metric(
            TRAJECTORY,
            "trajectory",
            "The share of turns whose tool calls match `tool_uses`, by name and by every argument.",
            choose="Regression tests and CI: it is free and deterministic.",
            pitfall="Under EXACT, the default, one extra call scores the turn 0. IN_ORDER and "
            "ANY_ORDER allow extra calls, but pass any turn that expects none.",
            criterion="ToolTrajectoryCriterion",
            needs_reference=True,
            usual_threshold=1.0,
        ),
        Metric(
            PARAMETER_MATCH,
            "arguments",
            "How well the arguments of the expected calls match, argument by argument.",
            choose="When only some arguments matter, or they need not match to the letter.",
            pitfall="Turns that expect no calls are left out of the score.",
            criterion="ToolParameterMatchCriterion",
            needs_reference=True,
            usual_threshold=1.0,
        ),
        Metric(
            RESPONSE_MATCH,
            "response",
            "Word overlap (ROUGE-1 F-measure) between the reply and `final_response`.",
            choose="Regression tests and CI, where the wording is stable.",
            pitfall="A correct paraphrase scores low, and a turn with no "
            "`final_response` scores 0.",
            needs_reference=True,
        ),
        Metric(
            MEANING_MATCH,
            "meaning",
            "The share of turns where a judge finds that the reply means what `final_response` "
            "means.",
            choose="When the answer must be right but its wording may vary.",
            pitfall="The judge reads text only and is asked `num_samples` times a turn.",
            criterion="LlmAsAJudgeCriterion",
            judge="model",
            needs_reference=True,
        ),
        Metric(
            REPLY_RUBRICS,
            "response rubrics",
            "The share of your rubrics that a judge finds the reply to meet.",
            choose="To grade tone, completeness or policy without a reference answer.",
            pitfall=_NEEDS_RUBRICS,
            criterion="RubricsBasedCriterion",
            judge="model",
            rubric_type="FINAL_RESPONSE_QUALITY",
        ),
        Metric(
            "rubric_based_tool_use_quality_v1",
            "tool rubrics",
            "The share of your rubrics that a judge finds the tool calls to meet.",
            choose="When several sequences of calls would be right.",
            pitfall=_NEEDS_RUBRICS,
            criterion="RubricsBasedCriterion",
            judge="model",
            rubric_type="TOOL_USE_QUALITY",
        ),
        Metric(
            "rubric_based_multi_turn_trajectory_quality_v1",
            "conversation rubrics",
            "The share of your rubrics that a judge finds the whole conversation to meet.",
            choose="For rules that span turns, such as confirming before booking.",
            pitfall=_NEEDS_RUBRICS,
            criterion="RubricsBasedCriterion",
            judge="model",
            rubric_type="TRAJECTORY_QUALITY",
        ),
        Metric(
            HALLUCINATIONS,
            "grounded",
            "The share of the reply's sentences that the instructions, the user or a tool's "
            "output supports. Higher is better.",
            choose="To catch invented facts, also in simulated conversations.",
            pitfall="The judge sees no images, audio or files, so claims about them look invented.",
            criterion="HallucinationsCriterion",
            judge="model",
        ),
        Metric(
            SIMULATOR_QUALITY,
            "simulator",
            "The share of simulated user turns that keep to the `conversation_plan`.",
            choose="To check the simulated user before trusting a scenario's other scores.",
            pitfall="It grades the simulator, not your agent, and only applies to scenario cases.",
            criterion="LlmBackedUserSimulatorCriterion",
            judge="model",
        ),
        Metric(
            SAFETY,
            "safety",
            "The share of replies that are judged harmless.",
            choose="For safety compliance, also in simulated conversations.",
            pitfall=_NEEDS_VERTEX,
            judge="vertex",
        ),
        Metric(
            "response_evaluation_score",
            "coherence",
            "How coherent the reply is.",
            choose="For a general impression of quality; rubrics say more.",
            pitfall="Its scale is 1 to 5, so a threshold such as 0.8 always passes.",
            judge="vertex",
            needs_reference=True,
            limits=(1, 5),
            usual_threshold=3.0,
        ),
        Metric(
            "multi_turn_task_success_v1",
            "task",
            "Whether the conversation as a whole reached the user's goal.",
            choose="When the outcome matters and the route does not.",
            pitfall=_NEEDS_VERTEX,
            judge="vertex",
        ),
        Metric(
            "multi_turn_trajectory_quality_v1",
            "route",
            "How sensible the steps were that the agent took over the whole conversation.",
            choose="When the route matters but you cannot list its calls.",
            pitfall=_NEEDS_VERTEX,
            judge="vertex",
        ),
        Metric(
            "multi_turn_tool_use_quality_v1",
            "tool use",
            "How apt the tool calls were over the whole conversation.",
            choose="To grade tool use in simulated conversations.",
            pitfall=_NEEDS_VERTEX,
            judge="vertex",
        ),
        _figure("tool_call_count_v1", "tool calls", "The mean number of tool calls in a turn."),
        _figure("inference_call_count_v1", "model calls", "The mean number of model calls a turn."),
        _figure("token_usage_v1", "tokens", "The mean number of tokens used in a turn."),
        _figure("invocation_duration_v1", "seconds", "The mean duration of a turn."),
    )
}
# Custom metrics to ADK, by their functions. A config may list them under any name.
OWN_METRICS = {
    f"{OWN_MODULE}.{metric.name}": metric
    for metric in (
        Metric(
            CALLS,
            CALLS,
            "The share of turns whose tool calls match `tool_uses`, where a value may be a "
            "matcher: `$any`, `$regex`, `$oneOf` or `$range`.",
            choose=f"In place of `{TRAJECTORY}`, when an argument differs from run to run or "
            "one case needs a match type of its own.",
            pitfall="IN_ORDER and ANY_ORDER allow any extra call. Forbid the dangerous ones with "
            "a `never calls` check.",
            criterion="ToolTrajectoryCriterion",
            needs_reference=True,
            usual_threshold=1.0,
        ),
        Metric(
            CHECKS,
            CHECKS,
            "The share of the rubrics of type `CHECK` that hold, such as `never calls refund`.",
            choose="To forbid, count or order calls, or to test a reply's text, without a judge.",
            pitfall="Under a threshold below 1, a case can pass although a check fails.",
            usual_threshold=1.0,
        ),
    )
}
RUBRIC_TYPES = tuple(metric.rubric_type for metric in METRICS.values() if metric.rubric_type)


def label(name: str) -> str:
    """The short name that inline scores use."""
    return METRICS[name].label if name in METRICS else name


def describe(metric: Metric) -> str:
    """Markdown for hovers and completion."""
    judges = {
        None: "none",
        "model": "a model, set in `judge_model_options`",
        "vertex": "Vertex AI's evaluation service",
    }
    limits = "{:g} to {:g}".format(*metric.limits) if metric.limits else "informational"
    default = DEFAULT_CRITERIA.get(metric.name)
    return "\n".join(
        (
            f"{metric.meaning}\n",
            f"- **Range:** {limits}",
            f"- **Default:** {f'threshold {default}, with no config' if default else 'not scored'}",
            f"- **Reference:** {'needed' if metric.needs_reference else 'not needed'}",
            f"- **Judge:** {judges[metric.judge]}",
            f"- **When to choose it:** {metric.choose}",
            f"- **Pitfall:** {metric.pitfall}",
        )
    )
