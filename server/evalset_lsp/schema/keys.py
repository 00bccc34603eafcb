"""Keys that a schema does not declare: what the user probably meant by them."""

from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Any

from evalset_lsp.core.findings import Finding, Fix, did_you_mean, fix
from evalset_lsp.core.markup import quoted
from evalset_lsp.core.rules import IGNORED_KEY
from evalset_lsp.document.edits import Put, Remove, Rename
from evalset_lsp.document.nodes import JsonPath
from evalset_lsp.document.ref import Ref
from evalset_lsp.document.spelling import nearest
from evalset_lsp.schema.shape import Shape

# Too common as a note to be taken for a neighbour's option.
_EVERYDAY_KEYS = frozenset({"name", "id", "type", "description", "model", "version", "text"})
_CONTAINERS = (dict, list)


@dataclass(frozen=True)
class Intent:
    advice: str  # a sentence, with a leading space
    fix: Fix | None = None
    key: str | None = None  # the declared key that it stands for or should move into
    code: str | None = None


def intent_of(shapes: list[Shape], owner: Ref, key: str) -> Intent | None:
    """`shapes` lead from the root of the value down to `owner`."""
    shape, member = shapes[-1], owner.key(key)
    if misplaced := shape.get("x-misplaced", {}).get(key):
        return Intent(f" {misplaced['advice']}", code=misplaced.get("code"))
    present = {shape.canonical(name) for name in shape.properties if name in owner.value}
    absent = [name for name in shape.keys if name not in present]
    renamed = shape.get("x-renames", {}).get(key)
    if renamed not in absent and (move := _move(shapes, owner, member)):
        return move
    meant = renamed if renamed in absent else nearest(key, absent, cutoff=0.8)
    if meant is None:
        return None
    # Keep to the spelling that the user was aiming at.
    spelt = max(
        meant, shape.alias(meant), key=lambda name: SequenceMatcher(None, name, key).ratio()
    )
    return Intent(
        did_you_mean(spelt), fix(f'Rename to "{spelt}"', Rename(member.path, spelt)), meant
    )


def _move(shapes: list[Shape], owner: Ref, member: Ref) -> Intent | None:
    """A key that the object just inside, or just outside, would take."""
    shape, key = shapes[-1], member.name
    if key in _EVERYDAY_KEYS:
        return None
    for name in shape.keys:
        inner = shape.child(name)
        if inner and key in inner.narrowed({}).properties:
            home = owner.key(shape.alias(name) if shape.alias(name) in owner.value else name)
            return Intent(f' It belongs in "{home.name}".', _move_into(home, member), name)
    if len(shapes) > 1 and key in shapes[-2].properties:
        return Intent(f" It belongs beside {quoted(owner.name)}, not inside it.")
    return None


def _move_into(home: Ref, member: Ref) -> Fix | None:
    title = f'Move into "{home.name}"'
    if not home.present:
        wrapped = Put(member.path, {member.name: member.value})
        return fix(title, Rename(member.path, home.name), wrapped)
    if not home.is_object or home.key(member.name).present:
        return None
    return fix(title, Remove(member.path), Put((*home.path, member.name), member.value))


def dropped_keys(shapes: list[Shape], value: Any, path: JsonPath = ()) -> list[Finding]:
    """Keys that the loader accepts and then ignores."""
    shape, found = shapes[-1], []
    declared = shape.properties if shape.drops_unknown_keys else None
    for step, item in value.items() if isinstance(value, dict) else enumerate(value):
        if declared and isinstance(step, str) and step not in declared:
            if not _is_note(shape, step):
                found.append(_dropped(shapes, Ref(value, path), step))
        elif item and isinstance(item, _CONTAINERS) and (child := shape.child(step)):
            found += dropped_keys([shape, child.narrowed(item)], item, (*path, step))
    return found


def _is_note(shape: Shape, key: str) -> bool:
    notes = ("description", "comment", *shape.get("x-tolerated", ()))
    return key in notes or key.startswith(("$", "_", "//"))


def _dropped(shapes: list[Shape], owner: Ref, key: str) -> Finding:
    message = f"{shapes[-1].schema.loader} ignores {quoted(key)} here."
    path = (*owner.path, key)
    intent = intent_of(shapes, owner, key)
    if intent is None:
        return IGNORED_KEY.finding(path, message, severity="hint", part="key")
    fixes = (intent.fix,) if intent.fix else ()
    return Finding(
        intent.code or IGNORED_KEY.code, "warning", message + intent.advice, path, "key", fixes
    )
