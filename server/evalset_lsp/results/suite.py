"""How a case's demands changed between two of its results, and whether it now checks less.

It reads results and not files, since a baseline is all that is known of the earlier suite.
"""

import difflib
from collections.abc import Hashable, Iterator, Sequence
from itertools import zip_longest
from typing import Any, NamedTuple, TypeVar

from evalset_lsp.core.markup import one_line, quoted
from evalset_lsp.expectations import check_lines
from evalset_lsp.results.alignment import call_text, value_text
from evalset_lsp.results.looseness import is_comparable, is_looser, is_looser_check
from evalset_lsp.results.model import CaseResult, MetricResult, SuiteChange, TurnResult
from evalset_lsp.results.pairing import own_asked_digest, successor

_T = TypeVar("_T")
_STRICTEST_FIRST = ("exact", "in_order", "any_order")
_MAX_VALUE = 120


class _Change(NamedTuple):
    detail: str
    is_weaker: bool = False


def suite_changes(before: CaseResult, after: CaseResult) -> list[SuiteChange]:
    """What was only added is not listed."""
    found = list[_Change]()
    # One that was not scored shows nothing of what it demands.
    if before.metrics and after.metrics:
        found += _metrics(before, after)
        digests = [(c.case_digest, c.context_digest, c.expects) for c in (before, after)]
        if digests[0] != digests[1] or not before.case_digest:
            found += [*_checks(before, after), *_turns(before, after)]
            found += _other_demands(before, after)
    for name in (each for each in before.conditions if each in after.conditions):
        if (old := before.conditions[name]) != (new := after.conditions[name]):
            found.append(_Change(one_line(f"{_capital(name)} went from {old} to {new}.")))
    if not found and before.context_digest != after.context_digest:
        found.append(_Change("The config that scores it has changed."))
    if _is_sent_something_else(before, after) and not any("message" in c.detail for c in found):
        found.append(_Change("What the agent is sent, or what its mocks return, has changed."))
    return [
        SuiteChange(file=after.file, id=after.id, name=after.name, **each._asdict())
        for each in dict.fromkeys([*_renamed(before, after), *found])
    ]


def _renamed(before: CaseResult, after: CaseResult) -> Iterator[_Change]:
    if before.id != after.id:
        yield _Change(f"It was renamed from {quoted(before.title)}.")
    if before.file_in_project not in ("", after.file_in_project):
        yield _Change(f"It was moved from {one_line(before.file_in_project)}.")


def _is_sent_something_else(before: CaseResult, after: CaseResult) -> bool:
    first, second = map(own_asked_digest, (before, after))
    is_renamed = before.id != after.id and before.input_digest == after.input_digest
    return bool(first and second) and first != second and not is_renamed


def _metrics(before: CaseResult, after: CaseResult) -> Iterator[_Change]:
    for old in filter(_could_fail, before.metrics):
        new = successor(old, after.metrics)
        if new is None:
            # Such a metric comes and goes with its lines, which are listed one by one.
            if old.subject != "checks" or not any(_lines(before, old)):
                yield _Change(f"The metric {old.name} is gone.", is_weaker=True)
            continue
        if new.name != old.name:
            yield _Change(f"The metric {new.name} has taken the place of {old.name}.")
        elif old.definition and new.definition and old.definition != new.definition:
            yield _Change(f"The code or the options of {old.name} have changed.")
        for first, second in zip(_thresholds(before, old), _thresholds(after, new), strict=True):
            if first is not None and second is None and new.status != "not_evaluated":
                yield _Change(f"{old.name} has no threshold any more.", is_weaker=True)
            elif first is not None and second is not None and first != second:
                text = f"The threshold of {old.name} went from {first:g} to {second:g}."
                yield _Change(text, second < first)


def _thresholds(case: CaseResult, metric: MetricResult) -> tuple[float | None, float | None]:
    """For one repetition, and for all. A rule for repetitions can have one of its own."""
    own = (m.threshold for turn in case.turns for m in turn.metrics if m.name == metric.name)
    return next(own, metric.threshold), metric.threshold


def _could_fail(metric: MetricResult) -> bool:
    return metric.requested and not metric.is_idle and metric.threshold != 0


def _seen(*cases: CaseResult) -> list[Any]:
    """What the agent said and sent, to try patterns on."""
    turns = [turn for case in cases for turn in case.turns]
    sent = (v for turn in turns for call in turn.actual_calls for v in (call.args or {}).values())
    return [*sent, *(turn.actual_response for turn in turns), *(c.actual_output for c in cases)]


def _lines(case: CaseResult, metric: MetricResult) -> Iterator[tuple[str, str, int | None]]:
    """The id, the text and the turn of each check or rubric that a person wrote."""
    places: list[tuple[int | None, MetricResult]] = [
        (n, m) for n, t in enumerate(case.turns) for m in t.metrics if m.name == metric.name
    ]
    for turn, each in places or [(None, metric)]:
        yield from ((r.id, r.text, turn) for r in each.rubrics if r.text)


def _checks(before: CaseResult, after: CaseResult) -> Iterator[_Change]:
    generated = {m.name for m in after.metrics if any(r.is_generated for r in m.rubrics)}
    present = {m.name for m in before.metrics if successor(m, after.metrics)}
    old = [
        line
        for metric in filter(_could_fail, before.metrics)
        if metric.name not in generated and (metric.subject == "checks" or metric.name in present)
        for line in _lines(before, metric)
    ]
    new = [line for metric in after.metrics if metric.requested for line in _lines(after, metric)]
    texts, turns = {text for _, text, _ in old}, dict(_paired_turns(before, after))
    places = {(_meaning(text), turn) for _, text, turn in new}
    meanings = {meaning for meaning, _ in places}
    added = {(name, text): None for name, text, _ in new if text not in texts}
    for name, text, turn in old:
        if (meaning := _meaning(text)) not in meanings:
            yield _replaced(name, text, list(added), _seen(before, after))
        elif (now := turns.get(turn)) is not None and (meaning, now) not in places:
            yield _Change(f"Turn {now + 1} is no longer held to: {one_line(text)}", is_weaker=True)


