"""The credentials and packages that the models of a run need."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from evalset_lsp.core.files import Files
from evalset_lsp.core.markup import quoted
from evalset_lsp.formats.adk.agent.facts import AgentFacts, Model
from evalset_lsp.formats.adk.models import VERTEX, Provider, own_connections, provider_of
from evalset_lsp.formats.interface.setup import Missing, missing_package, variable_names

_LITELLM = ("litellm",)
_MAY_SET_VARIABLES = re.compile(
    r"load_dotenv\(\s*[^\s)]|environ\s*(\[[^\]]*\]\s*=|\.setdefault|\.update)|LLMRegistry"
    r"|\blitellm\.\w+\s*="
)


class Use(NamedTuple):
    """Of a model, by the agent, a judge or the simulated user."""

    who: str  # starts a sentence
    model: Model
    other_way: str = ""  # how to do without this model, as a command


def agent_uses(models: Iterable[Model]) -> list[Use]:
    return [Use(f"The model {quoted(each.name)}", each) for each in models]


def missing_for(
    files: Files, agent: AgentFacts, root: Path, python: str | None, uses: Iterable[Use]
) -> tuple[Missing, ...]:
    """Silent for a model that we do not know, and where the code may provide what it needs."""
    found: dict[str, Missing] = {}
    code = {*agent.sources, agent.folder / "__init__.py"}
    is_open = any(_MAY_SET_VARIABLES.search(files.text(path) or "") for path in code)
    given = variable_names(files, agent.folder)
    dotenv = Path(os.path.relpath(agent.folder / ".env", root)).as_posix()
    for use in uses:
        lack = use.model.is_lite_llm and missing_package(files, root, python, "litellm", _LITELLM)
        if lack and lack.kind == "runner":
            found.setdefault("litellm", lack._replace(step=f"{use.who} needs it. {lack.step}"))
        provider = None if is_open else provider_of(use.model)
        for name, hint in _unset(use.model, provider, given) if provider else ():
            put = f"{use.other_way}, or put" if use.other_way else "Put"
            step = f"{use.who} needs it. {put} it in {dotenv}{hint}."
            found.setdefault(name, Missing("key", f"{name} is not set.", step))
    return tuple(found.values())


def _unset(model: Model, provider: Provider, given: frozenset[str]) -> Iterator[tuple[str, str]]:
    """Each variable that it lacks, and how the sentence about that goes on."""
    own = {each.option for each in own_connections(model)}
    if own - {"api_base", "base_url"}:
        return
    has_address = bool(own) or not given.isdisjoint(provider.addresses)
    if provider.needs_address and not has_address:
        yield provider.addresses[0], ""
    if provider.keys and given.isdisjoint(provider.keys):
        if has_address:
            yield provider.keys[0], ". For a server that asks for no key, any value will do"
        elif VERTEX[0] in provider.keys:
            yield provider.keys[0], f", or set {VERTEX[0]} there to use Vertex AI"
        else:
            yield provider.keys[0], ""
