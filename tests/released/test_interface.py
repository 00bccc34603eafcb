"""A program written against the released version keeps working. Additions are free."""

from tests.released.release import Release, snapshot

MISSING = "missing"


def test_flags_rules_settings_and_commands_remain(tmp_path):
    released = snapshot("names")
    settings, arguments = ([*released[kind], MISSING] for kind in ("settings", "LSP arguments"))
    today = Release().names(tmp_path, settings, arguments)
    assert [name for kind in released for name in released[kind] if name not in today[kind]] == []
    assert MISSING not in today["settings"] + today["LSP arguments"]


# The release gave null for these too, though not in its sample. A turn that raised now does.
NULLABLE = tuple(
    f".turns[].{key}"
    for key in ("actual_response", "expected_calls", "expected_response", "seconds", "tokens")
)


def test_json_keeps_its_keys_and_types(tmp_path):
    today = Release().outputs(tmp_path)
    broken = [
        f"{output} {path}: was {types}, is {now}"
        for output, paths in snapshot("outputs").items()
        for path, types in paths.items()
        if not keeps_type(
            types + "|null" * path.endswith(NULLABLE), now := today[output].get(path, MISSING)
        )
    ]
    assert not broken, "\n".join(broken)


def keeps_type(released, today):
    """A value that was only ever seen as null may be of any type, and a null may be filled in."""
    before, now = set(released.split("|")), set(today.split("|"))
    return today != MISSING if released == "null" else before - {"null"} <= now <= before
