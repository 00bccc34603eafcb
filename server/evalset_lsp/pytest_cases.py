"""Eval sets as pytest's files, and their cases as its tests."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any, NoReturn

import pytest

from evalset_lsp.api.baselines import read_baseline
from evalset_lsp.api.batch import Batch
from evalset_lsp.api.blocking import PrivateLoop
from evalset_lsp.api.findings import refusals
from evalset_lsp.api.project import open_workspace, set_at
from evalset_lsp.core.configuration import parse_layer
from evalset_lsp.core.errors import HistoryError, RunError
from evalset_lsp.core.markup import counted, printable, without_commands
from evalset_lsp.engine.engine import Engine
from evalset_lsp.engine.gate import Baseline
from evalset_lsp.engine.latest import Results
from evalset_lsp.engine.planning import Selection, empty_set_message, plan
from evalset_lsp.formats.interface.evalfile import EvalFile
from evalset_lsp.reports.wording import gate_lines
from evalset_lsp.results.failures import failures
from evalset_lsp.results.labels import outcome_labels
from evalset_lsp.results.model import CaseResult, Gate, Run

_OPTION = "--evalset-setting"
# Whether a test with one of these runs is known only when its turn comes.
_DOUBTFUL_MARKS = ("skip", "skipif", "xfail")


class Evalsets:
    """The first case's turn starts one run of all selected cases, and each test awaits its own."""

    def __init__(self, config: pytest.Config) -> None:
        settings = dict(map(_setting, config.getoption("evalset_setting")))
        if complaints := parse_layer(settings, Path.cwd(), _OPTION).complaints:
            raise pytest.UsageError(*complaints)
        self.workspace = open_workspace(settings, _OPTION)
        self._label: str | None = config.getoption("evalset_label")
        # A worker of pytest-xdist collects every test, and does not know which it will be given.
        self._is_shared = hasattr(config, "workerinput")
        self._notices: list[str] = []
        self.engine = Engine(Results(self._notices.append, self.workspace), reused=self._is_shared)
        self._unstarted: list[EvalCase] = []
        self._awaited: dict[EvalCase, Batch] = {}
        self._loop = PrivateLoop()
        self._runs: list[Run] = []
        self._baseline = _baseline(config)
        self._sets: list[EvalFile] = []
        self._gated: Batch | None = None

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> EvalSet | None:
        if file_path.suffix != ".json":
            return None
        found: EvalFile | RunError | None
        try:
            found = set_at(self.workspace, file_path, is_named=parent.session.isinitpath(file_path))
        except RunError as error:
            found = error
        if isinstance(found, EvalFile):
            self._sets.append(found)
        return (
            EvalSet.from_parent(parent, path=file_path, found=found, plugin=self) if found else None
        )

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        # Last, so that no other test patches the environment or the files under the run.
        session.items.sort(key=lambda item: isinstance(item, EvalCase))
        cases = [item for item in session.items if isinstance(item, EvalCase)]
        if not self._is_shared:
            self._unstarted = [
                c for c in cases if not any(map(c.get_closest_marker, _DOUBTFUL_MARKS))
            ]
        if self._baseline:
            # Only now, so that no selection of tests leaves it out.
            session.items.append(GateTest.from_parent(session, name="gate", plugin=self))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if isinstance(item, EvalCase) and report.when == "call" and item.result:
            report.duration = item.result.seconds or report.duration
        return report

    def pytest_sessionfinish(self) -> None:
        self._loop.run(self.engine.close())
        self._loop.close()

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        lines = [*self._notices, *(notice for run in self._runs for notice in run.notices)]
        for run in self._runs:
            spent = f", {counted(run.usage.calls, 'model call')}" if run.usage.calls else ""
            lines.append(f"run {run.run_id} {run.state.replace('_', ' ')}{spent}")
            if run.gate and run.gate.passed:  # or else its test has said it all
                lines += gate_lines(run, run.gate)
        for line in dict.fromkeys(lines):
            terminalreporter.write_line(f"evalset-lsp: {_for_console(line)}")

    def result_of(self, case: EvalCase) -> CaseResult:
        """Raises `RunError`."""
        if case not in self._awaited:
            self._plan(case)
        batch = self._awaited.pop(case)
        try:
            return self._loop.run(batch.take(case.file, case.name))
        finally:
            case.add_report_section("call", "stderr", _for_console(batch.take_output()))

    def gate_over(self, result: CaseResult) -> Gate | None:
        run = self._gated.run if self._gated else None
        return run.gate if run and any(each is result for each in run.cases) else None

    def gated_run(self) -> Run:
        """Raises `RunError`."""
        if self._gated is None and self._unstarted:
            self._plan(self._unstarted[0])
        if self._gated is None:
            raise RunError("No case was run, so nothing was held to the baseline.")
        return self._loop.run(self._gated.ended())

    def _plan(self, first: EvalCase) -> None:
        is_main = first in self._unstarted
        cases, baseline = (self._unstarted, self._baseline) if is_main else ([first], None)
        ids: dict[EvalFile, list[str]] = {file: [] for file in self._sets}
        for case in cases:
            ids.setdefault(case.file, []).append(case.name)
        batch = Batch(self.engine, ids, self._label, baseline)
        self._gated = batch if baseline else self._gated
        self._runs.append(batch.run)
        self._awaited |= dict.fromkeys(cases, batch)
        self._unstarted = [case for case in self._unstarted if case not in self._awaited]


