"""Tells which file of one run is which file of another, though it ran on another machine."""

import itertools
from pathlib import PureWindowsPath

from evalset_lsp.runs.model import CaseResult, Run

Key = tuple[str, str]  # the later run's name for the file, and a case's id


def by_key(before: Run, after: Run) -> tuple[dict[Key, CaseResult], dict[Key, CaseResult]]:
    files = {case.file: case.file_in_project for case in after.cases}
    earlier = {case.file: case for case in before.cases}
    left = {name: inner for name, inner in files.items() if name not in earlier}
    names = {
        name: name if name in files else _counterpart(case, left) for name, case in earlier.items()
    }
    old = {(names[case.file], case.id): case for case in before.cases}
    return old, {(case.file, case.id): case for case in after.cases}


def _counterpart(case: CaseResult, files: dict[str, str]) -> str:
    def shared_ending(name: str) -> int:
        steps = zip(_backwards(name), _backwards(case.file), strict=False)
        return len(list(itertools.takewhile(lambda pair: pair[0] == pair[1], steps)))

    def is_same(name: str, inner: str) -> bool:
        if inner and case.file_in_project:
            return inner == case.file_in_project
        # The first release exported only absolute paths.
        return shared_ending(name) >= len(_backwards(inner or case.file_in_project or "name"))

    candidates = [name for name, inner in files.items() if is_same(name, inner)]
    return max(candidates, key=shared_ending, default=case.file)


def _backwards(path: str) -> list[str]:
    return list(reversed(PureWindowsPath(path).parts))  # which takes either separator
