"""Puts a metric in force for each expectation that a command writes.

ADK's metrics apply to every case under a config, and fail a turn that says nothing. So one is
listed only where every turn has that expectation. Elsewhere the case gets lines of its own.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

from evalset_lsp.core.location import Location
from evalset_lsp.core.markup import counted, quoted
from evalset_lsp.core.naming import free_name
from evalset_lsp.document.document import Document
from evalset_lsp.document.edits import Change, Put, edits_for
from evalset_lsp.document.ref import Ref
from evalset_lsp.document.text import apply_edits
from evalset_lsp.expectations.check_lines import DECISIONS
from evalset_lsp.formats.adk.agent.metrics import find_function
from evalset_lsp.formats.adk.conversation import CaseView, TurnView, check_lines
from evalset_lsp.formats.adk.criteria import criteria_of, new_criterion, reply_metric, reply_note
from evalset_lsp.formats.adk.editing.enabling import (
    AS_CONFIGURED,
    Strictness,
    config_edit,
    in_force,
)
from evalset_lsp.formats.adk.files.evalset import EvalsetFile
from evalset_lsp.formats.adk.metrics import CALLS, CHECKS, REPLY_METRICS, RESPONSE_MATCH, TRAJECTORY
from evalset_lsp.formats.adk.rules.matchers import has_matcher
from evalset_lsp.formats.adk.rules.unread import has_reply_check, reply_lines
from evalset_lsp.formats.interface.accepting import PLEASE_REVIEW, Enforcement
from evalset_lsp.formats.interface.manager import sets_beside
from evalset_lsp.formats.interface.plan import ConfigEdit

_NO_EXTRA_CALLS = "match_type EXACT"
# What the code of a custom metric mentions if it reads such an expectation.
_REPLY_WORDS = ("final_response",)
_CALL_WORDS = ("tool_uses", "tool_calls", "intermediate_data")


def changed(case: Any, changes: Sequence[Change]) -> Any:
    text = json.dumps(case)
    for change in changes:
        text = apply_edits(text, edits_for(Document(text), [change]))
    return json.loads(text)


def enforce(
    file: EvalsetFile, cases: Mapping[int, Any], strict: Strictness = AS_CONFIGURED
) -> Enforcement:
    """`cases` are as a command is about to write them, by their place. A new one comes last.

    What is `strict` is put in force although the cases had it before.
    """
    views = {index: file.view(Ref(case)) for index, case in cases.items()}
    return _Enforcing(file, views, strict).result()


class _Written(NamedTuple):
    case: int
    turn: TurnView
    before: TurnView


@dataclass
class _Enforcing:
    file: EvalsetFile
    views: Mapping[int, CaseView]
    strict: Strictness
    own: list[str] = field(default_factory=list)  # `calls` and `checks`, as they are needed
    criteria: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    rubrics: dict[tuple[int, Any], list[Any]] = field(default_factory=dict)  # by case and path

    def result(self) -> Enforcement:
        turns = list(self._turns())
        self.own += [CHECKS] if self.strict.checks else []
        is_due = (lambda each: _states_calls(each.turn)) if self.strict.calls else _has_new_calls
        self._calls(list(filter(is_due, turns)))
        self._replies([each for each in turns if _has_new_reply(each)])
        edit = config_edit(self.file.project, self.own, self.criteria, self.strict)
        if edit is None and (self.own or self.criteria):
            note = "No metric reads what was written, and the config cannot be edited. Mend it."
            return Enforcement(notes=[note])
        changes: dict[int, list[Change]] = {}
        for (case, path), rubrics in self.rubrics.items():
            changes.setdefault(case, []).append(Put(path, rubrics))
        return Enforcement(changes, edit or ConfigEdit(), self.notes)

    def _turns(self) -> Iterator[_Written]:
        file = self.file
        for index, view in self.views.items():
            old = file.view(file.case(index)).turns if index < len(file.cases) else []
            for number, turn in enumerate(view.turns):
                yield _Written(index, turn, old[number] if old[number:] else TurnView(Ref({})))

    def _calls(self, written: list[_Written]) -> None:
        project = self.file.project
        has_calls = any(each.turn.calls for each in written)
        if not written or (project.calls_nothing and not has_calls):
            return
        has_matchers = any(has_matcher(c.args) for each in written for c in each.turn.calls)
        has_matchers |= any(self.views[each.case].own_match_type(each.turn) for each in written)
        can_match = in_force(project, CALLS) is not None
        criterion = project.trajectory
        may_be_read = not (has_matchers or self.strict.calls)
        if criterion or (may_be_read and self._is_read_by_custom_metric(_CALL_WORDS)):
            self.own += [CALLS] if has_matchers and can_match else []
            is_lenient = bool(criterion and criterion.own and criterion.match_type != "EXACT")
        else:
            is_lenient = self._compare_calls(has_matchers and can_match, can_match)
        for each in written if is_lenient else ():
            if not each.turn.calls and not self.views[each.case].own_match_type(each.turn):
                self._put_lines(each, "no_calls", [_NO_EXTRA_CALLS])

    def _compare_calls(self, with_matchers: bool, can_match: bool) -> bool:
        """Whether a turn that expects no call then allows any."""
        everyone = [*self.views.values(), *self._others]
        config = self.file.project.config
        if not all(each.turns for each in everyone):
            why = "a metric for them would leave the simulated cases of this config incomplete"
        elif config.path and (TRAJECTORY in config.criteria or CALLS in config.criteria):
            why = f"their metric in {config.path.name} cannot fail as it is set"
        elif all(_states_calls(turn) for each in everyone for turn in each.turns):
            self.own += [CALLS] if with_matchers else []
            self.criteria |= {} if with_matchers else {TRAJECTORY: 1.0}
            self._tell_of_others("calls", len(self._others))
            return False
        elif can_match:
            self.own.append(CALLS)
            self.criteria[CALLS] = {"threshold": 1.0, "match_type": "IN_ORDER"}
            self.notes.append("Some turns list no calls, so extra calls are allowed (IN_ORDER).")
            self._tell_of_others("calls", sum(any(t.calls for t in o.turns) for o in self._others))
            return True
        else:
            why = "ADK's metric for them would fail the turns that list none"
        self.notes.append(f"The calls are not compared: {why}. Use a set with its own config.")
        return False

    def _replies(self, written: list[_Written]) -> None:
        project = self.file.project
        for each in written:
            if (old := reply_lines(each.before)) and set(old) <= set(_lines_of(each.turn)):
                self._put_lines(each, "reply", reply_lines(each.turn), instead_of=old)
        unread = [each for each in written if not has_reply_check(each.turn, project)]
        if not unread or project.config.reply or self._is_read_by_custom_metric(_REPLY_WORDS):
            return
        everyone = [*self.views.values(), *self._others]
        name = reply_metric(project.judge)
        if project.config.criteria.keys().isdisjoint(REPLY_METRICS) and all(
            each.turns and all(turn.response_text.strip() for turn in each.turns)
            for each in everyone
        ):
            self.criteria[name] = new_criterion(name, project.judge)
            self.notes.append(reply_note(project.judge))
            self._tell_of_others("replies", len(self._others))
        elif in_force(project, CHECKS) and type(written[0].turn) is TurnView:
            self.own.append(CHECKS)
            for each in unread:
                self._put_lines(each, "reply", reply_lines(each.turn))
            self.notes.append(
                "A check holds the reply to its very words, since a metric for replies does not "
                "suit every turn under this config. Shorten it to the words that matter."
            )
        else:
            self.notes.append(
                f"The reply is not compared: {quoted(name)} would fail the turns that expect "
                "none. Use a set with its own config."
            )

    def _tell_of_others(self, what: str, count: int) -> None:
        if count:
            self.notes.append(
                f"The expected {what} of {counted(count, 'other case')} are now compared too. "
                "A re-score shows whether they hold."
            )

    def _put_lines(
        self, each: _Written, name: str, lines: Sequence[str], instead_of: Sequence[str] = ()
    ) -> None:
        view, owner = self.views[each.case], each.turn.ref
        given = owner.key("rubrics")
        gone = [x.rubric.value for x in check_lines(owner) if x.text.value in instead_of]
        rubrics = self.rubrics.setdefault(
            (each.case, given.path), [r.value for r in given.items() if r.value not in gone]
        )
        for line in lines:
            present = [Ref(rubric) for rubric in rubrics]
            if any(r.field("rubric_content").field("text_property").value == line for r in present):
                continue
            others = (r for r in view.rubrics if r.value not in gone)
            taken = {rubric.field("rubric_id").text for rubric in (*others, *present)}
            rubric = view.add_check(owner, line).value
            rubric[Ref(rubric).field("rubric_id").name] = free_name(
                f"{name}_{int(owner.name) + 1}", taken, "_"
            )
            rubrics.append(rubric)

    @cached_property
    def _others(self) -> list[CaseView]:
        """The cases that the same config scores, in any set."""
        file, config = self.file, self.file.project.config.path
        found = [file.view(file.case(i)) for i in range(len(file.cases)) if i not in self.views]
        for source in sets_beside(file, '"eval_set_id"'):
            other = EvalsetFile(source)
            if other.pairing.config == config:
                found += [other.view(other.case(i)) for i in range(len(other.cases))]
        return found

    def _is_read_by_custom_metric(self, words: Sequence[str]) -> bool:
        """One whose code cannot be found may read anything."""
        file, project = self.file, self.file.project
        declared = Ref(project.config.options.get("custom_metrics"))
        for each in (c for c in project.config.criteria.values() if c.is_custom and not c.own):
            name = declared.key(each.name).field("code_config").key("name").text or ""
            folder = project.agent.folder if project.agent else None
            found = find_function(file.files, file.root, folder, name)
            code = file.files.text(found.path) if isinstance(found, Location) else None
            if code is None or any(word in code for word in words):
                return True
        return False


def _has_new_reply(each: _Written) -> bool:
    text = each.turn.response_text
    return bool(text.strip()) and text != each.before.response_text


def _states_calls(turn: TurnView) -> bool:
    return turn.call_list.present or turn.is_recorded


def _has_new_calls(each: _Written) -> bool:
    turn, before = each.turn, each.before
    is_same = [c.ref.value for c in turn.calls] == [c.ref.value for c in before.calls]
    return _states_calls(turn) and not (is_same and _states_calls(before))


def _lines_of(turn: TurnView) -> list[str]:
    return [line.text.text or "" for line in check_lines(turn.ref)]


def what_is_checked(file: EvalsetFile, case: Any, enforcement: Enforcement) -> str:
    """For a case that expects what the agent did, and so would pass whatever that was."""
    project, view = file.project, file.view(Ref(case))
    edit = enforcement.config
    for text in (*(each.text for each in edit.created), *(each.text for each in edit.rewritten)):
        listed = criteria_of(Ref(Document(text).value()), project.version)
        project = replace(
            project, config=replace(project.config, criteria={c.name: c for c in listed})
        )
    calls, checked = sum(len(turn.calls) for turn in view.turns), []
    if project.trajectory and calls:
        with_arguments = " with arguments" if project.compares_arguments else ""
        checked.append(counted(calls, "tool call") + with_arguments)
    elif project.trajectory and all(project.match_type(view, t) == "EXACT" for t in view.turns):
        checked.append("that no tool is called")
    replies = [turn for turn in view.turns if turn.response_text.strip()]
    which = "the reply" if len(replies) == 1 else f"{len(replies)} replies"
    if replies and (reply := project.config.reply):
        checked.append(
            f"{which} by {'shared words' if reply.name == RESPONSE_MATCH else 'meaning'}"
        )
    elif any(has_reply_check(turn, project) for turn in replies):
        checked.append(f"{which} word for word")
    kinds = (line.check.kind for line in view.check_lines if line.check)
    if decisions := sum(kind in DECISIONS for kind in kinds):
        checked.append(counted(decisions, "confirmation"))
    told = ", and ".join(filter(None, [", ".join(checked[:-1]), *checked[-1:]]))
    lead = f"The case now checks {told}. " if told else ""
    return lead + PLEASE_REVIEW
