"""Every fact that depends on the release of google-adk, and how a project's release is found.

The releases were found by reading the source of each minor release from 1.20 on.
"""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from evalset_lsp.core.files import Files, tracked
from evalset_lsp.core.project import find_interpreter, installed_version, is_repository, read_toml
from evalset_lsp.document.ref import Ref

Release = tuple[int, ...]

NEWEST = "2.17.1"

KEYS_SINCE: dict[str, Release] = {
    "ConversationScenario.user_persona": (1, 26),
    "Invocation.duration": (2, 10),
    "Invocation.model_duration": (2, 13),
    "Invocation.tool_duration": (2, 13),
    "InvocationEvent.grounding_metadata": (2, 8),
    "InvocationEvent.model_version": (2, 10),
    "InvocationEvent.usage_metadata": (2, 10),
    "SessionInput.session_id": (2, 6),
    "SessionInput.events": (2, 17),
    "EvalConfig.custom_metrics": (1, 23),
    "EvalConfig.live_model_config": (2, 6),
    "EvalConfig.multi_run_config": (2, 14),
    "EvalConfig.parallelism": (2, 14),
    "JudgeModelOptions.parallelism_limit": (2, 8),
    "MetricInfo.requires_threshold": (2, 10),
    "ToolTrajectoryCriterion.ignore_args": (2, 9),
    "*.include_intermediate_responses_in_final": (2, 0),
}
KEYS_UNTIL: dict[str, Release] = {"CodeConfig.args": (2, 0)}
OPTIONAL_SINCE: dict[str, Release] = {
    "InvocationEvent.content": (2, 6),
    "RubricContent.text_property": (2, 12),
}
# Before this, the model refused unknown keys.
OPEN_SINCE: dict[str, Release] = {
    "EvalCase": (2, 3),
    "SessionInput": (2, 3),
    "InvocationEvent": (2, 10),
}
METRICS_SINCE: dict[str, Release] = {
    "per_turn_user_simulator_quality_v1": (1, 22),
    "multi_turn_task_success_v1": (1, 28),
    "multi_turn_tool_use_quality_v1": (1, 28),
    "multi_turn_trajectory_quality_v1": (1, 28),
    "rubric_based_multi_turn_trajectory_quality_v1": (2, 2),
    "inference_call_count_v1": (2, 10),
    "invocation_duration_v1": (2, 10),
    "token_usage_v1": (2, 10),
    "tool_call_count_v1": (2, 10),
    "tool_parameter_match": (2, 15),
}

Behaviour = Literal[
    "named match types",
    "case rubrics",
    "checks simulator on load",
    "rubrics without config",
    "scores non-Latin text",
    "spares dollar placeholders",
    "omitted args",
    "pass at k",
    "checks set id",
    "keeps long-running calls",
    "keeps closing calls",
    "keeps reply over later events",
    "hides framework calls",
    "records grounding",
    "grounds hallucination checks",
    "rouge ignores thoughts",
    "judges ignore thoughts",
    "judges unescaped text",
    "matches rubrics by id",
    "needs every config rubric",
    "needs every rubric",
    "keeps turn rubrics apart",
    "strict rubric verdicts",
    "strict match labels",
    "needs every sentence",
    "survives a judge's error",
    "keeps unscored turns",
    "counts a Vertex zero",
    "passes the metric to custom code",
    "scores a crashed case",
    "finds the session",
    "runs the App",
    "cli loads get_agent_async",
    "cli reads test_config",
    "pytest custom metrics",
    "pytest fails on a crash",
    "pytest fails on no cases",
    "pytest honours lower-is-better",
    "state schemas",
    "refuses seeded state",
    "names common providers",
    "names any provider",
    "gives the judge a config",
    "match judge reads earlier text",
    "cli exits by verdict",
]
# From a release on, or from one release up to another. 1.x went on after 2.0 came out.
BEHAVIOURS: dict[Behaviour, list[tuple[Release, Release | None]]] = {
    "named match types": [((1, 22), None)],
    "case rubrics": [((1, 23), None)],
    "checks simulator on load": [((2, 5), None)],
    "rubrics without config": [((2, 6), None)],
    "scores non-Latin text": [((2, 6), None)],
    "spares dollar placeholders": [((2, 10), None)],
    "omitted args": [((2, 15), None)],
    "pass at k": [((2, 15), None)],
    "checks set id": [((1, 39, 1), (2, 0)), ((2, 4), None)],
    # Recording
    "keeps long-running calls": [((1, 29), None)],
    "keeps closing calls": [((2, 3), None)],  # a long-running call that ends its turn
    "keeps reply over later events": [((2, 6), None)],
    "hides framework calls": [((2, 15), None)],  # requests for a confirmation or a credential
    "records grounding": [((2, 8), None)],
    # Scoring
    "grounds hallucination checks": [((2, 12), None)],
    "rouge ignores thoughts": [((2, 14), None)],
    "judges ignore thoughts": [((2, 15), None)],
    "judges unescaped text": [((2, 17), None)],
    "matches rubrics by id": [((2, 6), None)],
    "needs every config rubric": [((2, 14), None)],
    "needs every rubric": [((2, 15), None)],
    "keeps turn rubrics apart": [((1, 23), (2, 8)), ((2, 15), None)],
    "strict rubric verdicts": [((2, 17), None)],
    "strict match labels": [((2, 14), None)],
    "needs every sentence": [((2, 15), None)],
    "survives a judge's error": [((2, 8), None)],
    "keeps unscored turns": [((2, 10), None)],
    "counts a Vertex zero": [((1, 28), None)],
    "passes the metric to custom code": [((1, 24), None)],
    "scores a crashed case": [((1, 38), (2, 0)), ((2, 3), None)],
    "finds the session": [((2, 15), None)],
    "match judge reads earlier text": [((2, 2), None)],
    # A judge from a name
    "gives the judge a config": [((1, 21), None)],  # without one, LiteLlm raises
    "names common providers": [((1, 26), None)],  # of LiteLLM's, beyond the first three
    "names any provider": [((2, 7), None)],
    # Loading, by `adk eval` ("cli") and by `AgentEvaluator` ("pytest")
    "runs the App": [((2, 7), None)],
    "cli loads get_agent_async": [((2, 6), None)],
    "cli reads test_config": [((2, 7), None)],
    "cli exits by verdict": [((2, 13), None)],
    "pytest custom metrics": [((2, 8), None)],
    "pytest fails on a crash": [((2, 7), None)],
    "pytest fails on no cases": [((2, 10), None)],
    "pytest honours lower-is-better": [((2, 13), None)],
    "state schemas": [((2, 0), None)],
    # By `adk api_server`, in the events that a session starts with
    "refuses seeded state": [((1, 39), (2, 0)), ((2, 8), None)],
}

