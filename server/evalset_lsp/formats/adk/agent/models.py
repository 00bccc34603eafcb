"""Reads which model an agent uses, and how its code connects to it."""

import ast

from evalset_lsp.formats.adk.agent.constructs import setting
from evalset_lsp.formats.adk.agent.facts import Connection, Model
from evalset_lsp.python.values import NONE, UNKNOWN, Class, Instance, Text, Value, options, string

# These shape an answer. Any other option may decide where a request goes, or who pays for it.
_GENERATION_OPTIONS = frozenset(
    {
        *("model", "name", "temperature", "top_p", "top_k", "seed", "stop", "stream"),
        *("max_tokens", "max_completion_tokens", "reasoning_effort", "thinking", "num_ctx"),
        *("frequency_penalty", "presence_penalty", "parallel_tool_calls", "tool_choice"),
        *("timeout", "num_retries", "max_retries", "retry_options", "drop_params"),
        *("response_format", "speech_config"),
    }
)
_ADDRESSES = ("api_base", "base_url")
_READ_VARIABLES = ("getenv", "environ", "environ.get")


def read_model(agent: Instance) -> Model | None:
    """`None` for a model class of the project's own, and for a name that cannot be made out."""
    given = setting(agent, "model")
    if not isinstance(given, Instance):
        return (named := _name(given)) and Model(*named)
    if isinstance(given.type, Class) or given.adk_type not in ("Gemini", "LiteLlm"):
        return None
    # The interpreter takes the first positional argument of any ADK class for its name.
    named = _name(given.attributes.get("model", given.attributes.get("name", UNKNOWN)))
    keywords = {each.arg: each.value for each in getattr(given.site.node, "keywords", ())}
    connections = [
        Connection(key, _variable(keywords.get(key)), string(value) if key in _ADDRESSES else None)
        for key, value in given.attributes.items()
        if key not in _GENERATION_OPTIONS and value != NONE
    ]
    connections += [Connection("**")] if given.open else []
    return named and Model(*named, given.adk_type == "LiteLlm", tuple(connections))


def _name(value: Value) -> tuple[str, str | None] | None:
    """With the variable that replaces it, if it is the default of an `os.getenv`."""
    if name := string(value):
        return name, None
    known = [each for each in options(value) if each != UNKNOWN]
    if len(known) != 1 or not isinstance(text := known[0], Text) or len(text.sites) != 1:
        return None
    (site,) = text.sites
    for node in site.source.walk():
        is_default = isinstance(node, ast.Call) and site.node in node.args[1:]
        if is_default and (variable := _variable(node)) and (name := string(text)):
            return name, variable
    return None


def _variable(node: ast.AST | None) -> str | None:
    """The environment variable that an expression reads."""
    match node:
        case ast.Call(reader, [ast.Constant(str(name)), *_]) | ast.Subscript(
            reader, ast.Constant(str(name))
        ):
            return name if ast.unparse(reader).removeprefix("os.") in _READ_VARIABLES else None
    return None
