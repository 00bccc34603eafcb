"""`check` and `rule`, as a shell or a CI job uses them."""

import codecs
import json
import os
import shlex
import subprocess
import sys

import pytest
import yaml

from tests.support.programs import EVALSET_LSP, EXAMPLES, REPOSITORY
from tests.support.projects import copy_example, write

SET = "tests/eval/evalsets/booking.evalset.json"
CONFIG = "tests/eval/eval_config.json"
MISSPELT = {"criteria": {"response_match_scor": 0.8}}


def cli(folder, *arguments):
    done = subprocess.run([EVALSET_LSP, *arguments], cwd=folder, capture_output=True, text=True)
    assert "Traceback" not in done.stderr
    return done


def found(folder, *arguments, keys=("path", "code")):
    rows = json.loads(cli(folder, "check", "--format", "json", *arguments).stdout)
    return [tuple(row[key] for key in keys) for row in rows]


@pytest.fixture
def project(tmp_path):
    return copy_example("adk-travel", tmp_path)


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


def test_a_sound_project_is_clean(project):
    done = cli(project, "check", "--strict", ".")
    assert (done.returncode, done.stdout) == (0, "Checked 2 files: no findings.\n")
    assert cli(project, "check", "--format", "json", ".").stdout == "[]\n"


def test_the_demo_shows_its_mistakes():
    assert found(EXAMPLES, "adk-mistakes", keys=("code",)) == [
        ("unknown-tool",),
        ("argument-type",),
        ("missing-tool-uses",),
        ("state-type-mismatch",),
        ("ignored-key",),
        ("unknown-metric",),
    ]


def test_text_has_an_excerpt_and_a_caret_under_wide_characters(tmp_path):
    write(tmp_path, {"eval_config.json": '{"_note": "日本", "criteria": {"safety_v1": 80}}'})
    done = cli(tmp_path, "check", ".")
    assert done.returncode == 1
    assert done.stdout.splitlines()[:3] == [
        "eval_config.json:1:43: error[threshold-range] safety_v1 scores from 0 to 1, so with 80 it "
        "always fails.",
        ' 1 | {"_note": "日本", "criteria": {"safety_v1": 80}}',
        "   |                                             ^^",
    ]


def test_json_places_a_finding_in_json_and_in_python(project):
    edit(project / "app/agent.py", 'App(name="app"', 'App(name="trips"')
    edit(project / SET, '"seats": 2', '"seats": "2"')
    keys = ("path", "line", "column", "end_line", "end_column", "pointer", "code", "severity")
    seats = "/eval_cases/0/conversation/1/intermediate_data/tool_uses/0/args/seats"
    assert found(project, ".", keys=keys) == [
        ("app/agent.py", 31, 16, 31, 23, "", "app-name-mismatch", "warning"),
        (SET, 2, 3, 2, 16, "/eval_set_id", "app-name-mismatch", "warning"),
        (SET, 33, 81, 33, 84, seats, "argument-type", "warning"),
    ]
    assert cli(project, "check", ".").returncode == 0
    assert cli(project, "check", "--strict", ".").returncode == 1


def test_github_and_sarif(tmp_path):
    write(tmp_path, {"a, b/eval_config.json": MISSPELT})
    annotation = cli(tmp_path, "check", "--format", "github", ".").stdout
    assert annotation.startswith(
        "::error file=a%2C b/eval_config.json,line=3,col=5,endLine=3,endColumn=26,"
        "title=unknown-metric::There is no metric"
    )
    (run,) = json.loads(cli(tmp_path, "check", "--format", "sarif", ".").stdout)["runs"]
    (result,) = run["results"]
    assert result["ruleId"] in {rule["id"] for rule in run["tool"]["driver"]["rules"]}
    assert result["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "a%2C%20b/eval_config.json"},
        "region": {"startLine": 3, "startColumn": 5, "endLine": 3, "endColumn": 26},
    }


def test_sarif_doubles_braces(tmp_path):
    write(tmp_path, {"eval_config.json": {"criteria": {"a{0}": 1}}})
    (run,) = json.loads(cli(tmp_path, "check", "--format", "sarif", ".").stdout)["runs"]
    assert '"a{{0}}"' in run["results"][0]["message"]["text"]


def test_fix_applies_only_safe_fixes_and_keeps_the_rest(tmp_path):
    clean = '{\r\n\t"_by": "é",\r\n\t"criteria": {"response_match_scor": 0.8}\r\n}\r\n'
    broken = clean.replace("0.8}", "0.8,},")
    path = tmp_path / "eval_config.json"
    path.write_bytes(codecs.BOM_UTF8 + broken.encode())
    assert found(tmp_path, "--fix", ".") == [("eval_config.json", "unknown-metric")]
    assert path.read_bytes() == clean.encode()


def test_ignored_and_foreign_folders_are_left_out_unless_named(tmp_path):
    folders = ("kept", "build", "old/deep", "node_modules/x", ".venv/x", "env/lib")
    write(tmp_path, {f"{folder}/eval_config.json": MISSPELT for folder in folders})
    write(tmp_path, {".gitignore": "build/\n", "old/.ignore": "deep\n", "env/pyvenv.cfg": ""})
    assert found(tmp_path, ".") == [("kept/eval_config.json", "unknown-metric")]
    assert found(tmp_path, "build") == [("build/eval_config.json", "unknown-metric")]


