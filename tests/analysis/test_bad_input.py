"""Files as people really save them, and projects that are broken."""

import codecs
import json
import resource
import subprocess

import pytest

from evalset_lsp.analysis.checking import check
from evalset_lsp.formats.adk.files import evalset
from tests.support.checking import Checked, workspace
from tests.support.programs import EVALSET_LSP, EXAMPLES
from tests.support.projects import copy_example, write
from tests.support.strategies import LAYOUTS

SET = "tests/eval/evalsets/booking.evalset.json"
MISTAKES = json.loads((EXAMPLES / "adk-mistakes/booking.evalset.json").read_text())
MISTAKES["name"] = "Réservé"
CLEAN = json.dumps(MISTAKES, indent=2, ensure_ascii=False)


@pytest.fixture
def project(tmp_path):
    return copy_example("adk-travel", tmp_path / "Mes évaluations (copie)")


def meaning(project, content):
    write(project, {SET: content})
    return [
        (each.finding.message, each.base + each.finding.path)
        for each in Checked(project / SET).diagnostics
    ]


@pytest.mark.parametrize(
    "text",
    [
        *(layout(MISTAKES) for layout in LAYOUTS.values()),
        CLEAN.replace("\n", "\r"),
        f"\n\n{CLEAN}\n\n\n",
        CLEAN.replace("eval_id", "eval\\u005fid").replace("/", "\\/"),
    ],
    ids=[*LAYOUTS, "CR", "blank lines", "escaped keys"],
)
def test_an_ordinary_way_of_saving_changes_nothing(project, text):
    expected = meaning(project, CLEAN.encode())
    assert len(expected) > 3
    assert meaning(project, text.encode()) == expected


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (codecs.BOM_UTF8 + CLEAN.encode(), "byte order mark"),
        (CLEAN.encode("cp1252"), "not UTF-8"),
        (f"// Checked by the team\n{CLEAN}".encode(), "no comments"),
        (CLEAN.replace('"app"', "'app'").encode(), "single quotes"),
        (CLEAN.replace('"app"', "“app”").encode(), "curly quotes"),
        (CLEAN.replace('"name": "R', '"description": None, "name": "R').encode(), "None as null"),
        (CLEAN.replace(': "app"', ':\u00a0"app"').encode(), "U+00A0"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_what_the_runner_refuses_adds_one_finding_that_names_the_cause(project, content, cause):
    expected = meaning(project, CLEAN.encode())
    found = meaning(project, content)
    ((message, _),) = [each for each in found if each not in expected]
    assert cause in message
    assert len(found) == len(expected) + 1


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_a_wide_encoding_is_one_finding(project, encoding):
    ((message, _),) = meaning(project, CLEAN.encode(encoding))
    assert "Save it as UTF-8" in message


def in_args(value):
    return CLEAN.replace('"JFK"', value).encode()


def cap_memory():
    resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))


@pytest.mark.parametrize(
    "content",
    [
        b"[" * 1_000_000,
        in_args("[" * 200 + "]" * 200),
        in_args('{"a":' * 100_000 + "1" + "}" * 100_000),
        None,
    ],
    ids=["unclosed", "deep", "deeper", "huge"],
)
def test_past_a_limit_there_is_a_finding(project, content):
    with (project / SET).open("wb") as file:
        file.write(content) if content else file.truncate(4 << 30)
    command = [EVALSET_LSP, "check", "--format", "json", project]
    done = subprocess.run(command, capture_output=True, preexec_fn=cap_memory)
    assert (done.returncode, done.stderr) == (1, b"")
    assert "limit" in [each["code"] for each in json.loads(done.stdout)]


@pytest.mark.parametrize(
    "tools",
    [
        "def search_flights(:",
        "from .agent import *\nfrom .tools import search_flights, book_flight, cancel_booking",
        "def f():\n    return f()\nsearch_flights = book_flight = cancel_booking = f()",
        "search_flights = " + "(" * 5000 + ")" * 5000,
        b"\x00\xff\xfe",
    ],
    ids=["syntax", "cycle", "recursion", "depth", "binary"],
)
def test_python_that_cannot_be_read_raises_no_alarm(project, tools):
    write(project, {"app/tools.py": tools})
    assert [
        each for each in Checked(project / SET).findings if each.severity != "information"
    ] == []


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"app/tools.py": "def search_flights(:"}, '"tools.py" is not valid Python'),
        ({"app/agent.py": "import kit\nroot_agent = kit.build()"}, "cannot be made out"),
    ],
)
def test_an_unchecked_agent_is_not_passed_over_in_silence(project, files, cause):
    (finding,) = Checked(write(project, files) / SET).findings
    assert (finding.code, cause in finding.message) == ("agent-not-found", True)


def test_a_failing_rule_does_not_silence_the_others(project, monkeypatch):
    def faulty(view, project):
        raise KeyError("oops")

    expected = set(Checked(project / SET, CLEAN).codes)
    monkeypatch.setattr(evalset, "CASE_CHECKS", (faulty, *evalset.CASE_CHECKS))
    found = check(workspace(project).open(project / SET, CLEAN))
    assert {each.finding.code for each in found} == expected | {"internal-error"}
