"""What can be wrong in an evaluator's own file, beyond its schema."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from evalset_lsp.core.findings import Finding, Rule, fix
from evalset_lsp.core.markup import quoted
from evalset_lsp.core.rules import DUPLICATE_ID, SCHEMA
from evalset_lsp.document.edits import Put, Remove, Rename
from evalset_lsp.document.spelling import nearest, unused
from evalset_lsp.formats.uipath.keys import distinct_id
from evalset_lsp.formats.uipath.kinds import CSV, EXACT, PLACEHOLDERS, PORTABLE, TRAJECTORY, TYPES
from evalset_lsp.formats.uipath.project import Evaluator, custom_code
from evalset_lsp.formats.uipath.rules.examples import evaluator_example, low_code_evaluator

if TYPE_CHECKING:
    from evalset_lsp.formats.uipath.files import EvaluatorFile

_PLACEHOLDER = re.compile(r"\{\{ ?(\w+) ?\}\}|(?<!\{)\{(\w+)\}")


def repeated_id(file: EvaluatorFile) -> Iterator[Finding]:
    own = file.evaluator.id
    is_read = file.path.parent == file.project.evaluators_folder
    twins = [each for each in file.evaluators if each.id == own and each.path != file.path]
    if own is not None and is_read and twins:
        fresh = distinct_id(own, unused(own, {each.id for each in file.evaluators}))
        yield DUPLICATE_ID.finding(
            ("id",),
            f"{twins[0].path.name} also has the id {quoted(own)}, so a ref to it runs both.",
            fix(f"Change to {quoted(fresh)}", Put(("id",), fresh)),
            related=[(each.file.location(("id",)), "The same id") for each in twins],
        )


def repeated_classes(evaluator: Evaluator) -> Iterator[Finding]:
    seen = set()
    is_checked = evaluator.kind is EXACT and evaluator.flavour == "coded"
    for label in evaluator.option("classes").items() if is_checked else ():
        if label.text and label.text.lower() in seen and evaluator.option("aggregators").items():
            message = 'With "aggregators", UiPath refuses a class given twice in any letter case.'
            yield SCHEMA.finding(label.path, message, fix("Remove it", Remove(label.path)))
        seen.add((label.text or "").lower())


def with_case_fix(finding: Finding, evaluator: Evaluator) -> Finding:
    """UiPath's own documentation has `ignoreCase`, whose opposite is the real option."""
    given = evaluator.option("ignoreCase")
    if finding.path != given.path or finding.severity != "warning":
        return finding
    mend = fix("Remove the key", Remove(given.path))
    if given.value is False and not evaluator.option("caseSensitive").present:
        changes = Rename(given.path, "caseSensitive"), Put(given.path, True)
        mend = fix('Change to "caseSensitive": true', *changes)
    return replace(finding, fixes=(mend,))


EVALUATOR_TYPE = Rule(
    "evaluator-type",
    "warning",
    what="A low-code evaluator has a category and type that only one of the two runners accepts.",
    why="`uipath eval` loads it, going by the category alone for a judge. By its documentation, "
    "`uip agent validate` takes only 0/1, 0/6, 1/5 and 3/7.",
    remedy="Use one of those pairs, unless you only run locally.",
    example=evaluator_example(
        low_code_evaluator(1, 8, prompt="Is {{ActualOutput}} precise?", model="gpt-4.1")
    ),
)


def evaluator_type(file: EvaluatorFile) -> Iterator[Finding]:
    kind, category, type_ = file.evaluator.kind, *(file.shell.key(k) for k in ("category", "type"))
    is_known = type(type_.value) is int and 0 <= type_.value < len(TYPES)
    if file.flavour == "coded" or kind is None or not is_known:
        return
    if (category.value, type_.value) not in PORTABLE:
        usual = next((pair[1] for pair, each in PORTABLE.items() if each is kind), None)
        locally = "it" if kind is CSV else f"it as an ordinary {kind.title} judge"
        yield EVALUATOR_TYPE.finding(
            type_.path,
            f"`uip agent validate` refuses type {type_.value} ({TYPES[type_.value]}) in category "
            f"{category.value}. `uipath eval` runs {locally}.",
            fix(f"Change to {usual} ({kind.title})", Put(type_.path, usual)) if usual else None,
        )


