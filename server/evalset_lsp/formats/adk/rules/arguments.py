"""Expected arguments that do not fit the tool's signature."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from evalset_lsp.core.findings import Example, Finding, Rule, did_you_mean, fix
from evalset_lsp.core.markup import one_line, quoted
from evalset_lsp.document.edits import Put, Remove, Rename
from evalset_lsp.document.ref import Ref, empty_value, kind_of, kind_phrase
from evalset_lsp.document.retyping import retyped
from evalset_lsp.document.spelling import nearest
from evalset_lsp.expectations.matchers import matcher_name
from evalset_lsp.formats.adk.agent.facts import Parameter, Tool, ValueType
from evalset_lsp.formats.adk.conversation import CaseView
from evalset_lsp.formats.adk.project import TRANSFER, Project
from evalset_lsp.formats.adk.rules.examples import case, evalset_example, turn
from evalset_lsp.formats.adk.rules.matchers import meant_matcher


def _example(**args: Any) -> Example:
    return evalset_example(case(turn({"name": "search_flights", "args": args})))


_WHY = "The model calls the tool as it is declared, and ADK compares the arguments for equality."
UNKNOWN_ARGUMENT = Rule(
    "unknown-argument",
    "warning",
    what="An expected argument is not a parameter of the tool, and the config does not ask to "
    "ignore arguments.",
    why=_WHY,
    remedy="Use the parameter's present name, or remove the argument.",
    example=_example(destinaton="LHR"),
)
ARGUMENT_TYPE = Rule(
    "argument-type",
    "warning",
    what="Arguments are scored, and an expected value is not of the parameter's type or among its "
    "`Literal` or enum values.",
    why=f'{_WHY} `"2"` does not equal `2`.',
    remedy="Write the value as the tool declares it.",
    example=_example(destination="LHR", seats="2"),
)
MISSING_ARGUMENT = Rule(
    "missing-argument",
    "warning",
    what="`tool_trajectory_avg_score` or `calls` compares arguments, and a required one is not "
    "listed.",
    why=f"{_WHY} A subset does not match.",
    remedy="List every argument, or set `ignore_args` in the criterion.",
    example=_example(),
)


def wrong_arguments(view: CaseView, project: Project) -> Iterator[Finding]:
    is_scored = project.compares_arguments
    for each in view.turns if is_scored or project.trajectory is None else ():
        for call in each.calls:
            if call.args.value is not None and not call.args.is_object:
                continue
            if meant_matcher(call.args.value):
                continue  # one for all the arguments
            if call.name.text == TRANSFER and call.args.key("agent_name").text:
                continue  # real models add arguments of their own to it
            # Several agents may have a tool of this name; the call need only fit one.
            verdicts = [
                [
                    _sourced(finding, tool)
                    for finding in _against(call.args, tool.parameters, tool, project)
                ]
                if tool.parameters is not None
                and tool.kind != "model"
                and not (tool.varies_by_release and project.version.is_newer_than_known)
                else []
                for tool in project.tools_named(call.name.text)
            ]
            yield from min(verdicts, key=len, default=[])


def _sourced(finding: Finding, tool: Tool) -> Finding:
    source = f" The tool was declared so in {tool.declared_in}." if tool.declared_in else ""
    return replace(finding, message=finding.message + source)


def _against(
    args: Ref, parameters: Sequence[Parameter], tool: Tool, project: Project
) -> Iterator[Finding]:
    """Where no metric reads calls, only a name that the tool lacks is a mistake."""
    is_scored = project.compares_arguments
    outcome = ", so the call will not match" if is_scored else ""
    declared = {parameter.name: parameter for parameter in parameters}
    absent = [name for name in declared if not args.key(name).present]
    unknown = sum(each.name not in declared for each in args.members())
    for argument in args.members():
        if parameter := declared.get(argument.name):
            if is_scored:
                yield from _wrong_value(argument, parameter.type, parameter, tool)
        elif not tool.takes_any_argument:
            required = [name for name in absent if declared[name].required]
            only_gap = required[0] if len(required) == unknown == 1 else None
            guess = nearest(argument.name, absent, cutoff=0.6) or only_gap
            absent = [name for name in absent if name != guess]
            yield UNKNOWN_ARGUMENT.finding(
                argument.path,
                f"{quoted(tool.name)} has no parameter {quoted(argument.name)}{outcome}."
                f"{did_you_mean(guess, declared, 'Its parameters')}",
                fix(f"Rename to {quoted(guess)}", Rename(argument.path, guess)) if guess else None,
                fix("Remove this argument", Remove(argument.path)),
                part="key",
                related=[(tool.location, f"{tool.name} is defined here")],
            )
    missing = [declared[name] for name in absent if declared[name].required]
    if missing and project.wants_equal_arguments:
        *others, last = (quoted(parameter.name) for parameter in missing)
        names = f"{', '.join(others)} and {last}" if others else last
        added = {parameter.name: sample_value(parameter.type) for parameter in missing}
        yield MISSING_ARGUMENT.finding(
            args.path,
            f"{quoted(tool.name)} requires {names}. ADK compares all arguments, so a call that "
            "is expected without them will not match.",
            fix(f"Add {names}", Put(args.path, (args.value or {}) | added)),
            related=[(missing[0].location or tool.location, f"{missing[0].name} is declared here")],
        )


def _wrong_value(
    argument: Ref, wanted: ValueType | None, parameter: Parameter, tool: Tool
) -> Iterator[Finding]:
    value = argument.value
    if wanted is None or (value is None and not parameter.required):
        return
    if meant_matcher(value):
        yield from _wrong_matcher(argument, wanted, parameter, tool)
        return
    if fits(value, wanted):
        for item in argument.items():
            yield from _wrong_value(item, wanted.items, parameter, tool)
        if wanted.fields is not None and argument.is_object:
            # A model may leave out or add fields of a nested object, so only values are checked.
            for field in wanted.fields:
                if (member := argument.key(field.name)).present:
                    yield from _wrong_value(member, field.type, field, tool)
        return
    expected, found = kind_phrase(*sorted(wanted.kinds)), kind_phrase(kind_of(value))
    if wanted.choices:
        choices = (json.dumps(choice, ensure_ascii=False) for choice in wanted.choices)
        expected = "one of " + one_line(", ".join(choices), 120)
    if wanted.choices or isinstance(value, float):
        found = one_line(json.dumps(value, ensure_ascii=False), 40)
    if isinstance(argument.path[-1], int) and argument.path[-2] != "$oneOf":
        expected += " for each item"
    names = [choice for choice in wanted.choices or () if isinstance(choice, str)]
    guess = nearest(value, names, cutoff=0.6) if isinstance(value, str) else None
    other = guess or retyped(value, lambda each: _fits_throughout(each, wanted))
    title = f"Change to {one_line(json.dumps(other, ensure_ascii=False), 40)}"
    yield ARGUMENT_TYPE.finding(
        argument.path,
        f"{quoted(parameter.name)} of {quoted(tool.name)} takes {expected}, not {found}, so the "
        "call will not match.",
        None if other is None else fix(title, Put(argument.path, other)),
        related=[(parameter.location or tool.location, f"{parameter.name} is declared here")],
    )


def _wrong_matcher(
    matcher: Ref, wanted: ValueType, parameter: Parameter, tool: Tool
) -> Iterator[Finding]:
    for option in matcher.key("$oneOf").items():
        yield from _wrong_value(option, wanted, parameter, tool)
    for name, kinds in (("$regex", {"string"}), ("$range", {"integer", "number"})):
        if matcher_name(matcher.value) == name and not wanted.kinds & kinds:
            yield ARGUMENT_TYPE.finding(
                matcher.path,
                f"{quoted(parameter.name)} of {quoted(tool.name)} takes "
                f'{kind_phrase(*sorted(wanted.kinds))}, which "{name}" never matches.',
                related=[
                    (parameter.location or tool.location, f"{parameter.name} is declared here")
                ],
            )


def fits(value: Any, wanted: ValueType) -> bool:
    if value is None:
        return "null" in wanted.kinds
    if wanted.choices:
        return value in wanted.choices
    kind = kind_of(value)
    if kind == "integer" or (kind == "number" and value.is_integer()):
        return bool(wanted.kinds & {"integer", "number"})
    return kind in wanted.kinds


def _fits_throughout(value: Any, wanted: ValueType) -> bool:
    items = value if isinstance(value, list) else ()
    inner = wanted.items
    return fits(value, wanted) and (not inner or all(_fits_throughout(e, inner) for e in items))


def sample_value(wanted: ValueType | None) -> Any:
    """A value of the right type, for the user to replace."""
    if wanted and wanted.choices:
        return wanted.choices[0]
    if wanted and wanted.fields:
        return {field.name: sample_value(field.type) for field in wanted.fields if field.required}
    kinds = sorted(wanted.kinds - {"null"}) if wanted else []
    return empty_value(kinds[-1] if kinds else "string")
