"""The page of one case: how it stands, what comes before its turns, and what holds for them all."""

from collections.abc import Iterator
from pathlib import Path

from evalset_lsp.core.location import Location
from evalset_lsp.core.markup import listed, one_line
from evalset_lsp.document.nodes import JsonPath
from evalset_lsp.document.ref import Ref
from evalset_lsp.engine.freshness import LatestResult
from evalset_lsp.formats.interface.viewing import Fact
from evalset_lsp.lsp.editor import Editor, View
from evalset_lsp.lsp.features.lenses import case_commands
from evalset_lsp.lsp.panel.blocks import (
    Action,
    Block,
    action,
    actions_of,
    block,
    compared,
    note,
    tone_of,
    value_text,
)
from evalset_lsp.lsp.panel.calls import Doings
from evalset_lsp.lsp.panel.messages import message_block
from evalset_lsp.lsp.panel.scores import score_blocks, unjudged_blocks
from evalset_lsp.lsp.panel.shown import Shown
from evalset_lsp.lsp.panel.source import Place, Source
from evalset_lsp.lsp.panel.turn import turn_block
from evalset_lsp.lsp.protocol_types import location
from evalset_lsp.results.failures import Failure, output_text
from evalset_lsp.results.labels import (
    MARKS,
    SEPARATOR,
    origin_labels,
    repetition_labels,
    score_text,
)
from evalset_lsp.results.model import CaseResult, MetricResult, RubricVerdict, TurnResult

_MAX_FAILURES, _MAX_HISTORY = 5, 50


