"""A conversation with an ADK agent, in the worker and under the conditions of a run."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace

from evalset_lsp.formats.adk.running.evidence import evidence_of
from evalset_lsp.formats.adk.running.results import crash_result
from evalset_lsp.formats.adk.running.steps import AdkSteps, WorkerRun
from evalset_lsp.formats.adk.running.turns import read_turn
from evalset_lsp.formats.adk.versions import AdkVersion
from evalset_lsp.formats.interface.conversation import Partner, Played
from evalset_lsp.formats.interface.job import Context, Steps
from evalset_lsp.results.model import CaseResult, TurnResult
from evalset_lsp.results.trace import shown
from evalset_lsp.worker.protocol import Behaviour, CaseReport, Event, Request


@dataclass(frozen=True)
class Talk(Steps):
    """Of one case. It ends with that case's result, which has evidence but no scores."""

    steps: AdkSteps
    partner: Partner
    played: Sequence[Played]

    async def generate(self, case_ids: Sequence[str], context: Context) -> None:
        request = replace(self.steps.request_to_generate("talk", case_ids, context), repeat=1)
        if self.played:
            (case_id,), played = case_ids, self.played
            behaviour: Behaviour = {"exchanges": [e for each in played for e in each.answers]}
            request = replace(
                request,
                recorded={case_id: [{"behaviour": behaviour, "answers": []}]},
                earlier_results={case_id: [[list(each.results) for each in played]]},
            )
        await _TalkRun(self, request, context).run()


class _TalkRun(WorkerRun):
    def __init__(self, talk: Talk, request: Request, context: Context) -> None:
        super().__init__(talk.steps, request, context)
        self._partner = talk.partner
        self._underway = Played(TurnResult())

    def _handle(self, event: Event) -> None:
        if event["event"] == "listening":
            self._listen(event)
        elif event["event"] == "turn":
            raw = event["turn"]
            invocation, version = raw["invocation"], AdkVersion.parse(raw["release"])
            actual = {"actual_invocation": invocation}
            turn = read_turn(actual, raw["events"], raw["ignored_calls"], version, raw["steps"])
            self._partner.turn_finished(Played(turn, raw["results"], raw["exchanges"]))
        else:
            super()._handle(event)

    def _follow(self, event: Event) -> None:
        if "text" in event:
            self._underway = Played(TurnResult(user_text=event["text"]))
        elif "step" in event:
            turn, results, _ = self._underway
            turn.trace += shown([event["step"]])
            self._underway = Played(turn, event.get("results", results))
            self._partner.stepped(self._underway)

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
