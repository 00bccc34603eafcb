"""Builds the small projects that the rules' examples are made of."""

from textwrap import dedent, indent
from typing import Any

from evalset_lsp.core.findings import Example
from evalset_lsp.formats.agents_cli.detection import MANIFEST

DATASET = "tests/eval/datasets/basic-dataset.json"
CONFIG = "tests/eval/eval_config.yaml"
REPLY_LENGTH = 'return len(instance["response"]["parts"][0]["text"])'


def said(text: str) -> dict[str, Any]:
    return {"parts": [{"text": text}]}


def event(author: str, text: str, **fields: Any) -> dict[str, Any]:
    content = {"role": "user" if author == "user" else "model", **said(text)}
    return {"author": author, "content": content, **fields}


def history(*events: dict[str, Any]) -> dict[str, Any]:
    return {"agent_data": {"turns": [{"events": list(events)}]}}


def code_config(body: str = REPLY_LENGTH) -> str:
    return (
        "metrics_to_run: [mine]\ncustom_metrics:\n  - name: mine\n    custom_function: |\n"
        f"      def evaluate(instance):\n{indent(dedent(body).strip(), ' ' * 10)}\n"
    )


def dataset_example(*cases: dict[str, Any], config: str = code_config()) -> Example:
    return Example(
        {DATASET: {"eval_cases": list(cases)}, CONFIG: config, MANIFEST: "agent_directory: app\n"}
    )


def config_example(text: str) -> Example:
    return Example({CONFIG: dedent(text).lstrip()})
