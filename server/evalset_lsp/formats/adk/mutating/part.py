"""The mutants of an evalset's cases."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from evalset_lsp.formats.adk.files.evalset import EvalsetFile
from evalset_lsp.formats.adk.mutating import effects
from evalset_lsp.formats.adk.mutating.calls import Calls
from evalset_lsp.formats.adk.mutating.mending import mending
from evalset_lsp.formats.adk.mutating.replies import wrong_replies
from evalset_lsp.formats.adk.mutating.subject import Subject
from evalset_lsp.formats.adk.running.evidence import apart_evidence, best_repetition
from evalset_lsp.formats.interface.mutating import Mending, Mutating, Mutation, Remedy, Specimen
from evalset_lsp.results.model import CaseResult, Evidence


class EvalsetMutating(Mutating[EvalsetFile]):
    def original(self, evidence: Evidence) -> Any:
        """Without the bulk that no metric in force reads, as it is sent once for each mutant."""
        behaviour = evidence["behaviour"][best_repetition(evidence)]
        config, inference = self.file.project.config, behaviour["inference"]
        is_judged = any(each.metric and each.metric.judge for each in config.criteria.values())
        if not (is_judged or config.needs_project or evidence["judgement"]["project_metrics"]):
            turns = inference.get("inferences", [])
            slim = [{k: v for k, v in turn.items() if k != "app_details"} for turn in turns]
            inference = inference | {"inferences": slim}
        session = {"state": behaviour["session"].get("state", {})}
        kept = {key: behaviour[key] for key in ("trace", "tools", "error") if key in behaviour}
        return kept | {"inference": inference, "session": session, "exchanges": []}

    def mutations(self, specimen: Specimen) -> Iterator[Mutation]:
        view = self.file.view(self.file.case(specimen.position))
        subject = Subject(view, self.file.project, self.original(specimen.evidence), specimen)
        for turn in subject.turns():
            yield from effects.skipped_confirmations(turn)
            yield from Calls(turn).mutations()
            yield from effects.hidden_errors(turn)
            yield from effects.lost_state(turn)
            yield from wrong_replies(turn)

    def evidence(self, stored: Evidence, behaviours: list[Any]) -> Evidence:
        return apart_evidence(stored, behaviours)

    def mending(
        self, remedies: Mapping[int, Sequence[Remedy]], passes: Mapping[int, CaseResult]
    ) -> Mending:
        return mending(self.file, remedies, passes)
