"""Adds an evaluator to a set, and takes every trace of one out."""

from collections.abc import Collection, Iterator

from evalset_lsp.document.edits import Change, Insert, Put
from evalset_lsp.document.ref import Ref
from evalset_lsp.formats.uipath.keys import member
from evalset_lsp.formats.uipath.scoring import criteria_of, ids_in


def adding(refs: Ref, ref: str) -> Change:
    is_weighted = any(each.is_object for each in refs.items())
    return Insert(refs.path, {"ref": ref} if is_weighted else ref)


def removing(eval_set: Ref, refs: Collection[str | None]) -> Iterator[Change]:
    for key in ("evaluatorRefs", "evaluatorConfigs"):
        listed = member(eval_set, key)
        kept = [e.value for e in listed.items() if (e.text or e.key("ref").text or "") not in refs]
        if len(kept) < len(listed.items()):
            yield Put(listed.path, kept)
    for criteria in map(criteria_of, eval_set.key("evaluations").items()):
        others = {each.name: each.value for each in criteria.members() if each.name not in refs}
        if len(others) < len(criteria.members()):
            yield Put(criteria.path, others)


def falls_back(eval_set: Ref, in_force: Ref, refs: Collection[str | None]) -> bool:
    """Whether `evaluatorConfigs` is left empty, which brings other `evaluatorRefs` into force."""
    left = [each for each in ids_in(member(eval_set, "evaluatorRefs")) if each.value not in refs]
    return bool(left) and all(each.value in refs for each in ids_in(in_force))
