"""Saves a run with ADK's own results manager, where `adk web` finds it, and prunes such copies."""

import base64
import contextlib
import json
import os
import re
from pathlib import Path
from typing import Any

from .. import disclosing
from ..credentials import MARK
from ..protocol import OWN_RESULT

_IDENTIFIERS = frozenset({"eval_set_id", "eval_id", "metric_name", "rubric_id", "name"})
_KEPT_OF_A_SET = 10
_KEPT_BYTES = 50 << 20
# In the first case's result. ADK 1.20 encodes the file twice.
_OURS = re.compile(rb'"eval_set_file\\?": ?\\?"%s\\?"' % OWN_RESULT.encode())
_HEAD_BYTES = 4096
_IGNORED = "# Copies of runs by evalset-lsp, which rewrites the lines down to the next empty one.\n"


def save(
    manager: Any, agent: Path, results: list[Any], secrets: dict[str, str], summaries: list[Any]
) -> None:
    if manager is None:
        raise LookupError("this ADK's storage for results was not found")
    originals = [*results, *summaries]
    fields = disclosing.redactor(secrets).value(
        [each.model_dump(mode="json") for each in originals], _IDENTIFIERS
    )
    for each in fields[: len(results)]:
        each["eval_set_file"] = OWN_RESULT
    copies = [
        type(original).model_validate_json(json.dumps(_loadable(each)))
        for original, each in zip(originals, fields, strict=True)
    ]
    manager.save_eval_set_result(
        app_name=agent.name,
        eval_set_id=results[0].eval_set_id,
        eval_case_results=copies[: len(results)],
        **({"multi_run_case_summaries": copies[len(results) :]} if summaries else {}),
    )
    with contextlib.suppress(OSError):  # there is no such folder if results are stored elsewhere
        tidy(agent)


def _loadable(value: Any) -> Any:
    """An attachment that held a secret is no base64 now, so the mark becomes its content."""
    if isinstance(value, list):
        return [_loadable(each) for each in value]
    if not isinstance(value, dict):
        return value
    if "mime_type" in value and isinstance(data := value.get("data"), str) and MARK in data:
        return value | {"data": base64.urlsafe_b64encode(MARK.strip().encode() + b"]").decode()}
    return {key: _loadable(each) for key, each in value.items()}


def tidy(agent: Path) -> None:
    """Delete our older copies and have git ignore the others. No other file is touched."""
    named = re.compile(rf"{re.escape(agent.name)}_(.*)_(\d+\.\d+)\.evalset_result\.json")
    folder, ours = agent / ".adk" / "eval_history", []
    for path in folder.iterdir():
        if (name := named.fullmatch(path.name)) and (size := _size_if_ours(path)):
            ours.append((float(name[2]), name[1], size, path))
    kept: list[Path] = []
    sets: list[str] = []
    total = 0
    for _, set_id, size, path in sorted(ours, reverse=True):
        has_room = sets.count(set_id) < _KEPT_OF_A_SET and total + size <= _KEPT_BYTES
        if has_room or set_id not in sets:
            kept.append(path)
            sets.append(set_id)
            total += size
        else:
            path.unlink(missing_ok=True)
    if kept:
        _ignore(folder.with_name(".gitignore"), [f"/{folder.name}/{each.name}" for each in kept])


def _size_if_ours(path: Path) -> int:
    with contextlib.suppress(OSError), path.open("rb") as file:
        return path.stat().st_size if _OURS.search(file.read(_HEAD_BYTES)) else 0
    return 0


def _ignore(file: Path, names: list[str]) -> None:
    """By name, since ADK's own results are named alike and a user may want to commit those."""
    text = file.read_text("utf-8", "surrogateescape") if file.exists() else ""
    theirs = re.sub(rf"{re.escape(_IGNORED)}(.+\n)*\n?", "", text)
    lines = [re.sub(r"[\\*?[]", r"\\\g<0>", each) for each in names]
    ours = "".join(f"{each}\n" for each in (lines if theirs else ["/.gitignore", *lines]))
    partial = file.with_name(f".gitignore.{os.getpid()}")
    partial.write_text(f"{_IGNORED}{ours}\n{theirs}", "utf-8", "surrogateescape")
    partial.replace(file)
