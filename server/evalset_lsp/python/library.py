"""What calls to Python's own library and to other packages give."""

import builtins
import inspect
import os
import textwrap
from dataclasses import replace
from pathlib import Path

from evalset_lsp.python import calls, containers, modules, objects, strings
from evalset_lsp.python.machine import Machine
from evalset_lsp.python.source import Site
from evalset_lsp.python.values import (
    NONE,
    UNKNOWN,
    Arguments,
    Class,
    Const,
    Entries,
    External,
    FilePath,
    Function,
    Instance,
    Items,
    Method,
    Probe,
    Text,
    Value,
    concatenate,
    escape,
    is_bounded,
    join,
    members,
    options,
    string,
    truth,
)

# Decorators that keep a function's name and signature.
_TRANSPARENT = frozenset(
    {
        "abc.abstractmethod",
        "backoff.on_exception()",
        "dataclasses.dataclass",
        "dataclasses.dataclass()",
        "enum.unique",
        "tenacity.retry",
        "tenacity.retry()",
        "typing.final",
        "typing.override",
        "typing_extensions.override",
    }
)
_CACHES = ("functools.cache", "functools.lru_cache", "functools.lru_cache()")
# Calls that reach any variable or module of the project, without naming it.
_REFLECTION = frozenset(
    {f"builtins.{name}" for name in ("exec", "eval", "globals", "locals", "__import__")}
    | {"importlib.reload", "inspect.currentframe", "inspect.stack", "sys._getframe"}
    | {"pkgutil.resolve_name", "pydoc.locate", "runpy.run_module", "runpy.run_path"}
    | {"importlib.import_module", "sys.modules", "sys.modules.get", "sys.modules.values"}
)
# Calls that change nothing they are given.
_READ_ONLY = (
    "builtins.",
    "google.cloud.logging",
    "google.genai.",
    "inspect.getdoc",
    "inspect.getsource",
    "inspect.is",
    "inspect.signature",
    "json.",
    "logging.",
    "loguru.",
    "pprint.",
    "structlog.",
    "vertexai.",
)
# Built-ins that call what they are given, or hand it on.
_CALL_BACK = frozenset(
    {"map", "filter", "vars", "next", "iter", "enumerate", "zip", "reversed", "max", "min", "sum"}
    | {"list", "tuple", "set", "frozenset", "sorted", "dict", "type", "getattr", "setattr"}
    | {"delattr", "staticmethod", "classmethod", "property", "super"}
)
# Built-ins that can set any attribute of their argument.
SETS_ATTRIBUTES = ("builtins.setattr", "builtins.vars", "builtins.object.__setattr__")
_BINDINGS = frozenset({"staticmethod", "classmethod", "property"})


def call(machine: Machine, callee: External, arguments: Arguments, at: Site) -> Value:
    name, first = callee.name, arguments.get(0)
    if callee.is_adk:
        return machine.framework.call(machine, callee, arguments, at)
    if name in _TRANSPARENT and arguments.positional and not isinstance(first, Const):
        return first
    if name in _CACHES and arguments.positional and not isinstance(first, Const):
        return join(
            *(replace(f, results={}) if isinstance(f, Function) else f for f in options(first))
        )
    if name.startswith("builtins."):
        result = _call_builtin(machine, name.removeprefix("builtins."), arguments, at)
    elif name.startswith(("os.", "pathlib.", "sys.")):
        result = _call_system(machine, name, arguments)
    else:
        result = _call_package(machine, name, arguments, at)
    if result:
        return result
    reflect(machine, name, at)
    if not only_reads(callee):
        calls.give_away(machine, arguments)
    escape(*(each for each in arguments.keywords.values() if isinstance(each, Function)))
    return External(f"{name}()")


def only_reads(callee: External) -> bool:
    """Whether a call leaves its arguments as they are, and gives no way to change them."""
    if callee.name.startswith("copy."):
        return callee.last == "deepcopy"
    return callee.is_adk or (callee.name.startswith(_READ_ONLY) and _is_trusted(callee))


def reflect(machine: Machine, name: str, at: Site) -> None:
    """The library's `name` may have been called."""
    if name in _REFLECTION or name.endswith(".exec_module"):
        # Tools evaluate sums and load libraries that way. They do not rebuild the agent.
        machine.lost_track |= not (
            machine.probes_only or (machine.is_running and machine.releasing)
        )
        if not machine.releasing and (module := machine.modules.get(at.source.path)):
            module.scope.open = True


def _is_trusted(callee: External) -> bool:
    """An undefined name also looks like a built-in, as after `from somewhere import *`."""
    package, _, name = callee.name.partition(".")
    return package != "builtins" or (hasattr(builtins, name) and name not in _CALL_BACK)


