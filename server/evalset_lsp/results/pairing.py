"""Which case of an earlier run is which of a later one, across machines, moves and renames."""

import itertools
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Sequence
from pathlib import Path, PureWindowsPath

from evalset_lsp.results.model import CaseResult, MetricResult, Run

Key = tuple[str, str]  # the later run's name for the file, and its id for the case
Cases = dict[Key, CaseResult]
# Tells a case of the earlier run that has left its set from one that was only not selected.
IsGone = Callable[[Key, CaseResult], bool]


def by_key(before: Run, after: Run, is_gone: IsGone = lambda *_: True) -> tuple[Cases, Cases]:
    names = file_names(before, after)
    old = {(names.get(case.file, case.file), case.id): case for case in before.cases}
    new = {(case.file, case.id): case for case in after.cases}
    arrived = {key: case for key, case in new.items() if key not in old}
    left = {key: c for key, c in old.items() if arrived and key not in new and is_gone(key, c)}
    moves = _moves(left, arrived)
    return {moves.get(key, key): case for key, case in old.items()}, new


def own_asked_digest(case: CaseResult) -> str:
    """Without the part that stands for the set's settings."""
    return case.asked_digest.partition(" ")[0]


def successor(old: MetricResult, metrics: Sequence[MetricResult]) -> MetricResult | None:
    """The same metric, even under a new name. One way of matching calls may replace another."""
    # Other code under the name of one of our own metrics is not that metric.
    alike = [each for each in metrics if each.requested and old.subject in ("other", each.subject)]
    named = (each for each in alike if each.name == old.name)
    renamed = (each for each in alike if old.definition and each.definition == old.definition)
    matching = (each for each in alike if old.call_matching and each.call_matching)
    return next(itertools.chain(named, renamed, matching), None)


def _messages(case: CaseResult) -> tuple[str, ...]:
    return tuple(filter(None, (turn.user_text for turn in case.turns)))


def _expectations(case: CaseResult) -> str:
    calls = [(turn.expected_calls, turn.expected_response) for turn in case.turns]
    return repr([calls, case.expected_output])


# Several cases may send the same, and then the id or what they expect tells them apart.
_SIGNS: list[Callable[[CaseResult], Hashable]] = [
    own_asked_digest,
    lambda case: case.input_digest,
    _messages,
]
_TIEBREAKS: list[Callable[[CaseResult], Hashable]] = [lambda c: c.id, _expectations, lambda c: None]


def _moves(left: Cases, arrived: Cases) -> dict[Key, Key]:
    """One to one, by what the agent is sent."""
    moves: dict[Key, Key] = {}
    for tiebreak, sign in itertools.product(_TIEBREAKS, _SIGNS):
        taken, free = set(moves.values()), defaultdict[Hashable, deque[Key]](deque)
        for key, case in arrived.items():
            if key not in taken and sign(case):
                free[sign(case), tiebreak(case)].append(key)
        for key, case in left.items():
            if key not in moves and (alike := free[sign(case), tiebreak(case)]):
                moves[key] = alike.popleft()
    return moves


def project_of(case: CaseResult) -> list[str]:
    """Its project's folder, on the machine that ran it."""
    return _backwards(case.file)[len(_backwards(case.file_in_project)) :]


def file_names(before: Run, after: Run) -> dict[str, str]:
    """The later run's name for each file that the earlier one has elsewhere."""
    files = {case.file: case.file_in_project for case in after.cases}
    earlier = {case.file: case.file_in_project for case in before.cases}
    pairs = itertools.product(earlier.keys() - files.keys(), files.keys() - earlier.keys())
    names: dict[str, str] = {}
    # One to one, the closest first: two projects of a repository may name their sets alike.
    for old_name, name in sorted(pairs, key=lambda pair: (-_shared_ending(*pair), pair)):
        is_free = old_name not in names and name not in names.values()
        if is_free and _is_same(old_name, earlier[old_name], name, files[name]):
            names[old_name] = name
    return names


def endings(name: str, inner: str) -> list[Path]:
    """The relative paths under which another machine's file may be found on this one."""
    steps = PureWindowsPath(name).parts[1:]
    shortest = len(_backwards(inner)) or 1
    return [Path(*steps[-count:]) for count in range(shortest, len(steps) + 1)]


def _is_same(first: str, first_inner: str, second: str, second_inner: str) -> bool:
    if first_inner and second_inner:
        return first_inner == second_inner
    # The first release exported only absolute paths.
    return _shared_ending(first, second) >= (len(_backwards(first_inner or second_inner)) or 1)


def _shared_ending(first: str, second: str) -> int:
    steps = zip(_backwards(first), _backwards(second), strict=False)
    return len(list(itertools.takewhile(lambda pair: pair[0] == pair[1], steps)))


def _backwards(path: str) -> list[str]:
    return list(reversed(PureWindowsPath(path).parts))  # which takes either separator
