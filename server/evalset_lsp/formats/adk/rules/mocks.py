"""Tools that run for real, and mocks that cannot serve a call or that no call uses."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from evalset_lsp.core.findings import Example, Finding, Fix, Rule, did_you_mean, fix
from evalset_lsp.core.markup import counted, listed, quoted
from evalset_lsp.core.settings import Severity
from evalset_lsp.document.edits import Put, Remove, Rename
from evalset_lsp.document.nodes import JsonPath
from evalset_lsp.document.ref import Ref, kind_of, kind_phrase
from evalset_lsp.document.spelling import nearest
from evalset_lsp.expectations import mocks
from evalset_lsp.expectations.check_lines import DECISIONS, RUBRIC_TYPE, is_tool_name, parsed
from evalset_lsp.formats.adk.agent.facts import Tool, ValueType
from evalset_lsp.formats.adk.conversation import CaseView, Result, TurnView
from evalset_lsp.formats.adk.mocks import (
    failed_mock_lines,
    is_mocked,
    named_for,
    named_in_set,
    shows_what_ran,
    unmocked_effects,
)
from evalset_lsp.formats.adk.project import Project
from evalset_lsp.formats.adk.rules.arguments import fits, sample_value
from evalset_lsp.formats.adk.rules.checks import BAD_CHECK
from evalset_lsp.formats.adk.rules.examples import SEARCH, case, check, evalset_example, turn
from evalset_lsp.formats.adk.rules.tools import UNKNOWN_TOOL, is_no_tool, learned_from
from evalset_lsp.formats.adk.usage.search import uses_near
from evalset_lsp.formats.interface.plan import ManageError
from evalset_lsp.worker.trace import is_error

if TYPE_CHECKING:
    from evalset_lsp.formats.adk.files.evalset import EvalsetFile

_MOCKED = [check("mocks search_flights")]


def _example(response: Any, rubrics: Any = _MOCKED, **agent: str) -> Example:
    results = [{"name": "search_flights", "response": response}] if response else []
    data = {"tool_uses": [SEARCH], "tool_responses": results}
    return evalset_example(case(turn(intermediate_data=data, rubrics=rubrics)), **agent)  # type: ignore[arg-type]


UNMOCKED_EFFECT = Rule(
    "unmocked-effect",
    "warning",
    what="A tool that is not mocked seems to change the world: its code, or a helper of it, sends "
    "an HTTP write or a message, writes to a database or a file, or starts a program.",
    why="Every run would do that for real, and so would a broken agent in a case that expects no "
    "such call.",
    remedy="Add the tool to `mock_tools`. If it only reaches a test system, turn this rule off.",
    example=_example(
        None,
        None,
        agent="""
            import httpx

            def search_flights(destination: str) -> dict:
                return httpx.post("http://localhost/holds", json={"to": destination}).json()

            root_agent = Agent(name="travel", tools=[search_flights])
        """,
    ),
)
MOCKS_IGNORED = Rule(
    "mocks-ignored",
    "information",
    what="A set mocks tools or answers confirmations. It is a warning if the project runs the set "
    "with `adk eval` or `AgentEvaluator`.",
    why="ADK's own runners know neither: the real tools run there, and a turn ends at its request "
    "to confirm.",
    remedy="Run the set with `evalset-lsp run` or `pytest --evalsets`.",
    example=_example({"flights": []}),
)
MISSING_RESULT = Rule(
    "missing-result",
    "error",
    what="A turn expects more calls of a mocked tool than it has results for. It is information if "
    "a callback or a plugin may answer the call first.",
    why="A mocked tool never runs, so the call is refused, and the case cannot pass.",
    remedy="Add a result to `tool_responses`, or record the case again.",
    example=_example(None),
)
UNUSED_RESULT = Rule(
    "unused-result",
    "information",
    what="A turn has a result for a tool that is not mocked, or more results than expected calls. "
    "What a recording kept is left alone. It is a warning if the tool seems to change the world, "
    "or the result raises or changes the state.",
    why="ADK neither serves nor compares `tool_responses`. Unless the tool is mocked, it runs.",
    remedy="Mock the tool, or remove the result.",
    example=_example({"flights": []}, None),
)
RESULT_TYPE = Rule(
    "result-type",
    "warning",
    what="A mocked tool's result contradicts the function's return type. A `$raise`, `$state` or "
    "`$actions` that cannot be carried out is an error.",
    why="The agent would be tested on what the real tool never returns.",
    remedy='Write the result as the tool declares it. Whatever is no dict stands under "result".',
    example=_example(
        {"flights": []},
        agent="""
            def search_flights(destination: str) -> list[str]:
                return ["BA178"]

            root_agent = Agent(name="travel", tools=[search_flights])
        """,
    ),
)


def unmocked_effect(anchor: JsonPath, file: EvalsetFile) -> Iterator[Finding]:
    if not (names := unmocked_effects(file, range(len(file.cases)))):
        return
    effects, all_names = file.project.tools_with_effects, listed(map(quoted, names))
    lead = f"{all_names} {effects[names[0]].what}, and is" if not names[1:] else None
    lead = lead or f"{counted(len(names), 'tool')} change the world ({all_names}), and are"
    yield UNMOCKED_EFFECT.finding(
        anchor,
        f'{lead} not mocked, so every run does that for real. Use the "mock_tools" setting.',
        _mock_fix(file, names),
        part="key",
        related=[(effects[name].location, f"{name} {effects[name].what} here") for name in names],
    )


def _mock_fix(file: EvalsetFile, names: list[str]) -> Fix | None:
    def make() -> Fix | None:
        from evalset_lsp.formats.adk.editing.mock_setting import mocking_edit

        try:
            edit = mocking_edit(file.source, file.project, names)
        except ManageError:
            return None
        return Fix(f"Mock {listed(map(quoted, names))} in pyproject.toml", elsewhere=edit.elsewhere)

    return file.files.cached((_mock_fix, file.path, file.settings.mock_tools, *names), make)


def unknown_mock_tools(anchor: JsonPath, project: Project) -> Iterator[Finding]:
    for name in () if project.mock_tools == mocks.ALL else project.mock_tools:
        if is_no_tool(name, project) and not project.agent_name:
            advice = did_you_mean(
                nearest(name, project.every_tool), project.every_tool, "Its tools"
            )
            message = f'"mock_tools" names {quoted(name)}, which is no tool, so no run starts.'
            yield UNKNOWN_TOOL.finding(anchor, message + advice + learned_from(project), part="key")


def mocks_ignored(anchor: JsonPath, file: EvalsetFile) -> Iterator[Finding]:
    if not (outcome := what_adk_ignores(file)):
        return
    uses = uses_near(file.files, file.root, file.path.parent)
    use = next((each for each in uses if each.is_certain and each.covers(file.path)), None)
    yield MOCKS_IGNORED.finding(
        anchor,
        f"{use.command if use else '`adk eval`'} {outcome}. Run this set with evalset-lsp.",
        severity="warning" if use else None,
        part="key",
        related=[(use.location if use else None, "The project runs the set here")],
    )


def what_adk_ignores(file: EvalsetFile) -> str | None:
    """Words that follow the name of one of its own runners."""
    given = file.project.mock_tools
    names = [*given, *sorted(named_in_set(file, "mocks"))]
    told = "every tool" if given == mocks.ALL else listed(map(quoted, dict.fromkeys(names)))
    clauses = [f"knows no mocks, so {told} would run there"] if told else []
    clauses += ["answers no confirmation"] if named_in_set(file, *DECISIONS) else []
    return ". It also ".join(clauses) or None


def wrong_mocks(view: CaseView, project: Project) -> Iterator[Finding]:
    for text in (each for each in failed_mock_lines(view) if parsed(each.value)):
        rubric = view.ref.at(text.path[:-2])
        yield BAD_CHECK.finding(
            text.path,
            f'This mocks nothing unless its rubric has the type "{RUBRIC_TYPE}", so no run starts.',
            fix(f'Set the type to "{RUBRIC_TYPE}"', Put(rubric.key("type").path, RUBRIC_TYPE)),
        )
    for each in view.turns:
        if project.mock_tools or view.check_lines:
            yield from _missing(view, each, project)
        counts = Counter[str]()
        for result in (result for result in each.results if result.name.text):
            counts[result.name.value] += 1
            yield from _result(result, counts[result.name.value], view, each, project)


def _missing(view: CaseView, each: TurnView, project: Project) -> Iterator[Finding]:
    left = Counter(result.name.text for result in each.results)
    rejected, approved = named_for(view, each, "rejects"), named_for(view, each, "approves")
    is_guarded = project.guards_tools
    if is_guarded and shows_what_ran(each):
        return
    for call in each.calls:
        name, tool = call.name.text, project.every_tool.get(call.name.text or "")
        left[name] -= 1
        if not name or left[name] != -1 or not is_mocked(name, view, each, project):
            continue
        waits = tool and tool.needs_confirmation and name not in approved
        if not (waits or name in rejected or is_no_tool(name, project)):
            unless = ", unless a callback answers first" if is_guarded else ""
            yield MISSING_RESULT.finding(
                call.name.path,
                f"This call of the mocked {quoted(name)} has no result, so it is refused and the "
                f'case cannot pass{unless}. Add one to "{each.result_list.name}".',
                fix("Add a result for this call", each.add_result(name, sample_result(tool)))
                if each.data.present
                else None,
                severity="information" if is_guarded else None,
            )


def sample_result(tool: Tool | None) -> dict[str, Any]:
    """Of the right shape, for the user to fill in."""
    samples = (each for each in (tool.samples if tool else ()) if "error" not in each)
    if own := next((each for each in samples if not is_error(each)), None):
        return dict(own)
    if tool and tool.kind == "agent":
        return {"result": ""}
    value = sample_value(tool.returns) if tool and tool.returns else {}
    return value if isinstance(value, dict) else {"result": value}


def _result(
    result: Result, number: int, view: CaseView, each: TurnView, project: Project
) -> Iterator[Finding]:
    name, response = result.name.value, result.response
    is_kept = each.is_kept(result)
    if is_no_tool(name, project):
        if not (is_kept or name in mocks.STEERING_TOOLS):
            yield _unknown(result, project)
    elif is_mocked(name, view, each, project):
        yield from _wrong_response(response, project.every_tool.get(name))
        if not is_kept and _is_surplus(name, number, view, each, project):
            yield UNUSED_RESULT.finding(
                result.name.path,
                f"No expected call of {quoted(name)} is left to use this result.",
                fix("Remove this result", Remove(result.ref.path)),
            )
    elif number == 1 and name not in mocks.STEERING_TOOLS:
        acts = [key for key in mocks.INSTRUCTIONS if response.key(key).present]
        if mocks.RAISE in acts or not (is_kept or (project.config.has_foreign_metric and not acts)):
            is_grave = name in project.tools_with_effects or (acts and not is_kept)
            severity: Severity | None = "warning" if is_grave and not is_kept else None
            can_mock = is_tool_name(name) and view.turn_type is TurnView
            yield UNUSED_RESULT.finding(
                result.name.path,
                f"{quoted(name)} is not mocked, so it runs for real and this result is not used.",
                fix(f"Mock {quoted(name)} in this turn", view.add_check(each.ref, f"mocks {name}"))
                if can_mock
                else None,
                severity=severity,
            )


def _is_surplus(name: str, number: int, view: CaseView, each: TurnView, project: Project) -> bool:
    by_lines = (line.check for line in view.check_lines if line.check)
    is_named = any(name in c.tools for c in by_lines if c.kind in ("calls", "before", "at most"))
    is_unseen = name in project.inner_tools or (project.inner_agents and name not in project.tools)
    expected = sum(call.name.text == name for call in each.calls)
    return each.call_list.present and number > expected and not (is_named or is_unseen)


def _unknown(result: Result, project: Project) -> Finding:
    guess = nearest(result.name.value, project.every_tool, cutoff=0.75)
    return UNKNOWN_TOOL.finding(
        result.name.path,
        f"The agent has no tool {quoted(result.name.value)}, so this result is never used."
        + did_you_mean(guess, project.every_tool, "Its tools"),
        fix(f"Change to {quoted(guess)}", Put(result.name.path, guess)) if guess else None,
        severity="warning",
    )


def _wrong_response(response: Ref, tool: Tool | None) -> Iterator[Finding]:
    if not response.is_object:
        return
    if fault := mocks.fault(response.value):
        yield RESULT_TYPE.finding(response.key(fault[0]).path, fault[1], severity="error")
        return
    for member in (each for each in response.members() if each.name.startswith("$")):
        if member.name not in mocks.INSTRUCTIONS and (
            meant := nearest(member.name, mocks.INSTRUCTIONS)
        ):
            message = f"{quoted(member.name)} does nothing, and is returned as data."
            rename = fix(f"Rename to {quoted(meant)}", Rename(member.path, meant))
            yield RESULT_TYPE.finding(
                member.path, message + did_you_mean(meant), rename, part="key"
            )
            return
    if tool and tool.returns and mocks.RAISE not in response.value:
        for path, message in _against_the_type(response, tool.returns):
            related = [(tool.location, f"{tool.name} is defined here")]
            yield RESULT_TYPE.finding(path, f"{quoted(tool.name)} {message}", related=related)


def _against_the_type(response: Ref, wanted: ValueType) -> Iterator[tuple[JsonPath, str]]:
    keys, bare = list(mocks.returned(response.value)), response.key("result")
    is_wrapped = keys == ["result"] and not any(f.name == "result" for f in wanted.fields or ())
    if "object" not in wanted.kinds and not is_wrapped:
        expected = kind_phrase(*sorted(wanted.kinds))
        yield response.path, f'returns {expected}, which a response holds as {{"result": …}}.'
    elif is_wrapped and ("object" not in wanted.kinds or (wanted.fields and bare.is_object)):
        yield from _mismatches(bare, wanted)
    elif not (is_wrapped and wanted.kinds != {"object"}):
        yield from _mismatches(response, wanted)


def _mismatches(value: Ref, wanted: ValueType | None) -> Iterator[tuple[JsonPath, str]]:
    if wanted is None:
        return
    if not fits(value.value, wanted):
        expected = kind_phrase(*sorted(wanted.kinds))
        expected = f"one of {listed(map(repr, wanted.choices))}" if wanted.choices else expected
        found = "this value" if wanted.choices else kind_phrase(kind_of(value.value))
        yield value.path, f"returns {expected} here, not {found}."
        return
    for item in value.items():
        yield from _mismatches(item, wanted.items)
    if wanted.fields is not None and value.is_object:
        declared = {each.name: each for each in wanted.fields}
        members = [each for each in value.members() if each.name not in mocks.INSTRUCTIONS]
        unknown = [each for each in members if each.name not in declared]
        for each in unknown:
            advice = did_you_mean(nearest(each.name, declared), declared, "Its fields")
            yield each.path, f"returns no {quoted(each.name)}.{advice}"
        for each in (each for each in members if each.name in declared):
            yield from _mismatches(each, declared[each.name].type)
        # ADK leaves out a model's fields that are null.
        due = (f for f in wanted.fields if f.required and f.type and "null" not in f.type.kinds)
        if not unknown and (absent := [f.name for f in due if not value.key(f.name).present]):
            yield value.path, f"also returns {listed(map(quoted, absent))}."
