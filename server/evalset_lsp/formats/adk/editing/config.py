"""Completion, navigation and refactors in a config."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from evalset_lsp.core.findings import Fix
from evalset_lsp.core.location import Location
from evalset_lsp.core.markup import code, plain
from evalset_lsp.document.ref import Ref
from evalset_lsp.document.snippets import Hole, Suggestion
from evalset_lsp.document.spelling import snake
from evalset_lsp.formats.adk.agent.metrics import find_function, metric_functions
from evalset_lsp.formats.adk.criteria import runs_own_metrics
from evalset_lsp.formats.adk.editing import refactors
from evalset_lsp.formats.adk.editing.own_suggestions import own_metric_suggestions
from evalset_lsp.formats.adk.files.config import ConfigFile
from evalset_lsp.formats.adk.metrics import OWN_METRICS, describe
from evalset_lsp.formats.interface.editing import Editing
from evalset_lsp.formats.interface.evalfile import Place

_MODEL_KEYS = (("judge_model_options", "judge_model"), ("user_simulator_config", "model"))


class ConfigEditing(Editing[ConfigFile]):
    def suggestions(self, place: Place) -> Iterator[Suggestion]:
        keys = tuple(snake(step) if isinstance(step, str) else step for step in place.path)
        if runs_own_metrics(self.file.version):
            yield from own_metric_suggestions(keys, place, self.file.criteria)
        if place.in_key and keys == ("criteria",):
            for metric in self.file.shell.field("custom_metrics").members():
                yield Suggestion(metric.name, Hole(0.8), "custom metric")
        elif place.in_key and keys[-1:] == ("cross_run_scoring_by_metric",):
            yield from (Suggestion(each.name, Hole("mean_of_runs")) for each in self.file.criteria)
        elif not place.in_key and keys[-2:] == ("code_config", "name"):
            for path in metric_functions(self.file.files, self.file.root, self._agent_folder):
                # `adk eval` imports the agent's package as "agent", and adds nothing to sys.path.
                for_cli = path.startswith("agent.")
                detail = "as `adk eval` names it" if for_cli else "needs the project importable"
                yield Suggestion(path, path, detail)
        elif not place.in_key and keys[-2:] in _MODEL_KEYS:
            if name := self.file.project.judge.name:
                yield Suggestion(name, name, "the agent's model")
        elif not place.in_key and not keys:
            yield from refactors.config_snippets(self.file.project.judge)

    def hover(self, place: Place) -> str | None:
        metric = self._custom_metric(place)
        if metric is None or not place.in_key or len(place.path) != 2:
            return None
        function = metric.field("code_config").key("name").text or ""
        own = OWN_METRICS.get(function)
        description = describe(own) if own else plain(metric.key("description").text or "")
        return f"Custom metric, computed by {code(function)}.\n\n{description}".strip()

    def definitions(self, place: Place) -> Sequence[Location]:
        metric = self._custom_metric(place)
        function = metric.field("code_config").key("name").text if metric else None
        if not function:
            return []
        found = find_function(self.file.files, self.file.root, self._agent_folder, function)
        return [found] if isinstance(found, Location) else []

    def refactors(self, place: Place) -> Iterable[Fix]:
        for criterion in self.file.criteria:
            if place.path[:2] == criterion.ref.path:
                yield from refactors.rework_criterion(criterion, self.file)

    @property
    def _agent_folder(self) -> Path | None:
        agent = self.file.project.agent
        return agent.folder if agent else None

    def _custom_metric(self, place: Place) -> Ref | None:
        declared = self.file.shell.field("custom_metrics")
        if len(place.path) < 2 or place.path[0] not in ("criteria", declared.name):
            return None
        metric = declared.at(place.path[1:2])
        return metric if metric.is_object else None
