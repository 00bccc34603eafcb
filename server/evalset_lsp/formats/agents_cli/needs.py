"""What the metrics of a config read from a case."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from evalset_lsp.core.files import Files
from evalset_lsp.formats.agents_cli.built_ins import built_in
from evalset_lsp.formats.agents_cli.code import read_code
from evalset_lsp.formats.agents_cli.config import Config, Metric

PLACEHOLDER = re.compile(r"\{([_a-zA-Z][_a-zA-Z0-9]*)\}")
ALWAYS_GIVEN = ("response", "agent_data")
CAMEL_CASE_KEYS = (
    *("functionCall", "functionResponse", "inlineData", "fileData", "stateDelta", "turnIndex"),
    *("agentData", "evalCaseId", "rubricGroups"),
)
_NEVER_EMPTY = (*ALWAYS_GIVEN, "history", "conversation_history")


class Need(NamedTuple):
    metric: Metric
    key: str


@dataclass(eq=False)
class Needs:
    required: list[Need] = field(default_factory=list)
    readers: dict[str, str] = field(default_factory=dict)  # keys, each with a metric that reads it
    words: set[str] = field(default_factory=set)  # any string in code, which may be a key too
    one_turn: list[Metric] = field(default_factory=list)
    counts_calls: Metric | None = None
    has_unread_metric: bool = False  # whose code, prompt or name tells nothing

    def may_read(self, key: str) -> bool:
        return key in self.readers or key in self.words

    @property
    def may_read_replies(self) -> bool:
        """Whether a case's expected reply may count."""
        return self.has_unread_metric or self.may_read("reference")

    def require(self, metric: Metric, keys: list[str]) -> None:
        self.required += [Need(metric, key) for key in dict.fromkeys(keys)]
        self.readers = dict.fromkeys(keys, metric.name) | self.readers


def needs_of(files: Files, config: Config) -> Needs:
    needs = Needs()
    for metric in config.metrics:
        reads_calls = False
        if text := metric.code(files):
            code = read_code(text)
            needs.words |= code.strings
            needs.readers = dict.fromkeys(code.case_keys, metric.name) | needs.readers
            reads_calls = "function_call" in code.strings
            if metric.kind == "code":
                # `responses` and camelCase are faults of the code, and are reported there.
                keys = (k for k in code.required_keys if k not in (*ALWAYS_GIVEN, "responses"))
                needs.require(metric, [key for key in keys if key not in CAMEL_CASE_KEYS])
        elif metric.kind == "judge":
            names = PLACEHOLDER.findall(metric.definition.key("prompt_template").text or "")
            needs.require(metric, [name for name in names if name not in _NEVER_EMPTY])
            needs.words.update(name.replace("history", "conversation_history") for name in names)
            needs.words.update(names)
        elif metric.kind == "built-in" and (known := built_in(metric.name)):
            needs.require(metric, [known.needs] if known.needs else [])
            needs.one_turn += [metric] if known.takes_one_turn else []
            reads_calls = known.reads_calls
        else:
            needs.has_unread_metric = True
        if reads_calls:
            needs.counts_calls = needs.counts_calls or metric
    return needs