_LOCKS = ("uv.lock", "poetry.lock", "pdm.lock", "pylock.toml")
_PINNED = re.compile(r"^google[-_]adk(?:\[[^\]]*\])? *== *(\d+\.\d+[\w.]*)", re.MULTILINE)


@dataclass(frozen=True)
class AdkVersion:
    text: str
    release: Release
    is_known: bool = True  # false when it is merely assumed

    @classmethod
    def parse(cls, text: str | None) -> "AdkVersion":
        """The newest release, assumed, for text that names none."""
        if text and (match := re.match(r"\d{1,9}(\.\d{1,9}){1,2}", text)):
            return cls(text, tuple(map(int, match[0].split("."))))
        return cls(NEWEST, cls.parse(NEWEST).release, is_known=False)

    def has(self, behaviour: Behaviour) -> bool:
        return any(
            since <= self.release and (until is None or self.release < until)
            for since, until in BEHAVIOURS[behaviour]
        )

    def has_key(self, name: str) -> bool:
        return self.release >= KEYS_SINCE[name]

    def has_metric(self, name: str) -> bool:
        return self.release >= METRICS_SINCE.get(name, (0, 0))

    @property
    def is_newer_than_known(self) -> bool:
        return self.release > AdkVersion.parse(NEWEST).release


def upgrade_advice(since: Release | Behaviour) -> str:
    release = BEHAVIOURS[since][-1][0] if isinstance(since, str) else since
    return f"It needs google-adk {'.'.join(map(str, release))} or later."


@tracked
def find_version(files: Files, root: Path, setting: str | None, python: str | None) -> AdkVersion:
    """Read from the environment or a lock file; ADK is never imported."""
    interpreter = find_interpreter(files, root, python)
    return AdkVersion.parse(
        setting or installed_version(files, interpreter, "google_adk") or _locked(files, root)
    )


def _locked(files: Files, root: Path) -> str | None:
    # A member of a monorepo shares the lock file of the folders above it.
    for folder in (root, *root.parents[:3]):
        for name in _LOCKS:
            if version := _locked_in(files, folder / name):
                return version
        if match := _PINNED.search(files.text(folder / "requirements.txt") or ""):
            return match[1]
        if is_repository(files, folder):
            break
    return None


@tracked
def _locked_in(files: Files, lock: Path) -> str | None:
    tables = Ref(read_toml(files, lock))
    packages = (*tables.key("package").items(), *tables.key("packages").items())
    ours = (each for each in packages if each.key("name").text == "google-adk")
    return next((each.key("version").text for each in ours), None)
