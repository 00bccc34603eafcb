"""An evalset."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from evalset_lsp.core.digest import digest
from evalset_lsp.core.errors import RunError
from evalset_lsp.core.findings import Finding, Fix, fix
from evalset_lsp.core.location import Location
from evalset_lsp.core.markup import one_line, quoted
from evalset_lsp.core.rules import EMPTY_SET
from evalset_lsp.document.edits import Insert
from evalset_lsp.document.nodes import JsonPath
from evalset_lsp.document.ref import Ref
from evalset_lsp.document.snippets import Suggestion
from evalset_lsp.formats.adk import setup
from evalset_lsp.formats.adk.conversation import CaseView, TurnView
from evalset_lsp.formats.adk.editing import after_run, mentions, navigation, refactors, results
from evalset_lsp.formats.adk.editing.enabling import ConfigEdit, in_force
from evalset_lsp.formats.adk.editing.suggestions import case_for, case_suggestions
from evalset_lsp.formats.adk.files.base import AdkFile
from evalset_lsp.formats.adk.metrics import CALLS
from evalset_lsp.formats.adk.project import context_digest
from evalset_lsp.formats.adk.rules import configs, names, no_agent, releases, runners
from evalset_lsp.formats.adk.rules.catalogue import CASE_CHECKS
from evalset_lsp.formats.adk.rules.state import Identity, identities_of, state_leak, state_schema
from evalset_lsp.formats.interface.evalfile import (
    TURN_TITLE_LENGTH,
    Case,
    Check,
    EvalFile,
    Offer,
    Place,
    Turn,
    refuse_broken,
)
from evalset_lsp.formats.interface.job import Job, RunOptions
from evalset_lsp.formats.interface.setup import Choosable, Missing, Subject, missing_package
from evalset_lsp.formats.interface.tools import Mention

if TYPE_CHECKING:
    from evalset_lsp.formats.interface.accepting import Difference
    from evalset_lsp.formats.interface.inspection import Inspection
    from evalset_lsp.results.failures import Failure
    from evalset_lsp.results.model import CaseResult

_MAX_APP_NAMES = 8


class EvalsetFile(AdkFile):
    kind = "ADK evalset"
    schema_name = "evalset"
    is_runnable = True
    can_rescore = can_replay = True
    repeated_id_outcome = "ADK refuses the set, or scores both against the first."

    @property
    def cases_path(self) -> JsonPath | None:
        return ("eval_cases",)

    @property
    def set_id(self) -> Ref:
        return self.shell.key("eval_set_id")

    def view(self, case: Ref) -> CaseView:
        return CaseView.of(case)

    def summarise(self, case: Ref) -> Case:
        view = self.view(case)
        turns = tuple(
            Turn(turn.ref.path, one_line(turn.user_text, TURN_TITLE_LENGTH)) for turn in view.turns
        )
        return Case(view.id.text, view.id.path, turns=turns, facts=Identity.of(view))

    def app_names(self) -> tuple[str, ...]:
        names = dict.fromkeys([each.app_name for each in identities_of(self.cases)])
        return tuple(filter(None, names))[:_MAX_APP_NAMES]

    def expected_tools(self) -> frozenset[str]:
        def of(case: Ref) -> set[str]:
            calls = (call for turn in self.view(case).turns for call in turn.calls)
            return {call.name.text for call in calls if call.name.text}

        return frozenset().union(*(self.per_case(node, "tools", of) for node in self.case_nodes))

    @property
    def case_context(self) -> object:
        return self.project

    def case_checks(self, case: Ref) -> Iterable[Check]:
        view = self.view(case)
        return [partial(check, view, self.project) for check in CASE_CHECKS]

    def file_checks(self) -> Iterable[Check]:
        anchor = self.set_id.path if self.set_id.present else self.cases_path or ()
        return (
            self._no_cases,
            partial(state_leak, self),
            partial(names.unusable_set_id, self.set_id, self.project),
            partial(names.app_name_mismatch, anchor, self.project),
            partial(no_agent.agent_not_found, anchor, self.project, self.source),
            partial(state_schema, anchor, self.project),
            partial(releases.mishandled_agent, anchor, self.project),
            partial(configs.unusable_config, anchor, self.project, self.source),
            partial(runners.other_runners, anchor, self.project, self.source),
            partial(runners.among_datasets, anchor, self.source),
        )

    def _no_cases(self) -> Iterator[Finding]:
        cases = self.shell.at(self.cases_path or ())
        if cases.value == [] and not self.cases:
            first = {"eval_id": "first_case", "conversation": [TurnView.blank()]}
            insert = fix("Insert a case", Insert(cases.path, first)) if cases.path else None
            yield EMPTY_SET.finding(
                cases.path, "This set has no cases, so nothing is checked.", insert
            )

    def suggestions(self, place: Place) -> Iterable[Suggestion]:
        if place.case is None:
            return ()
        return case_suggestions(self.view(place.scope), place, self.project)

    def hover(self, place: Place) -> str | None:
        subject = navigation.subject_at(self.view(place.scope), place, self.project)
        return subject.markdown(self.root) if subject else None

    def definitions(self, place: Place) -> Sequence[Location]:
        subject = navigation.subject_at(self.view(place.scope), place, self.project)
        return subject.locations if subject else ()

    def refactors(self, place: Place) -> Iterable[Fix]:
        if place.case is not None and self.case_path(place.case):
            yield refactors.duplicate_case(self, self.view(place.scope), place.case)
        if place.case is None and self.project.config.path is None:
            yield from refactors.create_config(self.source)
        if place.case is None:
            yield from no_agent.sub_agent_choices(self.project, self.source, self.expected_tools())

    def offers(self, place: Place) -> Iterable[Offer]:
        from evalset_lsp.formats.adk.editing.offers import evalset_offers

        return evalset_offers(self, place) if self.set_id.present else ()

    def inspection(self) -> Inspection | None:
        from evalset_lsp.formats.adk.running.learning import AdkInspection

        agent = self.project.agent
        return AdkInspection(self.root, agent.folder, self.interpreter) if agent else None

    def mentions(self, scope: Ref) -> Iterable[Mention]:
        return mentions.in_case(self.view(scope))

    def agents_expected(self, case: Ref) -> Iterable[str]:
        return mentions.agents_in_case(self.view(case))

    def case_for(self, tool: str) -> dict[str, Any]:
        taken = {case.id for case in self.cases}
        return case_for(tool, self.project, taken) if self.set_id.present else {}

    def reasons(self) -> dict[str, str]:
        return {"agent": self.pairing.agent_reason, "config": self.pairing.config_reason}

    def run_context(self) -> dict[str, str]:
        project = self.project
        inner = f" ({project.agent_name})" if project.agent_name else ""
        return {
            "agent": project.agent.folder.name + inner if project.agent else "not found",
            "config": project.config.path.name if project.config.path else "ADK's defaults",
            "ADK": self.version.text if self.version.is_known else "not found",
        }

    def missing(self) -> Sequence[Missing]:
        files, root, settings = self.files, self.root, self.settings
        if settings.server_url:
            return ()
        runner = missing_package(files, root, settings.python, "google-adk", setup.REQUIREMENTS)
        return [*([runner] if runner else []), *setup.missing_keys(files, self.project, root)]

    def choosable(self, subject: Subject, configs: Sequence[EvalFile]) -> Choosable:
        if subject == "config":
            paths = [each.path for each in configs if isinstance(each, AdkFile)]
            return Choosable("config", self.project.config.path, paths)
        current = self.project.agent.folder if self.project.agent else None
        return Choosable("agent", current, setup.agent_folders(self.files, self.root))

    def context_digest(self) -> str:
        return context_digest(self.files, self.project)

    @cached_property
    def setup_digest(self) -> str:
        agent, options = self.project.agent, self.project.config.options
        folder = os.path.relpath(agent.folder, self.root) if agent else None
        repeat = Ref(options.get("multi_run_config")).field("num_runs").value
        inner = [self.project.agent_name] if self.project.agent_name else []
        return digest([folder, options.get("live_model_config"), repeat, *inner])

    def asked(self, case: Ref) -> Any:
        view = self.view(case)
        messages = [turn.ref.field("user_content").value or turn.user_text for turn in view.turns]
        return [
            messages,
            case.field("conversation_scenario").value,
            view.session and view.session.value,
        ]

    def asked_digest(self, index: int) -> str:
        if self.cases[index].turns:
            return super().asked_digest(index)
        simulator = self.project.config.options.get("user_simulator_config")
        return f"{super().asked_digest(index)} {digest(simulator)}"

    def judge_requests(self, index: int) -> dict[str, int]:
        from evalset_lsp.formats.adk.running.estimates import judge_requests

        return judge_requests(self.project.config, lambda: self.view(self.case(index)))

    def runner_command(self, case_ids: Sequence[str]) -> str:
        from evalset_lsp.formats.adk.other_runners import adk_eval_command

        return adk_eval_command(self, case_ids)

    def _text_with(self, case_ids: Sequence[str]) -> str:
        """Without the other cases, which ADK would take longer to load than to score these."""
        text, nodes = self.document.text, self.case_nodes
        kept = (n for n, case in zip(nodes, self.cases, strict=True) if case.id in case_ids)
        cases = ",".join(text[node.start : node.end] for node in kept)
        return text[: nodes[0].start] + cases + text[nodes[-1].end :]

    def job(self, options: RunOptions) -> Job:
        from evalset_lsp.formats.adk.other_runners import notices
        from evalset_lsp.formats.adk.running.job import AdkJob

        project, config = self.project, self.project.config
        if options.cloud:
            raise RunError('ADK sets do not run in a cloud service. "server_url" uses `adk web`.')
        cases = self.planned_cases(options)
        if project.agent is None:
            raise RunError("{}. {}".format(*no_agent.why_no_agent(project, self.source)))
        if project.agent_name and self.settings.server_url and options.origin == "run":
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
            file=self.path,
            root=self.root,
            cases=cases,
            context_digest=self.context_digest(),
            runner="adk web" if self.settings.server_url else f"google-adk {self.version.text}",
            notices=tuple(notices(self)) if options.origin == "run" else (),
            text=self._text_with(options.case_ids)
            if options.reach == "nothing"
            else self.document.text,
            agent=project.agent.folder,
            python=self.interpreter,
            config_text=config.file.document.text if config.file else None,
            settings=self.settings,
            options=options,
            needs_project=config.needs_project,
            agent_name=project.agent_name,
        )

    def vendor_results(self) -> dict[str, tuple[float, CaseResult]]:
        return results.recorded_by_adk(self, self.project, self.set_id.text)

    def failure_path(self, case: Ref, failure: Failure) -> JsonPath | None:
        view = self.view(case)
        return after_run.failure_path(view, failure) or results.failure_path(view, failure)

    def accept_actions(self, place: Place, result: CaseResult) -> Iterable[Fix]:
        view = self.view(place.scope)
        yield from after_run.actions(view, place.inner, result, self.project)
        yield from results.accept_actions(view, place.inner, result)

    def differences(
        self,
        index: int,
        result: CaseResult,
        earlier: Sequence[CaseResult] = (),
        *,
        literal: bool = False,
    ) -> Sequence[Difference]:
        from evalset_lsp.formats.adk.editing.accepting import differences

        view = self.view(self.case(index))
        turns = dict(enumerate(result.turns)) if len(result.turns) == len(view.turns) else {}
        return list(differences(view, turns, None if literal else self.project, earlier))

    def enabling_matchers(self) -> ConfigEdit | None:
        return in_force(self.project, CALLS)

    def unsettled(self, index: int, result: CaseResult) -> CaseResult:
        from evalset_lsp.formats.adk.editing.accepting import unsettled

        return unsettled(self.view(self.case(index)), result)

    def is_unanswered(self, index: int) -> bool:
        return self.per_case(
            self.case_nodes[index],
            "unanswered",
            lambda case: results.is_unanswered(self.view(case)),
        )

    @property
    def repetitions(self) -> int:
        wanted = Ref(self.project.config.options.get("multi_run_config")).field("num_runs").value
        return self.settings.repeat or (wanted if isinstance(wanted, int) else 1)
