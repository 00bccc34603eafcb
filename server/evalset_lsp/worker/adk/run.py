"""One request, in a process that has imported ADK but none of the user's code."""

import asyncio
import contextlib
import functools
import importlib
import itertools
import os
import sys
import threading
import time
from collections.abc import Coroutine, Iterator
from pathlib import Path
from typing import Any

from google.adk.agents import BaseAgent

from ..disclosing import watch_secrets
from ..errors import RefusedError, describe, traceback_text
from ..observing import Observer
from ..protocol import Behaviour, CaseReport, Channel, Request, Role
from ..redaction import Redactor
from . import (
    identity,
    internals,
    logs,
    mocking,
    models,
    offline,
    other_model,
    registry,
    retries,
    saving,
    tree,
)
from .call_log import CallLog, JudgeLog, Replay
from .declarations import Declarations
from .evaluation import Evaluation
from .inputs import chosen_agent, load_agent, load_config, load_eval_set
from .reuse import ProjectText, Reuse
from .state_secrets import watch_state
from .talk import talk
from .tool_names import require_tools

_DEBUGGER_POLL_SECONDS = 0.02


class _ImportFailedError(Exception):
    """Its cause is what the project raised."""


def run(request: Request, channel: Channel) -> None:
    _enter_project(request)
    work = _Work(request, channel)
    try:
        work.carry_out()
    except RefusedError as error:
        channel.send("refused", text=str(error))
    except _ImportFailedError as error:
        assert error.__cause__
        print(traceback_text(error.__cause__), file=sys.stderr)
        work.report_observed()
        channel.send("import_failed", error=describe(error.__cause__))


def rescore_in_place(request: Request, channel: Channel) -> None:
    try:
        work = _Work(request, channel)
        with registry.restored():
            reports = work.score_without_project()
        for report in reports.values():
            channel.send("case", report=report)
    except Exception as error:
        channel.send("refused", text=describe(error)["text"])


def _enter_project(request: Request) -> None:
    os.chdir(request.root)
    sys.path[:0] = _import_roots(Path(request.root), Path(request.agent))
    importlib.invalidate_caches()
    if numpy_random := sys.modules.get("numpy.random"):
        numpy_random.seed()  # or every fork would draw the same numbers
    logs.show_warnings()
    identity.note_environment()
    watch_secrets()
    watch_state()


def _import_roots(root: Path, agent: Path) -> list[str]:
    """Enough to import a project that is not installed, whose agent may lie deep in a package."""
    above_packages = next(
        (each for each in agent.parents if not (each / "__init__.py").exists()), root
    )
    folders = dict.fromkeys([root, agent.parent, above_packages, root / "src"])
    return [str(folder) for folder in folders if folder.is_dir()]


