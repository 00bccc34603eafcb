"""The arguments a model may give a tool, from the function's or the schema's annotations."""

import ast
import re
from dataclasses import replace
from typing import Any

from evalset_lsp.formats.adk.agent.facts import JsonKind, Parameter, ValueType
from evalset_lsp.python import expressions
from evalset_lsp.python.machine import Frame, Machine
from evalset_lsp.python.source import Site
from evalset_lsp.python.syntax import own_nodes, parameters_of, parse, string_of
from evalset_lsp.python.values import (
    NONE,
    UNKNOWN,
    Class,
    Const,
    Entries,
    External,
    Function,
    Generic,
    Instance,
    Items,
    Scope,
    Text,
    Value,
    options,
    string,
)

_KINDS: dict[str, tuple[JsonKind, ...]] = {
    "str": ("string",),
    "int": ("integer",),
    "float": ("integer", "number"),
    "bool": ("boolean",),
    **dict.fromkeys(("list", "List", "Sequence", "set", "Set", "tuple", "Tuple"), ("array",)),
    **dict.fromkeys(("dict", "Dict", "Mapping"), ("object",)),
}
_SUPPLIED_BY_ADK = ("tool_context", "input_stream")
_CONTEXT_TYPE = re.compile(r"\b(Tool|Callback)?Context\b")
_MAX_NESTING = 6


def kind_of(value: Value) -> JsonKind | None:
    match value:
        case Text():
            return "string"
        case Items():
            return "array"
        case Entries():
            return "object"
        case Const(value=None):
            return "null"
        case Const(value=bool()):
            return "boolean"
        case Const():
            return "integer" if isinstance(value.value, int) else "number"
    return None


def unwrapped(function: Function) -> Function:
    """The function whose signature `inspect` reports for this one."""
    bound, known = function.bound, function.signature_known
    while function.wrapped:
        function = function.wrapped
        bound, known = (*function.bound, *bound), known and function.signature_known
    return replace(function, bound=bound, signature_known=known)


def context_parameters(machine: Machine, function: Function) -> list[str]:
    """The parameters through which ADK hands a tool its context."""

    def is_context(annotation: ast.expr | None) -> bool:
        if annotation is None:
            return False
        value = expressions.evaluate(Frame(machine, function.scope), annotation)
        parts = value.arguments if isinstance(value, Generic) else options(value)
        names = [each.last for each in parts if isinstance(each, External)]
        names += [each.value for each in parts if isinstance(each, Text)]
        is_literal = isinstance(value, Generic) and value.origin == "Literal"
        return not is_literal and any(map(_CONTEXT_TYPE.search, names))

    parameters = (each for each, _ in parameters_of(function.node.args))
    return [p.arg for p in parameters if p.arg == "tool_context" or is_context(p.annotation)]


def function_parameters(machine: Machine, function: Function) -> tuple[Parameter, ...] | None:
    if not function.signature_known:
        return None
    source, doc = function.scope.source, string(function.doc) or ""
    hidden = {*_SUPPLIED_BY_ADK, *context_parameters(machine, function)}
    parameters = []
    for node, default in parameters_of(function.node.args)[len(function.bound) :]:
        if node.arg in hidden:
            continue
        declaration, value_type = node.arg, None
        if node.annotation:
            declaration += f": {Site(source, node.annotation).text}"
            value_type = _annotated(machine, function.scope, node.annotation, 0)
        if default:
            declaration += f" = {Site(source, default).text}"
        if value_type and function.defaults.get(node.arg) == NONE:
            value_type = _union([value_type, ValueType(frozenset({"null"}))])
        documented, location = _documented(doc, node.arg), Site(source, node).location
        parameters.append(
            Parameter(node.arg, default is None, value_type, declaration, documented, location)
        )
    return tuple(parameters)


def return_type(machine: Machine, function: Function) -> ValueType | None:
    annotation = getattr(function.node, "returns", None)
    is_plain = function.signature_known and not function.scope.source.summary(function.node).yields
    return _annotated(machine, function.scope, annotation, 0) if annotation and is_plain else None


def result_samples(function: Function) -> tuple[Any, ...]:
    """Each dict that it returns as a literal, with "" for a value that is computed."""
    returned = (each.value for each in own_nodes(function.node) if isinstance(each, ast.Return))
    samples = [_sample(each) for each in returned if isinstance(each, ast.Dict)]
    return tuple(each for n, each in enumerate(samples) if each and each not in samples[:n])


def _sample(node: ast.expr) -> Any:
    if isinstance(node, ast.Dict):
        pairs = zip(map(string_of, node.keys), node.values, strict=True)
        return {key: _sample(value) for key, value in pairs if key}
    if isinstance(node, ast.Constant) and isinstance(node.value, str | int | None):
        return node.value
    return [] if isinstance(node, ast.List | ast.ListComp) else ""


