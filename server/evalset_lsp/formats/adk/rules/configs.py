"""A set whose config cannot do its job."""

from collections.abc import Iterator
from pathlib import Path

from evalset_lsp.core.files import Files, tracked
from evalset_lsp.core.findings import Finding, Rule
from evalset_lsp.core.location import Location
from evalset_lsp.core.project import folders_up_to
from evalset_lsp.core.rules import SCHEMA
from evalset_lsp.document.nodes import JsonPath
from evalset_lsp.formats.adk.criteria import read_config, sets_in
from evalset_lsp.formats.adk.project import Project
from evalset_lsp.formats.adk.rules.criteria import NO_CRITERIA
from evalset_lsp.formats.adk.rules.examples import SEARCH, case, evalset_example, turn, with_files
from evalset_lsp.formats.adk.schemas import schema_for
from evalset_lsp.formats.adk.usage.search import project_uses
from evalset_lsp.formats.adk.versions import AdkVersion
from evalset_lsp.formats.interface.evalfile import Source
from evalset_lsp.schema.validation import validate

UNUSABLE_CONFIG = Rule(
    "unusable-config",
    "error",
    what="The config of this set cannot be read, or the runner refuses it. It is information when "
    "a dataset has none, and when an evalset has none but a `test_config.json` with no set beside "
    "it lies in a folder above.",
    why="The set cannot be run, or is scored with ADK's default criteria instead of yours.",
    remedy="Mend the config, correct the `config` setting, or move the config beside the set.",
    example=with_files(
        evalset_example(case(turn(SEARCH))),
        {"eval_config.json": {"criteria": {"tool_trajectory_avg_score": "high"}}},
    ),
)


def unusable_config(anchor: JsonPath, project: Project, source: Source) -> Iterator[Finding]:
    config, files = project.config, source.files
    if config.path is None:
        if stray := _stray_config(files, source.path.parent, source.root, project.version):
            yield UNUSABLE_CONFIG.finding(
                anchor,
                f"ADK does not look in the folders above a set, so it misses "
                f"{stray.relative_to(source.root).as_posix()} and uses its default criteria. Move "
                'that file beside this one, or name it in the "config" setting.',
                severity="information",
                part="key",
                related=[(Location(stray), "The config")],
            )
    elif config.file is None:
        advice = 'Correct the "config" setting.' if source.settings.config else "Check its access."
        message = f"The config {config.path} cannot be read, so this set cannot be run. {advice}"
        yield UNUSABLE_CONFIG.finding(anchor, message, part="key")
    elif refusal := _refusal(files, config.path, project.version):
        place, cause = refusal
        message = f"This set cannot be run. In {config.path.name}, line {place.line + 1}: {cause}"
        yield UNUSABLE_CONFIG.finding(anchor, message, part="key", related=[(place, cause)])
    elif not config.criteria:
        yield NO_CRITERIA.finding(
            anchor,
            f'{config.path.name} lists no metric under "criteria", so the agent runs on these '
            "cases and nothing is scored.",
            part="key",
            related=[(config.file.location(), "The config")],
        )


@tracked
def _refusal(files: Files, path: Path, version: AdkVersion) -> tuple[Location, str] | None:
    """The first thing for which ADK's loader refuses a config."""
    file = read_config(files, path, version).file
    if file is None:
        return None
    for offset, problem in file.document.problems():
        if problem.is_fatal:
            start = file.document.lines.position(offset + problem.start)
            return Location(path, *start, *start), problem.message
    for finding in validate(schema_for("config", version).root, file.ref.value):
        may_be_new = finding.reason == "unknown-key" and version.is_newer_than_known
        if finding.code == SCHEMA.code and finding.severity == "error" and not may_be_new:
            return file.location(finding.path, finding.part), finding.message
    return None


@tracked
def _stray_config(files: Files, folder: Path, root: Path, version: AdkVersion) -> Path | None:
    for above in folders_up_to(folder, root)[1:]:
        path = above / "test_config.json"
        if files.is_file(path) and not any(sets_in(files, above)):
            is_passed = any(use.config == path for use in project_uses(files, root))
            is_adks = any(c.metric for c in read_config(files, path, version).criteria.values())
            return path if is_adks and not is_passed else None
    return None
