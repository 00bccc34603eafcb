"""Turns what the user asked for into jobs: which cases, and a run, a re-score or a replay."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from evalset_lsp.core.errors import RunError
from evalset_lsp.core.markup import listed, quoted
from evalset_lsp.engine.freshness import Standing
from evalset_lsp.engine.latest import Results
from evalset_lsp.formats.interface.evalfile import EvalFile
from evalset_lsp.formats.interface.job import Earlier, Job, Reach, Recorder, RunOptions
from evalset_lsp.results.model import CaseResult, Origin
from evalset_lsp.store import recordings
from evalset_lsp.store.history import History, HistoryError, Stored

_CHOICES = ("python", "agent", "agent_name", "config", "threshold", "entrypoint", "thresholds")


class NothingToDoError(RunError):
    """No case is as the selection asks."""


@dataclass(frozen=True)
class Selection:
    case_ids: tuple[str, ...] = ()  # none means every case
    # "outdated" takes each case that needs it, for a run or a re-score, whichever will do.
    among: Literal["all", "failed", "outdated", "rescorable"] = "all"
    origin: Origin = "run"
    reach: Reach = "judges"
    recording: str | Path | None = None  # to replay: a run's id or a file; by default the newest
    only_failing_repetition: bool = False
    repeat: int | None = None
    cloud: bool = False
    debug_port: int | None = None


@dataclass(frozen=True)
class _Unavailable(Job):
    """Reports the cases for which a re-score or a replay has nothing to start from."""

    reasons: Mapping[str, str] = field(hash=False)
    asked_for: Origin

    @property
    def origin(self) -> Origin:
        return self.asked_for

    @property
    def counts_calls(self) -> bool:
        return True

    async def run(self, reporter: Recorder) -> None:
        for case_id, reason in self.reasons.items():
            result = CaseResult(id=case_id, status="incomplete", error=reason, says_nothing=True)
            reporter.case_finished(result)


def plan(results: Results, files: Sequence[EvalFile], selection: Selection) -> list[Job]:
    """Raises `RunError`."""
    known = {case.id for file in files for case in file.cases}
    if files[1:] and (unknown := [each for each in selection.case_ids if each not in known]):
        raise RunError(f"None of the files has a case {quoted(unknown[0])}.")
    jobs = []
    try:
        for file in files:
            own = {case.id for case in file.cases}
            ids = tuple(each for each in selection.case_ids if each in own or not files[1:])
            if ids or not selection.case_ids:
                found = _FilePlan(results, file, replace(selection, case_ids=ids)).jobs()
                jobs += [replace(job, choices=choices_of(file)) for job in found]
    except HistoryError as error:
        raise RunError(str(error)) from None
    if not jobs:
        is_failed = selection.among == "failed"
        why = "No case failed in its last run" if is_failed else "Every case is up to date"
        raise NothingToDoError(f"{why}, so there is nothing to run.")
    return jobs


def choices_of(file: EvalFile) -> dict[str, Any]:
    def portable(value: Any) -> Any:
        is_inside = isinstance(value, str | Path) and Path(value).is_relative_to(file.root)
        if is_inside:
            return Path(value).relative_to(file.root).as_posix()
        return str(value) if isinstance(value, Path) else value

    given = {name: getattr(file.settings, name) for name in _CHOICES}
    return {name: portable(value) for name, value in given.items() if value is not None}


class _FilePlan:
    def __init__(self, results: Results, file: EvalFile, selection: Selection) -> None:
        self._file = file
        self._selection = selection
        self._results = results
        self._options = RunOptions(
            selection.case_ids,
            selection.repeat,
            selection.cloud,
            selection.debug_port,
            reach=selection.reach,
            only_failing_repetition=selection.only_failing_repetition,
        )

    def jobs(self) -> Iterator[Job]:
        file, selection = self._file, self._selection
        if not file.is_runnable or (selection.among, selection.origin) == ("all", "run"):
            yield file.running.job(self._options)
            return
        ids = [case.id for case in file.running.planned_cases(self._options)]
        shown = self._standings(drafts=selection.among == "failed")
        remedies = {each: shown[each].remedy if each in shown else "run" for each in ids}
        if selection.among == "failed":
            ids = [each for each in ids if each in shown and not shown[each].result.succeeded]
        elif selection.among != "all":
            ids = [each for each in ids if remedies[each] == "rescore"]
        if ids and selection.origin == "replay":
            yield from self._from_earlier("replay", self._recorded(ids))
        elif ids and (selection.origin == "rescore" or selection.among == "outdated"):
            yield from self._from_earlier("rescore", self._scorable(ids))
        elif ids:
            yield file.running.job(replace(self._options, case_ids=tuple(ids)))
        if selection.among == "outdated" and (
            ids := [k for k, v in remedies.items() if v == "run"]
        ):
            yield file.running.job(replace(self._options, case_ids=tuple(ids)))

    def _standings(self, *, drafts: bool) -> dict[str, Standing]:
        return {
            each.result.id: each for each in self._results.of(self._file, drafts=drafts).values()
        }

    def _from_earlier(self, origin: Origin, sources: dict[str, Earlier | str]) -> Iterator[Job]:
        file = self._file
        usable = {key: each for key, each in sources.items() if isinstance(each, Earlier)}
        reasons = {key: each for key, each in sources.items() if isinstance(each, str)}
        if usable:
            yield file.running.job(
                replace(self._options, case_ids=tuple(usable), origin=origin, earlier=usable)
            )
        if reasons:
            cases = file.running.planned_cases(RunOptions(tuple(reasons)))
            yield _Unavailable(
                file.path, file.root, cases, file.running.context_digest(), "", reasons, origin
            )

    def _scorable(self, ids: list[str]) -> dict[str, Earlier | str]:
        standings, found = self._standings(drafts=False), dict[str, Stored | str]()
        for case_id in ids:
            standing = standings.get(case_id)
            if not self._file.running.can_rescore:
                found[case_id] = f"A case of this {self._file.kind} has to run to be scored."
            elif standing is None or standing.stored is None:
                found[case_id] = "This case has not been run, so there is nothing to score."
            elif standing.remedy == "run" or not standing.stored.has_evidence:
                why = listed(standing.changes, 3) or "what it did is not stored"
                found[case_id] = f"The agent has to run again: {why}."
            else:
                found[case_id] = standing.stored
        return self._loaded(found)

    def _recorded(self, ids: list[str]) -> dict[str, Earlier | str]:
        file, source = self._file, self._selection.recording
        if not file.running.can_replay:
            raise RunError(f"The model calls of this {file.kind} are not recorded for a replay.")
        absent = "No model answers are recorded for this case, so it was not replayed."
        if isinstance(source, Path):
            recorded = recordings.read(source, file.root, file.path)
            return {each: Earlier(recorded[each]) if each in recorded else absent for each in ids}
        history = History(file.root)
        rows = (
            history.of_run(history.get(source).run_id) if source else history.recordings(file.path)
        )
        own = {r.result.id: r for r in rows if r.has_evidence and r.result.file == str(file.path)}
        return self._loaded({each: own.get(each, absent) for each in ids})

    def _loaded(self, sources: dict[str, Stored | str]) -> dict[str, Earlier | str]:
        numbers = [each.number for each in sources.values() if not isinstance(each, str)]
        evidence = History(self._file.root).evidence(filter(None, numbers))

        def load(source: Stored) -> Earlier | str:
            if kept := evidence.get(source.number or 0):
                return Earlier(kept, source.result, source.inputs)
            return "What the agent did is no longer stored, so it has to run again."

        return {key: each if isinstance(each, str) else load(each) for key, each in sources.items()}