def _documented(doc: str, name: str) -> str:
    """The parameter's entry in a Google-style or Sphinx-style docstring."""
    heading = rf"^([ \t]*)(?::param (?:\S+ )?|- )?{name}(?: ?\(.*?\))?:"
    match = re.search(rf"{heading}(.*(?:\n\1[ \t]+\S.*)*)", doc, re.MULTILINE)
    return " ".join(match[2].split()) if match else ""


def model_fields(machine: Machine, model: Value, depth: int = 0) -> tuple[Parameter, ...] | None:
    """The fields of a pydantic model or a TypedDict, unless it could take others."""
    if not isinstance(model, Class) or not model.extends("BaseModel", "TypedDict"):
        return None
    if len(model.foreign_bases) > 1 or any(
        name in each.scope.names for each in model.lineage for name in ("model_config", "Config")
    ):
        return None
    fields = []
    for name, (owner, node) in model.fields().items():
        site = Site(owner.scope.source, node)
        if "alias" in site.text and "Field" in site.text:
            return None
        if name.startswith("_") or "ClassVar" in site.text:
            continue
        required, doc = _field_settings(node)
        value_type = _annotated(machine, owner.scope, node.annotation, depth + 1)
        location = Site(site.source, node.target).location
        fields.append(Parameter(name, required, value_type, site.text, doc, location))
    return tuple(fields)


def _field_settings(node: ast.AnnAssign) -> tuple[bool, str]:
    """Whether the field is required, and its description."""
    settings: dict[str | None, ast.expr | None] = {"default": node.value}
    for call in ast.walk(node):
        if isinstance(call, ast.Call) and ast.unparse(call.func).endswith("Field"):
            if call is node.value:
                settings["default"] = call.args[0] if call.args else None
            settings |= {keyword.arg: keyword.value for keyword in call.keywords}
    default, doc = (
        settings.get("default_factory") or settings["default"],
        settings.get("description"),
    )
    required = default is None or (isinstance(default, ast.Constant) and default.value is ...)
    required &= "NotRequired" not in ast.unparse(node.annotation)
    return required, str(doc.value) if isinstance(doc, ast.Constant) else ""


def _annotated(machine: Machine, scope: Scope, node: ast.expr, depth: int) -> ValueType | None:
    return _type(machine, scope, expressions.evaluate(Frame(machine, scope), node), depth)


def _type(machine: Machine, scope: Scope, value: Value, depth: int) -> ValueType | None:
    machine.step()
    if depth > _MAX_NESTING:
        return None
    match value:
        case Const(value=None):
            return ValueType(frozenset({"null"}))
        case External() if value.name.startswith(("builtins.", "typing", "collections.")):
            return ValueType(frozenset(_KINDS[value.last])) if value.last in _KINDS else None
        case Text():
            match parse(value.value):
                case ast.Module(body=[ast.Expr(value=node)]):
                    return _annotated(machine, scope, node, depth + 1)
        case Class() if value.is_enum:
            return _choices([e for e in value.scope.names.values() if isinstance(e, Instance)])
        case Class() if value.extends("BaseModel", "TypedDict"):
            return ValueType(frozenset({"object"}), fields=model_fields(machine, value, depth + 1))
        case Generic(origin="Literal"):
            return _choices(list(value.arguments))
        case Generic(origin="Annotated", arguments=(first, *_)):
            return _type(machine, scope, first, depth + 1)
        case Generic(origin="Optional" | "Union"):
            parts = [*value.arguments, *([NONE] if value.origin == "Optional" else [])]
            return _union([_type(machine, scope, each, depth + 1) for each in parts])
        case Generic() if value.origin in _KINDS:
            kinds = frozenset(_KINDS[value.origin])
            if "array" in kinds and len(value.arguments) == 1:
                return ValueType(kinds, items=_type(machine, scope, value.arguments[0], depth + 1))
            return ValueType(kinds)
    return None


def _choices(values: list[Value]) -> ValueType | None:
    kinds: set[JsonKind] = set()
    choices: list[Any] = []
    for each in values:
        value = each.attributes.get("value", UNKNOWN) if isinstance(each, Instance) else each
        kind = kind_of(value)
        if kind is None or not isinstance(value, Const | Text):
            return None
        if isinstance(value, Text) and string(value) is None:
            return None
        kinds.add(kind)
        choices.append(value.value)
    return ValueType(frozenset(kinds), tuple(choices)) if choices else None


def _union(types: list[ValueType | None]) -> ValueType | None:
    known = [each for each in types if each]
    if len(known) < len(types):
        return None
    kinds = frozenset(kind for each in known for kind in each.kinds)
    solid = [each for each in known if each.kinds != {"null"}]
    choices = None
    if solid and all(each.choices for each in solid):
        listed = [choice for each in solid for choice in each.choices or ()]
        choices = tuple(dict.fromkeys([*listed, *([None] if "null" in kinds else [])]))
    if len(solid) == 1:
        return replace(solid[0], kinds=kinds, choices=choices)
    return ValueType(kinds, choices)
