"""A conversation with an ADK agent, in the worker and under the conditions of a run."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace

from evalset_lsp.formats.adk.running.evidence import evidence_of
from evalset_lsp.formats.adk.running.results import crash_result
from evalset_lsp.formats.adk.running.steps import AdkSteps, WorkerRun
from evalset_lsp.formats.adk.running.turns import read_turn
from evalset_lsp.formats.adk.versions import AdkVersion
from evalset_lsp.formats.interface.conversation import Partner
from evalset_lsp.formats.interface.job import Context, Steps
from evalset_lsp.results.model import CaseResult
from evalset_lsp.worker.protocol import CaseReport, Event, Request


@dataclass(frozen=True)
class Talk(Steps):
    """Of one case. It ends with that case's result, which has evidence but no scores."""

    steps: AdkSteps
    partner: Partner

    async def generate(self, case_ids: Sequence[str], context: Context) -> None:
        request = replace(self.steps.request_to_generate("talk", case_ids, context), repeat=1)
        await _TalkRun(self, request, context).run()


class _TalkRun(WorkerRun):
    def __init__(self, talk: Talk, request: Request, context: Context) -> None:
        super().__init__(talk.steps, request, context)
        self._partner = talk.partner

    def _handle(self, event: Event) -> None:
        if event["event"] == "listening":
            self._listen(event)
        elif event["event"] == "turn":
            raw = event["turn"]
            invocation, version = raw["invocation"], AdkVersion.parse(raw["release"])
            actual = {"actual_invocation": invocation}
            turn = read_turn(actual, raw["events"], raw["ignored_calls"], version, raw["steps"])
            self._partner.turn_finished(turn, raw["results"])
        else:
            super()._handle(event)

    def _listen(self, event: Event) -> None:
        def reply(value: object) -> None:
            event["write"](json.dumps(value).encode() + b"\n")

        if "question" in event:
            self._partner.asking(event["question"], reply)
        else:
            self._partner.listening(reply)

    def _finish_case(self, report: CaseReport) -> None:
        if "error" in (behaviour := report["attempts"][0]["behaviour"]):
            self._finish(
                crash_result(report["id"], "The agent raised", behaviour["error"], behaviour)
            )
        else:
            self._finish(CaseResult(id=report["id"], status="incomplete"), evidence_of(report, 0))