class CasePage:
    def __init__(self, editor: Editor, view: View, place: Place, index: int) -> None:
        latest = editor.scores.of(view.file).get(index)
        is_there = latest and place.repetition in range(latest.result.times_run)
        repetition = place.repetition if is_there else None
        self.place = place.model_copy(update={"index": index, "repetition": repetition})
        self._index, self._latest = index, latest
        self._source = Source(editor, view, self.place, index, latest)
        self._script = self._source.viewing.script(index)
        self._shown = Shown(view.file, index, self._script, latest, repetition)
        self.turn_count = len(self._script.turns or self._shown.played.turns)

    def turn_at(self, path: JsonPath) -> int | None:
        turns = enumerate(self._script.turns)
        return next((n for n, each in turns if path[: len(each.path)] == each.path), None)

    def turn(self, number: int) -> Block:
        return turn_block(self._source, self._script, self._shown, number)

    def opening(self) -> Iterator[Block]:
        yield self._head()
        if self._latest:
            yield from self._about_the_result(self._latest)
        yield from map(self._fact, self._script.given)
        if history := self._script.history:
            told = [
                message_block(e.author, e.text, e.attachments, link=self._source.to_json(e))
                for e in history[-_MAX_HISTORY:]
            ]
            label = "History" + (f", its last {_MAX_HISTORY}" if history[_MAX_HISTORY:] else "")
            yield block("turn", label, children=told)

    def _head(self) -> Block:
        view, latest = self._source.view, self._latest
        case = view.file.cases[self._index]
        if case.id in self._source.editor.scores.running_cases(view.file.path):
            words, actions = ["running…"], [action("■ Cancel run", "cancel", uri=view.uri)]
        else:
            words = _standing(latest) if latest else ["not run"]
            commands = case_commands(self._source.editor, view, self._index, latest)
            actions = actions_of(commands if case.id else ())
        return block(
            "head",
            case.name or case.id or "A case without an id",
            SEPARATOR.join(words),
            key="head",
            link=self._source.to_json(Ref(case.id, case.id_path)),
            tone=latest and tone_of(latest.result.status, is_stale=latest.stale),
            actions=[*actions, Place(uri=view.uri).to("All cases")],
        )

    def _about_the_result(self, latest: LatestResult) -> Iterator[Block]:
        result, failures = latest.result, self._shown.failures
        if latest.stale:
            yield note(f"Since this result, {listed(latest.changes, 3)}.", "stale")
        if result.times_run > 1:
            yield self._repetitions(result)
        if self._shown.is_lost:
            yield note("The history no longer has what the agent did in this repetition.")
        # The others stand with their metrics.
        causes = [e for e in failures if (e.turn, e.metric, e.subject) == (None, None, "other")]
        at_turns = [each for each in failures if each.turn is not None and self.turn_count != 1]
        for each in (*causes, *at_turns[:_MAX_FAILURES]):
            yield self._failure(each, result)
        yield from (note(each) for each in result.notes.values() if each != result.error)
        if result.real_effects:
            yield note(f"Ran for real: {listed(result.real_effects)}.")

    def _failure(self, failure: Failure, result: CaseResult) -> Block:
        status = "incomplete" if failure.kind == "skipped" else "failed"
        tone = tone_of(status, is_stale=self._source.is_stale)
        if failure.turn is not None:
            label, link = f"Turn {failure.turn + 1}", self.place.to("Show it", turn=failure.turn)
            return block("note", label, one_line(failure.reason), tone=tone, link=link)
        actions: list[Action] = []
        if (raised := result.error_at) and failure.kind == "error":
            line = Location(Path(raised.path), raised.line - 1, 0, raised.line - 1, 0)
            actions.append({"title": "Python", "location": location(self._source.editor, line)})
        return note(failure.message, tone, actions=actions)

    def _repetitions(self, result: CaseResult) -> Block:
        tries, chosen = (
            result.repetitions.tries if result.repetitions else [],
            self.place.repetition,
        )
        titles: dict[int | None, str] = {None: "Worst"}
        titles |= {number: str(number + 1) for number in range(result.times_run)}
        for number, each in enumerate(tries):
            titles[number] += f" {MARKS['passed' if each.passed else 'failed']}"
        choices = [
            self.place.to(title, repetition=number) | {"current": number == chosen}
            for number, title in titles.items()
        ]
        scores = (
            f"{each.label} {score_text(each.scores[chosen])}"
            for each in result.metrics
            if chosen is not None and each.requested and len(each.scores) == result.times_run
        )
        return block("note", "Repetition", SEPARATOR.join(scores), key="tries", actions=choices)

    def closing(self) -> Iterator[Block]:
        source, script, shown = self._source, self._script, self._shown
        at_turns = [m for n in range(self.turn_count) if (t := shown.turn(n)) for m in t.metrics]
        names, whole = {each.name for each in at_turns}, shown.metrics_of_the_case()
        if self.turn_count == shown.played.times_run == 1:  # a result stands once
            whole = [each for each in whole if each.name not in names]

        def is_of_the_case(metric: MetricResult, verdict: RubricVerdict) -> bool:
            is_own = any(each.label == verdict.id for each in script.rubrics)
            return metric.name not in names or (is_own and metric.subject == "checks")

        steps = [each for each in shown.played.trace if each.kind != "output"]
        children = [
            *Doings(source, TurnResult(trace=steps)).blocks(None),
            *self._output(),
            *map(self._fact, script.demands),
            *score_blocks(source, whole, script.rubrics, is_of_the_case),
            *unjudged_blocks(source, script.rubrics, [*whole, *at_turns]),
        ]
        if children:
            label = "Whole case" if self.turn_count else ""
            yield block("turn", label, key="whole", children=children)

    def _output(self) -> Iterator[Block]:
        source, wanted, actual = self._source, self._script.output, self._shown.played.actual_output
        expected, link = output_text(wanted.value) if wanted else "", source.to_json(wanted)
        if wanted and actual is not None and wanted.value != actual:
            accept = source.edit("Accept", "Expect this output", "accept")
            actions = [accept] if "accept" in source.edit_kinds(None, None) else []
            yield compared("output", expected, output_text(actual), link=link, actions=actions)
        elif actual is not None:
            yield block("value", "output", output_text(actual), link=link)
        elif wanted:
            yield block("value", "expected output", expected, link=link)

    def _fact(self, fact: Fact) -> Block:
        text = fact.value.text or value_text(fact.value.value)
        return block("value", fact.label, text, link=self._source.to_json(fact.value))


def _standing(latest: LatestResult) -> list[str]:
    result = latest.result
    status = f"stale, last {result.status}" if latest.stale else result.status
    return [status, *repetition_labels(result), *origin_labels(result)]
