"""Completion, hover and navigation in a config and in a dataset."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from evalset_lsp.core.files import Files
from evalset_lsp.core.findings import Replacement
from evalset_lsp.core.location import Location
from evalset_lsp.core.markup import code, plain
from evalset_lsp.document.nodes import JsonPath
from evalset_lsp.document.snippets import Hole, Suggestion
from evalset_lsp.formats.adk.editing.navigation import referent_at
from evalset_lsp.formats.adk.editing.suggestions import agent_suggestions
from evalset_lsp.formats.agents_cli import built_ins, renaming
from evalset_lsp.formats.agents_cli.cases import CaseView
from evalset_lsp.formats.agents_cli.code import read_code
from evalset_lsp.formats.agents_cli.config import Config, Metric
from evalset_lsp.formats.agents_cli.files import ConfigFile, DatasetFile
from evalset_lsp.formats.agents_cli.needs import ALWAYS_GIVEN
from evalset_lsp.formats.agents_cli.rules.metrics import is_known, is_listed
from evalset_lsp.formats.agents_cli.schemas import case_shape
from evalset_lsp.formats.agents_cli.surroundings import as_adk_case
from evalset_lsp.formats.interface.editing import Editing, Landmark, Offer, Referent, set_offers
from evalset_lsp.formats.interface.evalfile import Place

PLACEHOLDERS = {
    "prompt": "The case's message. A case with turns has none.",
    "response": "The agent's last reply.",
    "agent_data": "The whole trace: the history, the tool calls and their results.",
    "reference": "The case's expected reply.",
    "context": "The case's `context`.",
}
_WHERE = {
    "code": "Your code. It runs inside agents-cli, on this machine.",
    "remote code": "Your code. It runs in Google's service.",
    "judge": "Your judge. It runs in Google's service.",
}


class ConfigEditing(Editing[ConfigFile]):
    placeholder_braces = 1

    def landmarks(self) -> Iterable[Landmark]:
        config = self.file.config
        for each in config.listed:
            if each.value not in config.defined:
                yield Landmark(each.path, each.value, "built-in")
        for name, metric in config.defined.items():
            is_run = metric in config.metrics
            detail = metric.kind if is_run else f"{metric.kind}, not run"
            yield Landmark(metric.definition.path, name, detail)

    def suggestions(self, place: Place) -> Iterable[Suggestion]:
        config, files = self.file.config, self.file.files
        role, typed = (
            None if place.in_key else _role_of(place.path),
            config.ref.at(place.path).value,
        )
        if role == "listed":
            names = (*config.defined, *built_ins.VERSIONED)
            metrics = (config.metric(n) for n in names if n == typed or not is_listed(config, n))
            yield from (Suggestion(m.name, m.name, m.kind, _described(m, files)) for m in metrics)
        elif role == "name":
            wanted = [each.value for each in config.listed if not is_known(config, each.value)]
            yield from (Suggestion(name, name, "listed, but not defined") for name in wanted)
            for name, known in (built_ins.COMPUTED | built_ins.VERSIONED).items():
                yield Suggestion(name, name, "built-in", known.summary)
        elif role == "custom_function_file" and config.path:
            names = files.listing(config.path.parent).files
            yield from (Suggestion(name, name, "file") for name in names if name.endswith(".py"))

    def placeholders(self, place: Place) -> Mapping[str, str]:
        return PLACEHOLDERS if _role_of(place.path) == "prompt_template" else {}

    def hover(self, place: Place) -> str | None:
        metric = _metric_at(self.file.config, place)
        return _described(metric, self.file.files) if metric else None

    def definitions(self, place: Place) -> Sequence[Location]:
        config, files = self.file.config, self.file.files
        if _role_of(place.path) == "custom_function_file":
            metric: Metric | None = Metric("", config.ref.at(place.path[:2]), config.folder)
        else:
            metric = _metric_at(config, place)
        if not (metric and config.file and metric.definition.present):
            return ()
        if metric.code_path and (text := metric.code(files)) is not None:
            function = read_code(text).functions.get("evaluate")
            line = function.lineno - 1 if function else 0
            return [Location(metric.code_path, line, 0, line, 0)]
        return [config.file.location(metric.definition.key("name").path)]

    def references(self, place: Place) -> Sequence[Location]:
        metric = _metric_at(self.file.config, place)
        return renaming.places_of(self.file, metric.name) if metric else ()

    def rename(self, place: Place, new_name: str) -> Sequence[Replacement]:
        metric = _metric_at(self.file.config, place)
        return renaming.rename(self.file, metric, new_name) if metric else ()


def _role_of(path: JsonPath) -> str | None:
    """Either "listed", or the key within a definition."""
    match path:
        case ("metrics_to_run", int()):
            return "listed"
        case ("custom_metrics", int(), str(key)):
            return key
    return None


def _metric_at(config: Config, place: Place) -> Metric | None:
    name = config.ref.at(place.path).text
    is_name = not place.in_key and _role_of(place.path) in ("listed", "name")
    return config.metric(name) if name and is_name else None


def _described(metric: Metric, files: Files) -> str:
    if metric.kind != "built-in":
        parsed = read_code(metric.code(files) or "")
        keys = ", ".join(map(code, parsed.case_keys))
        paragraphs = [_WHERE[metric.kind], plain(parsed.docstring), keys and f"It reads {keys}."]
    elif known := built_ins.built_in(metric.name):
        versions = ", ".join(f"`_v{number}`" for number in known.versions)
        is_bare = metric.name.lower() in built_ins.VERSIONED
        paragraphs = [
            f"{known.summary} It runs in Google's service.",
            f"Each case needs {code(known.needs)}." if known.needs else "",
            "It takes only cases with one turn." if known.takes_one_turn else "",
            f"This name takes the newest version. To pin one, add {versions}." if is_bare else "",
        ]
    else:
        return ""
    return "\n\n".join(filter(None, paragraphs))


class DatasetEditing(Editing[DatasetFile]):
    def suggestions(self, place: Place) -> Iterator[Suggestion]:
        if place.case is None:
            return
        around = self.file.around
        if place.in_key and not place.inner:
            for key, metric in around.needs.readers.items():
                if key not in (*ALWAYS_GIVEN, *case_shape().properties):
                    yield Suggestion(key, Hole(), f"read by {metric}")
        yield from agent_suggestions(as_adk_case(CaseView(place.scope)), place, around.adk)

    def referent(self, place: Place) -> Referent | None:
        if place.case is None:
            return None
        around = self.file.around
        if not (place.in_key and len(place.inner) == 1):
            return referent_at(as_adk_case(CaseView(place.scope)), place, around.adk)
        key, config = case_shape().canonical(str(place.inner[0])), around.project.config
        if name := around.needs.readers.get(key):
            entry = config.metric(name).definition
            places = [config.file.location(entry.path)] if config.file and entry.present else []
            return Referent(f"The metric {code(name)} reads this.", places)
        if key not in case_shape().keys:
            return Referent("A key of your own. Metrics are given it, and the agent is not.")
        return None

    def offers(self, place: Place) -> Iterator[Offer]:
        yield from set_offers(self.file, place, ())
        if place.case is None and self.file.cases:
            yield Offer("Convert to an ADK evalset", "convert", {})
