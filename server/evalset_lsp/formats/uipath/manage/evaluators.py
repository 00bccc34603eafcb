"""New evaluators, and the refs to an evaluator in a project's sets."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from evalset_lsp.core.findings import did_you_mean
from evalset_lsp.core.markup import quoted
from evalset_lsp.document.edits import Change, Insert, Put
from evalset_lsp.document.ref import Ref
from evalset_lsp.document.snippets import filled
from evalset_lsp.document.spelling import nearest
from evalset_lsp.formats.interface.plan import ManageError, NewEvaluator, option
from evalset_lsp.formats.uipath.detection import Flavour
from evalset_lsp.formats.uipath.keys import member
from evalset_lsp.formats.uipath.kinds import (
    CODED,
    EXACT,
    JUDGE,
    PLACEHOLDERS,
    SIMILARITY,
    TRAJECTORY,
    Kind,
)
from evalset_lsp.formats.uipath.scoring import criteria_of, ids_in
from evalset_lsp.formats.uipath.templates import blank_evaluators

TYPES: dict[Flavour, dict[str, Kind]] = {
    "low-code": {
        "exact-match": EXACT,
        "json-similarity": SIMILARITY,
        "semantic-similarity": JUDGE,
        "trajectory": TRAJECTORY,
    },
    "coded": {name.removeprefix("uipath-"): kind for name, kind in CODED.items()},
}
# Names from `uip`'s reference and from the other format.
_OTHER_NAMES = {**TYPES["low-code"], "llm-as-judge": JUDGE, "equals": EXACT}


def type_name(flavour: Flavour, kind: Kind | None) -> str | None:
    return next((name for name, each in TYPES[flavour].items() if each == kind), None)


def find_type(flavour: Flavour, given: str) -> tuple[str, Kind]:
    """Case, dashes and the `uipath-` prefix do not count."""
    for name, kind in (_OTHER_NAMES | TYPES["coded"]).items():
        if _letters(name) == _letters(given) and (own := type_name(flavour, kind)):
            return own, kind
    advice = did_you_mean(nearest(given, TYPES[flavour], cutoff=0.85))
    raise ManageError(
        f"There is no {flavour} evaluator of the type {quoted(given)}."
        + (advice or f" Types: {', '.join(TYPES[flavour])}.")
    )


def _letters(name: str) -> str:
    return re.sub(r"[-_ ]", "", name.lower()).removeprefix("uipath")


def evaluator_value(
    request: NewEvaluator, flavour: Flavour, kind: Kind, name: str, path: Path
) -> tuple[dict[str, Any], list[str]]:
    """With notes for the user."""
    is_judge, is_coded = kind.method in PLACEHOLDERS, flavour == "coded"
    options = ["kind", "type", "description"]
    if is_judge:
        options += ["prompt", "model"]
    if kind.has_target or not is_coded:
        options.append("target_key")
    if is_coded:
        options.append("evaluator_config")
    request.allow_only(f"a {flavour} {kind.title} evaluator", *options)
    if not isinstance(request.evaluator_config, dict | None):
        raise ManageError(f"{option('evaluator_config')} takes a JSON object.")
    value = filled(dict(blank_evaluators(path, flavour))[kind])
    title = " ".join(word[0].upper() + word[1:] for word in kind.title.split())
    value["description"] = title if request.description is None else request.description
    prompt, notes = _completed(request.prompt, kind)
    texts = {"prompt": prompt, "model": request.model, "targetOutputKey": request.target_key}
    given = {"name": name} | {key: text for key, text in texts.items() if text}
    if not is_coded:
        return value | given, notes
    # Without its blanks, a classifier that was not given its classes is refused.
    blank = value.pop("evaluatorConfig")
    config = {key: each for key, each in blank.items() if request.draft or any(each)}
    config |= given | (request.evaluator_config or {})
    if is_judge and not config.get("model"):
        notes.append('The judge has no model yet. Set "model" in its evaluatorConfig.')
    return value | {"evaluatorConfig": config}, notes


def _completed(prompt: str | None, kind: Kind) -> tuple[str | None, list[str]]:
    """The loader completes other prompts by itself, but refuses a trajectory prompt."""
    notes = []
    for name in list(PLACEHOLDERS["trajectory"])[:2] if kind.method == "trajectory" else ():
        if prompt and (placeholder := f"{{{{{name}}}}}") not in prompt:
            prompt += f"\n\n{name}:\n{placeholder}"
            notes.append(f"The prompt needs {placeholder}, so that was added at its end.")
    return prompt, notes


def adding(refs: Ref, ref: str) -> Change:
    is_weighted = any(each.is_object for each in refs.items())
    return Insert(refs.path, {"ref": ref} if is_weighted else ref)


def removing(eval_set: Ref, refs: Collection[str | None]) -> Iterator[Change]:
    for key in ("evaluatorRefs", "evaluatorConfigs"):
        listed = member(eval_set, key)
        kept = [e.value for e in listed.items() if (e.text or e.key("ref").text or "") not in refs]
        if len(kept) < len(listed.items()):
            yield Put(listed.path, kept)
    for criteria in map(criteria_of, eval_set.key("evaluations").items()):
        others = {each.name: each.value for each in criteria.members() if each.name not in refs}
        if len(others) < len(criteria.members()):
            yield Put(criteria.path, others)


def falls_back(eval_set: Ref, in_force: Ref, refs: Collection[str | None]) -> bool:
    """Whether `evaluatorConfigs` is left empty, which brings other `evaluatorRefs` into force."""
    left = [each for each in ids_in(member(eval_set, "evaluatorRefs")) if each.value not in refs]
    return bool(left) and all(each.value in refs for each in ids_in(in_force))
