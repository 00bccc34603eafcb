"""Where each rule fires, where it stays silent, and what its fix writes."""

import json
import socket
from functools import partial

import pytest

from evalset_lsp.analysis.checking import check, safe_edits
from evalset_lsp.document.text import apply_edits
from evalset_lsp.formats.uipath.rules.examples import (
    BILLING,
    coded_case,
    coded_evaluator,
    low_code_case,
    low_code_evaluator,
)
from tests.formats.uipath.harness import (
    AGENT,
    CODED_SET,
    after_fix,
    coded_project,
    low_code_project,
)
from tests.support import checking
from tests.support.checking import workspace
from tests.support.projects import write

Checked = partial(checking.Checked, threshold=0.8)
GUID = "0b7c1f0e-52d1-4a44-9b0c-6f1d2a3e4b5c"
EXACT = coded_evaluator()
TRAJECTORY = low_code_evaluator(3, 7, prompt="{{ExpectedAgentBehavior}} {{AgentRunHistory}}")
JUDGE = low_code_evaluator(1, 5, prompt="Compare.")


def expecting(output, **fields):
    return coded_case(evaluationCriterias={"exact": {"expectedOutput": output}}, **fields)


def agent(inputs=None, output=None):
    return {"agent.json": {"inputSchema": inputs or {}, "outputSchema": output or {}}}


def evaluator_file(root, value, beside=None):
    return (
        write(root, {"evals/evaluators/e.json": value, **(beside or {})})
        / "evals/evaluators/e.json"
    )


class TestDetection:
    @pytest.mark.parametrize(
        ("name", "value", "kind"),
        [
            ("a.json", {"version": "1.0", "evaluatorRefs": []}, "coded eval set"),
            ("a.json", {"id": "a", "evaluator_refs": []}, "low-code eval set"),
            ("a.json", {"evaluations": [coded_case()]}, "coded eval set"),
            ("evaluations/eval-sets/a.json", {"id": "a", "name": "a"}, "low-code eval set"),
            ("a.json", EXACT, "coded evaluator"),
            ("evaluations/evaluators/a.json", JUDGE, "low-code evaluator"),
            ("evals/eval-sets/a.json", "", "low-code eval set"),
            ("evaluations/evaluators/a.json", '{"ver', "coded evaluator"),
            ("a.json", {"evaluations": [{"id": 1}], "evalSetId": "a"}, None),
            ("src/evaluators/a.json", "{broken", None),
            ("evals/evaluators/a.json", {"type": "module"}, None),
            ("a.json", {"evaluatorTypeId": "a", "evaluatorConfigSchema": {}}, None),
        ],
    )
    def test_by_content_and_only_then_by_place(self, tmp_path, name, value, kind):
        file = workspace(tmp_path).open(write(tmp_path, {name: value}) / name)
        assert (file and file.kind) == (kind and f"UiPath {kind}")

    def test_a_forgotten_version_is_the_one_finding(self, tmp_path):
        path = coded_project(tmp_path)
        for each in (path, tmp_path / "evaluations/evaluators/exact.json"):
            each.write_text(each.read_text().replace('"version": "1.0",', ""))
            assert Checked(each).codes[0] == "schema"
            assert after_fix(each, "schema")["version"] == "1.0"
            assert Checked(each).codes == []

    def test_a_numeric_version_is_made_a_string(self, tmp_path):
        assert after_fix(coded_project(tmp_path, version=1.0), "schema")["version"] == "1.0"


