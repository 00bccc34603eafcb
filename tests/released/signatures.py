"""The public functions, classes and methods of a copy of the server, with their parameters.

It runs as a script, since the worker's modules can only be imported beside ADK. It reads a list of
`module:name` or of modules from stdin, and prints the signature of each name.
"""

import importlib
import inspect
import json
import sys

MISSING = "missing"


def is_ours(value):
    return getattr(value, "__module__", "").startswith("evalset_lsp")


def signature(value):
    """Such as `async (a, b=None, *, c)`. Every default reads None, and types are left out."""
    try:
        parameters = inspect.signature(value).parameters.values()
    except ValueError:  # an exception class with the built-in constructor
        return "(*args)"
    bare = [
        p.replace(annotation=p.empty, default=p.empty if p.default is p.empty else None)
        for p in parameters
    ]
    return ("async " if inspect.iscoroutinefunction(value) else "") + str(inspect.Signature(bare))


def names_in(module):
    for name, value in vars(importlib.import_module(module)).items():
        if name[0] == "_" or not callable(value) or getattr(value, "__module__", "") != module:
            continue
        yield f"{module}:{name}"
        for base in filter(is_ours, value.__mro__ if inspect.isclass(value) else ()):
            for member, defined in vars(base).items():
                is_code = inspect.isroutine(defined) or isinstance(defined, property)
                if member[0] != "_" and is_code:
                    yield f"{module}:{name}.{member}"


def describe(qualified):
    module, _, path = qualified.partition(":")
    name, _, member = path.partition(".")
    try:
        value = getattr(importlib.import_module(module), name)
        if not member:
            return signature(value)
        if any(member in vars(base).get("__annotations__", ()) for base in value.__mro__):
            return "attribute"
        value = getattr(value, member)
    except (ImportError, AttributeError):
        return MISSING
    return signature(value) if callable(value) else "attribute"


if __name__ == "__main__":
    asked = json.load(sys.stdin)
    names = [name for each in asked for name in ([each] if ":" in each else names_in(each))]
    json.dump({name: describe(name) for name in names}, sys.stdout)
