"""ADK's own argument matchers, as the options of `tool_parameter_match` name them."""

from typing import Any

SEMANTIC = "semantic"  # asks a model
LOCAL = frozenset({"exact", "casefold", "numeric", "contains", "ignore"})


def matcher_for(options: Any, argument: str) -> Any:
    default, by_argument = _matchers(options)
    return by_argument.get(argument, default)


def type_of(matcher: Any) -> str:
    return str(_field(matcher, "type") or "exact")


def strictness(options: Any, argument: str) -> dict[str, Any]:
    """A looser matcher gives fewer keys, or a wider range."""
    matcher = matcher_for(options, argument)
    if (kind := type_of(matcher)) == "ignore":
        return {}
    given = matcher.items() if isinstance(matcher, dict) else ()
    slack = [v for k, v in given if "tol" in k.lower() and isinstance(v, (int, float))]
    exact = {"exact": True} if kind == "exact" else {}
    return {"type": kind, "tolerance": {"$range": [0, max(slack, default=0)]}, **exact}


def types_in(options: Any) -> set[str]:
    default, by_argument = _matchers(options)
    return {type_of(each) for each in (default, *by_argument.values())}


def _matchers(options: Any) -> tuple[Any, dict[str, Any]]:
    given = _field(options, "args_matcher", "argsMatcher")
    by_argument = _field(given, "per_arg_matchers", "perArgMatchers")
    default = _field(given, "default_matcher", "defaultMatcher")
    return default, by_argument if isinstance(by_argument, dict) else {}


def _field(owner: Any, *spellings: str) -> Any:
    found = (owner.get(each) for each in spellings) if isinstance(owner, dict) else iter(())
    return next(filter(None, found), None)
