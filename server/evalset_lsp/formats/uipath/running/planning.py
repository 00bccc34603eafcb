"""Takes the snapshot of a set that a local run needs, or says why there can be no run."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from evalset_lsp.core.audience import worded
from evalset_lsp.core.digest import digest
from evalset_lsp.core.errors import RunError
from evalset_lsp.core.findings import did_you_mean
from evalset_lsp.core.markup import quoted
from evalset_lsp.core.project import find_interpreter, installed_version
from evalset_lsp.core.settings import Settings
from evalset_lsp.document.document import Document
from evalset_lsp.document.spelling import nearest
from evalset_lsp.formats.interface.evalfile import refuse_broken
from evalset_lsp.formats.interface.job import PlannedCase, RunOptions
from evalset_lsp.formats.uipath.agent import EntryPoint, is_low_code_agent, runnable_names
from evalset_lsp.formats.uipath.keys import loaded_id
from evalset_lsp.formats.uipath.project import CUSTOM_PREFIX, Evaluator, custom_code
from evalset_lsp.formats.uipath.running.job import LocalJob
from evalset_lsp.formats.uipath.running.rescoring import RescoreJob
from evalset_lsp.formats.uipath.running.results import Reader
from evalset_lsp.formats.uipath.views import SetView
from evalset_lsp.processes.programs import command_line, refuse_repeated


class RunnableSet(SetView, Protocol):
    root: Path
    document: Document
    settings: Settings

    @property
    def is_flow(self) -> bool: ...
    @property
    def entry_point(self) -> EntryPoint | None: ...
    def planned_cases(self, options: RunOptions) -> tuple[PlannedCase, ...]: ...
    def context_digest(self) -> str: ...
    def scoring_digest(self) -> str: ...


def local_job(file: RunnableSet, options: RunOptions) -> LocalJob:
    if file.is_flow:
        raise RunError("This set belongs to a Maestro flow, which `uip maestro flow eval` runs.")
    entry_point = _entry_point(file)
    cases = file.planned_cases(options)
    refuse_repeated(loaded_id(case.id) for case in cases)
    for evaluator in file.evaluators:
        refuse_broken(evaluator.path, evaluator.file.document)
    python = find_interpreter(file.files, file.project.root, file.settings.python)
    version = installed_version(file.files, python, "uipath")
    return (RescoreJob if options.origin == "rescore" else LocalJob)(
        file=file.path,
        root=file.root,
        cases=cases,
        context_digest=file.context_digest(),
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
        scoring_digest=file.scoring_digest(),
        custom_code={
            each.id: (code, digest(file.files.saved_bytes(code).hex()))
            for each in file.scoring.evaluators
            if (code := custom_code(file.files, file.project, each))
        },
    )


def uipath_eval_command(file: RunnableSet, case_ids: Sequence[str]) -> str:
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


def _entry_point(file: RunnableSet) -> str:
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


def _portable_text(file: RunnableSet, evaluator: Evaluator) -> str:
    """The run reads a copy, from which a custom evaluator must still find its code."""
    code = custom_code(file.files, file.project, evaluator)
    if code is None or evaluator.source is None:
        return evaluator.file.document.text
    absolute = f"{CUSTOM_PREFIX}{code}:{evaluator.source[1]}"
    return json.dumps(evaluator.file.ref.value | {"evaluatorSchema": absolute})
