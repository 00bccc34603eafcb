"""The wrong replies to a dataset's cases, and the metric that would notice them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from evalset_lsp.core.markup import quoted
from evalset_lsp.document.edits import Put
from evalset_lsp.document.ref import Ref, leaves, replaced
from evalset_lsp.formats.adk.conversation import text_of
from evalset_lsp.formats.agents_cli.cases import CaseView
from evalset_lsp.formats.agents_cli.files import DatasetFile
from evalset_lsp.formats.agents_cli.manage.new_cases import content
from evalset_lsp.formats.agents_cli.manage.replies import adding_metric
from evalset_lsp.formats.agents_cli.running.results import STEPS, turn_of
from evalset_lsp.formats.agents_cli.running.steps import ungraded_evidence
from evalset_lsp.formats.interface.mutating import Mending, Mutating, Mutation, Remedy, Specimen
from evalset_lsp.formats.interface.plan import ConfigEdit
from evalset_lsp.formats.interface.wrong_values import NEGATION, Reply, WrongReply, as_text
from evalset_lsp.results.model import CaseResult, Evidence

_NAME, _REQUIRED, _FORBIDDEN = "key_words", "must_say", "must_not_say"
_WHOLE = "(?i)(?<![A-Za-z0-9]){}(?![A-Za-z0-9])"
# It asks nothing of a case that lists no words, so the fix for one case fails no other.
_CODE = f"""\
import re


def evaluate(instance):
    reply = " ".join(part.get("text") or "" for part in instance["response"]["parts"])

    def says(words):
        return re.search("{_WHOLE}".format(re.escape(words)), reply)

    lacking = [each for each in instance.get("{_REQUIRED}") or [] if not says(each)]
    unwanted = [each for each in instance.get("{_FORBIDDEN}") or [] if says(each)]
    return 0.0 if lacking or unwanted else 1.0
"""


@dataclass(frozen=True)
class _KeyWord(Remedy):
    key: str
    word: str


class DatasetMutating(Mutating[DatasetFile]):
    def mutations(self, specimen: Specimen) -> Iterator[Mutation]:
        view = CaseView(self.file.case(specimen.position))
        generated = self.original(specimen.evidence)
        turn = turn_of(view.ref.value, generated)
        if not turn.actual_response or turn.note:
            return
        results = [each["value"] for each in generated.get(STEPS, ()) if each["kind"] == "result"]
        given = as_text([view.asked, results, view.ref.key(_REQUIRED).value])
        values = [each.text for each in leaves(Ref(results)) if each.text]
        reply = Reply(
            turn.actual_response, text_of(view.reference), given, values, specimen.secrets
        )
        others = specimen.suite.replies_to_others(specimen.case_id, turn.user_text)
        for wrong in reply.wrong(others, specimen.random):
            yield _mutation(view, generated, reply, wrong)

    def evidence(self, stored: Evidence, behaviours: list[Any]) -> Evidence:
        return ungraded_evidence(behaviours)

    def mending(
        self, remedies: Mapping[int, Sequence[Remedy]], passes: Mapping[int, CaseResult]
    ) -> Mending:
        file, changes = self.file, []
        for index, own in remedies.items():
            case = dict(file.case(index).value)
            for each in (remedy for remedy in own if isinstance(remedy, _KeyWord)):
                listed = [word.value for word in Ref(case).key(each.key).items()]
                case[each.key] = [*listed, *([] if each.word in listed else [each.word])]
            changes.append(Put(file.case_path(index), case))
        is_listed = any(
            _REQUIRED in (m.code(file.files) or "") for m in file.project.config.metrics
        )
        added = None if is_listed else adding_metric(file.source, _NAME, _CODE)
        return Mending(changes, added[1] if added else ConfigEdit())


def _mutation(view: CaseView, generated: Any, reply: Reply, wrong: WrongReply) -> Mutation:
    unread = "No metric notices that much of a difference from the reference."
    return Mutation(
        kind="wrong-reply",
        change=f"the reply {wrong.change}",
        turn=0,
        path=next((each.path for each in (view.reference, view.message) if each.present), ()),
        unnoticed=unread if reply.expected else "The case has no reference to compare with.",
        behaviour=lambda: _with_reply(generated, wrong.text),
        remedy=lambda: _key_word(reply, wrong),
    )


def _key_word(reply: Reply, wrong: WrongReply) -> Remedy | None:
    def says(text: str, word: str) -> bool:
        return bool(re.search(_WHOLE.format(re.escape(word)), text))

    right = [reply.text, *filter(None, [reply.expected])]
    denials = [*wrong.denied(reply.text), *(each[0] for each in re.finditer(NEGATION, reply.text))]
    for word in [*filter(None, [wrong.fact]), *reply.facts(), *denials, "ません", *reply.words()]:
        said = {says(each, word) for each in right}
        if said == {True} and not says(wrong.text, word):
            return _KeyWord(f"Require the reply to say {quoted(word)}", _REQUIRED, word)
        if said == {False} and says(wrong.text, word):
            return _KeyWord(f"Forbid the reply to say {quoted(word)}", _FORBIDDEN, word)
    return None


def _with_reply(generated: Any, text: str) -> Any:
    """As agents-cli would have written it down, which gives a silent turn no `responses`."""
    events = [each for each in CaseView(Ref(generated)).events if text_of(each.key("content"))]
    parts = [{"text": text}] if text else []
    mutant = replaced(generated, (*events[-1].path, "content", "parts"), parts)
    mutant.pop("responses", None)
    steps = generated.get(STEPS, [])
    said = [n for n, step in enumerate(steps) if step["kind"] == "text" and not step["depth"]]
    mutant |= {STEPS: replaced(steps, (said[-1], "value"), text)} if said else {}
    return mutant | ({"responses": [{"response": content("model", text)}]} if text else {})
