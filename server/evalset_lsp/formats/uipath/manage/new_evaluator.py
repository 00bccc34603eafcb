"""The content of a new evaluator."""

from pathlib import Path
from typing import Any

from evalset_lsp.document.snippets import filled
from evalset_lsp.formats.interface.plan import ManageError, NewEvaluator, option
from evalset_lsp.formats.uipath.detection import Flavour
from evalset_lsp.formats.uipath.kinds import PLACEHOLDERS, Kind
from evalset_lsp.formats.uipath.templates import blank_evaluators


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