class TestRefs:
    @pytest.mark.parametrize("ref", ["e.json", "e", "Default Evaluator", GUID.upper()])
    def test_the_fix_finds_the_id_and_renames_the_criteria(self, tmp_path, ref):
        beside = {
            "evaluations/evaluators/e.json": EXACT | {"id": GUID, "name": "Default Evaluator"}
        }
        case = coded_case(evaluationCriterias={ref: {"expectedOutput": BILLING}})
        path = coded_project(tmp_path, case, beside=beside, evaluatorRefs=[ref])
        assert Checked(path).summary == [("unknown-evaluator", "error", json.dumps(ref))]
        fixed = after_fix(path, "unknown-evaluator")
        assert fixed["evaluatorRefs"] == [*fixed["evaluations"][0]["evaluationCriterias"]] == [GUID]

    def test_weighted_refs_replace_plain_ones_only_in_a_coded_set(self, tmp_path):
        coded = coded_project(tmp_path, evaluatorRefs=["gone"], evaluatorConfigs=[{"ref": "exact"}])
        assert Checked(coded).codes == []
        case, evaluators = low_code_case(), [low_code_evaluator()]
        low_code = low_code_project(
            tmp_path, case, evaluators=evaluators, evaluatorConfigs=["gone"]
        )
        assert Checked(low_code).summary == [("ignored-key", "warning", '"evaluatorConfigs"')]

    @pytest.mark.parametrize(
        "mark", [{"selectedEntrypoint": "/Main.bpmn#start"}, {"beside": {"Main.flow": "{}"}}]
    )
    def test_a_flow_has_rules_of_its_own(self, tmp_path, mark):
        case = {"id": "a", "name": "a", "inputs": {}}
        path = coded_project(tmp_path, case, evaluatorRefs=["exact.json", "gone.json"], **mark)
        assert Checked(path).codes == []

    def test_an_agent_with_a_diagram_beside_it_is_no_flow(self, tmp_path):
        path = coded_project(tmp_path, evaluatorRefs=["exact.json"], beside=AGENT | {"a.bpmn": ""})
        assert Checked(path).codes == ["unknown-evaluator"]

    def test_a_set_outside_any_project_has_unknown_evaluators(self, tmp_path):
        text = coded_project(tmp_path / "project").read_text()
        assert Checked(tmp_path / "loose" / "set.json", text).codes == []

    def test_an_evaluator_that_is_refused_stops_only_the_sets_that_use_it(self, tmp_path):
        broken = {"evaluations/evaluators/b.json": coded_evaluator("b", "exact-mtch")}
        assert Checked(coded_project(tmp_path, beside=broken)).codes == []
        checked = Checked(coded_project(tmp_path, beside=broken, evaluatorRefs=["exact", "b"]))
        assert checked.summary == [("broken-evaluator", "error", '"b"')]
        assert 'Did you mean "uipath-exact-match"' in checked.findings[0].message
        assert checked.findings[0].related[0].location.line == 3

    @pytest.mark.parametrize("text", [b"", b"[]", b"\xef\xbb\xbf{}", b'{"i', b'{"a": "\xff"}'])
    def test_an_unreadable_evaluator_may_be_the_one_that_a_ref_means(self, tmp_path, text):
        beside = {"evaluations/evaluators/b.json": text}
        path = coded_project(tmp_path, beside=beside, evaluatorRefs=["exact", "other"])
        assert Checked(path).codes == ["broken-evaluator"]

    def test_a_misspelt_criteria_key_is_renamed(self, tmp_path):
        case = coded_case(evaluationCriterias={"exactt": {"expectedOutput": BILLING}})
        path = coded_project(tmp_path, case)
        assert Checked(path).summary == [("unused-criteria", "warning", '"exactt"')]
        assert after_fix(path, "unused-criteria")["evaluations"] == [coded_case()]

    def test_no_refs_is_one_finding_for_the_whole_set(self, tmp_path):
        path = coded_project(tmp_path, coded_case(), coded_case(id="b", name="b"), evaluatorRefs=[])
        assert Checked(path).summary == [("unscored-case", "warning", '"evaluatorRefs"')]
        assert after_fix(path, "unscored-case")["evaluatorRefs"] == ["exact"]

    @pytest.mark.parametrize(
        ("right", "wrong"), [("evaluatorRefs", "evaluatorRef"), ("evaluations", "testCases")]
    )
    def test_a_misspelt_list_is_one_finding(self, tmp_path, right, wrong):
        path = coded_project(tmp_path)
        path.write_text(path.read_text().replace(f'"{right}"', f'"{wrong}"'))
        assert Checked(path).summary == [("ignored-key", "warning", f'"{wrong}"')]
        assert right in after_fix(path, "ignored-key")


