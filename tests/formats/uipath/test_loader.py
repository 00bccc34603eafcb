"""We refuse a file exactly when UiPath's own loader does."""

import csv
import json
import os
import subprocess
from collections import Counter

from evalset_lsp.formats.uipath.kinds import CODED
from evalset_lsp.formats.uipath.rules.examples import (
    coded_evaluator,
    low_code_case,
    low_code_evaluator,
)
from tests.formats.uipath.harness import changes, mutated, refusals, uipath_python
from tests.support.checking import Checked, workspace
from tests.support.programs import EXAMPLES, REPOSITORY, corpus
from tests.support.projects import write

REFUSING = {"syntax", "schema", "unknown-format", "prompt-placeholder"}

_MODEL = {"model": "m", "temperature": 0.5, "topP": 1, "topK": 3, "maxTokens": 9}
_SETTINGS = {
    "modelSettings": [{"id": "a", "modelName": "m", "temperature": "same-as-agent"}],
    "agentMemoryEnabled": True,
    "agentMemorySettings": [{"id": "default", "resultCount": "3"}],
    "evaluatorConfigs": ["a", {"ref": "b", "weight": 2}],
}
_CALL = {"name": "search", "arguments": {}}
_USER = {
    "role": "user",
    "text": "Hi",
    "attachments": [{"ID": "1", "FullName": "a", "MimeType": "b"}],
}
_CONVERSATION = {
    "conversationalInputs": {
        "conversationHistory": [
            [_USER, {"role": "agent", "text": "", "toolCalls": [_CALL | {"result": {"value": 1}}]}]
        ],
        "currentUserPrompt": _USER,
    },
    "conversationalExpectedOutput": {"agentResponse": [{"text": "Yes", "toolCalls": [_CALL]}]},
    "simulateInput": False,
    "simulateTools": True,
    "simulationInstructions": "Answer.",
    "toolsToSimulate": [{"name": "search"}],
}
_OUTPUT = {"targetOutputKey": ["team"], "defaultEvaluationCriteria": {"expectedOutput": "a"}}
_JUDGE = {"prompt": "Judge.", "model": "m", "temperature": 0, "maxTokens": 9}
_CONFIGS = {
    "exact-match": {
        "classes": ["x", "b"],
        "aggregators": [{"type": "fscore", "averaging": "macro", "fValue": 2}],
        "negated": False,
    },
    "contains": {"caseSensitive": True, "defaultEvaluationCriteria": {"searchText": "a"}},
    "json-similarity": _OUTPUT | {"lineByLineEvaluator": False, "lineDelimiter": ","},
    "llm-judge-output-semantic-similarity": _OUTPUT | _JUDGE,
    "llm-judge-trajectory-similarity": {"defaultEvaluationCriteria": {"expectedAgentBehavior": ""}},
    "tool-call-order": {"strict": True, "defaultEvaluationCriteria": {"toolCallsOrder": ["a"]}},
    "tool-call-count": {"defaultEvaluationCriteria": {"toolCallsCount": {"a": [">", 1]}}},
    "tool-call-args": {"defaultEvaluationCriteria": {"toolCalls": [{"name": "a", "args": {}}]}},
    "tool-call-output": {
        "defaultEvaluationCriteria": {"toolOutputs": [{"name": "a", "output": ""}]}
    },
    "binary-classification": {"positiveClass": "a", "metricType": "recall", "fValue": 1},
    "multiclass-classification": {"classes": ["a"], "averaging": "micro"},
}


