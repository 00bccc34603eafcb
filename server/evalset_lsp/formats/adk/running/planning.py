"""What decides the results of an evalset's cases, and the snapshot that a run needs."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from evalset_lsp.core.digest import digest
from evalset_lsp.core.errors import RunError
from evalset_lsp.core.markup import quoted
from evalset_lsp.document.ref import Ref
from evalset_lsp.formats.adk.files.evalset import EvalsetFile
from evalset_lsp.formats.adk.project import Project, context_digest
from evalset_lsp.formats.adk.rules import no_agent
from evalset_lsp.formats.interface.evalfile import EvalFile
from evalset_lsp.formats.interface.job import Job, RunOptions
from evalset_lsp.formats.interface.running import Running, refuse_broken

if TYPE_CHECKING:
    from evalset_lsp.results.model import CaseResult


class EvalsetRunning(Running[EvalsetFile]):
    can_replay = True

    def context_digest(self) -> str:
        return context_digest(self.file.files, self.file.project)

    @cached_property
    def setup_digest(self) -> str:
        agent, options = self.file.project.agent, self.file.project.config.options
        folder = os.path.relpath(agent.folder, self.file.root) if agent else None
        repeat = Ref(options.get("multi_run_config")).field("num_runs").value
        inner = [self.file.project.agent_name] if self.file.project.agent_name else []
        return digest([folder, options.get("live_model_config"), repeat, *inner])

    def asked(self, case: Ref) -> Any:
        view = self.file.view(case)
        messages = [turn.ref.field("user_content").value or turn.user_text for turn in view.turns]
        return [
            messages,
            case.field("conversation_scenario").value,
            view.session and view.session.value,
        ]

    def asked_digest(self, index: int) -> str:
        if self.file.cases[index].turns:
            return super().asked_digest(index)
        simulator = self.file.project.config.options.get("user_simulator_config")
        return f"{super().asked_digest(index)} {digest(simulator)}"

    def judge_requests(self, index: int) -> dict[str, int]:
        from evalset_lsp.formats.adk.running.estimates import judge_requests

        return judge_requests(
            self.file.project.config, lambda: self.file.view(self.file.case(index))
        )

    @property
    def repetitions(self) -> int:
        wanted = (
            Ref(self.file.project.config.options.get("multi_run_config")).field("num_runs").value
        )
        return self.file.settings.repeat or (wanted if isinstance(wanted, int) else 1)

    def job(self, options: RunOptions) -> Job:
        from evalset_lsp.formats.adk.other_runners import notices
        from evalset_lsp.formats.adk.running.job import AdkJob

        project, config = self.file.project, self.file.project.config
        if options.cloud:
            raise RunError('ADK sets do not run in a cloud service. "server_url" uses `adk web`.')
        cases = self.planned_cases(options)
        if project.agent is None:
            raise RunError("{}. {}".format(*no_agent.why_no_agent(project, self.file.source)))
        if project.agent_name and self.file.settings.server_url and options.origin == "run":
            raise RunError(
                f"This set is for the sub-agent {quoted(project.agent_name)}, and `adk web` "
                'evaluates only root agents. Run it without "server_url".'
            )
        if config.path and config.file is None:
            raise RunError(
                f'The config {config.path} cannot be read. Correct the "config" setting.'
            )
        if config.file:
            refuse_broken(config.file.path, config.file.document)
        return AdkJob(
            file=self.file.path,
            root=self.file.root,
            cases=cases,
            context_digest=self.context_digest(),
            runner="adk web"
            if self.file.settings.server_url
            else f"google-adk {self.file.version.text}",
            notices=tuple(notices(self.file)) if options.origin == "run" else (),
            text=self._text_with(options.case_ids)
            if options.reach == "nothing"
            else self.file.document.text,
            agent=project.agent.folder,
            python=self.file.interpreter,
            config_text=config.file.document.text if config.file else None,
            settings=self.file.settings,
            options=options,
            needs_project=config.needs_project,
            agent_name=project.agent_name,
        )

    def vendor_results(self) -> dict[str, tuple[float, CaseResult]]:
        return _stored_by_adk(self.file, self.file.project, self.file.set_id.text)

    def _text_with(self, case_ids: Sequence[str]) -> str:
        """Without the other cases, which ADK would take longer to load than to score these."""
        text, nodes = self.file.document.text, self.file.case_nodes
        kept = (n for n, case in zip(nodes, self.file.cases, strict=True) if case.id in case_ids)
        cases = ",".join(text[node.start : node.end] for node in kept)
        return text[: nodes[0].start] + cases + text[nodes[-1].end :]


def _stored_by_adk(
    file: EvalFile, project: Project, set_id: str | None
) -> dict[str, tuple[float, CaseResult]]:
    """What `adk eval` and `adk web` stored, each with the time at which it began."""
    agent = project.agent
    if (
        agent is None
        or set_id is None
        or not file.files.is_dir(agent.folder / ".adk" / "eval_history")
    ):
        return {}
    from evalset_lsp.formats.adk.running.attribution import attributed

    return attributed(file, project, agent.folder, set_id)