class _Work:
    def __init__(self, request: Request, channel: Channel) -> None:
        self._request = request
        self._channel = channel
        self._agent = Path(request.agent)
        self._meter = models.Meter(request.max_calls, self._report_spent)
        self._observer: Observer | None = None
        self._reported: object = None  # the extent of what the server knows to be observed
        self._agents_modules: set[str] = set()
        self._declarations: Declarations | None = None

    @functools.cached_property
    def config(self) -> Any:
        return load_config(self._request.config_text)

    @functools.cached_property
    def _eval_set(self) -> Any:
        return load_eval_set(self._request.text, Path(self._request.file).stem)

    @functools.cached_property
    def _project_text(self) -> ProjectText:
        assert self._observer
        return ProjectText(self._observer)

    def carry_out(self) -> None:
        request = self._request
        if request.task == "inspect":
            _complete(self._inspect(Declarations(*self._import_project())))
            return
        _ = self._eval_set, self.config  # a refusal should not wait for the agent's imports
        retries.watch(lambda text: self._channel.send("retrying", text=text))
        if request.task == "replay":
            self._check_recording()
        if request.task in ("run", "replay"):
            self._run_agent()
        elif request.task == "talk":
            _complete(self._talk(*self._import_to_run()))
        else:
            self._rescore()
        self.report_observed()
        if self._meter.stop:
            self._channel.send("stopped", text=self._meter.stop)

    async def _inspect(self, declarations: Declarations) -> None:
        problems = await declarations.ask(self._agent.name)
        self._channel.send("declared", agents=declarations.agents(self._read()), problems=problems)
        self.report_observed()

    async def _talk(self, root_agent: Any, app: Any) -> None:
        await require_tools(root_agent, mocking.named_in(self._request))
        self._report(await talk(self._evaluation(root_agent, app), self._request, self._channel))

    def _run_agent(self) -> None:
        request = self._request
        root_agent, app = self._import_to_run()
        with _refusing():
            manager = internals.results_manager(self._agent.parent, request.eval_storage_uri)
        evaluation = self._evaluation(root_agent, app)

        def repeats(case_id: str) -> int:
            is_recorded = request.task == "replay" and case_id in request.recorded
            return len(request.recorded[case_id]) if is_recorded else evaluation.repeat

        async def run_cases() -> None:
            await require_tools(root_agent, mocking.named_in(request))
            await evaluation.each(request.case_ids, run_case)

        async def run_case(case_id: str) -> None:
            progress = functools.partial(self._channel.send, "progress", id=case_id)
            plays = [self._play(evaluation.cases[case_id], n) for n in range(repeats(case_id))]
            keep = functools.partial(self._report_generated, case_id)
            step = functools.partial(self._channel.send, "step", id=case_id)
            among = len(request.case_ids)
            self._report(await evaluation.run_case(case_id, among, plays, progress, keep, step))

        _complete(self._showing_life(run_cases()))
        try:
            if evaluation.results and request.task == "run":
                summaries = evaluation.summaries()
                saving.save(manager, self._agent, evaluation.results, request.secrets, summaries)
        except Exception as error:
            cause = describe(error)["text"]
            self._notice(f"`adk web` will not show this run, as saving failed: {cause}")

    async def _showing_life(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        while not task.done():
            self._channel.send("alive")
            await asyncio.wait([task], timeout=1)
        task.result()

    def _check_recording(self) -> None:
        for case_id, repetitions in self._request.recorded.items():
            lists = (each["behaviour"]["exchanges"] + each["answers"] for each in repetitions)
            try:
                for exchange in itertools.chain(*lists):
                    for response in exchange["responses"]:
                        models.response_from(response)
            except ValueError as error:
                cause = " ".join(str(error).splitlines()[1:3]).partition(" [type=")[0]
                raise RefusedError(
                    f"This ADK cannot read an answer recorded for {case_id} "
                    f"({' '.join(cause.split())}). Record the run again."
                ) from error

    def _play(self, case: Any, repetition: int) -> tuple[CallLog, mocking.Mocker]:
        request = self._request
        mocker = mocking.Mocker.of(request, case.eval_id, repetition)
        if repetition >= len(repetitions := request.recorded.get(case.eval_id, [])):
            return CallLog(), mocker
        recorded = repetitions[repetition]
        text, redactor = case.model_dump_json(), Redactor(request.secrets)
        if request.task == "run":
            return Reuse(recorded, text, redactor, mocker.new_ids, self._project_text), mocker
        stored = [*recorded["behaviour"]["exchanges"], *recorded["answers"]]
        return Replay(stored, text, redactor, mocker.new_ids), mocker

    def _rescore(self) -> None:
        request, left = self._request, list(self._request.case_ids)
        may_ask = request.task == "rescore"
        for case_id, report in (
            {} if request.needs_project else self.score_without_project()
        ).items():
            if not (may_ask and any(each["unanswered"] for each in report["attempts"])):
                self._report(report)
                left.remove(case_id)
        if not left:
            return
        self._import_project()  # it may register a judge or a metric
        if not may_ask:
            # The project's own metric may call out for other things than a judge. So it is kept
            # in only where it would do so for each of hundreds of mutants.
            offline.keep_in(lambda name: request.is_apart or registry.is_adks(name, self.config))
        evaluation = self._evaluation(BaseAgent(name="not_run"), None)

        async def score_case(case_id: str) -> None:
            self._channel.send("progress", id=case_id)
            self._report(await self._score(evaluation, case_id, may_ask))

        _complete(evaluation.each(left, score_case))

    def score_without_project(self) -> dict[str, CaseReport]:
        evaluation = self._evaluation(BaseAgent(name="not_run"), None)

        async def score() -> dict[str, CaseReport]:
            ids = self._request.case_ids
            return {each: await self._score(evaluation, each, may_ask=False) for each in ids}

        with models.without_models():
            return asyncio.run(score())

    async def _score(self, evaluation: Evaluation, case_id: str, may_ask: bool) -> CaseReport:
        recorded = self._request.recorded[case_id]
        if self._request.is_apart:
            return await self._score_apart(evaluation, case_id, may_ask)
        stored = [(each["behaviour"], JudgeLog(each["answers"], may_ask)) for each in recorded]
        return await evaluation.score_case(case_id, stored)

    async def _score_apart(self, evaluation: Evaluation, case_id: str, may_ask: bool) -> CaseReport:
        """The report leaves out all that the server has sent."""
        recorded, attempts = self._request.recorded[case_id], []
        for each in recorded:
            stored = [(each["behaviour"], JudgeLog(recorded[0]["answers"], may_ask))]
            report = await evaluation.score_case(case_id, stored, is_combined=False)
            (attempt,) = report["attempts"]
            del attempt["behaviour"], attempt["spare_answers"]
            attempt["answers"] = attempt["answers"] if may_ask else []
            attempts.append(attempt)
            if may_ask:
                self._channel.send("progress", id=case_id)
        report["attempts"] = attempts
        return report

    def _import_to_run(self) -> tuple[Any, Any]:
        root_agent, app = self._import_project()
        if self._request.model:
            other_model.use(self._request.model, list(tree.nodes(root_agent)))
        self._declarations = Declarations(root_agent, app)
        return chosen_agent(root_agent, self._request.agent_name), app

    def _import_project(self) -> tuple[Any, Any]:
        request = self._request
        if request.debug_port:
            _attach_debugger(request.debug_port)
            self._stop_with_debugger()
        is_sending = request.task in ("run", "talk", "rescore")
        call_log = CallLog() if is_sending else Replay([], "", Redactor({}))
        models.set_default_caller(models.Caller(self._meter, call_log))
        mocking.guard(request)
        self._observer = Observer(request.root).start()
        try:
            return load_agent(self._agent, self._notice)
        except (Exception, SystemExit) as error:
            raise _ImportFailedError from error
        finally:
            self._agents_modules = self._read()

    def _read(self) -> set[str]:
        return set(self._observer.observed()["paths"]["content"]) if self._observer else set()

    def _evaluation(self, root_agent: Any, app: Any) -> Evaluation:
        request = self._request
        with _refusing():
            return Evaluation(
                self._agent.name,
                root_agent,
                app,
                self._eval_set,
                self.config,
                request.repeat,
                request.parallelism,
                self._meter,
                request.max_repeats,
            )

    def report_observed(self) -> None:
        if self._observer is None:
            return
        self._reported = self._observer.extent
        functions = registry.custom_functions(self.config).values()
        modules = (sys.modules.get(each.rpartition(".")[0]) for each in functions)
        files = {getattr(module, "__file__", None) for module in modules}
        metric_files = [each for each in files - self._agents_modules if each]
        self._channel.send(
            "observed", observed=self._observer.observed(), metric_files=metric_files
        )

    def _report_newly_observed(self) -> None:
        if self._observer and self._observer.extent != self._reported:
            self.report_observed()

    def _report_generated(self, case_id: str, behaviours: list[Behaviour]) -> None:
        self._report_newly_observed()
        self._channel.send("generated", id=case_id, behaviours=behaviours)

    def _report(self, report: CaseReport) -> None:
        self._report_newly_observed()
        if self._declarations and self._declarations.note(report):
            self._channel.send("declared", agents=self._declarations.agents(self._read()))
        self._channel.send("case", report=report)

    def _report_spent(self, role: Role, calls: int, tokens: int) -> None:
        if calls or tokens:
            self._channel.send("spent", role=role, calls=calls, tokens=tokens)

    def _notice(self, text: str) -> None:
        self._channel.send("notice", text=text)

    def _stop_with_debugger(self) -> None:
        """A debugger that leaves resumes the agent, which would go on calling tools and models."""
        import debugpy

        def watch() -> None:
            while debugpy.is_client_connected():
                time.sleep(_DEBUGGER_POLL_SECONDS)
            self._meter.limit = 0
            self._channel.send("debugger_left")

        watcher = threading.Thread(target=watch, daemon=True)
        # Or it would stand still with the others at a breakpoint.
        vars(watcher).update(pydev_do_not_trace=True, is_pydev_daemon_thread=True)
        watcher.start()


@contextlib.contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except RefusedError:
        raise
    except Exception as error:
        raise RefusedError(f"ADK cannot start this run: {describe(error)['text']}") from error


def _complete(work: Coroutine[Any, Any, None]) -> None:
    """As `asyncio.run`, except that `sys.exit` in one task ends only that task."""
    loop = asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    task = loop.create_task(work)
    while not task.done():
        with contextlib.suppress(SystemExit):
            loop.run_until_complete(task)
    task.result()


def _attach_debugger(port: int) -> None:
    os.environ.setdefault("PYDEVD_DISABLE_FILE_VALIDATION", "1")
    try:
        import debugpy
    except ImportError as error:
        raise RefusedError(
            f"Debugging needs debugpy. Install it for {sys.executable}, with the project's "
            "package manager."
        ) from error
    try:
        debugpy.connect(("127.0.0.1", port))
    except OSError as error:
        raise RefusedError(
            f"No debugger listens on port {port}. Start the debugger, then the run."
        ) from error
    debugpy.wait_for_client()