def originals():
    """The examples' files, with every option that they leave out added."""
    read = {
        path.name: json.loads(path.read_text()) for path in EXAMPLES.glob("uipath-*/*/*/*.json")
    }
    coded, low_code = read["smoke.json"] | _SETTINGS, read["expenses.json"] | _SETTINGS
    coded["evaluations"][0] |= {
        "mockingStrategy": {"type": "llm", "prompt": "p", "toolsToSimulate": [], "model": _MODEL},
        "inputMockingStrategy": {"prompt": "p", "model": _MODEL},
    }
    low_code["evaluations"][1] = low_code_case(**_CONVERSATION)
    yield from (("eval-sets", each) for each in (coded, low_code))
    prompt = "{{ExpectedAgentBehavior}} {{AgentRunHistory}}"
    evaluators = [
        read["team.json"],
        read["category.json"] | {"lineByLineEvaluation": True, "lineDelimiter": ";"},
        low_code_evaluator(0, 10, targetSubOutputKey="a,b"),
        low_code_evaluator(1, 5, prompt="Judge.", model="m"),
        low_code_evaluator(3, 7, prompt=prompt),
        *(
            coded_evaluator("e", name, **_CONFIGS.get(name, {}))
            for name in (type_id.removeprefix("uipath-") for type_id in CODED)
        ),
    ]
    yield from (("evaluators", each) for each in evaluators)


def is_refused(path, within):
    findings = Checked(path, within=within).findings
    return any(each.code in REFUSING and each.severity == "error" for each in findings)


def test_mutated_files_are_refused_exactly_when_the_loader_refuses_them(tmp_path):
    chosen = [(folder, each, *change) for folder, each in originals() for change in changes(each)]
    values = [*originals(), *((folder, mutated(*rest)) for folder, *rest in chosen)]
    labels = [*(["unchanged"] * (len(values) - len(chosen))), *(each[2:] for each in chosen)]
    names = [f"{n}/evals/{folder}/file.json" for n, (folder, _) in enumerate(values)]
    write(tmp_path, {name: value for name, (_, value) in zip(names, values, strict=True)})
    paths = [tmp_path / name for name in names]
    sets = [path for path in paths if path.parent.name == "eval-sets"]
    others = [path for path in paths if path.parent.name != "eval-sets"]
    theirs = dict(zip(sets + others, refusals(sets, alone=True) + refusals(others), strict=True))
    within = workspace(tmp_path)
    disagreements = [
        (label, str(path), theirs[path])
        for label, path in zip(labels, paths, strict=True)
        if is_refused(path, within) != bool(theirs[path])
    ]
    assert disagreements == []
    assert not any(theirs[path] for path in paths[: labels.count("unchanged")])
    assert min(Counter(map(bool, theirs.values()))[verdict] for verdict in (True, False)) > 1000


def test_real_files_are_recognised_and_none_that_loads_gets_an_error():
    folder = corpus("uipath")
    with (folder / "MANIFEST.tsv").open() as manifest:
        kinds = {
            folder / row["file"]: row["kind"] for row in csv.DictReader(manifest, delimiter="\t")
        }
    within, codes, loadable = workspace(folder), Counter(), []
    for path, kind in kinds.items():
        file = within.open(path)
        if not kind.endswith(("eval-set", "-evaluator")):
            assert file is None, path
            continue
        assert file.kind.replace("low-code", "lowcode").replace(" ", "-") == f"UiPath-{kind}", path
        findings = Checked(path, within=within).findings
        assert [each for each in findings if each.severity == "error"] == [], path
        codes.update(each.code for each in findings)
        if "custom-evaluator" not in {each.code for each in findings}:
            loadable.append(path)
    assert not any(refusals([p for p in loadable if p.parent.name == "eval-sets"], alone=True))
    assert not any(refusals([p for p in loadable if p.parent.name == "evaluators"]))
    # Each of these was read, and is true of its file.
    assert codes == {
        "no-pass-mark": 21,
        "ignored-key": 15,
        "stale-reference": 8,
        "empty-set": 7,
        "evaluator-type": 7,
        "custom-evaluator": 5,
        "unchecked-tools": 4,
        "output-mismatch": 1,
        "unscored-case": 1,
    }


def test_the_shipped_schemas_are_current(tmp_path):
    subprocess.run(
        [uipath_python(), "-m", "schemas.generate.uipath", tmp_path],
        cwd=REPOSITORY,
        env=os.environ | {"PYTHONPATH": "server"},
        check=True,
    )
    made, shipped = (
        {path.name: path.read_text() for path in folder.iterdir()}
        for folder in (tmp_path, REPOSITORY / "schemas/uipath")
    )
    assert made == shipped, "run `make schemas`"
