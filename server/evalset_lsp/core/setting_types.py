"""Checks the value of one setting."""

import functools
import re
from typing import Annotated, Any, Literal, get_type_hints

from pydantic import BeforeValidator, Field, FiniteFloat, TypeAdapter, ValidationError

from evalset_lsp.core.settings import Settings


def _pairs(value: Any) -> Any:
    """A flag gives a table as NAME=VALUE,NAME=VALUE."""
    if not isinstance(value, str):
        return value
    return {name.strip(): text for name, text in (each.split("=") for each in value.split(","))}


def _names(value: Any) -> Any:
    """A flag gives a list as NAME,NAME."""
    names = re.split(r"\s*,\s*", value.strip()) if isinstance(value, str) else value
    return "all" if names in (["all"], ("all",)) else names


_NARROWER: dict[str, Any] = {
    "adk_version": Annotated[str, Field(pattern=r"^\d+\.\d+")],
    "timeout": Annotated[float, Field(gt=0, allow_inf_nan=False)],
    "repeat": Annotated[int, Field(ge=1)],
    "parallelism": Annotated[int, Field(ge=1)],
    "keep_evidence": Annotated[int, Field(ge=0, le=1_000_000)],
    "max_calls": Annotated[int, Field(ge=0)],
    "max_repeats": Annotated[int, Field(ge=1)],
    "mock_tools": Annotated[
        tuple[Annotated[str, Field(pattern=r"^[\w.:-]+$")], ...] | Literal["all"],
        BeforeValidator(_names),
    ],
    "model": Annotated[str, Field(pattern=r"^\S+$")],
    "threshold": Annotated[float, Field(ge=0, le=1)],
    "thresholds": Annotated[dict[str, FiniteFloat], BeforeValidator(_pairs)],
    "qps": Annotated[float, Field(gt=0, allow_inf_nan=False)],
    "headers": Annotated[
        tuple[Annotated[str, Field(pattern=r"^[\w-]+: *[!-~][ -~]*$")], ...],
        BeforeValidator(lambda value: [value] if isinstance(value, str) else value),
    ],
    "server_url": Annotated[str, Field(pattern=r"^https?://")],
}
_WANTED = {
    "adk_version": 'it takes a release in quotes, such as "1.31.1".',
    "server_url": "it must start with http:// or https://.",
    "thresholds": "it gives each metric's name a number, such as quality=4.",
    "headers": 'it lists headers, such as "X-Tenant: test".',
    "mock_tools": 'it lists the names of tools, such as ["refund"], or is "all".',
    "model": "it takes a model's name, which has no spaces.",
    "rules": "it maps each rule code to error, warning, information, hint or off.",
}


def validated(name: str, value: Any) -> Any:
    """Raises `ValueError` with the reason, which never repeats the value: it may be a secret."""
    try:
        return _adapter(name).validate_python(value)
    except ValidationError as error:
        reason = error.errors()[0]["msg"].replace("Input", "it") + "."
        raise ValueError(_WANTED.get(name, reason)) from None


@functools.cache
def _adapter(name: str) -> TypeAdapter[Any]:
    return TypeAdapter(_NARROWER.get(name) or get_type_hints(Settings)[name])
