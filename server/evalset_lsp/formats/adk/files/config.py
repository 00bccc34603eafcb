"""An eval config."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, partial

from evalset_lsp.core.findings import Finding, Fix
from evalset_lsp.core.location import Location
from evalset_lsp.core.markup import code, plain
from evalset_lsp.core.rules import IGNORED_KEY
from evalset_lsp.document.ref import Ref
from evalset_lsp.document.snippets import Hole, Suggestion
from evalset_lsp.document.spelling import snake
from evalset_lsp.formats.adk.agent.reader import find_function, metric_functions
from evalset_lsp.formats.adk.criteria import Criterion, criteria_of, runs_own_metrics
from evalset_lsp.formats.adk.editing import mentions, refactors
from evalset_lsp.formats.adk.editing.own_suggestions import own_metric_suggestions
from evalset_lsp.formats.adk.files.base import AdkFile
from evalset_lsp.formats.adk.metrics import OWN_METRICS, describe
from evalset_lsp.formats.adk.rules import criteria, releases, rubrics
from evalset_lsp.formats.adk.rules.multi_run import multi_run
from evalset_lsp.formats.interface.evalfile import Check, Place
from evalset_lsp.formats.interface.tools import Mention
from evalset_lsp.schema.keys import intent_of


class ConfigFile(AdkFile):
    kind = "ADK eval config"
    schema_name = "config"
    is_config = True

    @cached_property
    def criteria(self) -> list[Criterion]:
        return criteria_of(self.shell, self.version)

    def file_checks(self) -> Iterable[Check]:
        config, source = self.shell, self.source
        yield self._no_criteria
        yield partial(multi_run, config, self.version)
        yield partial(criteria.custom_metric, config, self.project, source)
        for criterion in self.criteria:
            yield partial(criteria.unknown_metric, criterion, config, self.project, source)
            if criterion.own:
                yield partial(criteria.wrong_threshold, criterion)
                yield partial(criteria.wrong_options, criterion)
            if criterion.metric:
                yield partial(criteria.wrong_threshold, criterion)
                yield partial(releases.named_match_type, criterion, self.version)
                yield partial(releases.dropped_zero, criterion, self.version)
                yield partial(rubrics.missing_rubrics, criterion, source)
                if criterion.metric.rubric_type and self.version.has("case rubrics"):
                    yield partial(rubrics.repeated_config_rubrics, criterion)

    def _no_criteria(self) -> Iterator[Finding]:
        config = self.shell
        listed = config.key("criteria")
        if not config.is_object or (listed.present and listed.value != {}):
            return
        # An object under a misspelt key only needs renaming, which `ignored-key` offers.
        if all(isinstance(each.value, list) for each in self._meant_as_criteria):
            message = (
                'This config lists no metric under "criteria", so the agent runs and nothing is '
                "scored."
            )
            yield criteria.NO_CRITERIA.finding(listed.path, message, *refactors.add_criteria())

    @cached_property
    def _meant_as_criteria(self) -> list[Ref]:
        root = self.schema.root
        return [
            each
            for each in self.shell.members()
            if each.name not in root.properties
            and (intent := intent_of([root], self.shell, each.name))
            and intent.key == "criteria"
        ]

    def adjust(self, finding: Finding) -> Finding | None:
        lists = (each.path for each in self._meant_as_criteria if isinstance(each.value, list))
        if finding.code == IGNORED_KEY.code and finding.path in lists:
            return None  # renaming it would only make ADK refuse the file
        # A custom metric under a built-in's name reads options of its own.
        overridden = (c.ref.path for c in self.criteria if c.is_custom and not c.own)
        if finding.code != "schema" and finding.path[:2] in overridden:
            return None
        return super().adjust(finding)

    def suggestions(self, place: Place) -> Iterator[Suggestion]:
        keys = tuple(snake(step) if isinstance(step, str) else step for step in place.path)
        if runs_own_metrics(self.version):
            yield from own_metric_suggestions(keys, place, self.criteria)
        if place.in_key and keys == ("criteria",):
            for metric in self.shell.field("custom_metrics").members():
                yield Suggestion(metric.name, Hole(0.8), "custom metric")
        elif place.in_key and keys[-1:] == ("cross_run_scoring_by_metric",):
            yield from (Suggestion(each.name, Hole("mean_of_runs")) for each in self.criteria)
        elif not place.in_key and keys[-2:] == ("code_config", "name"):
            folder = self.project.agent.folder if self.project.agent else None
            for path in metric_functions(self.files, self.root, folder):
                # `adk eval` imports the agent's package as "agent", and adds nothing to sys.path.
                for_cli = path.startswith("agent.")
                detail = "as `adk eval` names it" if for_cli else "needs the project importable"
                yield Suggestion(path, path, detail)
        elif not place.in_key and not keys:
            yield from refactors.config_snippets()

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
        folder = self.project.agent.folder if self.project.agent else None
        found = find_function(self.files, self.root, folder, function) if function else None
        return [found] if isinstance(found, Location) else []

    def _custom_metric(self, place: Place) -> Ref | None:
        declared = self.shell.field("custom_metrics")
        if len(place.path) < 2 or place.path[0] not in ("criteria", declared.name):
            return None
        metric = declared.at(place.path[1:2])
        return metric if metric.is_object else None

    def mentions(self, scope: Ref) -> Iterable[Mention]:
        return mentions.in_config(self.criteria)

    def refactors(self, place: Place) -> Iterable[Fix]:
        for criterion in self.criteria:
            if place.path[:2] == criterion.ref.path:
                yield from refactors.rework_criterion(criterion, self)
