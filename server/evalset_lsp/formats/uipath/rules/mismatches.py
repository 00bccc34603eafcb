"""Compares a value with a user's own schema, giving one finding for each cause."""

from collections.abc import Container, Iterator
from dataclasses import dataclass
from typing import Any, Literal

from evalset_lsp.core.findings import Finding, Fix, Rule, did_you_mean, fix
from evalset_lsp.core.markup import as_json, quoted
from evalset_lsp.core.settings import Severity
from evalset_lsp.document.edits import Put, Remove, Rename
from evalset_lsp.document.ref import Ref, kind_of, kind_phrase
from evalset_lsp.document.retyping import retyped
from evalset_lsp.document.snippets import filled
from evalset_lsp.document.spelling import nearest
from evalset_lsp.formats.uipath.contract import Field


@dataclass(frozen=True)
class Mismatch:
    cause: Literal["missing", "unknown", "type", "value"]
    ref: Ref
    field: Field
    claim: str  # what the schema does: 'requires "ticket"'
    advice: str = ""
    fixes: tuple[Fix, ...] = ()
    meant: str | None = None  # the declared key that an unknown one stands for

    def finding(
        self, rule: Rule, subject: str, outcome: str, severity: Severity | None = None
    ) -> Finding:
        return rule.finding(
            self.ref.path,
            f"{subject} {self.claim}{outcome}.{self.advice}",
            *self.fixes,
            severity=severity,
            part="key" if self.cause == "unknown" else "head",
            related=[(self.field.location, "Declared here")],
        )


def mismatches(
    field: Field, ref: Ref, *, partial: bool = False, also_given: Container[str] = ()
) -> Iterator[Mismatch]:
    """A `partial` value may leave out required keys."""
    # `uipath init` describes an optional value without its null.
    if ref.value is None:
        return
    if broken := next(field.broken_keywords(ref.value), None):
        yield _wrong_value(field, ref, broken)
        return
    if ref.is_object:
        yield from _wrong_keys(field, ref, partial, also_given)
    for inner in ref.members() or ref.items():
        if child := field.child(inner.path[-1]):
            yield from mismatches(child, inner, partial=partial)


def _wrong_keys(
    field: Field, ref: Ref, partial: bool, also_given: Container[str]
) -> Iterator[Mismatch]:
    absent = [name for name in field.properties if name not in ref.value]
    respelt = [name for name in absent if name in also_given]
    meanings: dict[str, str | None] = {}
    explained: set[str | None] = set(respelt)
    for key in ref.value if field.is_closed else ():
        if key not in field.properties and not nearest(key, respelt, cutoff=1):
            meanings[key] = nearest(key, [name for name in absent if name not in explained])
            explained.add(meanings[key])
    # A key that resembles none may still stand for the only one that is missing.
    left = [name for name in absent if name not in explained]
    gaps = [name for name in left if name in field.required] or left
    only_gap = gaps[0] if len(gaps) == 1 else None
    strangers = [key for key, meant in meanings.items() if not meant]
    if len(strangers) == 1 and only_gap in field.required:
        meanings[strangers[0]] = only_gap
        explained.add(only_gap)
    for key, meant in meanings.items():
        path = (*ref.path, key)
        fixes = [fix("Remove the key", Remove(path))]
        if new_name := meant or only_gap:
            fixes.insert(0, fix(f"Rename to {quoted(new_name)}", Rename(path, new_name)))
        advice = did_you_mean(meant, field.properties, "Keys")
        yield Mismatch(
            "unknown", ref.key(key), field, f"has no {quoted(key)}", advice, (*fixes,), meant
        )
    for name in () if partial else field.required:
        if name not in ref.value and name not in explained:
            wanted = field.child(name)
            add = Put((*ref.path, name), filled(wanted.skeleton()) if wanted else "")
            fixes = [fix(f"Add {quoted(name)}", add)]
            claim = f"requires {quoted(name)}"
            yield Mismatch("missing", ref, wanted or field, claim, fixes=(*fixes,))


def _wrong_value(field: Field, ref: Ref, keyword: Ref) -> Mismatch:
    if keyword.name == "type" and field.kinds:
        claim = f"has {kind_phrase(*field.kinds)} here, not {kind_phrase(kind_of(ref.value))}"
        return Mismatch("type", ref, field, claim, fixes=_conversions(field, ref))
    claim = f"does not allow {as_json(ref.value)}"
    if keyword.name != "enum":
        advice = f' It says "{keyword.name}": {as_json(keyword.value)}.'
        return Mismatch("value", ref, field, claim, advice)
    names = [option for option in field.choices if isinstance(option, str)]
    guess = nearest(ref.value, names) if ref.text is not None else None
    advice = did_you_mean(guess, map(as_json, field.choices), "Allowed")
    fixes = (fix(f"Change to {quoted(guess)}", Put(ref.path, guess)),) if guess else ()
    return Mismatch("value", ref, field, claim, advice, fixes)


def _conversions(field: Field, ref: Ref) -> tuple[Fix, ...]:
    other = retyped(ref.value, lambda each: _fits(field, each))
    return () if other is None else (fix(f"Change to {as_json(other)}", Put(ref.path, other)),)


def _fits(field: Field, value: Any) -> bool:
    item = field.child(0) if isinstance(value, list) else None
    is_broken = any(field.broken_keywords(value))
    return not is_broken and (item is None or all(_fits(item, each) for each in value))
