"""Every place in a project that holds an evaluator's id: for references and renaming."""

import json
from collections.abc import Iterator

from evalset_lsp.core.files import Files
from evalset_lsp.core.findings import Replacement
from evalset_lsp.core.location import Location
from evalset_lsp.core.markup import quoted
from evalset_lsp.formats.uipath.keys import member
from evalset_lsp.formats.uipath.project import Project, eval_sets, evaluators
from evalset_lsp.formats.uipath.scoring import criteria_of, ids_in


def find(files: Files, project: Project, evaluator_id: str) -> list[Location]:
    """The declaration comes first."""
    declared = (each for each in evaluators(files, project) if each.id == evaluator_id)
    return [
        *(each.file.location(("id",)) for each in declared),
        *_in_sets(files, project, evaluator_id),
    ]


def _in_sets(files: Files, project: Project, evaluator_id: str) -> Iterator[Location]:
    for file in (each.file for each in eval_sets(files, project)):
        for key in ("evaluatorRefs", "evaluatorConfigs"):
            refs = ids_in(member(file.ref, key))
            yield from (file.location(ref.path) for ref in refs if ref.value == evaluator_id)
        for case in file.ref.key("evaluations").items():
            if (criteria := criteria_of(case).key(evaluator_id)).present:
                yield file.location(criteria.path, "key")


def rename(files: Files, project: Project, old: str, new: str) -> list[Replacement]:
    """Raises `ValueError` if the new id cannot be used, or some use could be missed."""
    if not new.strip():
        raise ValueError("An evaluator's id cannot be empty.")
    if new == old:
        return []
    if clashes := find(files, project, new):
        raise ValueError(f"{clashes[0].path.name} already uses the id {quoted(new)}.")
    sets = [each.file for each in eval_sets(files, project)]
    for file in (*sets, *(each.file for each in evaluators(files, project))):
        if old in file.document.text and not file.document.is_valid():
            raise ValueError(f"{file.path.name} is not valid JSON. Mend it, then rename.")
    text = json.dumps(new, ensure_ascii=False)
    return [Replacement(location, text) for location in find(files, project, old)]
