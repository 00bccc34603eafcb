"""A conversation with an ADK agent, in the worker and under the conditions of a run."""

import json
from dataclasses import dataclass, field, fields, replace

from evalset_lsp.core.errors import RunError
from evalset_lsp.formats.adk.running.evidence import evidence_of, recorded
from evalset_lsp.formats.adk.running.job import AdkJob, WorkerRun
from evalset_lsp.formats.adk.running.results import error_result
from evalset_lsp.formats.adk.running.turns import read_turn
from evalset_lsp.formats.adk.running.workers import WorkerKey
from evalset_lsp.formats.adk.versions import AdkVersion
from evalset_lsp.formats.interface.conversation import Partner
from evalset_lsp.formats.interface.job import Recorder
from evalset_lsp.results.model import CaseResult, Evidence, TurnResult
from evalset_lsp.store.secrets import Redactor, env_files, find_secrets
from evalset_lsp.worker.protocol import CaseReport, Event, Request


@dataclass(frozen=True)
class TalkJob(AdkJob):
    """Of one case. It ends with that case's result, which has evidence but no scores."""

    partner: Partner = field(kw_only=True)
    prelude: Evidence | None = field(kw_only=True, hash=False)  # of the case's own turns

    @classmethod
    def like(cls, job: AdkJob, partner: Partner, prelude: Evidence | None) -> "TalkJob":
        given = {each.name: getattr(job, each.name) for each in fields(job)}
        return cls(**given, partner=partner, prelude=prelude)

    async def run(self, reporter: Recorder) -> None:
        dotenvs = env_files(self.agent)
        redactor = find_secrets(dotenvs)
        key = WorkerKey(self.python, self.root, self.agent, tuple(dotenvs.items()))
        try:
            await _Talk(self, reporter, redactor).run(key)
        except RunError as error:
            raise RunError(redactor.text(str(error))) from None


class _Talk(WorkerRun):
    def __init__(self, job: TalkJob, recorder: Recorder, redactor: Redactor) -> None:
        super().__init__(job, recorder, redactor)
        self._partner = job.partner
        self._prelude = job.prelude

    def _request(self) -> Request:
        stored = (
            recorded(self._prelude, self._redactor, only_worst=True)[0] if self._prelude else []
        )
        return replace(
            super()._request(), task="talk", repeat=1, recorded={self._awaited[0]: stored}
        )

    def _handle(self, event: Event) -> None:
        if event["event"] == "listening":
            write = event["write"]
            self._partner.listening(lambda text: write(json.dumps(text).encode() + b"\n"))
        elif event["event"] == "turn":
            raw = event["turn"]
            turn = read_turn(
                {"actual_invocation": raw["invocation"]},
                raw["events"],
                raw["ignored_calls"],
                AdkVersion.parse(raw["release"]),
            )
            redacted = self._redactor.value(turn.model_dump(), ("kind",))
            self._partner.turn_finished(TurnResult.model_validate(redacted))
        else:
            super()._handle(event)

    def _finish_case(self, report: CaseReport) -> None:
        if raised := report["attempts"][0]["behaviour"].get("error"):
            self._finish(error_result(report["id"], "The agent raised", raised))
        else:
            unscored = CaseResult(id=report["id"], status="incomplete")
            self._finish(unscored, evidence_of(report, 0, self._redactor))
