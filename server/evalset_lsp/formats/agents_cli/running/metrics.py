"""The metrics of a run: what each rests on, and the config that asks for some of them."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from evalset_lsp.core.digest import digest
from evalset_lsp.core.files import Files
from evalset_lsp.document.ref import Ref
from evalset_lsp.formats.agents_cli.built_ins import built_in
from evalset_lsp.formats.agents_cli.code import read_code
from evalset_lsp.formats.agents_cli.config import Config
from evalset_lsp.formats.agents_cli.needs import PLACEHOLDER
from evalset_lsp.formats.agents_cli.scales import Scale, scale_of

# These may reach a model from native code, where an offline re-score could not stop them.
_MODEL_CLIENTS = re.compile(
    r"^\s*(import|from)\s+(google|vertexai|agentplatform|litellm|openai|anthropic|grpc)\b",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Metric:
    """As it was when the run was planned."""

    name: str
    definition: Any  # its entry in `custom_metrics`, if it has one
    code: str | None
    is_local: bool
    is_built_in: bool
    scale: Scale

    @cached_property
    def digest(self) -> str:
        return digest([self.name, self.definition, self.code])

    @cached_property
    def asks_a_model(self) -> bool:
        return not self.is_local or bool(_MODEL_CLIENTS.search(self.code or ""))

    def may_read(self, key: str) -> bool:
        """Of a case, such as "response" or "reference"."""
        if self.code is not None:
            return read_code(self.code).may_read(key)
        if template := Ref(self.definition).key("prompt_template").text:
            return key in PLACEHOLDER.findall(template)
        known = built_in(self.name) if self.is_built_in else None
        return not known or key == known.needs or (key == "response" and not known.reads_calls)

    def key(self, case_digest: str) -> str:
        """Equal for as long as the same trace would get the same score."""
        return digest([self.digest, case_digest])


def metrics_of(files: Files, config: Config) -> tuple[Metric, ...]:
    return tuple(
        Metric(
            m.name,
            m.definition.value,
            code := m.code(files),
            not m.needs_cloud,
            m.kind == "built-in",
            scale_of(m, code),
        )
        for m in config.metrics
    )


def config_text(metrics: Sequence[Metric], start: Path, target: Path, *, offline: bool) -> str:
    """With all code inline. The first local code starts the watch on what the metrics read."""
    first = next((each for each in metrics if each.is_local and each.code is not None), None)
    definitions = []
    for metric in (each for each in metrics if each.definition is not None):
        entry, code = dict(metric.definition), metric.code
        if metric is first:
            code = (
                f"__import__('runpy').run_path({str(start)!r})['load']('agents_cli.metrics')"
                f".watch({str(target)!r}, {offline})\n"
                f"exec(compile({code!r}, {f'<custom_metric:{metric.name}>'!r}, 'exec'))"
            )
        # An entry with both is left for agents-cli to refuse.
        if code is not None and not {"custom_function", "custom_function_file"} <= entry.keys():
            entry.pop("custom_function_file", None)
            entry["custom_function"] = code
        definitions.append(entry)
    return json.dumps({"metrics_to_run": [m.name for m in metrics], "custom_metrics": definitions})


def paired(metrics: Sequence[Metric], rows: dict[str, Any]) -> dict[str, Any]:
    """By the config's names. Results are in lower case, and a built-in's has its version."""
    left, found = dict(rows), {}
    for metric in metrics:
        if metric.name.lower() in left:
            found[metric.name] = left.pop(metric.name.lower())
    for metric in (each for each in metrics if each.is_built_in and each.name not in found):
        stem = metric.name.lower().replace("groundedness", "grounding")
        if name := next((n for n in left if re.sub(r"_v\d+$", "", n) == stem), None):
            found[metric.name] = left.pop(name)
    return found
