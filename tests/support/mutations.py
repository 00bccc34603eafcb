"""Seeded single changes to a JSON value, of the kinds that people make."""

import copy
import random

from evalset_lsp.document.spelling import camel, snake

OTHER_VALUES = [
    None,
    True,
    0,
    3,
    -1,
    0.5,
    "",
    "text",
    "0.8",
    "2",
    "true",
    [],
    {},
    ["x"],
    {"x": 1},
    [{}],
]


def places(value, path=()):
    children = value.items() if isinstance(value, dict) else enumerate(value)
    for step, child in children:
        yield (*path, step)
        if isinstance(child, dict | list):
            yield from places(child, (*path, step))


def mutations(value, count, seed=0):
    """Pairs of a description and the changed value."""
    chance, paths = random.Random(seed), list(places(value))
    for _ in range(count):
        changed = owner = copy.deepcopy(value)
        *way, step = path = chance.choice(paths)
        for each in way:
            owner = owner[each]
        kinds = ["replace", "replace", "remove", "wrap"]
        kind = chance.choice(
            kinds + ["misspell", "respell", "both spellings"] * isinstance(step, str)
        )
        if kind == "replace":
            owner[step] = chance.choice(OTHER_VALUES)
            kind = f"replace by {owner[step]!r}"
        elif kind == "remove":
            del owner[step]
        elif kind == "wrap":
            owner[step] = [owner[step]]
        elif kind == "misspell":
            owner[step[:-1]] = owner.pop(step)
        else:
            other = camel(step) if "_" in step else snake(step)
            owner[other] = owner[step] if kind == "both spellings" else owner.pop(step)
        yield f"{kind} at {path}", changed
