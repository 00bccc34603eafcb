"""Reads what the judges themselves wrote, of which ADK keeps only the score."""

import re
from collections.abc import Iterator
from typing import Any

from evalset_lsp.core.markup import counted, one_line, quoted
from evalset_lsp.formats.adk.versions import AdkVersion
from evalset_lsp.results.model import TurnResult
from evalset_lsp.worker.protocol import Attempt, Exchange

MATCH, GROUNDED = "final_response_match_v2", "hallucinations_v1"

_REASONING = re.compile(r'"reasoning":\s*"?(.*?)"?,?\s*"is_the_agent_response', re.DOTALL)
_IS_VALID = re.compile(r'"is_the_agent_response_(?:valid"\W*(?:valid|true)|invalid"\W*false)', re.I)
_ODD_LABEL = re.compile(r'"is_the_agent_response_invalid"\W*+(?!true|false|invalid|valid)', re.I)
_LOOSE_YES = re.compile(r"Verdict: (?:(?!\W*yes).*yes|\W*yes\s*[|/])", re.I)
_SENTENCE = re.compile(r"<sentence>(.*?)</sentence>", re.DOTALL)
_LABELLED = re.compile(r"sentence:(.*?)\nlabel:(.*?)\nrationale:(.*?)\nsupporting_", re.S | re.I)
_BAD_LABELS = ("unsupported", "contradictory", "disputed")
_LABELS = ("supported", "not_applicable", *_BAD_LABELS)


def failures(attempt: Attempt) -> dict[str, str]:
    """By metric, why a judge's answer is missing. Asking again may mend it."""
    errors = {
        each["metric"]: each["error"] for each in attempt.get("answers", ()) if "error" in each
    }
    found = {name: f"The judge failed: {one_line(text, 300)}" for name, text in errors.items()}
    for name, count in attempt.get("unanswered", {}).items():
        found[name] = f"No judge was asked, and {counted(count, 'answer')} for this would be new."
    found |= {
        name: one_line(text, 600) for name, text in attempt.get("judge_mismatches", {}).items()
    }
    if attempt.get("over_budget"):
        results = attempt.get("result", {}).get("overall_eval_metric_results", [])
        spent = "The run's budget of model calls was spent before the judge had answered."
        found = {each["metric_name"]: spent for each in results} | found
    return found


def add_reasoning(turns: list[TurnResult], answers: list[Exchange]) -> None:
    for turn in turns:
        for metric in turn.metrics:
            if metric.score is not None and metric.name == MATCH:
                texts = [_text(each) for each in _about(turn, MATCH, answers)]
                agreeing = (t for t in texts if bool(_IS_VALID.search(t)) == bool(metric.score))
                reasons = (
                    m[1].replace('\\"', '"') for t in agreeing if (m := _REASONING.search(t))
                )
                metric.reason = next(reasons, metric.reason)
            elif metric.score is not None and metric.name == GROUNDED:
                faults = [
                    f"{label.capitalize()}: {quoted(sentence)} {why}"
                    for each in _about(turn, GROUNDED, answers)
                    for sentence, label, why in _labelled(each)
                    if label in _BAD_LABELS
                ]
                metric.reason = " ".join(faults) or metric.reason


def misreading(
    turn: TurnResult, metric: str, answers: list[Exchange], version: AdkVersion
) -> str | None:
    """How an older release has read a pass into an answer that gave none."""
    for answer in _about(turn, metric, answers):
        text, thoughts = _text(answer), _text(answer, thoughts=True)
        if re.search("Verdict:|is_the_agent_response|\nlabel:", thoughts) and (
            not version.has("judges ignore thoughts")
        ):
            return f"ADK {version.text} read a verdict out of the judge's thoughts"
        if _LOOSE_YES.search(text) and not version.has("strict rubric verdicts"):
            return f'ADK {version.text} took an unclear verdict for "yes"'
        if _ODD_LABEL.search(text) and not version.has("strict match labels"):
            return f'ADK {version.text} took an unclear verdict for "valid"'
        if metric == GROUNDED and not version.has("needs every sentence"):
            sentences = _SENTENCE.findall(_prompt(answer).rpartition("**Sentences Begin**")[2])
            if missing := max(len(sentences) - sum(1 for _ in _labelled(answer)), 0):
                return f"the judge gave no label to {counted(missing, 'sentence')}"
    return None


def prompts(turn: TurnResult, metric: str, answers: list[Exchange]) -> str:
    """All that a metric's judge was told about a turn."""
    return "\n".join(dict.fromkeys(map(_prompt, _about(turn, metric, answers))))


def _about(turn: TurnResult, metric: str, answers: list[Exchange]) -> list[Exchange]:
    """A judge's request names no turn, but quotes it."""
    quotes = [turn.user_text]
    if metric == GROUNDED:
        quotes = [f"User prompt:\n{turn.user_text}\n"]
    elif metric == MATCH:
        quotes += [turn.actual_response or "", turn.expected_response or ""]
    own = (each for each in answers if each["metric"] == metric)
    found = [each for each in own if all(quote in _prompt(each) for quote in quotes)]
    if metric != MATCH:
        return found
    # Another turn's request that holds the same words holds others too.
    shortest = min(map(_prompt, found), key=len, default="")
    return [each for each in found if _prompt(each) == shortest]


def _labelled(answer: Exchange) -> Iterator[tuple[str, str, str]]:
    for sentence, label, why in _LABELLED.findall(_text(answer)):
        if (label := label.strip(" `\n").lower()) in _LABELS:
            yield _SENTENCE.sub(r"\1", sentence).strip(), label, why.strip()


def _prompt(exchange: Exchange) -> str:
    return "".join(_texts(content, False) for content in exchange["request"]["contents"])


def _text(exchange: Exchange, *, thoughts: bool = False) -> str:
    return "".join(_texts(each.get("content", {}), thoughts) for each in exchange["responses"])


def _texts(content: dict[str, Any], thoughts: bool) -> str:
    parts = content.get("parts", [])
    return "".join(p.get("text", "") for p in parts if bool(p.get("thought")) == thoughts)