def _meaning(text: str) -> Hashable:
    return check_lines.parsed(text) or text


def _replaced(name: str, text: str, added: Sequence[tuple[str, str]], seen: list[Any]) -> _Change:
    old = check_lines.parsed(text)
    for other, new_text in sorted(added, key=lambda each: each[0] != name):
        new = check_lines.parsed(new_text)
        detail = f"The check went from {one_line(text)} to {one_line(new_text)}"
        if old and new and is_comparable(old, new) and (old.tools == new.tools or other == name):
            return _Change(detail, is_looser_check(old, new, seen))
        if other == name and not (old or new):
            return _Change(f"The rubric {quoted(name)} now reads: {one_line(new_text)}")
    return _Change(f"The {'check' if old else 'rubric'} is gone: {one_line(text)}", is_weaker=True)


def _paired_turns(before: CaseResult, after: CaseResult) -> list[tuple[int | None, int | None]]:
    return list(_paired(*([turn.user_text for turn in case.turns] for case in (before, after))))


def _paired(old: Sequence[_T], new: Sequence[_T]) -> Iterator[tuple[int | None, int | None]]:
    """The index of each old item, with that of the one that stands in its place."""
    for _, i, i_end, j, j_end in difflib.SequenceMatcher(None, old, new, False).get_opcodes():
        pairs = zip_longest(range(i, i_end), range(j, j_end))
        yield from (pair for pair in pairs if pair[0] is not None)


def _turns(before: CaseResult, after: CaseResult) -> Iterator[_Change]:
    if all(t.expected_calls is None and t.expected_response is None for t in before.turns):
        return  # a simulated user may have made them up
    for i, j in _paired_turns(before, after):
        old = before.turns[i or 0]
        if j is None:
            yield _Change(f"The turn {quoted(old.user_text)} is gone.", is_weaker=True)
            continue
        new, where = after.turns[j], f" in turn {j + 1}" if after.turns[1:] else ""
        yield from _values(f"the message{where}", old.user_text, new.user_text)
        if old.expected_response:
            replies = (old.expected_response, new.expected_response or None)
            yield from _values(f"the expected reply{where}", *replies)
        yield from _matching(old, new, before, after)
        if any(each.subject == "calls" for each in before.metrics):
            yield from _calls(old, new, where)


def _matching(
    old: TurnResult, new: TurnResult, before: CaseResult, after: CaseResult
) -> Iterator[_Change]:
    for first in (m for m in old.metrics or before.metrics if m.call_matching):
        second = successor(first, new.metrics or after.metrics)
        if not (second and second.call_matching and first.call_matching):
            continue
        ways = first.call_matching, second.call_matching
        if _STRICTEST_FIRST.index(ways[1]) > _STRICTEST_FIRST.index(ways[0]):
            text = f"The match type went from {ways[0].upper()} to {ways[1].upper()}."
            yield _Change(text, is_weaker=True)
        if second.ignores_args and not first.ignores_args:
            yield _Change(f"{second.name} now ignores arguments.", is_weaker=True)


def _calls(old: TurnResult, new: TurnResult, where: str) -> Iterator[_Change]:
    first, second = old.expected_calls or [], new.expected_calls or []
    left, added = [], list(second)
    for call in first:
        if call in added:
            added.remove(call)
        else:
            left.append(call)
    if first != second and not (left or added):
        yield _Change(f"The expected calls{where} are in another order.")
    pairs = dict(_paired([call.name for call in left], [call.name for call in added]))
    for i, call in enumerate(left):
        if (j := pairs[i]) is None:
            text = f"The expected call {one_line(call_text(call))}{where} is gone."
            yield _Change(text, is_weaker=True)
        else:
            yield from _values(f"the expected tool{where}", call.name, added[j].name)
            name = f"the expected call of {call.name}{where}"
            sent = [v for c in old.actual_calls for v in (c.args or {}).values()]
            yield from _values(name, call.args or {}, added[j].args or {}, sent)
    # It is how a wrong call would be made to pass.
    for call in (each for j, each in enumerate(added) if j not in pairs.values()):
        yield _Change(f"It now expects {one_line(call_text(call))}{where}.")


def _other_demands(before: CaseResult, after: CaseResult) -> Iterator[_Change]:
    for name, value in before.expects.items():
        yield from _values(name, value, after.expects.get(name), _seen(before))
    # All that a baseline of an earlier release tells of such a case.
    if not before.expects and before.expected_output is not None:
        yield from _values("the expected output", before.expected_output, after.expected_output)


def _values(name: str, old: Any, new: Any, seen: Sequence[Any] = ()) -> Iterator[_Change]:
    if new is None:
        yield _Change(f"It no longer checks {name}.", is_weaker=True)
    elif old != new:
        first, second = (one_line(value_text(each), _MAX_VALUE) for each in _differing(old, new))
        yield _Change(f"{_capital(name)} went from {first} to {second}.", is_looser(old, new, seen))


def _capital(name: str) -> str:
    return name[0].upper() + name[1:]


def _differing(old: Any, new: Any) -> tuple[Any, Any]:
    """Without the keys that are equal, so that a long value does not hide the change."""
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return old, new
    same = {key for key in old if key in new and old[key] == new[key]}
    first, second = ({k: v for k, v in each.items() if k not in same} for each in (old, new))
    return (first, second) if first and second else (old, new)
