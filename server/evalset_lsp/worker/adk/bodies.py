"""Calls a tool with another body, so that ADK still checks its arguments and asks to confirm it."""

import builtins
import contextlib
import copy
import functools
import inspect
import operator
import types
import typing
from collections.abc import Awaitable, Callable, Iterator, Mapping
from typing import Any

import pydantic
from google.adk.tools import AgentTool, FunctionTool
from google.adk.tools.base_authenticated_tool import BaseAuthenticatedTool

from ...expectations import mocks
from ...expectations.mocks import Json
from . import internals
from .plain import as_json

Body = Callable[[], Awaitable[Any]]

_ANY_VALUE = pydantic.TypeAdapter[Any](Any)


async def call_with(body: Body, tool: Any, args: Json, context: Any) -> Any:
    """Nothing here can reach the tool's own body: ADK is only given a copy that lacks it.

    Where the project overrides `run_async`, that is the body.
    """
    if isinstance(tool, AgentTool):
        schema = getattr(tool.agent, "input_schema", None)
        if isinstance(schema, type) and issubclass(schema, pydantic.BaseModel):
            try:
                schema.model_validate(args)
            except pydantic.ValidationError as error:
                return internals.refuse_arguments(tool.name, error)
        if tool.skip_summarization:
            context.actions.skip_summarization = True
    if not isinstance(tool, (FunctionTool, BaseAuthenticatedTool)):
        return await body()

    async def stand_in(*_: Any, **__: Any) -> Any:
        return await body()

    hollow = copy.copy(tool)
    if isinstance(tool, FunctionTool):
        hollow.func = functools.update_wrapper(stand_in, tool.func, updated=())
    internals.disconnect(hollow, stand_in)
    adks: Any = next(each for each in type(tool).__mro__ if is_adks(each))
    return await adks.run_async(hollow, args=args, tool_context=context)


def is_adks(value: Any) -> bool:
    return str(getattr(value, "__module__", "")).startswith("google.adk.")


def perform(response: Json, tool: Any, context: Any) -> Any:
    """Does what a body with this response would do."""
    for key, value in response.get(mocks.STATE, {}).items():
        context.state[key] = copy.deepcopy(value)
    for name, value in response.get(mocks.ACTIONS, {}).items():
        setattr(context.actions, name, value)
    if raised := mocks.raised(response):
        raise _exception(*raised)
    return _as_returned(copy.deepcopy(mocks.returned(response)), tool)


def _as_returned(response: Json, tool: Any) -> Any:
    """ADK puts whatever is no dict under "result", but only after the callbacks have seen it."""
    if list(response) != ["result"]:
        return response
    value, declared = response["result"], _return_type(tool)
    if _holds_a_model(declared):
        with contextlib.suppress(Exception):  # it does not fit, or pydantic cannot make the type
            return _rebuilt(declared, value)
    is_bare = not _may_be_a_dict(declared) or isinstance(tool, AgentTool)
    is_bare |= declared is Any and _never_spells("result", tool)
    is_bare |= value is None and tool.is_long_running
    return value if is_bare and not isinstance(value, dict) else response


def _holds_a_model(declared: Any) -> bool:
    if arguments := typing.get_args(declared):
        return any(map(_holds_a_model, arguments))
    return isinstance(declared, type) and issubclass(declared, pydantic.BaseModel)


def _rebuilt(declared: Any, value: Any) -> Any:
    """A result is kept as ADK shows it, which is without a model's fields that are null."""
    adapter = pydantic.TypeAdapter[Any](declared)
    try:
        return adapter.validate_python(value)
    except pydantic.ValidationError as error:
        filled = copy.deepcopy(value)
        for *above, name in (each["loc"] for each in error.errors() if each["type"] == "missing"):
            functools.reduce(operator.getitem, above, filled)[name] = None
        return adapter.validate_python(filled)


def _never_spells(key: str, tool: Any) -> bool:
    code = getattr(inspect.unwrap(getattr(tool, "func", len)), "__code__", None)
    spelt = (e if isinstance(e, tuple) else (e,) for e in getattr(code, "co_consts", (key,)))
    return not any(key in each for each in spelt)


def _may_be_a_dict(declared: Any) -> bool:
    origin = typing.get_origin(declared) or declared
    if origin in (typing.Union, types.UnionType):
        return any(map(_may_be_a_dict, typing.get_args(declared)))
    return origin in (Any, object) or not isinstance(origin, type) or issubclass(origin, Mapping)


def _return_type(tool: Any) -> Any:
    try:
        return typing.get_type_hints(tool.func).get("return", Any)
    except Exception:  # it has no function, or an annotation that cannot be evaluated
        return Any


def as_response(result: Any) -> tuple[Json, bool]:
    """What a body returned as a case would hold it, and whether it has bytes that JSON lacks."""
    wrapped = result if isinstance(result, dict) else {"result": result}
    try:
        fields = _ANY_VALUE.dump_python(wrapped, exclude_none=True, warnings=False)
        return as_json(fields), any(isinstance(each, bytes) for each in _leaves(fields))
    except (ValueError, RecursionError):  # it holds itself, and a callback may yet make JSON of it
        return {}, True


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, (dict, list, tuple)):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _leaves(each)
    else:
        yield value


def as_raised(error: Exception) -> Json:
    kind = type(error)
    is_ambiguous = getattr(builtins, kind.__name__, kind) is not kind
    name = f"{kind.__module__}.{kind.__name__}" if is_ambiguous else kind.__name__
    return {mocks.RAISE: f"{name}: {error}"}


def _exception(dotted: str, text: str) -> Exception:
    """Of the class that the project would catch, if it has loaded one of this name."""
    module, _, name = dotted.rpartition(".")
    classes: list[type[Exception]] = [Exception]
    for each in classes:
        classes += each.__subclasses__()
    named = [each for each in classes if each.__name__ == name]
    # `httpx.ReadTimeout` is not `requests.ReadTimeout`, and a bare name is first of all Python's.
    named.sort(key=lambda each: not each.__module__.startswith(module or "builtins"))
    base = named[0] if named else Exception
    with contextlib.suppress(Exception):  # some need more than a text, such as a response
        if named and str(error := base(text)):
            return error
    plain = {"__init__": Exception.__init__, "__str__": Exception.__str__}
    made: Exception = type(name, (base,), plain)(text)
    return made
