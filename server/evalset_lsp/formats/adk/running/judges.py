"""Reads what the judges themselves wrote, of which ADK keeps only the score."""

import re
import statistics
from collections.abc import Iterator
from typing import Any

from evalset_lsp.core.markup import counted, listed, one_line, quoted
from evalset_lsp.formats.adk.metrics import METRICS
from evalset_lsp.formats.adk.versions import AdkVersion
from evalset_lsp.results.model import MetricResult, TurnResult, Vote
from evalset_lsp.results.verdict import leave_unchecked
from evalset_lsp.worker.protocol import Attempt, Ballot, Exchange

MATCH, GROUNDED = "final_response_match_v2", "hallucinations_v1"

_REASONING = re.compile(r'"reasoning":\s*"?(.*?)"?,?\s*"is_the_agent_response', re.DOTALL)
_IS_VALID = re.compile(r'"is_the_agent_response_(?:valid"\W*(?:valid|true)|invalid"\W*false)', re.I)
_ODD_LABEL = re.compile(r'"is_the_agent_response_invalid"\W*+(?!true|false|invalid|valid)', re.I)
_LOOSE_YES = re.compile(r"Verdict: (?:(?!\W*yes).*yes|\W*yes\s*[|/])", re.I)
_SENTENCE = re.compile(r"<sentence>(.*?)</sentence>", re.DOTALL)
_LABELLED = re.compile(r"sentence:(.*?)\nlabel:(.*?)\nrationale:(.*?)\nsupporting_", re.S | re.I)
_BAD_LABELS = ("unsupported", "contradictory", "disputed")
_LABELS = ("supported", "not_applicable", *_BAD_LABELS)
_NO_ANSWER = "The judge's model did not answer in time."
_UNREAD = ("The judge gave no", "ADK ")  # how the faults of an answer that arrived whole begin


def fault(answer: Exchange, version: AdkVersion) -> str | None:
    """Why a call gave no verdict. Such an answer is never kept, so that it is asked for again."""
    if error := answer.get("error") or (not answer["responses"] and _NO_ANSWER):
        return error
    misread = _misread(answer, version) if answer.get("metric") in METRICS else None
    return misread and f"{misread[0].upper()}{misread[1:]}."


def leave_unjudged(
    metrics: list[MetricResult], turns: list[TurnResult], attempt: Attempt, version: AdkVersion
) -> bool:
    """Takes the verdict from each metric that lacks a judge's answer. Returns whether any does."""
    is_mendable = False
    for metric in metrics:
        own = [each for each in attempt.get("answers", ()) if each["metric"] == metric.name]
        if count := attempt.get("unanswered", {}).get(metric.name):
            reason = f"No judge was asked, and {counted(count, 'answer')} for this would be new."
            mismatch = attempt.get("judge_mismatches", {}).get(metric.name)
            metric.score, metric.status, metric.gap = None, "not_evaluated", None
            metric.reason, metric.advice = one_line(mismatch or reason, 600), None
            is_mendable = True
        elif any(fault(each, version) for each in own):
            _leave_open(metric, turns, own, version)
            is_mendable = True
    return is_mendable


def _leave_open(
    metric: MetricResult, turns: list[TurnResult], answers: list[Exchange], version: AdkVersion
) -> None:
    faults = {id(each): text for each in answers if (text := fault(each, version))}
    # ADK calls off the other requests when one fails.
    cause = one_line(min(faults.values(), key=lambda text: text == _NO_ANSWER), 600)
    asked = [_asked_for(turn, metric.name, answers) for turn in turns]
    is_placed = metric.name in METRICS and faults.keys() <= set().union(*asked)
    at_best: list[float] = []
    for turn, about in zip(turns, asked, strict=True):
        for each in (each for each in turn.metrics if each.name == metric.name):
            if not is_placed or about & faults.keys():
                leave_unchecked(each, cause, even_if_failed=True)
                at_best.append(1)
            elif each.score is not None:
                at_best.append(each.score)
    could_pass = not is_placed or statistics.mean(at_best or [1]) >= (metric.threshold or 0)
    gap = cause
    if metric.gap and cause.startswith(_UNREAD):
        gap = metric.gap  # which names the rubrics
    elif len(faults) < len(answers):
        numbers = [str(n) for n, about in enumerate(asked, 1) if about & faults.keys()]
        where = f", on turn{'s' if numbers[1:] else ''} {listed(numbers, 12)}"
        gap += f" Of {len(answers)} answers it lacks {len(faults)}"
        gap += f"{where}." if is_placed and turns[1:] else "."
    if could_pass and (metric.status == "failed" or gap != metric.gap):
        metric.advice = None
    leave_unchecked(metric, gap, even_if_failed=could_pass)


def _asked_for(turn: TurnResult, metric: str, answers: list[Exchange]) -> set[int]:
    """The ids of a turn's answers, with the one that only splits its reply into sentences."""
    split = f"**Response Begin**\n{turn.actual_response}\n"
    splitting = (each for each in answers if metric == GROUNDED and split in _prompt(each))
    return {id(each) for each in (*_about(turn, metric, answers), *splitting)}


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


def add_votes(
    metrics: list[MetricResult], turns: dict[str, TurnResult], ballots: list[Ballot]
) -> None:
    """`turns` are by the ids of their invocations."""
    # Of a metric that was computed twice, the later ballot counts.
    for each in {(b["metric"], b["turn"], b["rubric"]): b for b in ballots}.values():
        if not (each["yes"] and each["no"]):
            continue
        vote = Vote(yes=each["yes"], samples=each["yes"] + each["no"])
        own = turns[each["turn"]].metrics if each["turn"] in turns else []
        for metric in (m for m in (*metrics, *own) if m.name == each["metric"]):
            metric.vote = Vote.closest([metric.vote, vote])
            for rubric in (r for r in metric.rubrics if r.id == each["rubric"]):
                rubric.vote = Vote.closest([rubric.vote, vote])


def misreading(
    turn: TurnResult, metric: str, answers: list[Exchange], version: AdkVersion
) -> str | None:
    """How an older release has read a pass into an answer that gave none."""
    found = (_misread(each, version) for each in _about(turn, metric, answers))
    return next(filter(None, found), None)


def _misread(answer: Exchange, version: AdkVersion) -> str | None:
    text, thoughts = _text(answer), _text(answer, thoughts=True)
    if re.search("Verdict:|is_the_agent_response|\nlabel:", thoughts) and (
        not version.has("judges ignore thoughts")
    ):
        return f"ADK {version.text} read a verdict out of the judge's thoughts"
    if _LOOSE_YES.search(text) and not version.has("strict rubric verdicts"):
        return f'ADK {version.text} took an unclear verdict for "yes"'
    if _ODD_LABEL.search(text) and not version.has("strict match labels"):
        return f'ADK {version.text} took an unclear verdict for "valid"'
    _, is_labelling, sentences = _prompt(answer).rpartition("**Sentences Begin**")
    if answer["metric"] == GROUNDED and is_labelling and not version.has("needs every sentence"):
        labels = sum(1 for _ in _labelled(answer))
        if missing := max(len(_SENTENCE.findall(sentences)) - labels, 0):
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
