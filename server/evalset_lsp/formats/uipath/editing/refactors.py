"""Edits that are offered although nothing is wrong."""

from collections.abc import Iterator

from evalset_lsp.core.findings import Fix, fix
from evalset_lsp.core.markup import quoted
from evalset_lsp.core.naming import free_name
from evalset_lsp.document.edits import Insert
from evalset_lsp.document.ref import Ref
from evalset_lsp.formats.uipath.files.evalset import SetFile
from evalset_lsp.formats.uipath.keys import is_guid
from evalset_lsp.formats.uipath.rules.criteria import score_with
from evalset_lsp.formats.uipath.scoring import (
    criteria_of,
)
from evalset_lsp.formats.uipath.templates import new_id, timestamps


def duplicate_case(file: SetFile, case: Ref, index: int) -> Fix:
    own = file.cases[index]
    name = free_name(own.name or "Case", {each.name for each in file.cases}, " ")
    numbered = free_name(own.id or "case", {each.id for each in file.cases})
    fresh = {"id": new_id() if is_guid(own.id or "") else numbered, "name": name}
    fresh |= {key: now for key, now in timestamps().items() if key in case.value}
    insert = Insert(file.cases_path, case.value | fresh, index + 1)
    return fix(f"Duplicate the case as {quoted(name)}", insert)


def add_criteria(file: SetFile, case: Ref, index: int) -> Iterator[Fix]:
    # With no criteria at all, `unscored-case` offers the same.
    if file.flavour == "coded" and criteria_of(case).value:
        yield from score_with(Ref(case.value, file.case_path(index)), file.scoring)
