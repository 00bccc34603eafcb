"""What `evalset_lsp` exports. `docs/reference.md` describes it."""

import asyncio
import contextlib
import functools
import inspect
import logging
from collections.abc import Callable, Coroutine, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from evalset_lsp.analysis.applying import write
from evalset_lsp.analysis.managing import Catalogue
from evalset_lsp.api import importing, mutating
from evalset_lsp.api.baselines import read_baseline
from evalset_lsp.api.blocking import PrivateLoop
from evalset_lsp.api.findings import Problem, check_all, entries_in, in_order
from evalset_lsp.api.history import PastRuns
from evalset_lsp.api.project import UsageError, absolute, open_selected, open_workspace
from evalset_lsp.core.errors import RunError
from evalset_lsp.engine import mutation
from evalset_lsp.engine.engine import Engine
from evalset_lsp.engine.gate import Baseline
from evalset_lsp.engine.latest import Results
from evalset_lsp.engine.planning import Selection
from evalset_lsp.engine.session import Listener
from evalset_lsp.formats.interface.plan import ManageError
from evalset_lsp.results.compare import Comparison
from evalset_lsp.results.model import CaseResult, Run
from evalset_lsp.results.mutants import Mutants

logger = logging.getLogger("evalset_lsp")
_P = ParamSpec("_P")
_T = TypeVar("_T")
_ORIGIN = "Arguments"


def check(*paths: str | Path, fix: bool = False, **settings: Any) -> list[Problem]:
    """Check eval files, or every one found in folders; by default the working folder."""
    workspace = open_workspace(settings, _ORIGIN)
    entries = []
    for each in check_all(workspace, map(_existing, paths or ["."]), fix=fix):
        if each.not_fixed:
            logger.warning("Cannot fix %s: %s", each.path, each.not_fixed)
        entries += entries_in(each)
    return [entry.problem for entry in in_order(entries)]


def history(path: str | Path = ".", *, limit: int = 20) -> list[Run]:
    """The runs of a project, or of one of its files, newest first."""
    if limit < 1:
        raise UsageError("`limit` must be 1 or more.")
    return PastRuns(_existing(path)).newest(limit)


def compare(
    before: Run | str | Path | None = None,
    after: Run | str | Path | None = None,
    *,
    path: str | Path = ".",
) -> Comparison:
    """Each is a run, or its label, id or exported file. By default, the last two at `path`."""
    return PastRuns(_existing(path)).compare(before, after)


def import_cases(
    file: str | Path,
    set: str | Path,
    *,
    columns: Mapping[str, str] | None = None,
    encoding: str | None = None,
    path: str | Path = ".",
) -> list[str]:
    """Turn a spreadsheet's rows into cases of a set. Returns the ids of those added or changed."""
    catalogue = Catalogue(open_workspace({}, _ORIGIN), _existing(path))
    with _as_usage_error():
        into = catalogue.find_set(str(set))
        manager = catalogue.manager_of(into)
        write(plan := importing.plan(manager, into, absolute(file), columns or {}, encoding))
    for each in plan.notes:
        logger.warning("%s", each)
    return [entry.id or "" for entry in plan.entries]


@contextlib.contextmanager
def _as_usage_error() -> Iterator[None]:
    try:
        yield
    except ManageError as error:
        raise UsageError(str(error)) from None


