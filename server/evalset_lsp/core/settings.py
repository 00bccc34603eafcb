"""The settings in force for one file."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

Severity = Literal["error", "warning", "information", "hint"]


class IdleTimeout(float):
    """A timeout that starts anew whenever a case begins or ends."""


@dataclass(frozen=True)
class Settings:
    """Paths are absolute. `docs/reference.md` describes each field."""

    python: str | None = None
    agent: Path | None = None
    config: Path | None = None
    adk_version: str | None = None
    timeout: float = IdleTimeout(600)
    repeat: int | None = None
    parallelism: int | None = None
    server_url: str | None = None
    eval_storage_uri: str | None = None
    threshold: float | None = None
    entrypoint: str | None = None
    solution_id: str | None = None
    uip: str | None = None
    rules: Mapping[str, Severity | Literal["off"]] = field(default_factory=dict, hash=False)
    keep_evidence: int = 10
    max_calls: int | None = None
    max_repeats: int = 10
    mock_tools: tuple[str, ...] | Literal["all"] = ()
    compare_final_state: bool = False
    thresholds: Mapping[str, float] | None = field(default=None, hash=False)
    agents_cli: str | None = None
    agent_name: str | None = None
    qps: float | None = None
    headers: tuple[str, ...] = ()
    model_settings_id: str | None = None
    model: str | None = None