def test_severity_by_rule_and_by_path(tmp_path):
    write(tmp_path, {f"{folder}/eval_config.json": MISSPELT for folder in ("a", "b", "drafts")})
    settings = """
        [tool.evalset-lsp]
        rules = { unknown-metric = "warning" }

        [[tool.evalset-lsp.overrides]]
        paths = ["drafts/**"]
        rules = { unknown-metric = "off" }

        [[tool.evalset-lsp.overrides]]
        paths = ["b/*.json"]
        rules = { unknown-metric = "hint" }
    """
    write(tmp_path, {"pyproject.toml": settings})
    assert found(tmp_path, ".", keys=("path", "severity")) == [
        ("a/eval_config.json", "warning"),
        ("b/eval_config.json", "hint"),
    ]


def test_flags_choose_the_agent_the_config_and_the_release(project):
    other = "from google.adk.agents import Agent\nroot_agent = Agent(name='other')\n"
    write(project, {"other/agent.py": other, "other/__init__.py": ""})
    write(
        project,
        {"judged.json": {"criteria": {"tool_parameter_match": 1, "response_match_score": 1}}},
    )
    assert (SET, "unknown-tool") in found(project, SET, "--agent", "other")
    assert found(project, SET, "judged.json", "--config", "judged.json") == []
    assert found(project, "judged.json", "--adk-version", "1.31.1") == [
        ("judged.json", "unknown-metric")
    ]


@pytest.mark.parametrize(
    ("arguments", "settings", "complaint"),
    [
        (["absent.json"], "", "does not exist"),
        ([".", "--adk-version", "new"], "", 'such as "1.31.1"'),
        (["."], "timout = 3", 'Did you mean "timeout"?'),
        (["."], 'rules = { unknown-tools = "off" }', 'Did you mean "unknown-tool"?'),
        (["."], 'rules = { syntax = "loud" }', "error, warning, information, hint or off"),
        (["."], "agent = ", "not valid TOML"),
    ],
)
def test_misuse_exits_with_2(project, arguments, settings, complaint):
    write(project, {"pyproject.toml": f"[tool.evalset-lsp]\n{settings}\n"})
    done = cli(project, "check", *arguments)
    assert done.returncode == 2
    assert complaint in done.stderr


def test_a_named_file_must_be_an_eval_file(tmp_path):
    write(tmp_path, {"package.json": {"name": "x"}})
    assert found(tmp_path, "package.json") == [("package.json", "unknown-format")]
    assert cli(tmp_path, "check", ".").stdout == "No eval files found.\n"


def test_terminal_escapes_stay_text(tmp_path):
    name = "\x1b]0;title\x07\n::error::x"
    write(tmp_path, {"eval_config.json": {"criteria": {name: 1}}})
    for format_ in ("text", "github"):
        output = cli(tmp_path, "check", "--format", format_, ".").stdout
        assert "title" in output
        assert not {"\x1b", "\x07"} & set(output)
        assert "\n::error::" not in output


def test_links_and_special_files_neither_loop_nor_block(project):
    (project / "app/loop").symlink_to(project)
    (project / "gone.evalset.json").symlink_to("nowhere")
    os.mkfifo(project / "pipe.evalset.json")
    assert found(project, ".") == [("pipe.evalset.json", "unreadable")]


def test_checking_runs_no_project_code_and_loads_no_protocol(project):
    edit(project / "app/agent.py", "root_agent =", "open('ran', 'w')\nroot_agent =")
    command = [sys.executable, "-X", "importtime", "-m", "evalset_lsp", "check", "."]
    imports = subprocess.run(
        command, cwd=project, capture_output=True, text=True, check=True
    ).stderr
    assert "evalset_lsp.formats.adk" in imports
    assert not [name for name in ("pygls", "pydantic", "httpx", "rich") if f" {name}\n" in imports]
    assert not (project / "ran").exists()


def test_the_pre_commit_hook_sees_a_renamed_tool(project):
    (hook,) = yaml.safe_load((REPOSITORY / ".pre-commit-hooks.yaml").read_text())
    arguments = [*shlex.split(hook["entry"])[1:], *hook["args"]]
    assert cli(project, *arguments).returncode == 0
    for name in ("agent", "tools"):
        path = project / f"app/{name}.py"
        path.write_text(path.read_text().replace("book_flight", "reserve"))
    assert cli(project, *arguments).returncode == 1


def test_rule_explains_lists_and_suggests(tmp_path):
    assert "can never match" in cli(tmp_path, "rule", "unknown-tool").stdout
    assert "state-leak" in cli(tmp_path, "rule").stdout
    done = cli(tmp_path, "rule", "unknown-tol")
    assert (done.returncode, 'Did you mean "unknown-tool"?' in done.stderr) == (2, True)


def test_the_page_of_rules_is_current(tmp_path):
    page = (REPOSITORY / "docs/rules.md").read_text()
    assert cli(tmp_path, "rule", "--all").stdout == page, "run `make docs`"
