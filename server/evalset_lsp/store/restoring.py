"""Puts back the values of a `.env` that are redacted at rest although they are no secrets."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from evalset_lsp.core.markup import listed
from evalset_lsp.results.model import CaseResult
from evalset_lsp.store.history import Stored
from evalset_lsp.store.secrets import env_files
from evalset_lsp.store.variables import variable_digest
from evalset_lsp.worker.credentials import MARK, in_json, is_harmless, is_secret
from evalset_lsp.worker.redaction import stem, variables_in

_MARKED = re.compile(re.escape(MARK) + r"([^\]\s]+)\]")


def harmless_values(folder: Path) -> dict[str, str]:
    """By name, from each `.env` in or above `folder`."""
    pairs = [each for path in env_files(folder) for each in variables_in(path)]
    secrets = [value for name, value in pairs if not is_harmless(name, value)]
    secrets += [value for name, value in os.environ.items() if is_secret(name)]
    # A mark does not say which file's value it stands for.
    ambiguous = {name for name, value in pairs if dict(pairs)[name] != value}
    return {name: value for name, value in pairs if value not in secrets and name not in ambiguous}


def restored(value: Any, values: Mapping[str, str]) -> Any:
    """A copy of a JSON value, with `values` in place of their marks."""
    if isinstance(value, dict):
        return {restored(key, values): restored(each, values) for key, each in value.items()}
    if isinstance(value, list):
        return [restored(each, values) for each in value]
    if isinstance(value, str):
        return _MARKED.sub(lambda mark: values.get(mark[1], mark[0]), value)
    return value


def shown_result(stored: Stored, root: Path) -> CaseResult:
    """Its result, with each harmless value that is still what the run saw."""
    if "shown" not in stored.memo:
        result, inputs = stored.result, stored.inputs
        if inputs and inputs.dotenv and MARK in result.model_dump_json():
            seen = set(inputs.dotenv.values())
            today = harmless_values(Path(os.path.normpath(root / (inputs.dotenv_folder or ""))))
            same = {k: v for k, v in today.items() if variable_digest(k, v) in seen}
            result = CaseResult.model_validate(restored(result.model_dump(), same))
        stored.memo["shown"] = result
    return stored.memo["shown"]


def withheld(what: str, value: Any) -> str | None:
    """Why a value is not written to a set. An earlier version's result may lack its marks."""
    names = {stem(each).partition("#")[0] for each in _MARKED.findall(repr(value))}
    if names := names or {found.name for _, found in in_json(value)}:
        return f"{what} holds the value of {listed(sorted(names))}, which may be a secret"
    return None


def with_placeholders(value: Any) -> Any:
    """A copy of a JSON value in which `[redacted NAME]` reads `<NAME>`."""
    return restored(
        value, {name: f"<{name.partition('#')[0]}>" for name in _MARKED.findall(repr(value))}
    )
