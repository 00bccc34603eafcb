"""Checks that cannot be read, cannot see their tool, or that no metric reads."""

import re
from collections.abc import Iterator

from evalset_lsp.core.findings import Finding, Rule, did_you_mean, fix
from evalset_lsp.core.markup import one_line, quoted
from evalset_lsp.core.settings import Severity
from evalset_lsp.document.edits import Put
from evalset_lsp.document.spelling import nearest
from evalset_lsp.expectations.check_lines import (
    FOR_THE_RUN,
    Check,
    CheckError,
    parse,
    tool_spans,
)
from evalset_lsp.expectations.matchers import FRAMEWORK_CALLS, MATCH_TYPES
from evalset_lsp.formats.adk.conversation import CaseView, CheckLine
from evalset_lsp.formats.adk.editing.enabling import in_force
from evalset_lsp.formats.adk.metrics import CALLS, CHECKS
from evalset_lsp.formats.adk.project import Project
from evalset_lsp.formats.adk.rules.examples import case, check, own_metrics_example, turn
from evalset_lsp.formats.adk.rules.matchers import NOT_IN_FORCE, way_in
from evalset_lsp.formats.adk.rules.tools import (
    BUILTIN_TOOL,
    HIDDEN_TOOL,
    UNKNOWN_TOOL,
    is_no_tool,
    learned_from,
)

_KEYWORDS = (
    *("never", "calls", "at", "most", "times", "before", "match_type", *MATCH_TYPES),
    *("reply", "contains", "does", "not", "contain", "matches", "without", "error", *FOR_THE_RUN),
)
_REWORDINGS = (
    (r"^(?:does not|doesn't|do not|must not) calls? ", "never calls "),
    (r"^(?:response|answer) ", "reply "),
    (r" at most once$", " at most 1 time"),
    (r" at most ([0-9]+)$", r" at most \1 times"),
    (r"""^(reply (?:contains|does not contain|matches)) ['"“]?(.+?)['"”]?$""", r'\1 "\2"'),
)

BAD_CHECK = Rule(
    "bad-check",
    "error",
    what="A rubric of type `CHECK` holds a line that is no check, or a pattern that is refused.",
    why="The `checks` metric fails such a line, whatever the agent does.",
    remedy="Use one of the forms that completion lists, such as `never calls TOOL`.",
    example=own_metrics_example(case(turn(), rubrics=[check("never call search_flights")])),
)


def wrong_checks(view: CaseView, project: Project) -> Iterator[Finding]:
    unread: dict[str, CheckLine] = {}
    for line in view.check_lines:
        try:
            found = parse(line.text.text or "")
        except CheckError as error:
            # The project's own metric may give this type a meaning of its own.
            if project.config.own(CHECKS) or not project.config.has_foreign_metric:
                yield _bad(line, str(error))
            continue
        reader = CALLS if found.kind == "match type" else CHECKS
        if not project.config.own(reader) and found.kind not in FOR_THE_RUN:
            unread.setdefault(reader, line)
        for name in dict.fromkeys(found.tools) if project.agents else ():
            yield from _unseen(line, found, name, project)
    for reader, line in unread.items():
        edit = in_force(project, reader)
        yield NOT_IN_FORCE.finding(
            line.text.path,
            f'Only the metric "{reader}" reads this line, and it is not in force, so ADK can pass '
            f"the case without it. {way_in(project)}",
            edit.fix() if edit else None,
        )


def _bad(line: CheckLine, message: str) -> Finding:
    mended = next(filter(_parses, _repairs(line.text.text or "")), None)
    change = fix(f"Change to: {one_line(mended)}", Put(line.text.path, mended)) if mended else None
    return BAD_CHECK.finding(line.text.path, f"{message} As it is, it always fails.", change)


def _repairs(text: str) -> Iterator[str]:
    if len(text) > 300:
        return
    text = text.strip()
    for pattern, replacement in _REWORDINGS:
        text = re.sub(pattern, replacement, text, flags=re.IGNORECASE)
    yield text
    head, quote, rest = text.partition('"')
    words = head.split(" ")
    for index, word in enumerate(words):
        if (keyword := nearest(word, _KEYWORDS, cutoff=0.7)) and keyword != word:
            yield " ".join([*words[:index], keyword, *words[index + 1 :]]) + quote + rest
    yield re.sub(r"^reply matches ", "reply contains ", text)


def _parses(text: str) -> bool:
    try:
        parse(text)
    except CheckError:
        return False
    return True


def _unseen(line: CheckLine, found: Check, name: str, project: Project) -> Iterator[Finding]:
    is_required = found.requires(name)
    outcome = "can never hold" if is_required else "can never see the call"
    outcome = "mocks nothing" if found.kind == "mocks" else outcome
    is_scored = project.config.own(CHECKS) is not None or not found.is_for_checks
    severity: Severity = "error" if is_required and is_scored else "warning"
    path, inner = line.text.path, project.inner_tools.get(name)
    tools = [*project.tools_named(name), *filter(None, [inner])]
    if name in FRAMEWORK_CALLS:
        message = f"{quoted(name)} is ADK's own and is left out, so this check {outcome}."
        yield HIDDEN_TOOL.finding(path, message, severity=severity)
    elif tools and all(tool.kind == "model" for tool in tools):
        message = f"{quoted(name)} runs inside the model, so this check {outcome}."
        yield BUILTIN_TOOL.finding(path, message, severity=severity)
    elif inner and found.is_for_checks and not (is_required and name in project.tools):
        there = "fails this check" if is_required else "can pass this check although it is broken"
        yield HIDDEN_TOOL.finding(
            path,
            f"`adk eval` will not see {quoted(name)} inside an AgentTool, so it {there}. Runs "
            "made here do see those calls.",
            severity="information",
            related=[(inner.location, f"{name} is defined here")],
        )
    elif is_no_tool(name, project) and not name.startswith("adk_"):
        names = [*project.callable_names, *project.inner_tools]
        guess = nearest(name, names)
        change = Put(path, renamed_in(line.text.value, name, guess)) if guess else None
        is_open = is_scored and found.is_for_checks
        after = "a run leaves this case incomplete" if is_open else f"this check {outcome}"
        after = "no run starts" if found.kind == "mocks" else after
        yield UNKNOWN_TOOL.finding(
            path,
            f"The agent has no tool {quoted(name)}, so {after}."
            + did_you_mean(guess, names, "Its tools")
            + learned_from(project),
            fix(f"Change to {quoted(guess or '')}", change) if change else None,
            severity="error" if is_scored else "warning",
        )


def renamed_in(line: str, old: str, new: str) -> str:
    for start, end in reversed(tool_spans(line)):
        line = line[:start] + new + line[end:] if line[start:end] == old else line
    return line
