"""Finds credentials in a set, whatever its format."""

import functools
from collections.abc import Iterator
from dataclasses import replace

from evalset_lsp.core import rules
from evalset_lsp.core.findings import Finding, fix
from evalset_lsp.core.markup import quoted
from evalset_lsp.document.edits import Put
from evalset_lsp.document.ref import Ref
from evalset_lsp.worker.credentials import Place, looks_made_up, strings_in

_LONGEST_REMEMBERED = 4000


def credential_findings(scope: Ref) -> Iterator[Finding]:
    """No message or title repeats the value."""
    for path, place, text in strings_in(scope.value):
        if len(text) <= _LONGEST_REMEMBERED and _is_clean(place, text):
            continue
        reached = 0
        for found in sorted(place.credentials(text), key=lambda each: (each.start, -each.end)):
            if found.start < reached:
                continue
            reached = found.end
            if found.is_distinct and not looks_made_up(found.value):
                placeholder = f"<{found.name}>"
                without = text[: found.start] + placeholder + text[found.end :]
                finding = rules.CREDENTIAL.finding(
                    path,
                    f"This looks like a real credential ({quoted(found.name)}). Replace it with a "
                    "made-up value, and revoke it if the file has been shared.",
                    fix(f"Replace with {quoted(placeholder)}", Put(path, without)),
                    part="value",
                )
                yield replace(finding, within=(found.start, found.end))


@functools.lru_cache(maxsize=256)
def _is_clean(place: Place, text: str) -> bool:
    """A keystroke changes one string of its case, and cases repeat each other's."""
    return next(place.credentials(text), None) is None
