"""How often `check` reports a planted mistake in real projects, and what it says without one.

    python tests/benchmarks/detection.py FOLDER_OF_CHECKOUTS

Each set gets a tool that no agent has, and separately a slip in a tool's name and an argument that
no tool has. Only an error or a warning counts. A set whose wrong name is not reported must say that
its tool names are unchecked. Nothing is written, and nothing in a checkout is run.
"""

import json
import sys
from collections import Counter
from pathlib import Path

from evalset_lsp.analysis.checking import check
from evalset_lsp.api.findings import check_all
from evalset_lsp.api.project import open_workspace
from evalset_lsp.formats.adk.files.evalset import EvalsetFile
from evalset_lsp.formats.adk.project import TRANSFER

TOOL, ARGUMENT = "zq_planted_tool", "zq_planted_argument"
REPORTED, UNCHECKED, SILENT = "reported", "says unchecked", "silent"
NO_SUCH_CALL = ("unknown-tool", "hidden-tool", "builtin-tool")


def turns_of(file):
    return [turn for i in range(len(file.cases)) for turn in file.view(file.case(i)).turns]


def first_call(file, skipped=()):
    """The first call that is no hand-over: the paths of its name and arguments, and its name."""
    for index in range(len(file.cases)):
        for turn in file.view(file.case(index)).turns:
            for call in turn.calls:
                if call.name.text not in (None, TRANSFER, *skipped):
                    base = file.case_path(index)
                    return base + call.name.path, base + call.args.path, call.name.text
    return None


def missing_tools(file, diagnostics):
    found = (each.finding for each in diagnostics)
    messages = [f.message for f in found if f.code in NO_SUCH_CALL and f.severity != "hint"]
    return [
        name
        for name in file.expected_tools()
        if any(each.startswith((f'No tool "{name}"', f'"{name}"')) for each in messages)
    ]


def changed(file, path, change):
    value = holder = json.loads(file.document.text)
    for step in path[:-1]:
        holder = holder[step]
    holder[path[-1]] = change(holder.get(path[-1]))
    return json.dumps(value)


def with_added_call(file):
    index = next(i for i in range(len(file.cases)) if file.view(file.case(i)).turns)
    path = file.case_path(index) + file.view(file.case(index)).turns[0].ref.path
    value = turn = json.loads(file.document.text)
    for step in path:
        turn = turn[step]
    if file.set_id.present:
        turn.pop("intermediateData", None)
        turn["intermediate_data"] = {"tool_uses": [{"name": TOOL, "args": {}}]}
    else:
        turn["expected_tool_use"] = [{"tool_name": TOOL, "tool_input": {}}]
    return json.dumps(value)


def slip(name):
    """With two letters in its middle swapped."""
    at = next((i for i in range(len(name) // 2, len(name) - 1) if name[i] != name[i + 1]), None)
    return name + "x" if at is None else name[:at] + name[at + 1] + name[at] + name[at + 2 :]


def findings_with(workspace, file, text):
    return [each.finding for each in check(workspace.open(file.path, text, expected=True))]


def is_reported(findings, planted):
    return any(planted in f.message and f.severity in ("error", "warning") for f in findings)


def tool_outcome(workspace, file, text, planted):
    findings = findings_with(workspace, file, text)
    if is_reported(findings, f'"{planted}"'):
        return REPORTED
    return UNCHECKED if any(each.reason == "unchecked-tools" for each in findings) else SILENT


def argument_outcome(workspace, file, text, called):
    findings, project = findings_with(workspace, file, text), file.project
    if is_reported(findings, ARGUMENT):
        return REPORTED
    if found := [each for each in findings if ARGUMENT in each.message]:
        return f"only {found[0].severity}"
    if project.agent is None:
        return "several agents" if project.candidates else "no agent found"
    if not project.agents:
        return "agent not read"
    tool = project.tool(called)
    if tool is None:
        return "the tool is unknown"
    if tool.parameters is None or tool.takes_any_argument:
        return "its parameters are unknown or open"
    return "the config ignores arguments"


def main(folder):
    tools, slips = (Counter({UNCHECKED: 0, SILENT: 0}) for _ in range(2))
    arguments, left_out, repositories = Counter(), 0, set()
    for checkout in sorted(each for each in folder.iterdir() if each.is_dir()):
        workspace = open_workspace({}, "benchmark")
        for path, file, diagnostics, *_ in check_all(workspace, [checkout]):
            name = path.relative_to(folder)
            if file is not None and not file.kind.startswith("ADK"):
                continue
            for finding in dict.fromkeys(
                (each.finding.severity, each.finding.code, each.finding.message)
                for each in diagnostics
                if each.finding.severity in ("error", "warning")
                or each.finding.reason == "unchecked-tools"
            ):
                print("untouched", name, *finding, sep="\t")
            if not isinstance(file, EvalsetFile):
                continue
            if not (file.document.is_valid() and turns_of(file)):
                left_out += 1
                continue
            repositories.add(checkout)
            call = first_call(file)
            text = changed(file, call[0], lambda _: TOOL) if call else with_added_call(file)
            tools[cause := tool_outcome(workspace, file, text, TOOL)] += 1
            agent = file.project.agent
            print("tool", name, cause, agent.folder.name if agent else "", sep="\t")
            if call:
                text = changed(file, call[0], slip)
                slips[cause := tool_outcome(workspace, file, text, slip(call[2]))] += 1
                print("slip", name, cause, slip(call[2]), sep="\t")
            # A tool that is already reported as missing has no arguments to get wrong.
            if call := first_call(file, missing_tools(file, diagnostics)):
                text = changed(file, call[1], lambda args: {**(args or {}), ARGUMENT: 1})
                arguments[cause := argument_outcome(workspace, file, text, call[2])] += 1
                print("argument", name, cause, call[2], sep="\t")
    print(f"\nThe sets are from {len(repositories)} repositories.")
    print(f"{left_out} sets are left out: they are not JSON, or have no written turn.")
    for title, counts in (
        ("tool", tools),
        ("spelling of a tool, in sets that expect a call", slips),
        ("argument, in sets that expect a possible call", arguments),
    ):
        total = counts.total()
        print(
            f"Wrong {title}: {counts[REPORTED]} of {total}, {counts[REPORTED] / (total or 1):.0%}"
        )
        for cause, count in counts.most_common():
            if cause != REPORTED:
                print(f"  {count:4} {cause}")


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
