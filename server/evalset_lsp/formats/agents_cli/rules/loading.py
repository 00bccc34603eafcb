"""Code that agents-cli cannot load or call."""

import ast
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path

from evalset_lsp.core.files import Files
from evalset_lsp.core.markup import one_line, quoted
from evalset_lsp.formats.agents_cli.code import MetricCode
from evalset_lsp.formats.agents_cli.rules.faults import Fault
from evalset_lsp.formats.agents_cli.rules.metrics import CUSTOM_METRIC
from evalset_lsp.python.syntax import Definition, bound_name, is_name, positional, walk

_STOPS = "agents-cli stops"
_DYNAMIC = ("globals", "locals", "vars", "exec")


def syntax_fault(code: MetricCode) -> Fault | None:
    if code.has_mark:
        message = f"This file starts with a byte order mark, so {_STOPS}. Save it as plain UTF-8."
        return Fault(CUSTOM_METRIC, code.line_span(1), message)
    if code.is_too_long:
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            # Compiling runs nothing, and finds what parsing lets through, such as a stray `return`.
            compile(code.tree or code.text, "metric", "exec", dont_inherit=True)
    except SyntaxError as error:
        message = f"This is not valid Python ({one_line(error.msg)}), so {_STOPS}."
        return Fault(CUSTOM_METRIC, code.line_span(error.lineno or 1), message)
    except UnicodeError:
        return Fault(CUSTOM_METRIC, code.line_span(1), f"This file is not UTF-8, so {_STOPS}.")
    except (ValueError, TypeError, RecursionError, MemoryError):
        return None  # too deep for us, or rewritten from a newer Python
    return None


def entry_faults(code: MetricCode) -> Iterator[Fault]:
    names = {bound_name(each) for each in code.top_level}
    is_dynamic = any(
        isinstance(each, ast.Global) or (isinstance(each, ast.Name) and each.id in _DYNAMIC)
        for each in code.nodes
    )
    if not names & {"evaluate", "*"} and not is_dynamic:
        yield _no_evaluate(code)
    elif function := code.evaluate:
        arguments, count = function.args, len(positional(function))
        needs_more = count - len(arguments.defaults) > 1 or None in arguments.kw_defaults
        if needs_more or not (count or arguments.vararg):
            message = "evaluate is called with one argument, the case, so it fails on every case."
            yield Fault(CUSTOM_METRIC, code.span(function), message)


def _no_evaluate(code: MetricCode) -> Fault:
    message = f'The code defines no function named "evaluate", so {_STOPS}.'
    used = {each.id for each in code.nodes if isinstance(each, ast.Name)}
    unused = [f for f in code.functions.values() if f.name not in used and len(positional(f)) == 1]
    if len(unused) != 1:
        return Fault(CUSTOM_METRIC, code.line_span(1), message)
    start, end = code.span(unused[0])
    after_def = code.text.find("def", start) + len("def ")
    return Fault(CUSTOM_METRIC, (after_def, end), message, None, (unused[0].name, "evaluate"))


def environment_faults(
    code: MetricCode, files: Files, folders: tuple[Path, ...], *, shares_environment: bool
) -> Iterator[Fault]:
    """`folders` hold the project's modules."""
    own_names = {*code.strings, *map(bound_name, code.nodes)}
    sees_project = shares_environment or any(
        isinstance(each, ast.Attribute) and each.attr == "path" and is_name(each.value, "sys")
        for each in code.nodes
    )
    for node, outcome in _unguarded(code):
        if isinstance(node, ast.Name) and node.id == "__file__" and node.id not in own_names:
            message = f"The code is run as text, where __file__ is not defined, so {outcome}."
            yield Fault(CUSTOM_METRIC, code.span(node), message)
        elif isinstance(node, ast.ImportFrom) and node.level:
            message = f"The code is run as text, outside any package, so {outcome}."
            yield Fault(CUSTOM_METRIC, code.span(node), message)
        elif isinstance(node, ast.Import | ast.ImportFrom) and not sees_project:
            foreign = (_foreign(name, files, folders) for name in _modules(node))
            if module := next(filter(None, foreign), None):
                message = (
                    f"The code runs in agents-cli's own environment. Unless {quoted(module)} is "
                    f"installed there, {outcome}."
                )
                yield Fault(CUSTOM_METRIC, code.span(node), message, "warning")


def _unguarded(code: MetricCode) -> Iterator[tuple[ast.AST, str]]:
    """What runs with no `try` or `if` around it, and what follows if it raises."""

    def enters(node: ast.AST) -> bool:
        return not isinstance(node, Definition | ast.Lambda | ast.Try | ast.If | ast.With)

    if code.tree:
        yield from ((node, _STOPS) for node in walk(code.tree, enters))
    for function in code.called:
        yield from ((node, "the metric fails") for node in walk(function, enters))


def _modules(node: ast.Import | ast.ImportFrom) -> list[str]:
    prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
    return [prefix + alias.name for alias in node.names]


def _foreign(module: str, files: Files, folders: tuple[Path, ...]) -> str | None:
    if f"{module}.".startswith("google.adk."):
        return "google.adk"
    top = module.partition(".")[0]
    is_own = any(
        files.is_file(folder / f"{top}.py") or files.is_file(folder / top / "__init__.py")
        for folder in folders
    )
    return top if is_own and top not in sys.stdlib_module_names else None
