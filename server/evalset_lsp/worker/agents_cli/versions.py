"""Notes which version of each model answers an agent that agents-cli's server runs on ADK."""

import contextlib
import functools
import sys
from collections.abc import AsyncGenerator
from typing import Any

from .. import model_versions


def watch_models() -> None:
    """Covers the model classes that exist, and those that are defined later."""
    if "google.adk" not in sys.modules:
        return
    from google.adk.models import BaseLlm

    classes = [BaseLlm]
    for each in classes:
        classes += each.__subclasses__()
        _tap(each)
    BaseLlm.__pydantic_init_subclass__ = classmethod(lambda new, **options: _tap(new))


def _tap(model_class: Any) -> None:
    if (original := vars(model_class).get("generate_content_async")) is None:
        return

    @functools.wraps(original)
    async def tapped(
        model: Any, llm_request: Any, *args: Any, **kwargs: Any
    ) -> AsyncGenerator[Any, None]:
        name = llm_request.model or model.model
        async with contextlib.aclosing(original(model, llm_request, *args, **kwargs)) as answers:
            async for answer in answers:
                model_versions.note(name, vars(answer))
                yield answer

    model_class.generate_content_async = tapped
