"""The commands that fill status bars and test trees. A client sends them as soon as it starts."""

import asyncio
from pathlib import Path
from typing import Any

from evalset_lsp.lsp import registry
from evalset_lsp.lsp.editor import Editor
from evalset_lsp.lsp.pacing import Pace
from evalset_lsp.lsp.publisher import Publisher
from evalset_lsp.lsp.status import file_status


@registry.command("sets", None, pace=Pace.YIELDING)
async def sets(editor: Editor, given: Any) -> list[dict[str, Any]]:
    if folder := _text(given, "folder"):
        from evalset_lsp.analysis.discovery import data_files

        views = editor.views(await asyncio.to_thread(list, data_files(Path(folder))))
    else:
        views = await editor.shared(Publisher).views()
    with editor.pacing.patient():
        return [file_status(editor, view) for view in views if view.file.is_runnable]


@registry.command("status", None, pace=Pace.YIELDING)
def status(editor: Editor, given: Any) -> dict[str, Any] | None:
    if (uri := _text(given, "uri")) is None:
        from evalset_lsp.lsp.commands.arguments import Arguments  # to say what is wrong

        uri = Arguments.parse(given).view(editor).uri
    with editor.pacing.patient():
        view = editor.view(uri)
        return file_status(editor, view) if view and view.file.kind else None


def _text(given: Any, name: str) -> str | None:
    value = given.get(name) if isinstance(given, dict) else None
    return value if isinstance(value, str) else None
