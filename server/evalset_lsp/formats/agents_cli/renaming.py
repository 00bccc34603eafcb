"""Renames a metric in its config, and in the pass marks that `pyproject.toml` gives it."""

import re

from evalset_lsp.core.choices import renamed_mark
from evalset_lsp.core.configuration import for_file, merged, project_layers
from evalset_lsp.core.findings import Replacement
from evalset_lsp.core.location import Location
from evalset_lsp.core.markup import quoted
from evalset_lsp.core.project import nearby_files
from evalset_lsp.document.strings import span_within
from evalset_lsp.formats.agents_cli.built_ins import built_in
from evalset_lsp.formats.agents_cli.config import Metric
from evalset_lsp.formats.agents_cli.files import ConfigFile
from evalset_lsp.formats.agents_cli.project import metrics_elsewhere

# What YAML reads as the same string, with or without quotes.
_NAME = re.compile(r"(?!(?i:true|false|yes|no|on|off|null)$)[^\W\d][\w-]*")


def places_of(file: ConfigFile, name: str) -> list[Location]:
    config, lines = file.config, file.document.lines
    defined = (each.key("name") for each in config.ref.key("custom_metrics").items())
    paths = (each.path for each in (*defined, *config.listed) if each.text == name)
    spans = filter(None, (span_within(file.document, each, (0, len(name))) for each in paths))
    return [Location(file.path, *lines.position(a), *lines.position(b)) for a, b in spans]


def rename(file: ConfigFile, metric: Metric, new: str) -> list[Replacement]:
    """Raises `ValueError` if the name cannot be used, or a pass mark would be lost."""
    config, old = file.config, metric.name
    if new == old:
        return []
    if metric.kind == "built-in":
        raise ValueError(f"{quoted(old)} is not a metric of your own, so it cannot be renamed.")
    if not _NAME.fullmatch(new):
        raise ValueError(f"{quoted(new)} cannot be the name of a metric.")
    names = {*config.defined, *(each.name for each in config.metrics)} - {old}
    if built_in(new) or new.lower() in map(str.lower, names):
        raise ValueError(f"There is a metric {quoted(new)} already.")
    if not file.document.is_valid():
        raise ValueError(f"{file.path.name} has a syntax error. Mend it, then rename.")
    marks = _marks(file, old, new)
    if marks and old.lower() in metrics_elsewhere(file.files, file.root, file.path):
        raise ValueError(
            f"Another config has {quoted(old)} too, and shares its mark. Rename this one by hand, "
            "and add it to `thresholds` in pyproject.toml."
        )
    return [*(Replacement(each, new) for each in places_of(file, old)), *marks]


def _marks(file: ConfigFile, old: str, new: str) -> list[Replacement]:
    """A mark may be given for one dataset, and in any letter case."""
    files = file.files
    sets = [each for each in nearby_files(files, file.root) if each.suffix == ".json"]
    settings = (merged(*for_file(project_layers(files, each), each)) for each in sets)
    names = {name for each in (file.settings, *settings) for name in each.thresholds or ()}
    if new.lower() != old.lower() and new.lower() in map(str.lower, names):
        raise ValueError(f"`thresholds` has a mark for {quoted(new)} already.")
    spellings = sorted(name for name in names if name.lower() == old.lower())
    return [
        each for name in spellings for each in renamed_mark(files, [file.path, *sets], name, new)
    ]
