"""Tells which file of one run is which file of another, though it ran on another machine."""

import itertools
from pathlib import Path, PureWindowsPath

from evalset_lsp.results.model import CaseResult, Run

Key = tuple[str, str]  # the later run's name for the file, and a case's id


def by_key(before: Run, after: Run) -> tuple[dict[Key, CaseResult], dict[Key, CaseResult]]:
    files = {case.file: case.file_in_project for case in after.cases}
    earlier = {case.file: case.file_in_project for case in before.cases}
    pairs = itertools.product(earlier.keys() - files.keys(), files.keys() - earlier.keys())
    names: dict[str, str] = {}
    # One to one, the closest first: two projects of a repository may name their sets alike.
    for old_name, name in sorted(pairs, key=lambda pair: (-_shared_ending(*pair), pair)):
        is_free = old_name not in names and name not in names.values()
        if is_free and _is_same(old_name, earlier[old_name], name, files[name]):
            names[old_name] = name
    old = {(names.get(case.file, case.file), case.id): case for case in before.cases}
    return old, {(case.file, case.id): case for case in after.cases}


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