def _call_builtin(machine: Machine, name: str, arguments: Arguments, at: Site) -> Value | None:
    first, second = arguments.get(0), arguments.get(1)
    match name:
        case "list" | "tuple" | "set" | "frozenset" | "sorted":
            escape(*arguments.keywords.values())
            copy = Items.of(arguments.get(0, default=Items()))
            copy.add([], name in ("list", "tuple") or not copy.items, bounded=True)
            return copy
        case "dict":
            result = Entries()
            containers.call_on_entries(machine, result, "update", arguments)
            return result
        case "enumerate" if len(arguments.values) == 1:
            items, exact = members(first)
            pairs = (Items([Const(i) if exact else UNKNOWN, item]) for i, item in enumerate(items))
            return Items(list(pairs), exact)
        case "next" if isinstance(first, Items) and is_bounded(first):
            return join(*first.items, *arguments.positional[1:])
        case "str":
            return concatenate([arguments.get(0, default=Text(""))])
        case "len" | "bool":
            truth(first)
            return UNKNOWN
        case "type" if isinstance(first, Instance) and isinstance(first.type, Class):
            return first.type
        case "isinstance" | "type" | "hasattr" if len(arguments.values) < 3:
            containers.inspect_type(first)
            return UNKNOWN
        case "getattr" if attribute := string(second):
            value = objects.get_attribute(machine, first, attribute, at)
            is_sure = len(arguments.positional) < 3 or not isinstance(value, Method)
            return value if is_sure else join(value, arguments.get(2), UNKNOWN)
        case "setattr" | "object.__setattr__" if attribute := string(second):
            objects.set_attribute(machine, first, attribute, arguments.get(2))
            return NONE
        case "vars" if not arguments.values:
            reflect(machine, "builtins.locals", at)
            return UNKNOWN
        case "getattr" | "setattr" | "vars":
            objects.open_up(first, changes=name != "getattr")
            return calls.give_away(machine, arguments)
        case _ if name in _BINDINGS and isinstance(first, Function) and len(arguments.values) == 1:
            return replace(first, binding=name)
    return None


def _call_system(machine: Machine, name: str, arguments: Arguments) -> Value | None:
    path = strings.as_path(arguments.get(0))
    match name:
        case "os.getenv" | "os.environ.get":
            return join(arguments.get(1, "default", NONE), UNKNOWN)
        case "pathlib.Path" | "os.path.join" if path:
            rest = replace(arguments, positional=arguments.positional[1:])
            joined = strings.call_on_path(FilePath(path), "joinpath", rest)
            return joined if name == "pathlib.Path" else concatenate([joined])
        case "os.path.dirname" if path:
            return Text(str(path.parent))
        case "os.path.abspath" | "os.path.realpath" | "os.path.normpath" if path:
            return Text(os.path.normpath(path)) if path.is_absolute() else UNKNOWN
        case "sys.path.insert" | "sys.path.append" if arguments.positional:
            added = strings.as_path(arguments.positional[-1])
            if added and added.is_absolute() and machine.files.is_dir(added):
                position = 0 if name == "sys.path.insert" else len(machine.added_roots)
                machine.added_roots.insert(position, Path(os.path.normpath(added)))
            return NONE
    return None


def _call_package(machine: Machine, name: str, arguments: Arguments, at: Site) -> Value | None:
    first = arguments.get(0)
    match name:
        case "textwrap.dedent" if isinstance(first, Text):
            return Text(textwrap.dedent(first.value), first.sites)
        case "inspect.cleandoc" if isinstance(first, Text):
            return Text(inspect.cleandoc(first.value), first.sites)
        case "types.SimpleNamespace":
            return Instance(External(name), at, dict(arguments.keywords), arguments.open)
        case "typing.cast":
            return arguments.get(1)
        case "asyncio.run":
            return first
        case "copy.copy" | "copy.deepcopy" if isinstance(first, Items | Entries):
            return objects.call_method(machine, first, "copy", Arguments(), at)
        case "copy.copy" | "copy.deepcopy" if isinstance(first, Probe):
            return first
        case "functools.wraps":
            return objects.Wraps(first)
        case "functools.update_wrapper":
            return objects.lend_identity(arguments.get(1, "wrapped"), first)
        case "functools.cached_property" if isinstance(first, Function):
            return replace(first, binding="property", results={})
        case "functools.partial" if isinstance(first, Function) and not arguments.open:
            return replace(
                first,
                name=join(first.name, UNKNOWN),  # it depends on the release of ADK
                bound=(*first.bound, *arguments.positional[1:]),
                keywords=first.keywords | arguments.keywords,
                signature_known=False,
            )
        case "dataclasses.field" | "pydantic.Field":
            if factory := arguments.keywords.get("default_factory"):
                return calls.call(machine, factory, Arguments(), at)
            return arguments.get(0, "default")
        case "importlib.import_module":
            return import_module(machine, first, at)
    return None


def import_module(machine: Machine, name: Value, at: Site) -> Value:
    if name == External("__name__"):
        return machine.modules.get(at.source.path, UNKNOWN)
    if not (dotted := string(name)):
        machine.lost_track |= not machine.probes_only
        return UNKNOWN
    if level := len(dotted) - len(dotted.lstrip(".")):
        return modules.import_relative(machine, at.source.path, level, dotted[level:])
    return modules.import_dotted(machine, dotted)