class TestCriteria:
    def test_snake_case_is_read_too(self, tmp_path):
        case = coded_case(evaluationCriterias={"exact": {"expected_output": {"x": 1}}})
        evaluator = coded_evaluator(target_output_key="team")
        path = coded_project(tmp_path, case, evaluators=[evaluator])
        path.write_text(path.read_text().replace("evaluationCriterias", "evaluation_criterias"))
        assert Checked(path).summary == [("target-key", "error", '"expected_output"')]

    def test_evaluators_of_the_other_format(self, tmp_path):
        both = {"expectedOutput": BILLING, "expectedAgentBehavior": ""}
        criteria = (both, {"expectedOutput": BILLING}, None)
        cases = [
            coded_case(id=str(n), name=str(n), evaluationCriterias={"check": each})
            for n, each in enumerate(criteria)
        ]
        checked = Checked(coded_project(tmp_path, *cases, evaluators=[low_code_evaluator()]))
        assert [(d.base[1], d.finding.code) for d in checked.diagnostics] == [
            (1, "invalid-criterion"),
            (2, "invalid-criterion"),
        ]
        evaluators = [EXACT, coded_evaluator("has", "contains")]
        path = low_code_project(tmp_path, low_code_case(), evaluators=evaluators)
        assert Checked(path).summary == [("invalid-criterion", "error", '"has"')]

    def test_a_custom_evaluator_is_checked_by_its_saved_schema_and_never_loaded(self, tmp_path):
        custom = EXACT | {
            "evaluatorSchema": "file://c.py:C",
            "evaluatorTypeId": "file://types/c.json",
        }
        schema = {"properties": {"max_words": {"type": "integer"}}, "required": ["max_words"]}
        beside = {
            "evaluations/evaluators/custom/c.py": f"open({str(tmp_path / 'loaded')!r}, 'w')",
            "evaluations/evaluators/custom/types/c.json": {"evaluationCriteriaSchema": schema},
        }
        criteria = ({"maxWords": 1}, {"max_words": 1}, None, {"max_word": 1})
        cases = [
            coded_case(id=str(n), name=str(n), evaluationCriterias={"exact": each})
            for n, each in enumerate(criteria)
        ]
        path = coded_project(tmp_path, *cases, evaluators=[custom], beside=beside)
        assert Checked(path).summary == [("invalid-criterion", "warning", '"max_word"')]
        assert Checked(tmp_path / "evaluations/evaluators/exact.json").codes == []
        assert not (tmp_path / "loaded").exists()


class TestExpectations:
    @pytest.mark.parametrize(
        ("key", "output", "fixed"),
        [
            ("team", "billing", BILLING),
            ("team", '{"team": "billing"}', None),
            ("a.b", {"a": {"x": 1}}, {"a": {"x": 1, "b": ""}}),
            ("items[0].name", {"items": [{"name": None}]}, None),
            (["team", "urgent"], BILLING, {"team": "billing", "urgent": ""}),
        ],
    )
    def test_target_keys(self, tmp_path, key, output, fixed):
        evaluators = [coded_evaluator(targetOutputKey=key)]
        path = coded_project(tmp_path, expecting(output), evaluators=evaluators)
        assert Checked(path).codes == (["target-key"] if fixed else [])
        if fixed:
            assert after_fix(path, "target-key")["evaluations"] == [expecting(fixed)]

    def test_a_default_that_lacks_the_target_is_shown_where_it_is_used(self, tmp_path):
        default = {"expectedOutput": {"x": 1}}
        evaluators = [coded_evaluator(targetOutputKey="team", defaultEvaluationCriteria=default)]
        case = coded_case(evaluationCriterias={"exact": None})
        assert Checked(coded_project(tmp_path, case, evaluators=evaluators)).summary == [
            ("target-key", "error", "null")
        ]

    @pytest.mark.parametrize(
        ("evaluators", "fields", "expected"),
        [
            ([JUDGE], {"expectedOutput": {"team": " "}}, [("empty-expectation", "warning")]),
            ([TRAJECTORY], {}, [("empty-expectation", "warning")]),
            ([TRAJECTORY], {"expectedOutput": {}, "expectedAgentBehavior": "Routes it"}, []),
            ([JUDGE | {"targetOutputKey": "x"}], {}, [("target-key", "warning")]),
            (
                [each | {"targetOutputKey": "x"} for each in (JUDGE, low_code_evaluator(id="b"))],
                {},
                [("target-key", "error")],
            ),
            (
                [JUDGE],
                {"expectedOutput": {}, "conversationalExpectedOutput": {"agentResponse": []}},
                [],
            ),
        ],
    )
    def test_low_code_expectations(self, tmp_path, evaluators, fields, expected):
        path = low_code_project(tmp_path, low_code_case(**fields), evaluators=evaluators)
        assert [each[:2] for each in Checked(path).summary] == expected


