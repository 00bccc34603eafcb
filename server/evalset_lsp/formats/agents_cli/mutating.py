"""The wrong replies to a dataset's cases, and the metric that would notice them."""

import inspect
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from evalset_lsp.core.markup import listed
from evalset_lsp.document.edits import Put
from evalset_lsp.document.ref import Ref, leaves, replaced
from evalset_lsp.formats.adk.conversation import text_of
from evalset_lsp.formats.agents_cli.cases import CaseView
from evalset_lsp.formats.agents_cli.files import DatasetFile
from evalset_lsp.formats.agents_cli.manage import same_facts
from evalset_lsp.formats.agents_cli.manage.new_cases import content
from evalset_lsp.formats.agents_cli.manage.replies import adding_metric
from evalset_lsp.formats.agents_cli.running.results import STEPS, turn_of
from evalset_lsp.formats.agents_cli.running.steps import ungraded_evidence
from evalset_lsp.formats.interface.mutating import Mending, Mutating, Mutation, Remedy, Specimen
from evalset_lsp.formats.interface.plan import ConfigEdit
from evalset_lsp.formats.interface.wrong_values import Reply, WrongReply, as_text
from evalset_lsp.results.model import CaseResult, Evidence

_NAME = "same_facts"


@dataclass(frozen=True)
class _CompareFacts(Remedy):
    reference: str | None  # for a case that has none


class DatasetMutating(Mutating[DatasetFile]):
    def mutations(self, specimen: Specimen) -> Iterator[Mutation]:
        view, generated = (
            CaseView(self.file.case(specimen.position)),
            self.original(specimen.evidence),
        )
        turn = turn_of(view.ref.value, generated)
        if not turn.actual_response or turn.note:
            return
        results = [each["value"] for each in generated.get(STEPS, ()) if each["kind"] == "result"]
        given = as_text([view.asked, results])
        values = [each.text for each in leaves(Ref(results)) if each.text]
        reply = Reply(
            turn.actual_response, text_of(view.reference), given, values, specimen.secrets
        )
        others = specimen.suite.replies_to_others(specimen.case_id, turn.user_text)
        for wrong in reply.wrong(others, specimen.random):
            yield self._mutation(view, generated, reply, wrong)

    def _mutation(
        self, view: CaseView, generated: Any, reply: Reply, wrong: WrongReply
    ) -> Mutation:
        def remedy() -> Remedy | None:
            expected = reply.expected or reply.quotable
            if not _has_facts(reply.text, expected) or _has_facts(wrong.text, expected):
                return None
            if reply.expected:
                return _CompareFacts("Compare the facts of replies", None)
            title = "Expect this reply, and compare its facts"
            return _CompareFacts(title, expected) if expected == reply.text else None

        unread = "No metric notices that much of a difference from the reference."
        return Mutation(
            kind="wrong-reply",
            change=f"the reply {wrong.change}",
            turn=0,
            path=next((e.path for e in (view.reference, view.message) if e.present), ()),
            unnoticed=unread if reply.expected else "The case has no reference to compare with.",
            behaviour=lambda: _with_reply(generated, wrong.text),
            remedy=remedy,
        )

    def evidence(self, stored: Evidence, behaviours: list[Any]) -> Evidence:
        return ungraded_evidence(behaviours)

    def mending(
        self, remedies: Mapping[int, Sequence[Remedy]], passes: Mapping[int, CaseResult]
    ) -> Mending:
        file = self.file
        references = {
            index: each.reference
            for index, own in remedies.items()
            for each in own
            if isinstance(each, _CompareFacts) and each.reference
        }
        changes = [
            Put((*file.case_path(index), "reference"), {"response": content("model", text)})
            for index, text in references.items()
        ]
        if any(each.name == _NAME for each in file.project.config.metrics):
            return Mending(changes, ConfigEdit())
        code = inspect.getsource(same_facts).partition("\n\n")[2]
        last = (each.turns[-1] for each in passes.values())
        failing = [
            result.id
            for result, turn in zip(passes.values(), last, strict=True)
            if not _has_facts(turn.actual_response or "", turn.expected_response or "")
        ]
        notes = [f"The last replies of {listed(failing)} lack facts of their references."]
        edit = adding_metric(file.source, _NAME, code)
        return Mending(changes, edit[1] if edit else ConfigEdit(), notes if failing else ())


def _has_facts(reply: str, expected: str) -> bool:
    reference = {"response": content("model", expected)} if expected else None
    return bool(same_facts.evaluate({"response": content("model", reply), "reference": reference}))


def _with_reply(generated: Any, text: str) -> Any:
    """As agents-cli would have written it down, which gives a silent turn no `responses`."""
    events = [each for each in CaseView(Ref(generated)).events if text_of(each.key("content"))]
    parts = [{"text": text}] if text else []
    mutant = replaced(generated, (*events[-1].path, "content", "parts"), parts)
    del mutant["responses"]
    steps = generated.get(STEPS, [])
    said = [n for n, step in enumerate(steps) if step["kind"] == "text" and not step["depth"]]
    mutant |= {STEPS: replaced(steps, (said[-1], "value"), text)} if said else {}
    return mutant | ({"responses": [{"response": content("model", text)}]} if text else {})
