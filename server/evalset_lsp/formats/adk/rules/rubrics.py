"""Rubrics that ADK drops, cannot tell apart, or lacks."""

import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path

from evalset_lsp.core.files import Files, tracked
from evalset_lsp.core.findings import Finding, RelatedPlaces, Rule, fix
from evalset_lsp.core.markup import quoted
from evalset_lsp.core.project import nearby_files
from evalset_lsp.core.rules import DUPLICATE_ID
from evalset_lsp.document.edits import Put
from evalset_lsp.document.ref import Ref
from evalset_lsp.document.spelling import nearest, unused
from evalset_lsp.expectations.check_lines import RUBRIC_TYPE as CHECK
from evalset_lsp.formats.adk.conversation import CaseView, CheckLine
from evalset_lsp.formats.adk.criteria import Criterion
from evalset_lsp.formats.adk.metrics import RUBRIC_TYPES
from evalset_lsp.formats.adk.project import Project
from evalset_lsp.formats.adk.rules.examples import case, config_example, evalset_example, turn
from evalset_lsp.formats.interface.evalfile import Source

_RESPONSE_QUALITY = "rubric_based_final_response_quality_v1"
_TYPES = (*RUBRIC_TYPES, CHECK)

RUBRIC_TYPE = Rule(
    "rubric-type",
    "warning",
    what=f"A case's or a turn's rubric has no `type` among {', '.join(_TYPES)}, "
    "or a TRAJECTORY_QUALITY rubric is on a turn other than the last.",
    why="ADK drops the rubric and judges the case without it.",
    remedy="Set the type of the metric that should apply it.",
    example=evalset_example(
        case(
            turn(),
            rubrics=[{"rubric_id": "price", "rubric_content": {"text_property": "Names a price."}}],
        ),
        criteria={_RESPONSE_QUALITY: 0.8},
    ),
)


def rubric_type(view: CaseView, project: Project) -> Iterator[Finding]:
    criteria = project.config.criteria.values()
    if not project.version.has("case rubrics") or project.config.has_foreign_metric:
        return  # a custom metric may read rubrics of any type
    in_force = [c.metric.rubric_type for c in criteria if c.metric and c.metric.rubric_type]
    for rubric in view.rubrics:
        given = rubric.key("type")
        if rubric.is_object and given.value not in _TYPES:
            line = CheckLine(rubric, rubric.field("rubric_content").field("text_property"))
            guess = nearest(given.text or "", _TYPES) or (CHECK if line.check else None)
            offered = [guess] if guess else in_force or list(RUBRIC_TYPES)
            fault = (
                f"{quoted(given.text)} is no rubric type"
                if given.text
                else "This rubric has no type"
            )
            yield RUBRIC_TYPE.finding(
                given.path,
                f"{fault}, so ADK drops the rubric. Use {' or '.join(offered)}.",
                *(fix(f"Set the type to {each}", Put(given.path, each)) for each in offered),
            )


def repeated_case_rubrics(view: CaseView, project: Project) -> Iterator[Finding]:
    if not project.version.has("case rubrics") or not (rubrics := view.rubrics):
        return
    configured = {
        (criterion.metric.rubric_type, rubric.field("rubric_id").text): criterion
        for criterion in project.config.criteria.values()
        if criterion.metric and criterion.metric.rubric_type
        for rubric in criterion.ref.key("rubrics").items()
    }
    taken = {r.field("rubric_id").text for r in rubrics} | {name for _, name in configured}
    of_case = view.ref.key("rubrics").items()
    found = list(_repeated(of_case, (), taken, "ADK stops the run"))
    for each in view.turns:
        found += _repeated(each.ref.key("rubrics").items(), of_case, taken, "ADK stops the run")
    yield from found
    for rubric in rubrics:
        name = rubric.field("rubric_id")
        criterion = configured.get((rubric.key("type").text or "", name.text))
        if criterion and name.text and all(finding.path != name.path for finding in found):
            outcome = f"ADK skips {criterion.name}, whose config has it"
            yield _duplicate(name, taken, outcome, project.config.source_of(criterion))


