"""Takes the snapshot of a set that a local run needs, or says why there can be no run."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from evalset_lsp.core.audience import worded
from evalset_lsp.core.digest import digest
from evalset_lsp.core.errors import RunError
from evalset_lsp.core.findings import did_you_mean
from evalset_lsp.core.markup import quoted
from evalset_lsp.core.project import find_interpreter, installed_version
from evalset_lsp.document.ref import Ref
from evalset_lsp.document.spelling import nearest
from evalset_lsp.formats.interface.job import Job, RunOptions
from evalset_lsp.formats.interface.running import Running, refuse_broken
from evalset_lsp.formats.uipath.agent import (
    agent_digest,
    is_low_code_agent,
    runnable_names,
)
from evalset_lsp.formats.uipath.files.evalset import SetFile
from evalset_lsp.formats.uipath.keys import loaded_id, member
from evalset_lsp.formats.uipath.project import CUSTOM_PREFIX, Evaluator, custom_code
from evalset_lsp.formats.uipath.running import evidence
from evalset_lsp.formats.uipath.running.job import LocalJob
from evalset_lsp.formats.uipath.running.rescoring import RescoreJob
from evalset_lsp.formats.uipath.running.results import Reader
from evalset_lsp.processes.programs import command_line, refuse_repeated

if TYPE_CHECKING:
    pass


_RUN_OPTIONS = ("version", "modelSettings", "agentMemoryEnabled", "agentMemorySettings")


def local_job(file: SetFile, options: RunOptions) -> LocalJob:
    if file.is_flow:
        raise RunError("This set belongs to a Maestro flow, which `uip maestro flow eval` runs.")
    entry_point = _entry_point(file)
    cases = file.running.planned_cases(options)
    refuse_repeated(loaded_id(case.id) for case in cases)
    for evaluator in file.evaluators:
        refuse_broken(evaluator.path, evaluator.file.document)
    python = find_interpreter(file.files, file.project.root, file.settings.python)
    version = installed_version(file.files, python, "uipath")
    return (RescoreJob if options.origin == "rescore" else LocalJob)(
        file=file.path,
        root=file.root,
        cases=cases,
        context_digest=file.running.context_digest(),
        runner=f"uipath {version}" if version else "uipath",
        project=file.project,
        text=file.document.text,
        evaluators={each.path.name: _portable_text(file, each) for each in file.evaluators},
        reader=Reader(
            file.project.root,
            file.scoring,
            file.schema.root.at({}, file.case_path(0)),
            file.settings.threshold,
        ),
        entry_point=entry_point,
        python=python,
        settings=file.settings,
        options=options,
        scoring_digest=SetRunning(file).scoring_digest(),
        custom_code={
            each.id: (code, digest(file.files.saved_bytes(code).hex()))
            for each in file.scoring.evaluators
            if (code := custom_code(file.files, file.project, each))
        },
    )


def uipath_eval_command(file: SetFile, case_ids: Sequence[str]) -> str:
    """To be run from `file.root`."""
    job = local_job(file, RunOptions(tuple(case_ids)))
    root, words = file.project.root, ["uipath", "eval", "--no-report"]
    if len(job.cases) < len(job.written):
        words.append(f"--eval-ids={json.dumps([c.id for c in job.cases], ensure_ascii=False)}")
    if file.settings.parallelism:
        words.append(f"--workers={file.settings.parallelism}")
    targets = [job.entry_point, os.path.relpath(file.path, root)]
    words += ["--", *targets] if any(each.startswith("-") for each in targets) else targets
    return command_line(words, root, file.root)


def _entry_point(file: SetFile) -> str:
    """Empty where only UiPath can tell, as with a framework whose manifest we do not read."""
    root, setting = file.project.root, file.settings.entrypoint
    names = runnable_names(file.files, root)
    if setting:
        if names and setting not in names and (guess := nearest(setting, names)):
            raise RunError(f"There is no entry point {quoted(setting)}.{did_you_mean(guess)}")
        return setting
    if is_low_code_agent(file.files, root):
        raise RunError(
            "`uipath eval` cannot run a low-code agent, since agent.json is no code. "
            + worded(
                shell="Run the set in the cloud: `evalset-lsp run --cloud`.",
                editor='Use "Run in the cloud", above the set.',
            )
        )
    if file.entry_point and file.entry_point.name in names:
        return file.entry_point.name
    if names:
        raise RunError(
            f"The project has several entry points ({', '.join(names[:8])}). "
            'Name one in the "entrypoint" setting'
            + worded(shell=", or with --entrypoint.", editor=".")
        )
    return ""


def _portable_text(file: SetFile, evaluator: Evaluator) -> str:
    """The run reads a copy, from which a custom evaluator must still find its code."""
    code = custom_code(file.files, file.project, evaluator)
    if code is None or evaluator.source is None:
        return evaluator.file.document.text
    absolute = f"{CUSTOM_PREFIX}{code}:{evaluator.source[1]}"
    return json.dumps(evaluator.file.ref.value | {"evaluatorSchema": absolute})


class SetRunning(Running[SetFile]):
    @property
    def can_rescore(self) -> bool:
        """Only the loaded agent can say which model "same-as-agent" stands for."""
        models = (each.config.key("model").value for each in self.file.scoring.evaluators)
        return not self.file.is_flow and "same-as-agent" not in models

    def context_digest(self) -> str:
        return digest([self.scoring_digest(), self.file.settings.threshold])

    def scoring_digest(self) -> str:
        evaluators = [each.file.ref.value for each in self.file.scoring.evaluators]
        # UiPath refuses the set for a ref that dangles, and for any evaluator that is not JSON.
        loadable = all(each.file.document.is_valid() for each in self.file.evaluators)
        return digest([evaluators, self.file.refs.value, loadable])

    @cached_property
    def setup_digest(self) -> str:
        entry_point = (
            self.file.entry_point.name if self.file.entry_point else self.file.settings.entrypoint
        )
        options = [member(self.file.shell, key).value for key in _RUN_OPTIONS]
        return digest([entry_point, agent_digest(self.file.files, self.file.project.root), options])

    def asked(self, case: Ref) -> Any:
        return evidence.asked(case)

    def judge_requests(self, index: int) -> dict[str, int]:
        return evidence.judge_requests(self.file.case(index), self.file.scoring)

    def job(self, options: RunOptions) -> Job:
        if options.cloud:
            from evalset_lsp.formats.uipath.cloud.service import cloud_job

            return cloud_job(self.file, options)
        return local_job(self.file, options)
