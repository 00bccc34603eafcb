"""Turns a schema's verdict on a value into findings, one for each cause."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from jsonschema_rs import ValidationError

from evalset_lsp.core.findings import Finding, Fix, did_you_mean, fix
from evalset_lsp.core.markup import as_json, one_line, quoted
from evalset_lsp.core.rules import SCHEMA
from evalset_lsp.document.edits import Put, Remove
from evalset_lsp.document.nodes import JsonPath
from evalset_lsp.document.ref import Ref, kind_of, kind_phrase
from evalset_lsp.document.retyping import retyped
from evalset_lsp.document.snippets import filled
from evalset_lsp.document.spelling import nearest
from evalset_lsp.schema.building import JsonSchema
from evalset_lsp.schema.completion import choices, respelt, starting_value
from evalset_lsp.schema.keys import dropped_keys, intent_of
from evalset_lsp.schema.shape import Shape

_BOUNDS = {
    "minimum": "at least",
    "maximum": "at most",
    "exclusiveMinimum": "more than",
    "exclusiveMaximum": "less than",
}


def validate(shape: Shape, value: Any) -> list[Finding]:
    """What the loader refuses in `value`, then what it silently drops."""
    by_place: dict[tuple[JsonPath, str], Finding] = {}
    for subschema in shape.subschemas:
        validator = shape.schema.validator(subschema)
        if validator.is_valid(value):
            continue
        errors = sorted(validator.iter_errors(value), key=lambda e: e.kind.name != "type")
        for error in errors:
            for finding in _Refusal(shape, value, subschema, error).findings():
                # An object may lack several keys; anything else is one cause for one place.
                detail = finding.message if finding.reason == "missing-key" else ""
                by_place.setdefault((finding.path, detail), finding)
    if isinstance(value, dict | list):
        for finding in dropped_keys([shape.narrowed(value)], value):
            by_place.setdefault((finding.path, ""), finding)
    return list(by_place.values())


class _Refusal:
    def __init__(self, root: Shape, value: Any, subschema: JsonSchema, error: ValidationError):
        self._error = error
        self._ref = Ref(value)
        for step in error.instance_path:  # which gives a key such as "0" as a number
            self._ref = self._ref.at((str(step) if self._ref.is_object else step,))
        self._shapes = root.along(value, self._ref.path)
        self._shape = self._shapes[-1]
        self._loader = root.schema.loader
        self._code = next((s.get("x-code") for s in self._shapes if s.get("x-code")), SCHEMA.code)
        self._owner: Any = root.schema.document if error.schema_path[0] == "$defs" else subschema
        for step in error.schema_path[:-1]:
            self._owner = self._owner[str(step) if isinstance(self._owner, dict) else step]

    def findings(self) -> Iterator[Finding]:
        for finding in self._explained():
            yield replace(finding, code=self._code)

    @property
    def _outcome(self) -> str:
        stated = (shape.get("x-outcome") for shape in self._shapes)
        return f"{self._loader} {next(filter(None, stated), 'refuses the file')}"

    def _explained(self) -> Iterator[Finding]:
        keyword, details = self._error.kind.name, self._error.kind.as_dict()
        if keyword == "additionalProperties":
            yield from map(self._unknown_key, details["unexpected"])
        elif keyword == "required":
            yield self._missing_key(details["property"])
        elif keyword == "type":
            yield self._wrong_type()
        elif message := self._owner.get("errorMessage"):
            yield self._stated(message, keyword)
        elif keyword == "anyOf" and "required" in self._owner["anyOf"][0]:
            yield self._missing_key(self._owner["anyOf"][0]["required"][0])
        elif keyword == "not" and "required" in self._owner["not"]:
            yield self._clash(*self._owner["not"]["required"])
        elif keyword in _BOUNDS and not self._shape.get("enum"):
            bound = f"{_BOUNDS[keyword]} {self._owner[keyword]:g}"
            yield SCHEMA.finding(self._ref.path, f"This must be {bound}, or {self._outcome}.")
        elif keyword in ("minItems", "maxItems"):
            bound = f"{'at least' if keyword == 'minItems' else 'at most'} {self._owner[keyword]}"
            yield SCHEMA.finding(
                self._ref.path, f"This list takes {bound} items, or {self._outcome}."
            )
        elif self._shape.get("x-lax") and not self._shape.get("examples"):
            yield self._wrong_type()
        else:
            yield self._wrong_value()

    def _stated(self, message: str, keyword: str) -> Finding:
        """The schema's own words, on the misspelt key that is their cause if there is one."""
        if self._ref.is_object and keyword in ("oneOf", "anyOf"):
            for key in self._unknown_keys():
                intent = intent_of(self._shapes, self._ref, key)
                if intent and intent.key and intent.key in json.dumps(self._owner[keyword]):
                    return self._unknown_key(key)
        return SCHEMA.finding(self._ref.path, message)

    def _unknown_keys(self) -> list[str]:
        return [key for key in self._ref.value if key not in self._shape.properties]

    def _unknown_key(self, key: str) -> Finding:
        path, intent = (*self._ref.path, key), intent_of(self._shapes, self._ref, key)
        offered = [
            name
            for name in self._shape.keys
            if not self._shape.properties[name].get("doNotSuggest")
        ]
        advice = intent.advice if intent else did_you_mean(None, offered, "Known keys")
        return SCHEMA.finding(
            path,
            f"Unknown key {quoted(key)}, so {self._outcome}.{advice}",
            intent.fix if intent else None,
            fix("Remove the key", Remove(path))
            if self._shape.get("additionalProperties") is False
            else None,
            part="key",
            reason="unknown-key",
        )

    def _missing_key(self, name: str) -> Finding:
        for key in self._unknown_keys():
            intent = intent_of(self._shapes, self._ref, key)
            if intent and intent.key == name:
                return self._unknown_key(key)
        member = self._shape.child(name)
        aliased = any(self._shape.canonical(key) != key for key in self._ref.value)
        spelt = self._shape.alias(name) if aliased else name
        value = filled(respelt(member, starting_value(member), aliased))
        return SCHEMA.finding(
            self._ref.path,
            f'The key "{spelt}" is missing, so {self._outcome}.',
            fix(f'Add "{spelt}"', Put((*self._ref.path, spelt), value)),
            reason="missing-key",
        )

    def _clash(self, first: str, second: str) -> Finding:
        path = (*self._ref.path, second)
        message = f'"{first}" and "{second}" cannot both be given, so {self._outcome}.'
        return SCHEMA.finding(path, message, fix(f'Remove "{second}"', Remove(path)), part="key")

    def _wrong_type(self) -> Finding:
        value = self._ref.value
        found = quoted(value) if isinstance(value, str) and self._shape.get("x-lax") else None
        message = (
            f"Expected {kind_phrase(*self._shape.kinds or ['null'])}, "
            f"not {found or kind_phrase(kind_of(value))}, so {self._outcome}."
        )
        return SCHEMA.finding(self._ref.path, message, self._conversion())

    def _conversion(self) -> Fix | None:
        value, shape = self._ref.value, self._shape
        if isinstance(value, str) and shape.get("x-wrap"):
            wrapped = json.dumps(shape.get("x-wrap")).replace('"$1"', json.dumps(value))
            if shape.accepts(json.loads(wrapped)):
                return fix("Wrap the text", Put(self._ref.path, json.loads(wrapped)))
        if (other := retyped(value, shape.accepts)) is None:
            return None
        made = f"Make it {kind_phrase(kind_of(other))}: {as_json(other)}"
        title = "Wrap it in a list" if other == [value] else made
        return fix(title, Put(self._ref.path, other))

    def _wrong_value(self) -> Finding:
        value, options = self._ref.value, [option for option, _ in choices(self._shape)]
        names = [option for option in options if isinstance(option, str)]
        guess = nearest(value, names, cutoff=0.6) if isinstance(value, str) else None
        listed = [o if isinstance(o, str) else json.dumps(o) for o in options]
        shown = quoted(value) if isinstance(value, str) else one_line(json.dumps(value), 40)
        return SCHEMA.finding(
            self._ref.path,
            f"{shown} is not allowed here, so "
            f"{self._outcome}.{did_you_mean(guess, listed, 'Allowed')}",
            fix(f'Change to "{guess}"', Put(self._ref.path, guess)) if guess else None,
        )
