"""For runners that give scores and no verdict: how a missing pass mark gets into the settings."""

from collections.abc import Mapping

from evalset_lsp.core.choices import record_choice, toml_key
from evalset_lsp.core.configuration import settings_file
from evalset_lsp.core.findings import Fix
from evalset_lsp.core.project import read_toml
from evalset_lsp.document.ref import Ref
from evalset_lsp.formats.interface.evalfile import Source

USUAL_MARK = 0.8
YES = 1  # what a yes-or-no metric has to reach, unless a setting says otherwise
WHERE = "under [tool.evalset-lsp] in pyproject.toml"
SET_THRESHOLD = f"Write `threshold = {USUAL_MARK}`, or your own mark, {WHERE}."


def thresholds_line(marks: Mapping[str, float]) -> str:
    """As TOML."""
    pairs = (f"{toml_key(name)} = {mark:g}" for name, mark in marks.items())
    return f"thresholds = {{ {', '.join(pairs)} }}"


def threshold_fix(source: Source) -> Fix | None:
    title = f"Set threshold = {USUAL_MARK} in pyproject.toml"
    return _fix(source, title, {"threshold": USUAL_MARK}, for_all=True)


def own_mark_fix(source: Source, title: str, name: str, mark: float) -> Fix | None:
    """For this set alone, if it has a config or marks of its own."""
    files, settings = source.files, source.settings
    pyproject = settings_file(files, source.path)
    table = Ref(read_toml(files, pyproject) if pyproject else None).at(("tool", "evalset-lsp"))
    in_force = dict(settings.thresholds or {})
    for_all = in_force == (table.key("thresholds").value or {}) and (
        settings.config is None or table.key("config").present
    )
    marks = ({} if for_all else in_force) | {name: mark}
    return _fix(source, title, {"thresholds": marks}, for_all=for_all)


def _fix(
    source: Source, title: str, values: Mapping[str, float | Mapping[str, float]], *, for_all: bool
) -> Fix | None:
    """Never safe to apply unseen, since only the user knows what is good enough."""
    files, path = source.files, source.path

    def make() -> Fix | None:
        try:
            return Fix(title, elsewhere=(record_choice(files, path, values, for_all=for_all),))
        except ValueError:
            return None

    return files.cached((_fix, path, title, repr(values), for_all), make)
