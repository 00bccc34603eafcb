"""All the checks on a config together, and what its faults mean for a dataset."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from evalset_lsp.core.files import Files, tracked
from evalset_lsp.core.findings import Finding, did_you_mean, fix
from evalset_lsp.core.location import Location
from evalset_lsp.core.markup import quoted
from evalset_lsp.core.project import installed_version
from evalset_lsp.core.rules import IGNORED_KEY
from evalset_lsp.document.edits import Put
from evalset_lsp.document.spelling import nearest
from evalset_lsp.formats.adk.rules.configs import UNUSABLE_CONFIG
from evalset_lsp.formats.agents_cli.code import MetricCode, read_code
from evalset_lsp.formats.agents_cli.config import Config, Metric, read_config
from evalset_lsp.formats.agents_cli.detection import find_manifest
from evalset_lsp.formats.agents_cli.project import Project
from evalset_lsp.formats.agents_cli.rules import loading, metrics
from evalset_lsp.formats.agents_cli.rules.datasets import CASES
from evalset_lsp.formats.agents_cli.rules.faults import Fault, placed
from evalset_lsp.formats.agents_cli.rules.instance import instance_faults
from evalset_lsp.formats.agents_cli.rules.returns import METRIC_RETURN, return_faults
from evalset_lsp.formats.agents_cli.schemas import schema_for
from evalset_lsp.schema.validation import validate


def config_findings(config: Config, files: Files, interpreter: Path) -> Iterator[Finding]:
    found = (
        *metrics.no_metrics(config),
        *metrics.unknown_metrics(config),
        *metrics.duplicate_metrics(config),
        *metrics.unused_metrics(config),
        *metrics.unusable_definitions(config),
        *metrics.unknown_placeholders(config, files),
        *_in_code(config, files, interpreter),
    )
    return (_tempered(each, config) for each in found)


def schema_finding(finding: Finding, config: Config) -> Finding | None:
    """What is left of one, given that the other checks know better about some keys."""
    if finding.code == IGNORED_KEY.code:
        causes = (*metrics.no_metrics(config), *metrics.unusable_definitions(config))
        is_foreign = len(finding.path) == 1 and not config.ref.key("metrics_to_run").present
        if is_foreign or any(each.path == finding.path for each in causes):
            return None
        if len(finding.path) == 1 and _is_anchored(config, finding):
            return None
    return _tempered(finding, config)


def _is_anchored(config: Config, finding: Finding) -> bool:
    """A key that only holds values for aliases is not meant for the tool."""
    node = config.file.document.node(finding.path) if config.file else None
    if not (config.file and node):
        return False
    return "&" in config.file.document.text[node.outer_start : node.end]


def _tempered(finding: Finding, config: Config) -> Finding:
    """agents-cli looks into a definition only when it is to be run."""
    entry = config.ref.at(finding.path[:2])
    is_in_entry = finding.path[:1] == ("custom_metrics",) and len(finding.path) > 1
    if finding.severity != "error" or not is_in_entry:
        return finding
    name = entry.key("name").value
    is_run = any(metric.definition.path == entry.path for metric in config.metrics)
    is_refused_anyway = not entry.is_object or (bool(name) and isinstance(name, list | dict))
    if is_run or is_refused_anyway or finding.code == metrics.UNUSED_METRIC.code:
        return finding
    if not isinstance(name, str) and finding.path[2:] == ("name",):
        return finding if _lacks_a_definition(config) else replace(finding, severity="warning")
    return replace(finding, severity="warning", message=f"Once listed: {finding.message}")


def _lacks_a_definition(config: Config) -> bool:
    return any(not metrics.is_known(config, each.value) for each in config.listed)


def _in_code(config: Config, files: Files, interpreter: Path) -> Iterator[Finding]:
    seen: set[Path] = set()
    # Those that run come first, since a shared file is reported once.
    for metric in sorted(config.defined.values(), key=lambda each: each not in config.metrics):
        path, text = metric.code_path, metric.code(files)
        if path and text is None:
            yield _missing_file(metric, path, files)
        elif text is not None and path not in seen and config.file:
            seen.update([path] if path else [])
            code = read_code(text)
            for fault in _faults(metric, code, files, interpreter):
                yield placed(fault, metric, code, config.file.document)


def _faults(metric: Metric, code: MetricCode, files: Files, interpreter: Path) -> Iterator[Fault]:
    if fault := loading.syntax_fault(code):
        yield fault
    elif code.tree:
        yield from loading.entry_faults(code)
        if metric.kind != "code":
            return  # how Google's sandbox calls it is not known
        manifest = find_manifest(files, metric.folder)
        homes = (metric.folder, metric.code_path and metric.code_path.parent)
        folders = tuple(filter(None, (*homes, manifest and manifest.parent)))
        is_shared = installed_version(files, interpreter, "google_agents_cli") is not None
        yield from loading.environment_faults(code, files, folders, shares_environment=is_shared)
        yield from return_faults(code)
        yield from instance_faults(code)


def _missing_file(metric: Metric, path: Path, files: Files) -> Finding:
    name = metric.definition.key("custom_function_file")
    beside = [each for each in files.listing(metric.folder).files if each.endswith(".py")]
    guess = nearest(path.name, beside, cutoff=0.8)
    return metrics.CUSTOM_METRIC.finding(
        name.path,
        f"There is no file {quoted(name.value)}, counted from this config's folder, so agents-cli "
        f"stops.{did_you_mean(guess)}",
        fix(f"Change to {quoted(guess)}", Put(name.path, guess)) if guess else None,
    )


def unusable_config(project: Project, files: Files, interpreter: Path) -> Iterator[Finding]:
    """For a dataset."""
    path = project.config.path
    if path is None:
        if project.manifest:
            message = "There is no eval_config.yaml, so no metric is chosen for these cases."
            yield UNUSABLE_CONFIG.finding(CASES, message, severity="information", part="key")
    elif project.config.file is None:
        message = f"The config {path} cannot be read, so these cases cannot be graded."
        yield UNUSABLE_CONFIG.finding(CASES, message, part="key")
    elif refusal := _refusal(files, path, interpreter):
        place, cause = refusal
        message = f"These cases cannot be graded. In {place.path.name}, line {place.line + 1}: "
        yield UNUSABLE_CONFIG.finding(CASES, message + cause, part="key", related=[refusal])


@tracked
def _refusal(files: Files, path: Path, interpreter: Path) -> tuple[Location, str] | None:
    config = read_config(files, path)
    if (file := config.file) is None:
        return None
    for offset, problem in file.document.problems():
        if problem.is_fatal:
            start = file.document.lines.position(offset + problem.start)
            return Location(path, *start, *start), problem.message
    refused = validate(schema_for("config").root, config.ref.value)
    found = (*(_tempered(f, config) for f in refused), *config_findings(config, files, interpreter))
    for each in found:
        if each.severity == "error" and each.code != METRIC_RETURN.code:
            return each.location or file.location(each.path, each.part), each.message
    return None
