"""A UiPath case: its inputs, its mocks, and what its evaluators expect."""

from __future__ import annotations

from typing import TYPE_CHECKING

from evalset_lsp.document.ref import Ref
from evalset_lsp.formats.interface.viewing import Fact, Script, Viewing
from evalset_lsp.formats.uipath.files import SetFile
from evalset_lsp.formats.uipath.keys import member
from evalset_lsp.formats.uipath.kinds import OUTPUT
from evalset_lsp.formats.uipath.scoring import expectations

if TYPE_CHECKING:
    from evalset_lsp.results.model import CaseResult, Evidence

_GIVEN = {
    "inputs": "inputs",
    "conversation": "conversationalInputs",
    "simulated inputs": "inputGenerationInstructions",
    "mocked inputs": "inputMockingStrategy",
    "mocks": "mockingStrategy",
    "simulated tools": "toolsToSimulate",
    "simulation": "simulationInstructions",
}


class SetViewing(Viewing[SetFile]):
    def script(self, index: int) -> Script:
        case, scoring = self.file.case(index), self.file.scoring
        given = (Fact(label, member(case, key)) for label, key in _GIVEN.items())
        stated = [each for each in expectations(case, scoring) if each.value.present]
        # An evaluator's default has no place in the case but where it is asked for.
        wanted = [(each, Ref(each.value.value, each.anchor)) for each in stated]
        outputs = (value for each, value in wanted if each.kind.key == OUTPUT)
        output = max(outputs, key=lambda each: len(repr(each.value)), default=None)
        return Script(
            given=[each for each in given if each.value.value],
            output=output,
            demands=[
                Fact(f"{scoring.title(each.evaluator)} expects", value)
                for each, value in wanted
                if output is None or value.value != output.value
            ],
        )

    def repetition(self, index: int, evidence: Evidence, number: int) -> CaseResult | None:
        from evalset_lsp.formats.uipath.running.results import Reader

        file, settings = self.file, self.file.settings
        reader = Reader(
            file.project.root, file.scoring, None, settings.threshold, settings.max_repeats
        )
        result = reader.result(file.case(index), Ref(evidence["behaviour"][number]), {})
        return result.model_copy(update={"metrics": []})