ORDER = {
    "properties": {
        "ticket": {"type": "string", "pattern": "^[A-Z]"},
        "count": {"type": "integer", "minimum": 1},
        "plan": {"anyOf": [{"$ref": "#/$defs/Plan"}, {"type": "null"}]},
        "tags": {"type": "array", "items": {"enum": ["vip", "new"]}},
        "either": {"anyOf": [{"type": "string"}, {"type": "integer"}]},
        "extras": {"type": "object"},
    },
    "required": ["ticket"],
    "$defs": {"Plan": {"type": "object", "properties": {"name": {"type": "string"}}}},
}


class TestAgentSchemas:
    @pytest.mark.parametrize(
        ("inputs", "marked", "fixed"),
        [
            ({}, '"inputs"', {"ticket": ""}),
            ({"ticket": "A", "count": "2"}, '"2"', {"ticket": "A", "count": 2}),
            (
                {"ticket": "A", "plan": {"nam": "a"}},
                '"nam"',
                {"ticket": "A", "plan": {"name": "a"}},
            ),
            ({"ticket": "A", "tags": ["vipp"]}, '"vipp"', {"ticket": "A", "tags": ["vip"]}),
            ({"ticket": "A", "tags": "vip"}, '"vip"', {"ticket": "A", "tags": ["vip"]}),
            ({"ticket": "A", "colour": 1}, '"colour"', {"ticket": "A"}),
            ({"ticket": "A", "count": 0}, "0", None),
            ({"ticket": "A", "either": []}, '"either"', None),
            ({"ticket": "a"}, '"a"', None),
            ({"ticket": "A", "count": None, "either": 1, "extras": {"any": 1}}, None, None),
        ],
    )
    def test_inputs(self, tmp_path, inputs, marked, fixed):
        path = coded_project(tmp_path, coded_case(inputs=inputs), beside=agent(ORDER))
        checked = Checked(path)
        assert checked.summary == [("input-mismatch", "warning", marked)] * bool(marked)
        if fixed:
            assert checked.findings[0].related[0].location.path.name == "agent.json"
            checked.save_fix("input-mismatch")
            assert json.loads(path.read_text())["evaluations"][0]["inputs"] == fixed

    def test_simulated_inputs_need_no_keys(self, tmp_path):
        case = coded_case(inputs={}, inputMockingStrategy={"prompt": "A ticket"})
        assert Checked(coded_project(tmp_path, case, beside=agent(ORDER))).codes == []

    @pytest.mark.parametrize(
        ("evaluator", "output", "marked"),
        [
            (EXACT, {"count": 1}, '"expectedOutput"'),
            (coded_evaluator(type_="json-similarity"), {"count": 1}, None),
            (coded_evaluator(targetOutputKey="count"), {"count": "1", "note": 1}, None),
            (coded_evaluator(targetOutputKey="count"), {"count": "one"}, '"one"'),
            (coded_evaluator(negated=True, targetOutputKey="count"), {"count": "one"}, None),
        ],
    )
    def test_only_what_is_compared_must_fit(self, tmp_path, evaluator, output, marked):
        beside = agent(output=ORDER)
        path = coded_project(tmp_path, expecting(output), evaluators=[evaluator], beside=beside)
        assert Checked(path).summary == [("output-mismatch", "warning", marked)] * bool(marked)

    def test_a_target_key_that_the_agent_never_returns(self, tmp_path):
        evaluator = low_code_evaluator(targetOutputKey="plan.nam")
        path = evaluator_file(tmp_path, evaluator, agent(output=ORDER))
        assert "passes every case unchecked" in Checked(path).findings[0].message
        assert after_fix(path, "output-mismatch")["targetOutputKey"] == "plan.name"

    def test_among_several_entry_points_one_must_be_chosen(self, tmp_path):
        entries = [{"filePath": "a", "input": ORDER}, {"filePath": "b", "input": {}}]
        beside, case = {"entry-points.json": {"entryPoints": entries}}, coded_case(inputs={})
        path = coded_project(tmp_path, case, beside=beside)
        assert Checked(path).codes == []
        assert Checked(path, entrypoint="a").codes == ["input-mismatch"]
        coded_project(tmp_path, case, selectedEntrypoint="a")
        assert Checked(path).codes == ["input-mismatch"]

    def test_a_remote_ref_is_not_fetched(self, tmp_path):
        with socket.create_server(("127.0.0.1", 0)) as server:
            server.setblocking(False)
            url = f"http://127.0.0.1:{server.getsockname()[1]}/schema.json"
            schema = {"$schema": url, "properties": {"ticket": {"$ref": url}}}
            assert Checked(coded_project(tmp_path, beside=agent(schema))).codes == []
            with pytest.raises(BlockingIOError):
                server.accept()

    @pytest.mark.parametrize(
        ("ticket", "codes"),
        [
            ({"pattern": "^(a+)+$"}, ["input-mismatch"]),
            ({"pattern": "^(?=a)(a+)+$"}, []),
            ({"pattern": "("}, []),
            ({"$ref": "#/properties/ticket"}, []),
            ({"anyOf": [{"$ref": "#/properties/ticket"}] * 9}, []),
            ({"type": "file", "minimum": "x", "enum": 3, "required": True, "properties": []}, []),
            (json.loads('{"items":' * 200 + "{}" + "}" * 200) | {"type": "integer"}, []),
        ],
    )
    def test_an_odd_schema_is_no_trouble(self, tmp_path, ticket, codes):
        case = coded_case(inputs={"ticket": "a" * 5000 + "!"})
        beside = agent({"properties": {"ticket": ticket}})
        assert Checked(coded_project(tmp_path, case, beside=beside)).codes == codes


