"""Takes the snapshot of a set that a local run needs, or says why there can be no run."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from evalset_lsp.core.audience import worded
from evalset_lsp.core.digest import digest
from evalset_lsp.core.errors import RunError
from evalset_lsp.core.findings import did_you_mean
from evalset_lsp.core.markup import quoted
from evalset_lsp.core.project import installed_version
from evalset_lsp.core.settings import Settings
from evalset_lsp.document.ref import Ref
from evalset_lsp.document.spelling import nearest
from evalset_lsp.formats.interface.job import Job, JudgeRequest, PlannedCase, RunOptions
from evalset_lsp.formats.interface.running import Running, refuse_broken
from evalset_lsp.formats.uipath.agent import (
    agent_digest,
    is_low_code_agent,
    runnable_names,
)
from evalset_lsp.formats.uipath.files import SetFile
from evalset_lsp.formats.uipath.keys import loaded_id, member
from evalset_lsp.formats.uipath.project import CUSTOM_PREFIX, Evaluator, custom_code
from evalset_lsp.formats.uipath.running import evidence
from evalset_lsp.formats.uipath.running.demands import demands

_LABELS = ("name", "description", "createdAt", "updatedAt", "fileName")
_RUN_OPTIONS = ("version", "modelSettings", "agentMemoryEnabled", "agentMemorySettings")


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
        file, settings = self.file, self.file.settings
        entry_point = file.entry_point.name if file.entry_point else settings.entrypoint
        options = [member(file.shell, key).value for key in _RUN_OPTIONS]
        limit = settings.max_repeats != Settings.max_repeats and settings.max_repeats
        chosen = filter(None, [settings.model_settings_id, limit])
        agent = agent_digest(file.files, file.project.root)
        return digest([entry_point, agent, options, *chosen])

    @property
    def env_folder(self) -> Path:
        return self.file.project.root

    def asked(self, case: Ref) -> Any:
        return evidence.asked(case)

    def judge_requests(self, index: int) -> list[JudgeRequest]:
        return evidence.judge_requests(self.file.case(index), self.file.scoring)

    def input_digest(self, index: int) -> str:
        return digest(member(self.file.case(index), "inputs").value)

    def expects(self, index: int) -> dict[str, Any]:
        return demands(self.file.case(index), self.file.scoring)

    def conditions(self, index: int) -> dict[str, str]:
        file, settings = self.file, self.file.settings
        entry_point = file.entry_point.name if file.entry_point else settings.entrypoint
        return {
            "the entry point": entry_point or "none",
            "the setting `model_settings_id`": settings.model_settings_id or "none",
        }

    @cached_property
    def definitions(self) -> dict[str, str]:
        file, found = self.file, {}
        for each in file.scoring.evaluators:
            options = {m.name: m.value for m in each.config.members() if m.name not in _LABELS}
            code = custom_code(file.files, file.project, each)
            source = code and file.files.saved_text(code).splitlines()
            found[file.scoring.title(each)] = digest([each.id, options, source])
        return found

    def job(self, options: RunOptions) -> Job:
        if self.file.settings.model and options.origin != "rescore":
            raise RunError(
                'UiPath takes another model from the set\'s "modelSettings", and not from `model`. '
                "Name an entry in `model_settings_id`."
            )
        if options.cloud:
            from evalset_lsp.formats.uipath.cloud.service import cloud_job

            return cloud_job(self.file, options)
        from evalset_lsp.formats.uipath.running.program import Program
        from evalset_lsp.formats.uipath.running.results import Reader
        from evalset_lsp.formats.uipath.running.steps import SetSteps

        file, settings = self.file, self.file.settings
        entry_point, cases = self._require_runnable(options.case_ids)
        program = Program(
            python=file.interpreter,
            python_setting=settings.python,
            debug_port=options.debug_port,
            project=file.project,
            file=file.path,
            text=file.document.text,
            evaluators={each.path.name: _portable_text(file, each) for each in file.evaluators},
        )
        case_shape = file.schema.root.at({}, file.case_path(0))
        steps = SetSteps(
            program=program,
            reader=Reader(
                file.project.root,
                file.scoring,
                case_shape,
                settings.threshold,
                settings.max_repeats,
            ),
            entry_point=entry_point,
            flags=_flags(file),
            repeat=options.repeat or self.repetitions,
            mode=options.mode,
            scoring_digest=self.scoring_digest(),
            custom_code={
                each.id: (code, digest(file.files.saved_bytes(code).hex()))
                for each in file.scoring.evaluators
                if (code := custom_code(file.files, file.project, each))
            },
        )
        version = installed_version(file.files, file.interpreter, "uipath")
        return self.job_with(steps, cases, options, runner=f"uipath {version or ''}".strip())

    def eval_command(self, case_ids: Sequence[str]) -> str:
        """To be run from the file's root."""
        from evalset_lsp.processes.programs import command_line

        file, (entry_point, cases) = self.file, self._require_runnable(case_ids)
        root, words = file.project.root, ["uipath", "eval", "--no-report"]
        if len(cases) < len({case.id for case in file.cases}):
            words.append(f"--eval-ids={json.dumps([c.id for c in cases], ensure_ascii=False)}")
        targets = [entry_point, os.path.relpath(file.path, root)]
        dashes = ["--"] if any(each.startswith("-") for each in targets) else []
        return command_line([*words, *_flags(file), *dashes, *targets], root, file.root)

    def _require_runnable(self, case_ids: Sequence[str]) -> tuple[str, tuple[PlannedCase, ...]]:
        """The entry point and the cases."""
        from evalset_lsp.processes.programs import refuse_repeated

        file = self.file
        if file.is_flow:
            raise RunError(
                "This set belongs to a Maestro flow, which `uip maestro flow eval` runs."
            )
        entry_point, cases = _entry_point(file), self.planned_cases(case_ids)
        refuse_repeated(loaded_id(case.id) for case in cases)
        for evaluator in file.evaluators:
            refuse_broken(evaluator.path, evaluator.file.document)
        return entry_point, cases


def _flags(file: SetFile) -> list[str]:
    workers, chosen = file.settings.parallelism, file.settings.model_settings_id
    entries = member(file.shell, "modelSettings").items()
    known = [name for each in entries if (name := each.key("id").text)]
    # UiPath would run on the agent's own model, and say so only in its log.
    if chosen and chosen not in (*known, "default"):
        raise RunError(
            f'`model_settings_id` is {quoted(chosen)}, which the "modelSettings" of '
            f"{file.path.name} lack.{did_you_mean(nearest(chosen, known), known)}"
        )
    given = {"--workers": workers, "--model-settings-id": chosen}
    return [f"{flag}={value}" for flag, value in given.items() if value]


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