def repeated_config_rubrics(criterion: Criterion) -> Iterator[Finding]:
    rubrics = criterion.ref.key("rubrics").items()
    taken = {rubric.field("rubric_id").text for rubric in rubrics}
    return _repeated(rubrics, (), taken, "ADK skips this metric and can still report a pass")


def _repeated(
    rubrics: Iterable[Ref], outer: Iterable[Ref], taken: set[str | None], outcome: str
) -> Iterator[Finding]:
    seen = {rubric.field("rubric_id").text for rubric in outer}
    for rubric in rubrics:
        name = rubric.field("rubric_id")
        if name.text is not None and name.text in seen:
            yield _duplicate(name, taken, outcome, [])
        seen.add(name.text)


def _duplicate(name: Ref, taken: set[str | None], outcome: str, related: RelatedPlaces) -> Finding:
    # Numbered from its place in the list, so that a flood of copies stays linear.
    fresh = unused(name.value, taken, itertools.count(max(int(name.path[-2]) + 1, 2)))
    taken.add(fresh)
    return DUPLICATE_ID.finding(
        name.path,
        f"The rubric id {quoted(name.value)} is used twice, so {outcome}.",
        fix(f"Change to {quoted(fresh)}", Put(name.path, fresh)),
        related=related,
    )


MISSING_RUBRICS = Rule(
    "missing-rubrics",
    "warning",
    what="A rubric metric has no rubrics, in the config or in the cases that it governs, or it has "
    "none for one of a case's turns.",
    why="ADK skips the metric and can still report a pass.",
    remedy="Add `rubrics` to the criterion, or typed rubrics to the cases.",
    example=config_example({"response_match_score": 0.8, _RESPONSE_QUALITY: {"threshold": 0.8}}),
)


def missing_rubrics(criterion: Criterion, source: Source) -> Iterator[Finding]:
    wanted = criterion.metric.rubric_type if criterion.metric else None
    if wanted is None or criterion.ref.key("rubrics").value:
        return
    # A config with no evalset below it is passed by flag, and could govern any in the project.
    types = _rubric_types_under(source.files, source.path.parent)
    if types is None or source.path == source.settings.config:
        types = _rubric_types_under(source.files, source.root)
    if wanted not in (types or ()):
        yield MISSING_RUBRICS.finding(
            criterion.ref.path,
            f"This metric has no rubrics here, and no case has one of type {wanted}, so ADK skips "
            'it and can still report a pass. Add "rubrics".',
            part="key",
        )


def turn_without_rubrics(view: CaseView, project: Project) -> Iterator[Finding]:
    if not (view.turns and project.version.has("rubrics without config")):
        return
    for criterion in project.config.criteria.values():
        wanted = criterion.metric.rubric_type if criterion.metric else None
        if wanted is None:
            continue
        having = [each for each in view.turns if _typed(each.ref, wanted)]
        read = view.turns[-1:] if wanted == "TRAJECTORY_QUALITY" else view.turns
        related = project.config.source_of(criterion)
        bare = [each for each in read if each not in having]
        if having and bare and not (criterion.ref.key("rubrics").value or _typed(view.ref, wanted)):
            yield MISSING_RUBRICS.finding(
                bare[0].ref.path,
                f"This turn has no rubric of type {wanted}, so ADK skips {criterion.name} for the "
                "whole case and can still report a pass. Add one here, or to the case.",
                related=related,
            )
            continue
        for each in having:
            if each not in read:
                yield RUBRIC_TYPE.finding(
                    _typed(each.ref, wanted)[0].path,
                    f"ADK reads {wanted} rubrics of the last turn only, so it drops this one. "
                    "Move it to the case.",
                    related=related,
                )


def _typed(owner: Ref, kind: str) -> list[Ref]:
    return [each for each in owner.key("rubrics").items() if each.key("type").value == kind]


@tracked
def _rubric_types_under(files: Files, folder: Path) -> set[str] | None:
    """`None` if the folder holds no evalset."""
    texts = (
        files.text(path) or "" for path in nearby_files(files, folder) if path.suffix == ".json"
    )
    found = [
        {t for t in RUBRIC_TYPES if f'"{t}"' in text} for text in texts if '"eval_cases"' in text
    ]
    return set().union(*found) if found else None
