"""Has the history take a recorded conversation for the run that it was."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, cast

from evalset_lsp.formats.interface.job import Job, Recorder
from evalset_lsp.results.model import Usage
from evalset_lsp.store.inputs import Inputs


@dataclass(frozen=True, kw_only=True)
class FirstRun(Job):
    """A re-score, with the inputs and the cost of the conversation."""

    scoring: Job
    inputs: Inputs = field(hash=False)
    usage: Usage = field(hash=False)

    @property
    def counts_calls(self) -> bool:
        return True

    async def run(self, reporter: Recorder) -> None:
        reporter.observed(self.inputs)
        await self.scoring.run(cast(Recorder, _AlsoRead(reporter, self.inputs)))
        reporter.spent("agent", self.usage.agent.calls, self.usage.agent.tokens)


class _AlsoRead:
    """A recorder for which what the metrics read comes on top of what the agent did."""

    def __init__(self, recorder: Recorder, inputs: Inputs) -> None:
        self._recorder = recorder
        self._inputs = inputs

    def observed(self, inputs: Inputs) -> None:
        self._recorder.observed(self._inputs.rescored(inputs, {}))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._recorder, name)
