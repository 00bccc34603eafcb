"""Nothing that users or agents wrote reaches the console as a command, nor does a credential."""

import json
import re
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from evalset_lsp.cli import main
from evalset_lsp.cli.console import guarded
from evalset_lsp.cli.output import emit
from evalset_lsp.formats.uipath.rules.examples import coded_case
from tests.api.harness import eval_set, turn
from tests.formats.agents_cli.running.harness import case
from tests.formats.uipath.harness import coded_project
from tests.support.checking import Checked
from tests.support.programs import corpus
from tests.support.projects import write

OBEYED = re.compile(r"(^|[\r\n])\s*::[a-z]|##\[")
HOSTILE = "a\n::error::x\r \t::stop-commands::y ##[error]z"
KEY = "ghp_" + "k3J9xQ7mZp2LwV8tRb" * 2


def printed(action):
    with CliRunner().isolation() as (out, *_):
        with guarded():
            action()
        print(end="", flush=True)
        return out.getvalue().decode()


@given(st.lists(st.sampled_from([":", "::", "error", "#", "[", " " * 9, "\u3000", "\n", "\r"])))
def test_a_command_is_disarmed_however_it_is_split(pieces):
    assert not OBEYED.search(printed(lambda: [print(each, end="") for each in pieces]))


def test_json_and_xml_still_read_back_as_they_were():
    as_json = printed(lambda: emit(json.dumps(HOSTILE), "json", None))
    as_xml = printed(lambda: emit(f"<a>{HOSTILE}</a>", "junit", None))
    assert not OBEYED.search(f"{as_json}\n{as_xml}")
    assert json.loads(as_json) == HOSTILE
    assert ElementTree.fromstring(as_xml).text == HOSTILE.replace("\r", "\n")


def sets(root, text):
    files = {
        "a.evalset.json": eval_set(one=[turn("one", text)]),
        "tests/eval/datasets/b.json": {"eval_cases": [case("one", text)]},
    }
    write(root, files)
    uipath = coded_project(root / "c", coded_case() | {"inputs": {"ticket": text}})
    return [*(root / each for each in files), uipath]


def test_a_credential_in_any_set_is_reported_without_being_printed_and_can_be_replaced(tmp_path):
    paths = sets(tmp_path, f"Use {KEY} now.")

    text, github = (
        CliRunner().invoke(main, ["check", str(tmp_path), "--format", each]).output
        for each in ("text", "github")
    )

    assert text.count("warning[credential]") == 3
    assert len(re.findall("^::warning .*title=credential::", github, re.M)) == 3
    assert "k3J9" not in text + github
    for path in paths:
        assert ("credential", "warning", KEY) in Checked(path).summary
        Checked(path).save_fix("credential")
        assert "Use <github-token> now." in path.read_text()
        assert "credential" not in Checked(path).codes


@pytest.mark.parametrize(
    "text",
    ["api_key=test-key-8f3k2", "AKIAIOSFODNN7EXAMPLE", "ghp_" + "x" * 36, "password: abc123"],
)
def test_a_made_up_credential_is_not_reported(tmp_path, text):
    assert not any("credential" in Checked(path).codes for path in sets(tmp_path, text))


def test_other_peoples_sets_raise_no_alarm():
    folders = [str(corpus(vendor)) for vendor in ("adk", "agents-cli", "uipath")]
    done = CliRunner().invoke(main, ["check", *folders, "--format", "json"])
    codes = {each["code"] for each in json.loads(done.stdout)}
    assert codes and "credential" not in codes