class EvalSet(pytest.File):
    def __init__(self, *, found: EvalFile | RunError, plugin: Evalsets, **node: Any) -> None:
        super().__init__(**node)
        self._found, self._plugin = found, plugin

    def collect(self) -> Iterator[pytest.Item]:
        file = self._found
        if isinstance(file, RunError):
            raise self.CollectError(_for_console(str(file)))
        if file.is_empty_set:
            # An error in collecting would keep the other sets from running.
            empty = EmptySet.from_parent(self, name="has_cases")
            empty.add_marker("evalset")
            yield empty
            return
        try:
            plan(self._plugin.engine.results, [file], Selection())
        except RunError as error:
            raise self.CollectError(_for_console(str(error))) from None
        if refused := refusals(file):
            lines = (f"{self.path.name}:{each.line}: {each.message}" for each in refused)
            raise self.CollectError(_for_console("\n".join(lines)))
        for index, case in enumerate(file.cases):
            start, _ = file.document.locate(file.case_path(index) + case.id_path, "value")[0]
            line = file.document.lines.position(start).line
            if case.id is None:
                raise self.CollectError(f"{self.path.name}:{line + 1}: This case has no id.")
            item = EvalCase.from_parent(
                self, name=case.id, file=file, line=line, plugin=self._plugin
            )
            item.add_marker("evalset")
            item.extra_keyword_matches.update(filter(None, [case.name]))
            yield item


class EmptySet(pytest.Item):
    def runtest(self) -> None:
        _fail(empty_set_message(self.path))

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.path.name


class EvalCase(pytest.Item):
    def __init__(self, *, file: EvalFile, line: int, plugin: Evalsets, **node: Any) -> None:
        super().__init__(**node)
        self.file, self._line, self._plugin = file, line, plugin
        self.result: CaseResult | None = None

    def runtest(self) -> None:
        try:
            self.result = self._plugin.result_of(self)
        except RunError as error:
            _fail(str(error))
        if gate := self._plugin.gate_over(self.result):
            self._follow(gate, self.result)
        elif not self.result.succeeded:
            _fail(_explanation(self.result))

    @staticmethod
    def _follow(gate: Gate, result: CaseResult) -> None:
        for found in (
            each for each in gate.cases if (each.file, each.id) == (result.file, result.id)
        ):
            text = f"{found.finding.capitalize()}: {found.detail}"
            if found in gate.failing:
                _fail(text)
            if found.finding == "known failure":
                pytest.xfail(_for_console(text))

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, self._line, f"{self.path.name}::{self.name}"


class GateTest(pytest.Item):
    """Fails whenever the gate does, which may be for no case that is still there."""

    def __init__(self, *, plugin: Evalsets, **node: Any) -> None:
        super().__init__(nodeid="evalset-lsp::gate", **node)
        self._plugin = plugin

    def runtest(self) -> None:
        try:
            run = self._plugin.gated_run()
        except RunError as error:
            _fail(str(error))
        if run.gate and not run.gate.passed:
            lines = gate_lines(run, run.gate, "--evalset-accept-weaker")
            _fail("\n".join([*lines, *filter(None, [run.error])]))

    def reportinfo(self) -> tuple[Path, None, str]:
        return self.path, None, "the gate"


def _baseline(config: pytest.Config) -> Baseline | None:
    source, accept_weaker = map(config.getoption, ("evalset_baseline", "evalset_accept_weaker"))
    if source is None and accept_weaker:
        raise pytest.UsageError("--evalset-accept-weaker is for a run with --evalset-baseline.")
    if source is None:
        return None
    if config.getoption("numprocesses", None):
        raise pytest.UsageError("A gate needs all cases in one process. Add `-n 0`.")
    try:
        return read_baseline(source, config.args, accept_weaker=accept_weaker)
    except HistoryError as error:
        raise pytest.UsageError(_for_console(str(error))) from None


def _explanation(result: CaseResult) -> str:
    lines = [failure.located_message for failure in failures(result)]
    lines[0] = f"{result.status}: {lines[0]}" if result.status != "failed" else lines[0]
    if result.error_at:
        lines.append(f"Raised at {result.error_at.path}:{result.error_at.line}")
    return "\n".join([*lines, *outcome_labels(result)])


def _fail(message: str) -> NoReturn:
    # Not chained to an error of ours, which pytest would print too.
    raise pytest.fail.Exception(_for_console(message), pytrace=False) from None


def _for_console(text: str) -> str:
    return without_commands(printable(text))


def _setting(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise pytest.UsageError(f"{_OPTION} takes NAME=VALUE.")
    return name, value
