"""A custom evaluator's criteria, read from its Python class without running it."""

import ast
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from evalset_lsp.core.files import Files, tracked
from evalset_lsp.core.jsonfile import JsonFile
from evalset_lsp.core.location import Location
from evalset_lsp.document.document import Document
from evalset_lsp.document.nodes import JsonPath, Part
from evalset_lsp.document.spelling import camel
from evalset_lsp.formats.uipath.contract import Field
from evalset_lsp.formats.uipath.project import Evaluator, Project, custom_code, custom_schema
from evalset_lsp.python.source import parse_python
from evalset_lsp.python.syntax import Definition, classes_among, last_name
from evalset_lsp.schema.building import JsonSchema

_TYPES = {"str": "string", "int": "integer", "float": "number", "bool": "boolean"}
_TYPES |= {"list": "array", "List": "array", "dict": "object", "Dict": "object"}
_Classes = dict[str, ast.ClassDef]


@dataclass(frozen=True, eq=False)
class _SchemaOfClass(JsonFile):
    """A schema made from Python, whose places are lines of that Python."""

    def location(self, path: JsonPath = (), part: Part = "head") -> Location:
        places = (self.ref.at((*path[:depth], "x-at")).value for depth in range(len(path), -1, -1))
        line, column, length = next(filter(None, places))
        return Location(self.path, line, column, line, column + length)


class CriteriaClass(Field):
    def __init__(self, path: Path, schema: JsonSchema, *, lacks_default: bool) -> None:
        file = _SchemaOfClass(path, Document(json.dumps(schema)))
        super().__init__(file, file.ref)
        self.lacks_default = lacks_default  # nothing in the code stands in for empty criteria


@tracked
def criteria_schema(files: Files, project: Project, evaluator: Evaluator) -> Field | None:
    """From the code, which is what runs, or else as `uipath register evaluator` saved it."""
    path = custom_code(files, project, evaluator)
    found = _read(files, path, evaluator.source[1]) if path and evaluator.source else None
    return found or custom_schema(files, evaluator, "evaluationCriteriaSchema")


def _read(files: Files, path: Path, class_name: str) -> CriteriaClass | None:
    source = parse_python(files, path)
    classes = classes_among(source.body)
    match classes.get(class_name):
        case ast.ClassDef(
            bases=[ast.Subscript(slice=ast.Tuple(elts=[criteria, config, *_])) as base]
        ) if lineage := _lineage(classes, last_name(criteria), "BaseEvaluationCriteria"):
            schema = _schema(lineage)
        case _:
            return None
    lacks_default = (
        last_name(base) == "BaseEvaluator"
        and bool(_lineage(classes, last_name(config), "BaseEvaluatorConfig"))
        and not any(
            name in source.text
            for name in ("default_evaluation_criteria", "validate_and_evaluate_criteria")
        )
    )
    return CriteriaClass(path, schema, lacks_default=lacks_default) if schema else None


def _lineage(classes: _Classes, name: str | None, root: str) -> list[ast.ClassDef]:
    """The classes from `root` down to `name`; none unless all of them are in this file."""
    found: list[ast.ClassDef] = []
    while (node := classes.get(name or "")) and node not in found and len(node.bases) == 1:
        found.insert(0, node)
        name = last_name(node.bases[0])
    return found if name == root else []


def _schema(lineage: list[ast.ClassDef]) -> JsonSchema | None:
    """`None` where validators, aliases or options may let in what the fields do not show."""
    fields: dict[str, tuple[JsonSchema, bool]] = {}
    for owner in lineage:
        if owner.keywords or any(map(_changes_loading, ast.walk(owner))):
            return None
        for node in owner.body:
            if isinstance(node, ast.AnnAssign) and isinstance(node.target, ast.Name):
                name = node.target.id
                if not name.startswith("_") and last_name(node.annotation) != "ClassVar":
                    fields[camel(name)] = _field(
                        node, [node.lineno - 1, node.col_offset, len(name)]
                    )
    return {
        "type": "object",
        "properties": {name: schema for name, (schema, _) in fields.items()},
        "required": [name for name, (_, is_required) in fields.items() if is_required],
        "x-at": [lineage[-1].lineno - 1, 0, len(f"class {lineage[-1].name}")],
    }


def _changes_loading(node: ast.AST) -> bool:
    if isinstance(node, Definition):
        return node.name == "__init__" or any(
            "validator" in (last_name(each) or "") for each in node.decorator_list
        )
    if isinstance(node, ast.keyword):
        return node.arg in (None, "alias", "validation_alias")
    if isinstance(node, ast.ClassDef):
        return node.name == "Config"
    return isinstance(node, ast.Name) and node.id == "model_config"


def _field(node: ast.AnnAssign, place: list[int]) -> tuple[JsonSchema, bool]:
    """Its schema, and whether it is required."""
    options = {"default": node.value} if node.value else {}
    if isinstance(node.value, ast.Call) and last_name(node.value) == "Field":
        options = dict(zip(["default"], node.value.args, strict=False))
        options |= {each.arg: each.value for each in node.value.keywords if each.arg}
    values = {k: v.value for k, v in options.items() if isinstance(v, ast.Constant)}
    is_required = (
        ("default" not in options or values.get("default") is ...)
        and "default_factory" not in options
        and last_name(node.annotation) != "Annotated"  # which may hold a default
    )
    told = {k: v for k, v in values.items() if k in ("default", "description") and _is_plain(v)}
    return _type(node.annotation) | told | {"x-at": place}, is_required


def _type(annotation: ast.expr) -> JsonSchema:
    """Empty, and so allowing anything, for a type that is not plain."""
    name = last_name(annotation) or ""
    match annotation:
        case ast.BinOp(left=inner, op=ast.BitOr(), right=ast.Constant(value=None)):
            return _type(inner)
        case ast.Subscript(slice=inner) if name == "Optional":
            return _type(inner)
        case ast.Subscript(slice=inner) if name == "Literal":
            listed = inner.elts if isinstance(inner, ast.Tuple) else [inner]
            values = [e.value for e in listed if isinstance(e, ast.Constant) and _is_plain(e.value)]
            return {"enum": values} if len(values) == len(listed) else {}
        case ast.Subscript(slice=inner) if _TYPES.get(name) == "array":
            return {"type": "array", "items": _type(inner)}
    return {"type": _TYPES[name]} if name in _TYPES else {}


def _is_plain(value: Any) -> bool:
    return isinstance(value, str) or (isinstance(value, int | float) and abs(value) < 1e15)
