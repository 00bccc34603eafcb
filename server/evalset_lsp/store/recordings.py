"""A run's model answers as one file, which replays on a machine that has no history."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from evalset_lsp.core.audience import worded
from evalset_lsp.core.errors import HistoryError, RunError
from evalset_lsp.core.markup import quoted
from evalset_lsp.results.model import Evidence, Run
from evalset_lsp.store.history import History
from evalset_lsp.worker.protocol import Role

_MAX_BYTES = 1 << 30


class _Strict(BaseModel):
    model_config = ConfigDict(strict=True)


class _Request(_Strict):
    contents: list[Any]


class _Exchange(_Strict):
    role: Role
    at: float
    utc_offset: int = 0
    answered_at: float = 0
    request: _Request
    continues: int | None = None
    responses: list[dict[str, Any]]


class _Answer(_Exchange):
    metric: str
    continues: None = None


class _Behaviour(_Strict):
    exchanges: list[_Exchange]

    @model_validator(mode="after")
    def _continues_what_is_there(self) -> Self:
        for number, each in enumerate(self.exchanges):
            if each.continues is not None and each.continues not in range(number):
                raise ValueError(f"exchange {number} continues none before it")
        return self


class _Repetition(_Strict):
    answers: list[_Answer]


class _Judgement(_Strict):
    repetitions: list[_Repetition]
    worst: int = Field(ge=0)
    project_metrics: list[str]


class _Replayable(_Strict):
    """What a replay reads of the evidence."""

    behaviour: list[_Behaviour]
    judgement: _Judgement

    @model_validator(mode="after")
    def _has_each_repetition(self) -> Self:
        if not self.judgement.worst < len(self.behaviour) == len(self.judgement.repetitions):
            raise ValueError("the repetitions of `behaviour` and `judgement` do not agree")
        return self


class _Case(BaseModel):
    file: str  # from the project's root
    id: str
    evidence: Evidence


class _Recording(BaseModel):
    evalset_lsp_recording: Literal[1, 2]
    run_id: str
    cases: list[_Case]


def to_recording(history: History, run: Run) -> str:
    """Raises `HistoryError`."""
    wanted = {(case.file, case.id) for case in run.cases}
    rows = [r for r in history.of_run(run.run_id) if (r.result.file, r.result.id) in wanted]
    evidence = history.evidence(each.number for each in rows if each.number)
    cases = [
        _Case(file=_name(history.root, Path(each.result.file)), id=each.result.id, evidence=kept)
        for each in sorted(rows, key=lambda each: (each.result.file, each.result.id))
        if "judgement" in (kept := evidence.get(each.number or 0, {}))
    ]
    if not cases:
        raise HistoryError(
            f"Run {run.run_id} holds no model answers: its runner records none, or they have "
            "expired (see the `keep_evidence` setting)."
        )
    recording = _Recording(evalset_lsp_recording=2, run_id=run.run_id, cases=cases)
    return json.dumps(recording.model_dump(), indent=1) + "\n"


def read(path: Path, root: Path, file: Path) -> dict[str, Evidence]:
    """That of one set's cases, by id. Raises `RunError`."""
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise RunError(f"{path.name} is larger than 1 GB, which no recording may be.")
        cases: Iterable[_Case] = _Recording.model_validate(json.loads(path.read_bytes())).cases
    except OSError as error:
        raise RunError(f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, ValidationError, RecursionError):
        raise RunError(
            f"{path.name} is no recording that this version reads. "
            + worded(
                shell="`evalset-lsp runs export --format recording` writes one.",
                editor="Export a run as a recording to get one.",
            )
        ) from None
    own = {case.id: case.evidence for case in cases if case.file == _name(root, file)}
    for case_id, evidence in own.items():
        try:
            _Replayable.model_validate(evidence)
        except ValidationError as error:
            fault = error.errors()[0]
            place = ".".join(map(str, ("evidence", *fault["loc"])))
            raise RunError(
                f"{path.name} is damaged in the case {quoted(case_id)}, at {place}: "
                f"{fault['msg']}. Export the recording again."
            ) from None
    return own


def _name(root: Path, file: Path) -> str:
    return (file.relative_to(root) if file.is_relative_to(root) else file).as_posix()
