"""Turns what the user asked for into jobs: which cases, and a run, a re-score or a replay."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Literal

from evalset_lsp.core.errors import HistoryError, RunError
from evalset_lsp.core.markup import listed, quoted
from evalset_lsp.engine.freshness import LatestResult
from evalset_lsp.engine.latest import Results
from evalset_lsp.formats.interface.evalfile import EvalFile
from evalset_lsp.formats.interface.job import (
    Context,
    Earlier,
    Job,
    RunOptions,
    Steps,
)
from evalset_lsp.results.model import CaseResult, Origin
from evalset_lsp.store import recordings
from evalset_lsp.store.history import History, Stored

_CHOICES = (
    "python",
    "agent",
    "agent_name",
    "config",
    "threshold",
    "entrypoint",
    "thresholds",
    "model_settings_id",
    "mock_tools",
    "model",
)


class NothingToDoError(RunError):
    """No case is as the selection asks."""


@dataclass(frozen=True, kw_only=True)
class Selection(RunOptions):
    # "outdated" takes each case that needs it, for a re-score or a run that reuses answers.
    among: Literal["all", "failed", "outdated", "rescorable"] = "all"
    recording: str | Path | None = None  # to replay: a run's id or a file; by default the newest
    named: Mapping[Path, tuple[str, ...]] = field(default_factory=dict)  # as in `set.json:a,b`

    def ids_in(self, file: EvalFile) -> tuple[str, ...]:
        """None means every case."""
        return self.case_ids or self.named.get(file.path, ())

    def options(self, case_ids: Iterable[str], origin: Origin) -> RunOptions:
        given = {each.name: getattr(self, each.name) for each in fields(RunOptions)}
        return replace(RunOptions(**given), case_ids=tuple(case_ids), origin=origin)


@dataclass(frozen=True)
class _Unavailable(Steps):
    """For the cases that a re-score or a replay has nothing to start from."""

    reasons: Mapping[str, str]

    async def generate(self, case_ids: Sequence[str], context: Context) -> None:
        for case_id, reason in self.reasons.items():
            result = CaseResult(id=case_id, status="incomplete", error=reason, says_nothing=True)
            context.case_finished(result)


@dataclass(frozen=True)
class _Empty(Steps):
    """For a set without cases, which fails the run and stops no other set."""

    path: Path

    async def generate(self, case_ids: Sequence[str], context: Context) -> None:
        raise RunError(empty_set_message(self.path))


def empty_set_message(path: Path) -> str:
    return f"{path.name} has no cases, so it checks nothing. Add one, or remove the set."


def chosen_cases(
    files: Sequence[EvalFile], selection: Selection
) -> Iterator[tuple[EvalFile, tuple[str, ...]]]:
    """The files that have a selected case, each with those ids, or none for all."""
    known = {case.id for file in files for case in file.cases}
    if files[1:] and (unknown := [each for each in selection.case_ids if each not in known]):
        raise RunError(f"None of the files has a case {quoted(unknown[0])}.")
    for file in files:
        own, ids = {case.id for case in file.cases}, selection.ids_in(file)
        if selection.case_ids and files[1:]:
            ids = tuple(each for each in ids if each in own)
        if ids or not selection.case_ids:
            yield file, ids


def plan(results: Results, files: Sequence[EvalFile], selection: Selection) -> list[Job]:
    """Raises `RunError`."""
    jobs: list[Job] = []
    try:
        for file, ids in chosen_cases(files, selection):
            if file.is_empty_set and any(each.cases for each in files) and not ids:
                if selection.among in ("all", "outdated"):
                    job = file.running.job_with(_Empty(file.path), (), RunOptions(), runner="")
                    jobs.append(replace(job, origin=selection.origin, counts_calls=True))
            else:
                jobs += _FilePlan(results, file, replace(selection, case_ids=ids)).jobs()
    except HistoryError as error:
        raise RunError(str(error)) from None
    if not jobs:
        is_failed = selection.among == "failed"
        why = "No case failed in its last run" if is_failed else "Every case is up to date"
        raise NothingToDoError(f"{why}, so there is nothing to run.")
    return jobs


def choices_of(file: EvalFile) -> dict[str, Any]:
    """The settings that chose the interpreter, agent and config, to tell later what is current."""

    def portable(value: Any) -> Any:
        is_inside = isinstance(value, str | Path) and Path(value).is_relative_to(file.root)
        if is_inside:
            return Path(value).relative_to(file.root).as_posix()
        return str(value) if isinstance(value, Path) else value

    given = {name: getattr(file.settings, name) for name in _CHOICES}
    return {name: portable(value) for name, value in given.items() if value not in (None, ())}


class _FilePlan:
    def __init__(self, results: Results, file: EvalFile, selection: Selection) -> None:
        self._file = file
        self._selection = selection
        self._results = results
        self._running = file.running

    def jobs(self) -> Iterator[Job]:
        file, selection = self._file, self._selection
        if not file.is_runnable or (selection.among, selection.origin) == ("all", "run"):
            yield self._running.job(selection.options(selection.case_ids, "run"))
            return
        ids = [case_id for _, case_id in self._running.selected(selection.case_ids)]
        latest = self._latest(drafts=selection.among == "failed")
        needs = {each: latest[each].needs if each in latest else "run" for each in ids}
        if selection.among == "failed":
            ids = [each for each in ids if each in latest and self._has_failed(latest[each].result)]
        elif selection.among != "all":
            ids = [each for each in ids if needs[each] == "rescore"]
        if ids and selection.origin == "replay":
            yield from self._from_earlier("replay", self._recorded(ids))
        elif ids and (selection.origin == "rescore" or selection.among == "outdated"):
            yield from self._from_earlier("rescore", self._scorable(ids))
        elif ids:
            yield self._running.job(selection.options(ids, "run"))
        if selection.among == "outdated" and (ids := [k for k, v in needs.items() if v == "run"]):
            job = self._running.job(selection.options(ids, "run"))
            yield replace(job, earlier=self._reusable(set(ids)))

    def _has_failed(self, result: CaseResult) -> bool:
        """A case that only awaits its scores is not paid for again."""
        return (
            not result.has_no_failure if self._selection.origin == "rescore" else result.has_failed
        )

    def _latest(self, *, drafts: bool) -> dict[str, LatestResult]:
        found = self._results.of(self._file, drafts=drafts).values()
        return {each.result.id: each for each in found}

    def _from_earlier(self, origin: Origin, sources: dict[str, Earlier | str]) -> Iterator[Job]:
        running, selection = self._running, self._selection
        usable = {key: each for key, each in sources.items() if isinstance(each, Earlier)}
        reasons = {key: each for key, each in sources.items() if isinstance(each, str)}
        if usable:
            yield replace(running.job(selection.options(usable, origin)), earlier=usable)
        if reasons:
            cases, options = running.planned_cases([*reasons]), selection.options(reasons, "run")
            job = running.job_with(_Unavailable(reasons), cases, options, runner="")
            yield replace(job, origin=origin, counts_calls=True)

    def _scorable(self, ids: list[str]) -> dict[str, Earlier | str]:
        known, found = self._latest(drafts=False), dict[str, Stored | str]()
        for case_id in ids:
            latest = known.get(case_id)
            if not self._running.can_rescore:
                found[case_id] = f"A case of this {self._file.kind} has to run to be scored."
            elif latest is None or latest.stored is None:
                found[case_id] = "This case has not been run, so there is nothing to score."
            elif (
                latest.behaviour_changed
                or latest.result.needs == "run"
                or not latest.stored.has_evidence
            ):
                why = listed(latest.changes, 3) or "what it did is not stored"
                found[case_id] = f"The agent has to run again: {why}."
            else:
                found[case_id] = latest.stored
        return self._loaded(found)

    def _recorded(self, ids: list[str]) -> dict[str, Earlier | str]:
        file, source = self._file, self._selection.recording
        if not self._running.can_replay:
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

    def _reusable(self, ids: set[str]) -> dict[str, Earlier]:
        if not self._running.can_reuse:
            return {}
        present = self._results.present(self._file)
        try:
            rows = History(self._file.root).recordings(self._file.path)
            own = (each for each in rows if each.result.id in ids and present.can_reuse(each))
            loaded = self._loaded({each.result.id: each for each in own})
        except HistoryError:  # reading the latest results has said why
            return {}
        return {key: each for key, each in loaded.items() if isinstance(each, Earlier)}

    def _loaded(self, sources: dict[str, Stored | str]) -> dict[str, Earlier | str]:
        numbers = [each.number for each in sources.values() if not isinstance(each, str)]
        evidence = History(self._file.root).evidence(filter(None, numbers))

        present = self._results.present(self._file)
        places = {case.id: index for index, case in enumerate(self._file.cases)}

        def is_current(source: Stored) -> bool:
            is_replay = self._selection.origin == "replay"
            return is_replay and present.held(places[source.result.id], source).needs != "run"

        def load(source: Stored) -> Earlier | str:
            if kept := evidence.get(source.number or 0):
                return Earlier(kept, source.result, source.inputs, is_current(source))
            return "What the agent did is no longer stored, so it has to run again."

        return {key: each if isinstance(each, str) else load(each) for key, each in sources.items()}
