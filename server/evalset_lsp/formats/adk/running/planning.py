"""What decides the results of an evalset's cases, and the snapshot that a run needs."""

from __future__ import annotations

import os
from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evalset_lsp.core.digest import digest
from evalset_lsp.core.errors import RunError
from evalset_lsp.core.markup import quoted
from evalset_lsp.core.settings import Settings
from evalset_lsp.document.ref import Ref
from evalset_lsp.document.spelling import snake
from evalset_lsp.expectations import arg_matchers
from evalset_lsp.expectations.mocks import ALL
from evalset_lsp.formats.adk.conversation import CaseView, TurnView
from evalset_lsp.formats.adk.criteria import Criterion
from evalset_lsp.formats.adk.files.evalset import EvalsetFile
from evalset_lsp.formats.adk.metrics import FINAL_STATE, PARAMETER_MATCH
from evalset_lsp.formats.adk.mocks import case_mocks, named_in
from evalset_lsp.formats.adk.project import context_digest
from evalset_lsp.formats.adk.rules import no_agent
from evalset_lsp.formats.adk.running.mocking import Mocking, mocking_of, real_effects_notice
from evalset_lsp.formats.adk.running.shapes import snake_keys
from evalset_lsp.formats.interface.job import Job, JudgeRequest, RunOptions
from evalset_lsp.formats.interface.running import Running, refuse_broken

if TYPE_CHECKING:
    from evalset_lsp.results.model import CaseResult


_DEFAULT_SAMPLES = 5
_SHOWN = ("threshold", "match_type", "ignore_args", "rubrics")  # of a criterion, in its results
# One call splits the reply into sentences and one labels them, whatever `num_samples` says.
_FIXED_CALLS = {"hallucinations_v1": 2}


