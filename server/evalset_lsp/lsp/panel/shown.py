"""The result that a case's page shows: the latest, or one repetition of it, turn by turn."""

from collections.abc import Sequence
from functools import cached_property

from evalset_lsp.api.case_edits import Behaviour
from evalset_lsp.engine.freshness import LatestResult
from evalset_lsp.formats.interface.evalfile import EvalFile
from evalset_lsp.formats.interface.viewing import Attachment, Script
from evalset_lsp.results.failures import Failure, failures
from evalset_lsp.results.labels import shown_metrics
from evalset_lsp.results.model import CaseResult, Fault, MetricResult, TurnResult

_NOTHING = CaseResult(id="", status="incomplete")


class Shown:
    def __init__(
        self,
        file: EvalFile,
        index: int,
        script: Script,
        latest: LatestResult | None,
        repetition: int | None,
    ) -> None:
        self.latest, self.repetition = latest, repetition
        self._behaviour = latest and Behaviour(file, index, latest, repetition)
        played = self._behaviour.result() if self._behaviour else _NOTHING
        self.is_lost = played is None
        self.played = played or _NOTHING
        self._scored = latest.result if latest else _NOTHING
        self._script = script
        self._is_as_asked = self._scored.asked_digest == file.running.asked_digest(index)

    def turn(self, number: int) -> TurnResult | None:
        """What the agent did is an answer only to the words that it was given."""
        ran = next(iter(self.played.turns[number:]), None)
        written = self._script.turns[number : number + 1]
        if ran is None or self._is_as_asked or not written:
            return ran
        return ran if written[0].message.text.split() == ran.user_text.split() else None

    def matching(self, number: int) -> Sequence[MetricResult]:
        """The metrics that say how a turn's calls are compared, in any repetition."""
        turns = self._scored.turns[number : number + 1]
        return turns[0].metrics if turns and self.turn(number) else ()

    def metrics_at(self, number: int) -> list[MetricResult]:
        ran = self.turn(number)
        return [self._advised(each, number) for each in shown_metrics(ran.metrics if ran else ())]

    def metrics_of_the_case(self) -> list[MetricResult]:
        return [self._advised(each, None) for each in shown_metrics(self.played.metrics)]

    def _advised(self, metric: MetricResult, number: int | None) -> MetricResult:
        """Advice stands once, where its metric first falls short."""
        first, advice = self._advice.get(metric.name, (None, None))
        return metric.model_copy(update={"advice": advice if first == number else None})

    @cached_property
    def _advice(self) -> dict[str, tuple[int | None, str | None]]:
        first: dict[str, int] = {}
        for number, turn in enumerate(self.played.turns):
            for metric in (each for each in turn.metrics if each.status != "passed"):
                first.setdefault(metric.name, number)
        return {each.name: (first.get(each.name), each.advice) for each in self.played.metrics}

    @cached_property
    def failures(self) -> list[Failure]:
        if self.repetition is None:
            return failures(self._scored) if self.latest else []
        tries = self._scored.repetitions.tries if self._scored.repetitions else []
        return [_failure(f) for each in tries[self.repetition :][:1] for f in each.faults]

    def attachments(self, number: int) -> Sequence[Attachment]:
        """Only the history has the files, so it is read only if the agent sent one."""
        ran = self.turn(number)
        has_any = ran and any(each.kind == "media" for each in ran.trace)
        return next(iter(self._attachments[number:]), ()) if has_any else ()

    @cached_property
    def _attachments(self) -> Sequence[Sequence[Attachment]]:
        return self._behaviour.attachments() if self._behaviour else ()


def _failure(fault: Fault) -> Failure:
    """Its way starts with its turn."""
    if not (word := fault.way.partition(" ")[0]).isdigit():
        return Failure(fault.message)
    return Failure(fault.message.removeprefix(f"Turn {int(word) + 1}: "), turn=int(word))
