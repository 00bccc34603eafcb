"""What came of scoring behaviour that was made wrong on purpose. `mutate` prints a `Mutants`."""

from collections import Counter
from typing import Literal

from pydantic import BaseModel, Field, computed_field

from evalset_lsp.core.markup import percentage

Kind = Literal[  # the worst first
    "no-confirmation",
    "extra-call",
    "wrong-argument",
    "missing-call",
    "tool-error",
    "wrong-state",
    "wrong-order",
    "wrong-reply",
]
Outcome = Literal["caught", "survived", "untried"]


class Mutant(BaseModel):
    file: str
    case: str
    turn: int | None  # from 1; none in a format without turns
    kind: Kind
    description: str
    outcome: Outcome
    cause: str | None = None  # why it survived
    fix: str | None = None  # what would catch it
    judge_calls: int = 0  # that it takes to try it
    judges: dict[str, bool] = Field(
        default={}, exclude=True
    )  # whether each that was asked objected
    rank: int = Field(default=0, exclude=True)  # the lowest is the worst


class JudgeRecord(BaseModel):
    metric: str
    asked: int  # about this many mutants
    let_through: int


class LeftOut(BaseModel):
    file: str
    case: str
    reason: str
    is_unknown: bool = Field(default=True, exclude=True)  # or else a run would change nothing


class Mutants(BaseModel):
    mutants: list[Mutant] = []
    left_out: list[LeftOut] = []
    notes: list[str] = []
    error: str | None = None  # why it did not finish

    def count(self, outcome: Outcome) -> int:
        return sum(each.outcome == outcome for each in self.mutants)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def score(self) -> float | None:
        """The percentage that was caught, of those that were tried."""
        tried = len(self.mutants) - self.count("untried")
        return 100 * self.count("caught") / tried if tried else None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def judges(self) -> list[JudgeRecord]:
        verdicts = Counter(pair for each in self.mutants for pair in each.judges.items())
        return [
            JudgeRecord(
                metric=name,
                asked=verdicts[name, True] + verdicts[name, False],
                let_through=verdicts[name, False],
            )
            for name in dict.fromkeys(name for name, _ in verdicts)
        ]

    @property
    def judge_calls(self) -> int:
        return sum(each.judge_calls for each in self.mutants)

    @property
    def share(self) -> str:
        return percentage(self.score or 0)

    def survivors_by_cause(self) -> dict[str, list[Mutant]]:
        """The worst first, in both."""
        groups: dict[str, list[Mutant]] = {}
        for each in sorted(self.mutants, key=lambda mutant: mutant.rank):
            if each.outcome == "survived":
                groups.setdefault(each.cause or "", []).append(each)
        return groups

    def shortfall(self, least: float) -> str | None:
        """Why the score cannot be said to reach `least` percent."""
        if self.score is not None and self.score < least:
            return f"The score is {self.share}, which is under {least:g}%."
        if least and self.score is None:
            return f"No mutant was tried, so the score cannot be shown to reach {least:g}%."
        if least and any(each.is_unknown for each in self.left_out):
            return f"Some cases were left out, so the score cannot be shown to reach {least:g}%."
        return None
