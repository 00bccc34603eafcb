"""How a handler says what it answers, and how it comes to be called.

A module in `features/` or `commands/` needs only a decorator from here to be served.
"""

import asyncio
import importlib
import inspect
import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Protocol, Self, TypeVar

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from evalset_lsp.core.errors import HistoryError, RunError
from evalset_lsp.core.markup import printable
from evalset_lsp.formats.interface.plan import ManageError
from evalset_lsp.lsp.editor import Editor
from evalset_lsp.lsp.pacing import Pace
from evalset_lsp.lsp.transport import RequestError

PREFIX = "evalset."
_SETTINGS_SECONDS = 10  # for a client that never answers
_DECLARATION = re.compile(rb'^@registry\.command\(\s*"(\w+)"', re.MULTILINE)

_Handler = Callable[[Editor, Any], Any]
_H = TypeVar("_H", bound=_Handler)


class _Model(Protocol):
    @classmethod
    def of(cls, params: types.ExecuteCommandParams) -> Self: ...


class _Feature(NamedTuple):
    handler: _Handler
    options: object
    makes_edits: bool
    if_client_can: str | None


class _Command(NamedTuple):
    handler: _Handler
    model: type[_Model] | None
    untrusted: str | None


_features: dict[str, _Feature] = {}
_commands: dict[str, _Command] = {}
PACES: dict[object, Pace] = {}


def feature(
    method: str,
    options: object = None,
    *,
    pace: Pace = Pace.IN_ORDER,
    makes_edits: bool = False,
    if_client_can: str | None = None,
) -> Callable[[_H], _H]:
    """The handler of a protocol message, which takes the editor and the message's parameters.

    An answer that `makes_edits` is withheld if the text changed while it was being made.
    """

    def declare(handler: _H) -> _H:
        _features[method] = _Feature(handler, options, makes_edits, if_client_can)
        PACES[method] = pace
        return handler

    return declare


def command(
    name: str,
    model: type[_Model] | None,
    *,
    pace: Pace = Pace.IN_ORDER,
    untrusted: str | None = None,
) -> Callable[[_H], _H]:
    """The handler of `evalset.NAME`, which takes the editor and the argument.

    Write it as `@registry.command("NAME", ...)`, since `commands/` is searched for that text.
    With no `model`, the argument comes as it was sent. `untrusted` is the refusal in a workspace
    that is not trusted. A `pace` is needed before the first use, so it is only for `features/`.
    """

    def declare(handler: _H) -> _H:
        _commands[PREFIX + name] = _Command(handler, model, untrusted)
        PACES[PREFIX + name] = pace
        return handler

    return declare


def only_shows(method: str | None) -> bool:
    """Whether a message is neither a command nor a request for edits."""
    return method in _features and not _features[method].makes_edits


def load_features() -> None:
    for module, _ in _modules("features"):
        importlib.import_module(module)


def offer(editor: Editor) -> None:
    """Serve all that is declared, as far as this client can use it."""
    for method, each in _features.items():
        if each.if_client_can is None or editor.can(each.if_client_can) is not None:
            editor.feature(method, each.options)(_paced(editor, each, PACES[method]))
    modules = {name: each.handler.__module__ for name, each in _commands.items()}
    # Read, not imported: the commands need pydantic, the engine, the history and the reports.
    for module, path in _modules("commands"):
        names = _DECLARATION.findall(path.read_bytes())
        modules |= {PREFIX + name.decode(): module for name in names}
    for name, module in modules.items():
        editor.command(name)(partial(_execute, editor, module))


def _modules(package: str) -> Iterator[tuple[str, Path]]:
    for path in sorted(Path(__file__).with_name(package).glob("[a-z]*.py")):
        yield f"{__package__}.{package}.{path.stem}", path


def _paced(editor: Editor, declared: _Feature, pace: Pace) -> Callable[[Any], Any]:
    pacing, handler = editor.pacing, partial(declared.handler, editor)
    if pace not in (Pace.HASTY, Pace.PATIENT):
        return handler

    def answer(params: Any) -> Any:
        before = pacing.interrupting_edits
        with pacing.hasty() if pace is Pace.HASTY else pacing.patient():
            found = handler(params)
        if declared.makes_edits and pacing.interrupting_edits != before:
            raise JsonRpcException("The text has changed.", types.LSPErrorCodes.ContentModified)
        return found

    return answer


async def _execute(editor: Editor, module: str, params: types.ExecuteCommandParams) -> Any:
    # Or a run straight after a start would use the wrong interpreter, or no budget.
    if (fetching := editor.fetching_settings) and not fetching.done():
        await asyncio.wait([fetching], timeout=_SETTINGS_SECONDS)
    importlib.import_module(module)
    handler, model, untrusted = _commands[params.command]
    try:
        argument = model.of(params) if model else (params.arguments or [{}])[0]
        if untrusted and not editor.is_trusted:
            raise RequestError(untrusted)
        answer = handler(editor, argument)
        return await answer if inspect.isawaitable(answer) else answer
    except RequestError as error:
        raise RequestError(editor.shortened(error.message)) from None
    except (ManageError, RunError, HistoryError) as error:
        raise RequestError(editor.shortened(printable(str(error)))) from None
