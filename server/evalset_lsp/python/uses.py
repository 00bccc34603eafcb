"""What a piece of code may do to the names that it mentions, going by its syntax alone."""

import ast
from dataclasses import dataclass, field
from enum import Enum, auto

from evalset_lsp.python.syntax import Definition, DottedName, dotted_name


class Effect(Enum):
    READS = auto()  # looks at the value, which may run a property
    TAKES_MEMBERS = auto()  # keeps what a container holds, but not the container
    HOLDS = auto()  # calls, changes or passes on the value
    REBINDS = auto()


@dataclass(frozen=True)
class Use:
    path: DottedName  # a name, then attributes
    effect: Effect
    given_to: DottedName = ()  # the callee, where the value is an argument


@dataclass
class Summary:
    uses: dict[Use, None] = field(default_factory=dict)
    own_names: set[str] = field(default_factory=set)  # parameters and local variables
    imports: list[ast.Import | ast.ImportFrom] = field(default_factory=list)
    # Attributes that it sets, each with the name that leads to their owner, if one does.
    attributes_set: set[tuple[str, str]] = field(default_factory=set)
    yields: bool = False


_FUNCTIONS = Definition | ast.Lambda
_READING = ast.Compare | ast.FormattedValue | ast.UnaryOp | ast.Expr
_READING_FIELDS = ("test", "ifs", "slice")


def summarise(code: ast.AST) -> Summary:
    """Nested functions count as part of `code`, but their names hide nothing."""
    summary, shared = Summary(), set[str]()
    pending: list[tuple[ast.AST, Effect, DottedName, bool]] = [(code, Effect.HOLDS, (), False)]
    while pending:
        node, effect, callee, is_nested = pending.pop()
        is_store = not isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
        path = dotted_name(node)
        match node:
            case ast.Name() if is_store:
                summary.own_names.update(() if is_nested else path)
            case ast.Attribute() if is_store:
                summary.attributes_set.add((path[0] if path else "", node.attr))
                effect = Effect.REBINDS
            case ast.arg() if not is_nested:
                summary.own_names.add(node.arg)
            case ast.Global() | ast.Nonlocal():
                shared.update(node.names)
            case ast.Import() | ast.ImportFrom():
                summary.imports.append(node)
            case ast.Yield() | ast.YieldFrom():
                summary.yields |= not is_nested
            case ast.AugAssign() if target := dotted_name(node.target):
                summary.uses[Use(target, Effect.HOLDS)] = None
        if path and not (is_store and len(path) == 1):
            summary.uses[Use(path, effect, callee)] = None
        if not path:
            opens_scope = isinstance(node, _FUNCTIONS | ast.ClassDef | ast.comprehension)
            is_nested |= opens_scope and node is not code
            pending += [(*each, is_nested) for each in _parts(node, is_store, node is code)]
    summary.own_names -= shared
    summary.uses |= dict.fromkeys(Use((name,), Effect.REBINDS) for name in sorted(shared))
    return summary


def _parts(node: ast.AST, is_store: bool, is_top: bool) -> list[tuple[ast.AST, Effect, DottedName]]:
    """The nodes within `node`, each with what `node` does to its value."""
    if isinstance(node, ast.Call):
        callee = dotted_name(node.func)
        given = [*node.args, *(each.value for each in node.keywords)]
        return [(node.func, Effect.HOLDS, ()), *((each, Effect.HOLDS, callee) for each in given)]
    parts: list[tuple[ast.AST, Effect, DottedName]] = []
    for name, children in ast.iter_fields(node):
        ran_already = is_top and isinstance(node, _FUNCTIONS) and name == "decorator_list"
        if ran_already or name in ("annotation", "returns", "ctx"):
            continue
        effect = Effect.HOLDS
        if isinstance(node, _READING) or name in _READING_FIELDS:
            effect = Effect.READS
        elif name == "iter" or (isinstance(node, ast.Subscript | ast.Starred) and not is_store):
            effect = Effect.TAKES_MEMBERS
        nodes = children if isinstance(children, list) else [children]
        parts += [(each, effect, ()) for each in nodes if isinstance(each, ast.AST)]
    return parts
