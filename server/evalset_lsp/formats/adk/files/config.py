"""An eval config."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cached_property, partial
from typing import TYPE_CHECKING

from evalset_lsp.core.findings import Finding
from evalset_lsp.core.rules import IGNORED_KEY
from evalset_lsp.document.ref import Ref
from evalset_lsp.formats.adk.criteria import Criterion, criteria_of
from evalset_lsp.formats.adk.editing import refactors
from evalset_lsp.formats.adk.files.base import AdkFile
from evalset_lsp.formats.adk.rules import criteria, judges, releases, rubrics
from evalset_lsp.formats.adk.rules.multi_run import multi_run
from evalset_lsp.formats.interface.evalfile import Check, EvalFile
from evalset_lsp.schema.keys import intent_of

if TYPE_CHECKING:
    from evalset_lsp.formats.interface.editing import Editing
    from evalset_lsp.formats.interface.tools import Tools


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
                yield partial(judges.unusable_judge, criterion, self.project)
                yield partial(judges.unread_option, criterion, self.version)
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
            yield criteria.NO_CRITERIA.finding(
                listed.path, message, *refactors.add_criteria(self.project.judge)
            )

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

    @property
    def editing(self) -> Editing[EvalFile]:
        from evalset_lsp.formats.adk.editing.config import ConfigEditing

        return ConfigEditing(self)

    @property
    def tools(self) -> Tools[EvalFile]:
        from evalset_lsp.formats.adk.tools import ConfigTools

        return ConfigTools(self)
