"""Notes which parts of each output UiPath's report alters: it writes a date or an enum as text."""

import atexit
import json
from pathlib import Path
from typing import Any


def note_altered(target: str) -> None:
    """Writes the keys by case, where "*" is the whole output."""
    try:
        from uipath.eval.runtime import UiPathEvalRuntime
    except ImportError:
        return  # the run goes on, and none of its outputs is taken to be whole
    altered: dict[str, list[str]] = {}
    execute = UiPathEvalRuntime.execute_runtime

    async def noting(self: Any, item: Any, *arguments: Any, **options: Any) -> Any:
        done = await execute(self, item, *arguments, **options)
        output = done.result.output
        output = output.model_dump() if hasattr(output, "model_dump") else output
        parts = output if _is_object(output) else {"*": output}
        altered[item.id] = [key for key, value in parts.items() if not _is_json(value)]
        return done

    UiPathEvalRuntime.execute_runtime = noting
    atexit.register(lambda: Path(target).write_text(json.dumps(altered)))


def _is_object(value: Any) -> bool:
    return type(value) is dict and all(type(key) is str for key in value)


def _is_json(value: Any) -> bool:
    if _is_object(value):
        return all(map(_is_json, value.values()))
    if type(value) is list:
        return all(map(_is_json, value))
    return value is None or type(value) in (str, int, float, bool)