class Runner:
    """`async with Runner() as runner` imports ADK once for all its runs, which take turns."""

    def __init__(self, *, reused: bool = True) -> None:
        self._engine = Engine(reused=reused)
        self._turn = asyncio.Lock()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.close()

    async def close(self) -> None:
        """End every process that it started."""
        await self._engine.close()

    def cancel(self) -> None:
        """Make the run that is under way return what has finished."""
        self._engine.cancel()

    async def run(
        self,
        /,
        *paths: str | Path,
        cases: Iterable[str] = (),
        failed: bool = False,
        outdated: bool = False,
        replay: bool | str | Path = False,
        with_effects: bool = False,
        cloud: bool = False,
        label: str | None = None,
        baseline: Run | str | Path | None = None,
        accept_weaker: bool = False,
        on_case: Callable[[CaseResult], object] | None = None,
        **settings: Any,
    ) -> Run:
        """Run eval sets, or every one found in folders. A case that fails raises nothing."""
        if outdated and (failed or replay):
            raise UsageError("`outdated` goes with neither `failed` nor `replay`.")
        if cloud and replay:
            raise UsageError("A cloud run cannot be replayed.")
        source = None if isinstance(replay, bool) else replay
        if source and (Path(source).exists() or Path(source).suffix):
            source = absolute(source)
        selection = Selection(
            _ids(cases),
            among="outdated" if outdated else "failed" if failed else "all",
            origin="replay" if replay else "run",
            recording=source,
            cloud=cloud,
            with_effects=with_effects and bool(replay),
        )
        held_to = _baseline(baseline, paths, accept_weaker)
        return await self._score(paths, selection, label, held_to, on_case, settings)

    async def rescore(
        self,
        /,
        *paths: str | Path,
        cases: Iterable[str] = (),
        failed: bool = False,
        offline: bool = False,
        label: str | None = None,
        baseline: Run | str | Path | None = None,
        accept_weaker: bool = False,
        on_case: Callable[[CaseResult], object] | None = None,
        **settings: Any,
    ) -> Run:
        """Score what the agent last did against today's expectations, without running it."""
        selection = Selection(
            _ids(cases),
            among="failed" if failed else "all",
            origin="rescore",
            mode="offline" if offline else "online",
        )
        held_to = _baseline(baseline, paths, accept_weaker)
        return await self._score(paths, selection, label, held_to, on_case, settings)

    async def mutate(
        self,
        /,
        *paths: str | Path,
        cases: Iterable[str] = (),
        judge: bool = False,
        fix: bool = False,
        **settings: Any,
    ) -> Mutants:
        """Score the last run's behaviour made wrong, to find what the suite would not notice."""

        async def announce(cost: str) -> bool:
            logger.info("%s", cost)
            return True

        async with self._turn:
            workspace, ids = open_workspace(settings, _ORIGIN), _ids(cases)
            files, named = open_selected(workspace, paths or ["."], ids)
            self._engine.results = Results(logger.warning, workspace)
            selection, may_ask = Selection(ids, named=named), announce if judge else None
            found = await mutation.mutate(self._engine, files, selection, _Logged(None), may_ask)
        if found.error and not found.tested:
            raise RunError(found.error)
        with _as_usage_error():
            anew = functools.partial(open_workspace, settings, _ORIGIN)
            for each in mutating.fix_on_disk(found, files, anew) if fix else ():
                logger.info("%s", each)
        return found.report

    async def _score(
        self,
        paths: Sequence[str | Path],
        selection: Selection,
        label: str | None,
        baseline: Baseline | None,
        on_case: Callable[[CaseResult], object] | None,
        settings: dict[str, Any],
    ) -> Run:
        async with self._turn:
            workspace = open_workspace(settings, _ORIGIN)
            files, named = open_selected(workspace, paths or ["."], selection.case_ids)
            selection = replace(selection, named=named)
            self._engine.results = Results(logger.warning, workspace)
            result = await self._engine.run(
                files, selection, _Logged(on_case), label=label, baseline=baseline
            )
        if result.state == "failed" and not result.cases:
            raise RunError(result.error)
        return result


class _Logged(Listener):
    def __init__(self, on_case: Callable[[CaseResult], object] | None) -> None:
        self._on_case = on_case

    def case_finished(self, result: CaseResult) -> None:
        # The run has been paid for, so a faulty callback must not end it.
        try:
            if self._on_case:
                self._on_case(result)
        except Exception:
            logger.exception("`on_case` raised")

    def output(self, text: str) -> None:
        logger.debug("%s", text.removesuffix("\n"))

    def notice(self, message: str) -> None:
        logger.info("%s", message)


def _blocking(
    method: Callable[Concatenate[Runner, _P], Coroutine[Any, Any, _T]],
) -> Callable[_P, _T]:
    """The method as a plain function, with a runner that lasts for one call."""

    def call(*arguments: _P.args, **options: _P.kwargs) -> _T:
        async def once() -> _T:
            async with Runner(reused=False) as own:
                return await method(own, *arguments, **options)

        with contextlib.closing(PrivateLoop()) as loop:
            return loop.run(once())

    functools.update_wrapper(call, method, ("__name__", "__doc__"))
    call.__qualname__ = call.__name__
    vars(call)["__signature__"] = inspect.signature(functools.partial(method, Runner()))
    return call


run = _blocking(Runner.run)
rescore = _blocking(Runner.rescore)
mutate = _blocking(Runner.mutate)


def _baseline(
    source: Run | str | Path | None, paths: Sequence[str | Path], accept_weaker: bool
) -> Baseline | None:
    if source is None and accept_weaker:
        raise UsageError("`accept_weaker` is for a run with a `baseline`.")
    if source is None:
        return None
    return read_baseline(source, paths or ["."], accept_weaker=accept_weaker)


def _ids(cases: Iterable[str]) -> tuple[str, ...]:
    return (cases,) if isinstance(cases, str) else tuple(cases)


def _existing(path: str | Path) -> Path:
    if not absolute(path).exists():
        raise UsageError(f"{path} does not exist.")
    return absolute(path)