class TestBookkeeping:
    def test_check_fix_mends_stale_references_and_nothing_else(self, tmp_path):
        options = {"evaluators": [low_code_evaluator()]}
        clean = low_code_project(tmp_path, low_code_case(), **options).read_text()
        stale = low_code_project(tmp_path, low_code_case(evalSetId="a"), fileName="b", **options)
        checked = Checked(stale)
        edits = safe_edits(checked.file, checked.diagnostics)
        assert apply_edits(stale.read_text(), edits) == clean

    @pytest.mark.parametrize("again", [GUID, GUID.upper()])
    def test_a_repeated_guid_gets_a_guid(self, tmp_path, again):
        path = coded_project(tmp_path, coded_case(id=GUID), coded_case(id=again, name="b"))
        assert Checked(path).codes == ["duplicate-id"]
        assert len(after_fix(path, "duplicate-id")["evaluations"][1]["id"]) == len(GUID)

    def test_a_repeated_evaluator_id(self, tmp_path):
        path = evaluator_file(tmp_path, EXACT, {"evals/evaluators/other.json": EXACT})
        assert after_fix(path, "duplicate-id")["id"] == "exact_2"

    def test_an_empty_set_gets_a_case_that_loads(self, tmp_path):
        path = low_code_project(tmp_path, evaluators=[low_code_evaluator()])
        assert Checked(path).summary == [("empty-set", "warning", '"evaluations"')]
        assert after_fix(path, "empty-set")["evaluations"][0]["evalSetId"] == "smoke"
        assert "schema" not in Checked(path).codes

    def test_a_missing_key_is_added_with_its_value(self, tmp_path):
        case = low_code_case()
        del case["evalSetId"]
        path = low_code_project(tmp_path, case, evaluators=[low_code_evaluator()])
        assert after_fix(path, "schema")["evaluations"] == [low_code_case()]