class EvalsetRunning(Running[EvalsetFile]):
    @property
    def can_replay(self) -> bool:  # type: ignore[override]
        return not self._is_live

    @property
    def can_reuse(self) -> bool:  # type: ignore[override]
        return self.can_replay and not self.file.settings.server_url

    @property
    def _is_live(self) -> bool:
        """The agent then talks to its model over a connection that the worker does not see."""
        config = self.file.project.config.file
        is_known = self.file.version.has_key("EvalConfig.live_model_config")
        return bool(is_known and config and config.ref.field("live_model_config").is_object)

    def context_digest(self) -> str:
        return context_digest(self.file.files, self.file.project)

    @cached_property
    def setup_digest(self) -> str:
        project = self.file.project
        folder = os.path.relpath(project.agent.folder, self.file.root) if project.agent else None
        live = project.config.options.get("live_model_config", self._is_live or None)
        limit, mocked = self.file.settings.max_repeats, self.file.settings.mock_tools
        names = mocked if mocked == ALL else sorted(set(mocked))
        model = self.file.settings.model and {"model": self.file.settings.model}
        unusual = [project.agent_name, limit != Settings.max_repeats and limit, names, model]
        return digest([folder, live, self._num_runs, *filter(None, unusual)])

    def asked(self, case: Ref) -> Any:
        view = self.file.view(case)
        messages = [turn.ref.field("user_content").value or turn.user_text for turn in view.turns]
        return [
            messages,
            case.field("conversation_scenario").value,
            view.session and view.session.value,
            *filter(None, [case_mocks(view, self.file.project)]),
        ]

    @property
    def asked_key(self) -> Hashable:
        project = self.file.project
        # Under "all", it depends on the agent whether an AgentTool's result is served.
        inner = tuple(project.inner_tools) if project.mock_tools == ALL else ()
        return project.mock_tools, inner

    def asked_digest(self, index: int) -> str:
        if self.file.cases[index].turns:
            return super().asked_digest(index)
        simulator = self.file.project.config.options.get("user_simulator_config")
        return f"{super().asked_digest(index)} {digest(simulator)}"

    def judge_requests(self, index: int) -> list[JudgeRequest]:
        file, options = self.file, self._matcher_options
        judged = [c for c in file.project.config.criteria.values() if c.metric and c.metric.judge]
        is_semantic = arg_matchers.SEMANTIC in arg_matchers.types_in(options)
        if not (judged or is_semantic):
            return []
        case = file.view(file.case(index))
        requests = [each for criterion in judged for each in _requests(criterion, case)]
        return [*requests, *_semantic_requests(options, case)]

    def expects(self, index: int) -> dict[str, Any]:
        file, found = self.file, dict[str, Any]()
        if file.settings.compare_final_state:
            found["the final state"] = file.case(index).field(FINAL_STATE).value
        rules = snake_keys(file.project.config.options.get("multi_run_config"))
        rules = rules if isinstance(rules, dict) else {}
        crashes = rules.pop("max_crashed_runs", 0)
        found["the repetitions that may crash"] = {"$range": [0, crashes]}
        found["the rule for repetitions"] = {k: v for k, v in rules.items() if k != "num_runs"}
        if options := self._matcher_options:
            calls = (call for turn in file.view(file.case(index)).turns for call in turn.calls)
            for name in (argument.name for call in calls for argument in call.args.members()):
                found[f"the matcher of {quoted(name)}"] = arg_matchers.strictness(options, name)
        return {name: value for name, value in found.items() if value}

    def conditions(self, index: int) -> dict[str, str]:
        file, project = self.file, self.file.project
        view = file.view(file.case(index))
        owners = [view.ref, *(turn.ref for turn in view.turns)]
        by_lines = (name for each in owners for name in named_in(each, "mocks"))
        mocked = [ALL] if project.mock_tools == ALL else sorted({*project.mock_tools, *by_lines})
        folder = os.path.relpath(project.agent.folder if project.agent else file.root, file.root)
        return {
            "the agent": " ".join(filter(None, [Path(folder).as_posix(), project.agent_name])),
            "the setting `server_url`": "a server" if file.settings.server_url else "none",
            "the setting `model`": file.settings.model or "none",
            "the mocked tools": ", ".join(mocked) or "none",
            "the config's num_runs": str(self._num_runs or 1),
        }

    @cached_property
    def definitions(self) -> dict[str, str]:
        config = self.file.project.config
        custom = Ref(config.options.get("custom_metrics"))
        return {
            name: digest(
                [
                    custom.key(name).value or name,
                    {
                        snake(m.name): m.value
                        for m in each.ref.members()
                        if snake(m.name) not in _SHOWN
                    },
                ]
            )
            for name, each in config.criteria.items()
        }

    def agent_calls(self, index: int) -> int:
        """One for each expected call, and one for each reply."""
        turns = self.file.view(self.file.case(index)).turns
        return sum(len(turn.calls) + 1 for turn in turns) or 1

    @property
    def _matcher_options(self) -> Any:
        criterion = self.file.project.config.criteria.get(PARAMETER_MATCH)
        return criterion.ref.value if criterion and criterion.metric else None

    @property
    def repetitions(self) -> int:
        wanted = self._num_runs
        return self.file.settings.repeat or (wanted if isinstance(wanted, int) else 1)

    @property
    def _num_runs(self) -> Any:
        return Ref(self.file.project.config.options.get("multi_run_config")).field("num_runs").value

    @property
    def env_folder(self) -> Path:
        agent = self.file.project.agent
        return agent.folder if agent else self.file.root

    def job(self, options: RunOptions) -> Job:
        from evalset_lsp.formats.adk.other_runners import notices
        from evalset_lsp.formats.adk.running.steps import AdkSteps

        file = self.file
        project, config, settings = file.project, file.project.config, file.settings
        if options.cloud:
            raise RunError('ADK sets do not run in a cloud service. "server_url" uses `adk web`.')
        cases = self.planned_cases(options.case_ids)
        if project.agent is None:
            raise RunError("{}. {}".format(*no_agent.why_no_agent(project, file.source)))
        if project.agent_name and settings.server_url and options.origin == "run":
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
        is_in_place = options.mode == "in place"
        matchers = arg_matchers.types_in(self._matcher_options) - {arg_matchers.SEMANTIC}
        is_live = self._is_live and options.origin != "rescore"
        runner = f"google-adk {file.version.text}{' in live mode' if is_live else ''}"
        wanted, is_scoring = {case.id for case in cases}, options.origin == "rescore"
        indexes = [index for index, case in enumerate(file.cases) if case.id in wanted]
        is_remote = settings.server_url and options.origin == "run"
        elsewhere = "in live mode" if is_live else "on `adk web`" if is_remote else None
        if settings.model and elsewhere:
            raise RunError(f"The model cannot be replaced {elsewhere}. Run without `model`.")
        steps = AdkSteps(
            file=file.path,
            root=file.root,
            text=self._text_with(options.case_ids) if is_in_place else file.document.text,
            config_text=config.file.document.text if config.file else None,
            agent=project.agent.folder,
            agent_name=project.agent_name,
            python=file.interpreter,
            version=file.version,
            settings=settings,
            options=options,
            # Only the project's code registers a matcher that is not ADK's.
            needs_project=config.needs_project or not matchers <= arg_matchers.LOCAL,
            mocking=Mocking() if is_scoring else mocking_of(file, indexes, elsewhere),
        )
        return self.job_with(
            steps,
            cases,
            options,
            runner="adk web" if settings.server_url else runner,
            counts_calls=not (steps.server_url or is_live),
            notices=(*real_effects_notice(file, indexes), *notices(file))
            if options.origin == "run"
            else (),
        )

    def vendor_results(self) -> dict[str, tuple[float, CaseResult]]:
        """What `adk eval` and `adk web` stored."""
        file, agent, set_id = self.file, self.file.project.agent, self.file.set_id.text
        if agent is None or set_id is None:
            return {}
        if not file.files.is_dir(agent.folder / ".adk" / "eval_history"):
            return {}
        from evalset_lsp.formats.adk.running.imported import attributed

        return attributed(file, file.project, agent.folder, set_id)

    def _text_with(self, case_ids: Sequence[str]) -> str:
        """Without the other cases, which ADK would take longer to load than to score these."""
        text, nodes = self.file.document.text, self.file.case_nodes
        kept = (n for n, case in zip(nodes, self.file.cases, strict=True) if case.id in case_ids)
        cases = ",".join(text[node.start : node.end] for node in kept)
        return text[: nodes[0].start] + cases + text[nodes[-1].end :]