PROMPT_PLACEHOLDER = Rule(
    "prompt-placeholder",
    "error",
    what="A low-code trajectory prompt lacks `{{ExpectedAgentBehavior}}` or `{{AgentRunHistory}}`. "
    "In any other prompt, a misspelt placeholder is a warning.",
    why="The loader refuses such a trajectory evaluator, and with it the set. A misspelt "
    "placeholder reaches the judge unfilled.",
    remedy="Correct or append the placeholder. Typing `{{` in a prompt lists them.",
    example=evaluator_example(
        low_code_evaluator(
            3, 7, prompt="Does {{AgentRunHistory}} follow {{ExpectedBehavior}}?", model="gpt-4.1"
        )
    ),
)


def prompt_placeholders(file: EvaluatorFile) -> Iterator[Finding]:
    kind, prompt = file.evaluator.kind, file.evaluator.option("prompt")
    if kind is None or prompt.text is None:
        return
    known = list(PLACEHOLDERS.get(kind.method, ()))
    absent = [name for name in known if _braced(name) not in prompt.text]
    slips = {
        meant: match[0]
        for match in _PLACEHOLDER.finditer(prompt.text)
        if (meant := nearest(match[1] or match[2], absent, cutoff=0.8))
    }
    is_strict = kind is TRAJECTORY and file.flavour == "low-code"
    required = [name for name in known[:2] if is_strict and name in absent]
    if not required and not slips:
        return
    mended = prompt.text
    for meant, slip in slips.items():
        mended = mended.replace(slip, _braced(meant))
    mended += "".join(f"\n\n{name}:\n{_braced(name)}" for name in required if name not in slips)
    wanted = " and ".join(map(_braced, required or slips))
    if required:
        message = f"The prompt lacks {wanted}, so UiPath refuses this evaluator."
    else:
        message = f"UiPath leaves {' and '.join(slips.values())} unfilled. Did you mean {wanted}?"
    title = f"Replace {' and '.join(slips.values())} with" if slips else "Append"
    title += f" {wanted}"
    yield PROMPT_PLACEHOLDER.finding(
        prompt.path,
        message,
        fix(title, Put(prompt.path, mended)),
        severity=None if required else "warning",
        part="key",
    )


def is_about_placeholders(finding: Finding, evaluator: Evaluator) -> bool:
    """The schema refuses a prompt that is text only for what `prompt-placeholder` reports."""
    prompt = evaluator.option("prompt")
    return finding.code == SCHEMA.code and finding.path == prompt.path and prompt.text is not None


def _braced(name: str) -> str:
    return "{{" + name + "}}"


CUSTOM_EVALUATOR = Rule(
    "custom-evaluator",
    "warning",
    what="`evaluatorSchema` names a Python file that is not in the project's folder, in "
    "`evaluators/` or in `evaluators/custom/`. The file is never loaded to check it.",
    why="UiPath refuses every set that uses this evaluator.",
    remedy="Correct the name, or put the file in `evaluators/custom/`.",
    example=evaluator_example(
        {
            "version": "1.0",
            "id": "check",
            "evaluatorSchema": "file://politeness.py:Politeness",
            "evaluatorConfig": {"name": "Politeness"},
        }
    ),
)


def missing_custom_code(file: EvaluatorFile) -> Iterator[Finding]:
    source = file.evaluator.source
    is_placed = file.path.parent == file.project.evaluators_folder
    is_found = custom_code(file.files, file.project, file.evaluator)
    if source and source[0] and is_placed and not is_found:
        yield CUSTOM_EVALUATOR.finding(
            ("evaluatorSchema",),
            f"There is no {quoted(source[0])} in the project's folder, in evaluators/ or in "
            "evaluators/custom/, so UiPath refuses the sets that use this evaluator.",
        )