class TestEvaluators:
    @pytest.mark.parametrize(("given", "fixed"), [(True, {}), (False, {"caseSensitive": True})])
    def test_ignore_case_becomes_the_real_option(self, tmp_path, given, fixed):
        path = evaluator_file(tmp_path, coded_evaluator(ignoreCase=given))
        assert after_fix(path, "ignored-key") == coded_evaluator(**fixed)

    def test_an_option_outside_its_config_is_moved(self, tmp_path):
        path = evaluator_file(tmp_path, EXACT | {"targetOutputKey": "team"})
        assert after_fix(path, "ignored-key") == coded_evaluator(targetOutputKey="team")

    @pytest.mark.parametrize(
        ("evaluator", "prompt", "severity", "fixed"),
        [
            (TRAJECTORY, "{{AgentRunHistory}}", "error", "\n{{ExpectedAgentBehavior}}"),
            (JUDGE, "Is {{ ActualOutput }}", "warning", "Is {{ActualOutput}}"),
            (JUDGE, "Is {ActualOutput}", "warning", "Is {{ActualOutput}}"),
            (JUDGE, 'Answer {"score": 1} about {{Tone}}', None, None),
        ],
    )
    def test_placeholders(self, tmp_path, evaluator, prompt, severity, fixed):
        path = evaluator_file(tmp_path, evaluator | {"prompt": prompt})
        assert Checked(path).summary == [("prompt-placeholder", severity, '"prompt"')] * bool(fixed)
        if fixed:
            assert after_fix(path, "prompt-placeholder")["prompt"].endswith(fixed)


@pytest.mark.parametrize(
    ("criteria", "mocked", "extra", "codes"),
    [
        ({"toolCallsOrder": ["pick_team"]}, "pick_team", "import langchain", []),
        ({"toolCallsOrder": ["search"]}, "pick_team", "", ["unchecked-tools"]),
        ({"toolCallsOrder": ["pick_team"]}, "search", "import langchain", ["unchecked-tools"]),
        ({"toolCallsOrder": ["pick_team"]}, "search", "", ["unusable-mock"]),
        ({"toolCallsCount": {"search": [">=", 1]}}, "pick_team", "", ["unchecked-tools"]),
        ({"toolCallsCount": {"main": [">=", 1]}}, "pick_team", "", ["invalid-criterion"]),
    ],
)
def test_a_name_is_known_reported_or_said_to_be_unchecked(tmp_path, criteria, mocked, extra, codes):
    kind = "tool-call-order" if "toolCallsOrder" in criteria else "tool-call-count"
    mock = {"function": mocked, "then": [{"type": "return", "value": "x"}]}
    one = coded_case(
        evaluationCriterias={"tools": criteria},
        mockingStrategy={"type": "mockito", "config": [mock]},
    )
    beside = AGENT | {"more.py": extra}
    path = coded_project(tmp_path, one, evaluators=[coded_evaluator("tools", kind)], beside=beside)
    assert Checked(path).codes == codes


def test_an_edit_checks_only_its_case_and_a_changed_evaluator_checks_all(tmp_path, monkeypatch):
    seen = []
    monkeypatch.setattr(
        "evalset_lsp.formats.uipath.files.CASE_CHECKS", [lambda case, _: seen.append(case) or ()]
    )
    path = coded_project(tmp_path, *(coded_case(id=f"c{n}", name=f"n{n}") for n in range(40)))
    within, document = workspace(tmp_path), None

    def cases_checked(text):
        nonlocal document
        seen.clear()
        within.files.set_buffer(tmp_path / CODED_SET, text)
        file = within.open(path, text, previous=document)
        check(file)
        document = file.document
        return len(seen)

    text = path.read_text()
    assert cases_checked(text) == 40
    assert cases_checked(text := text.replace('"n7"', '"seven"')) == 1
    write(tmp_path, {"evaluations/evaluators/exact.json": coded_evaluator(targetOutputKey="a")})
    within.files.refresh(changed=True)
    assert cases_checked(text) == 40