def _requests(criterion: Criterion, case: CaseView) -> Iterator[JudgeRequest]:
    """Worked out from the files, so that a lens can say what judging costs."""
    assert criterion.metric
    options, calls = _options(criterion)
    is_once, is_storable = "multi_turn" in criterion.name, criterion.metric.judge != "vertex"
    turns: list[TurnView | None] = [*case.turns] or [None]
    for number, turn in list(enumerate(turns))[-1 if is_once else 0 :]:
        key = digest([criterion.name, options, number, _carried(criterion, case, turn)])[:8]
        yield JudgeRequest(key, calls, not (turn or is_once), is_storable)


def _semantic_requests(options: Any, case: CaseView) -> Iterator[JudgeRequest]:
    """At most, since the matcher asks nothing about a value that equals the expected one."""
    for number, call in enumerate(call for turn in case.turns for call in turn.calls):
        for argument in call.args.members():
            matcher = arg_matchers.matcher_for(options, argument.name)
            if arg_matchers.type_of(matcher) == arg_matchers.SEMANTIC:
                yield JudgeRequest(digest([matcher, number, argument.name, argument.value])[:8])


def _options(criterion: Criterion) -> tuple[Any, int]:
    """Those that reach the judge, and the calls for each turn."""
    assert criterion.metric
    options = snake_keys(criterion.ref.value) if criterion.ref.is_object else {}
    if criterion.metric.judge == "vertex":
        return options, 1
    options.pop("threshold", None)
    model = options.get("judge_model_options")
    samples = model.pop("num_samples", None) if isinstance(model, dict) else None
    calls = samples if isinstance(samples, int) else _DEFAULT_SAMPLES
    return {k: v for k, v in options.items() if v}, _FIXED_CALLS.get(criterion.name, calls)


def _carried(criterion: Criterion, case: CaseView, turn: TurnView | None) -> Any:
    assert criterion.metric
    if criterion.metric.needs_reference:
        return turn.response_text if turn else None
    owners = [case.ref, turn.ref] if turn else [case.ref]
    rubrics = (rubric for owner in owners for rubric in owner.key("rubrics").items())
    kind = criterion.metric.rubric_type
    return [each.value for each in rubrics if kind and each.key("type").value == kind]
