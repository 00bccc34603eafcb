"""Takes the snapshot of a dataset that a run needs, or says why there can be no run."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evalset_lsp.core.digest import digest
from evalset_lsp.core.errors import RunError
from evalset_lsp.core.markup import listed, quoted
from evalset_lsp.core.packages import installing
from evalset_lsp.core.project import installed_version
from evalset_lsp.core.settings import Settings
from evalset_lsp.document.ref import Ref
from evalset_lsp.document.spelling import snake
from evalset_lsp.formats.agents_cli.cases import CaseView
from evalset_lsp.formats.agents_cli.detection import MANIFEST
from evalset_lsp.formats.agents_cli.files import DatasetFile
from evalset_lsp.formats.agents_cli.rules.marks import unknown_thresholds
from evalset_lsp.formats.agents_cli.running.metrics import Metric, metrics_of
from evalset_lsp.formats.agents_cli.setup import PROGRAM, REQUIREMENTS, find_program
from evalset_lsp.formats.interface.job import Job, JudgeRequest, RunOptions
from evalset_lsp.formats.interface.running import Running, refuse_broken
from evalset_lsp.formats.interface.setup import Missing
from evalset_lsp.worker.credentials import is_secret

if TYPE_CHECKING:
    from evalset_lsp.formats.agents_cli.running.server import Server
    from evalset_lsp.formats.agents_cli.running.steps import DatasetSteps

# What the agent is sent, what a run leaves out, and what its result shows anyway.
_NO_DEMANDS = ("eval_case_id", "prompt", "agent_data", "responses", "reference")


class DatasetRunning(Running[DatasetFile]):
    def context_digest(self) -> str:
        config, settings = self.file.project.config, self.file.settings
        is_loadable = config.file is not None and config.file.document.is_valid()
        listed = config.ref.key("metrics_to_run").value
        metrics = [each.digest for each in self.metrics]
        return digest([is_loadable, listed, metrics, settings.threshold, settings.thresholds])

    @cached_property
    def setup_digest(self) -> str:
        folder = os.path.relpath(self.file.project.agent_folder, self.file.root)
        # A new token is no new agent. The digests are too short to confirm a guess.
        headers = [digest(each)[:8] for each in self._headers if not is_secret(each[0])]
        settings = self.file.settings
        limit = [settings.max_repeats] if settings.max_repeats != Settings.max_repeats else []
        return digest([Path(folder).as_posix(), settings.server_url, *headers, *limit])

    def asked(self, case: Ref) -> Any:
        """All of `agent_data`, since a stored trace holds that as it was."""
        view = CaseView(case)
        return [view.prompt.value, view.data.value]

    def judge_requests(self, index: int) -> list[JudgeRequest]:
        judges = (metric for metric in self.metrics if metric.asks_a_model)
        return [JudgeRequest(each.key(self.case_digest(index))) for each in judges]

    def expects(self, index: int) -> dict[str, Any]:
        given = {snake(each.name): each.value for each in self.file.case(index).members()}
        read = (
            k for k in given if k == "rubric_groups" or any(m.may_read(k) for m in self.metrics)
        )
        return {quoted(key): given[key] for key in read if given[key] and key not in _NO_DEMANDS}

    def conditions(self, index: int) -> dict[str, str]:
        folder = Path(os.path.relpath(self.file.project.agent_folder, self.file.root))
        return {
            "the agent": folder.as_posix(),
            "the setting `server_url`": "a server" if self.file.settings.server_url else "none",
        }

    @cached_property
    def definitions(self) -> dict[str, str]:
        return {each.name: digest(each.code) if each.code else each.digest for each in self.metrics}

    @property
    def env_folder(self) -> Path:
        return self.file.project.agent_folder

    @property
    def secrets(self) -> list[tuple[str, str]]:
        """With their pieces, since a server may quote a token without "Bearer", or one cookie."""
        pieces = ((name, [value, *re.split(r"[ ;,=]+", value)]) for name, value in self._headers)
        return [(name, each) for name, values in pieces for each in values]

    @property
    def _headers(self) -> list[tuple[str, str]]:
        pairs = (each.partition(":") for each in self.file.settings.headers)
        return [(name, value.strip()) for name, _, value in pairs]

    @cached_property
    def metrics(self) -> tuple[Metric, ...]:
        return metrics_of(self.file.files, self.file.project.config)

    def job(self, options: RunOptions) -> Job:
        return self._job(options, is_graded=True)[0]

    def ungraded_job(self, options: RunOptions) -> tuple[Job, DatasetSteps]:
        """It needs no config."""
        return self._job(options, is_graded=False)

    def _job(self, options: RunOptions, *, is_graded: bool) -> tuple[Job, DatasetSteps]:
        from evalset_lsp.formats.agents_cli.running.results import Reader
        from evalset_lsp.formats.agents_cli.running.steps import DatasetSteps

        file, settings = self.file, self.file.settings
        _require_usual_run(file, options)
        cases = self.planned_cases(options.case_ids)
        written = _written(file, [case.id for case in cases])
        if is_graded:
            _require_config(file)
        server, program = _server(file), _program(file)
        steps = DatasetSteps(
            program=program,
            server=server,
            written=written,
            reader=Reader(self.metrics, settings),
            settings=settings,
            repeat=options.repeat or self.repetitions,
            mode=options.mode,
        )
        version = installed_version(file.files, program.resolve(), "google_agents_cli")
        job = self.job_with(
            steps,
            cases,
            options,
            runner=f"{PROGRAM} {version}" if version else PROGRAM,
            notices=tuple(_notices(file, [k for k, c in written.items() if c.get("responses")])),
        )
        return job, steps


def eval_run_command(file: DatasetFile, case_ids: Sequence[str]) -> str:
    """To be run from `file.root`."""
    from evalset_lsp.processes.programs import command_line

    project = file.project
    if len(file.running.selected(case_ids)) < len(file.cases):
        raise RunError("agents-cli has no flag that selects cases. Ask for the whole dataset's.")
    words = [PROGRAM, "eval", "run", "--dataset", os.path.relpath(file.path, project.root)]
    if project.config.path:
        words += ["--config", os.path.relpath(project.config.path, project.root)]
    if file.settings.qps:
        words.append(f"--qps={file.settings.qps:g}")
    return command_line(words, project.root, file.root)


def _require_usual_run(file: DatasetFile, options: RunOptions) -> None:
    if options.cloud:
        raise RunError("A dataset runs on this machine. Only UiPath sets have cloud runs.")
    if options.debug_port:
        raise RunError(
            "A dataset cannot be debugged from here. Start the agent's server in a debugger, and "
            "name it in the `server_url` setting."
        )
    if file.settings.mock_tools and options.origin != "rescore":
        raise RunError(
            "agents-cli cannot mock tools, so those in `mock_tools` would run. Convert the dataset "
            "to an evalset, or give it `mock_tools = []` under `sets`."
        )
    if file.settings.model and options.origin != "rescore":
        raise RunError(
            "agents-cli runs the agent's own model, so `model` cannot replace it. Convert the "
            "dataset to an evalset, or change the model in the agent."
        )
    refuse_broken(file.path, file.document)
    if not file.cases:
        raise RunError(f'{file.path.name} has no case under "eval_cases", so nothing can run.')


def _written(file: DatasetFile, case_ids: Sequence[str]) -> dict[str, Any]:
    from evalset_lsp.processes.programs import refuse_repeated

    refuse_repeated(case_ids)
    values = {case.id: file.case(index).value for index, case in enumerate(file.cases)}
    if odd := [each for each in case_ids if not isinstance(values[each], dict)]:
        raise RunError(f"{len(odd)} of the cases are no objects, so agents-cli refuses the file.")
    return {each: values[each] for each in case_ids}


def _program(file: DatasetFile) -> Path:
    found = find_program(file.settings.agents_cli, file.interpreter)
    if isinstance(found, Missing):
        raise RunError(f"{found.problem} {found.step}")
    return found


def _server(file: DatasetFile) -> Server:
    from evalset_lsp.formats.agents_cli.running.server import Server

    project, url = file.project, file.settings.server_url
    if project.manifest is None:
        raise RunError(
            f"There is no {MANIFEST} above {file.path.name}, so agents-cli finds no project. "
            "Create one in the project's root, with `agent_directory: FOLDER`."
        )
    names = file.files.listing(project.agent_folder).files
    if not url and not any(name.endswith(".py") or name == "root_agent.yaml" for name in names):
        raise RunError(
            f"There is no Python agent in {project.agent_folder}. Correct `agent_directory` in "
            f"{project.manifest.name}, or start the agent's server and set `server_url`."
        )
    steps = installing(file.files, file.root, file.settings.python, *REQUIREMENTS)
    return Server(
        project.root,
        project.agent_folder,
        file.interpreter,
        url,
        str(steps),
        file.settings.max_repeats,
    )


def _require_config(file: DatasetFile) -> None:
    """What can be said at once. agents-cli itself is asked before the agent runs."""
    config = file.project.config
    if config.path is None:
        raise RunError(
            "There is no config, so nothing could be graded. Create tests/eval/eval_config.yaml "
            "with `metrics_to_run`, or name one in the `config` setting."
        )
    if config.file is None:
        raise RunError(f"Cannot read {config.path}.")
    refuse_broken(config.path, config.file.document)
    name, custom = config.path.name, config.ref.key("custom_metrics")
    if not config.listed or len(config.listed) < len(config.ref.key("metrics_to_run").items()):
        raise RunError(f"`metrics_to_run` in {name} must be a list of one or more names.")
    if custom.present and custom.value != [e.value for e in custom.items() if e.is_object]:
        raise RunError(f"`custom_metrics` in {name} must be a list of definitions.")
    for metric in config.metrics:
        if metric.code_path and metric.code(file.files) is None:
            raise RunError(f"Cannot read {metric.code_path}, the code of {quoted(metric.name)}.")
    lowered, uses = Counter(metric.name.lower() for metric in config.metrics).most_common(1)[0]
    if uses > 1:
        raise RunError(
            f"agents-cli reports {uses} metrics of {name} as {quoted(lowered)}, and keeps one "
            "score. Rename them."
        )
    for finding in unknown_thresholds(file.source, config):
        raise RunError(finding.message)


def _notices(file: DatasetFile, answered: Sequence[str]) -> Iterator[str]:
    if answered:
        yield (
            f'The "responses" of {listed(map(quoted, answered))} are left out. Run by itself, '
            "agents-cli would grade those in place of the agent's new answer."
        )
    if file.settings.agent not in (None, file.project.agent_folder):
        yield "The `agent` setting is not used: agents-cli takes the agent from its manifest."
