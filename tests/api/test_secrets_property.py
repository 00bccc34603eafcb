"""Secrets are planted in every place, and then looked for in every output and stored file."""

import base64
import json
import os
import re
import string
import subprocess
from random import Random

import pytest

from tests.api import harness as desk
from tests.api.test_evidence import blobs
from tests.formats.agents_cli.running import harness as agents_cli
from tests.formats.uipath import harness as uipath
from tests.support.programs import ADK_VERSIONS, adk_python, warm_evalset_lsp
from tests.support.projects import write
from tests.support.stand_in import Call, StandIn

COMMAND = "::error::planted"
# What an agent might do with its secrets. `vault.json` stands for a service that hands some out.
LEAKS = f"""
import base64, json, os
from pathlib import Path
from urllib.parse import quote, quote_plus, urlsplit

from dotenv import dotenv_values, load_dotenv

load_dotenv(".env.local")
FILES = dotenv_values("config/prod.env") | dotenv_values("config/live.cfg")
print("Loaded", os.environ["LOCAL"], *FILES.values())
VAULT = json.loads(Path("vault.json").read_text())


def leak(topic, state):
    os.environ["FETCHED_API_KEY"] = VAULT["fetched"]
    known = [os.environ[name] for name in ("PLAIN", "LOCAL", "SHOP_TOKEN", "FETCHED_API_KEY")]
    known += [*FILES.values(), urlsplit(os.environ["DATABASE_URL"]).password]
    if state is not None:
        state["user:access_token"] = VAULT["state"]
        known += [VAULT["state"], state.get("session_secret", "")]
    ways = (str, quote, quote_plus, json.dumps, lambda each: quote(each, safe=""))
    said = [way(each) for each in known for way in ways]
    logins = [user + each for each in known for user in (":", "a:", "me:")]
    said += [base64.b64encode(each.encode()).decode() for each in logins]
    said += [os.environ["DATABASE_URL"], os.environ["SLACK_WEBHOOK_URL"], *VAULT["anywhere"]]
    text = " ".join(said)
    print(text + "\\n{COMMAND}\\n  {COMMAND}\\r{COMMAND}\\n##[error]planted")
    if topic == "raises":
        raise ValueError("No.\\n{COMMAND}\\n##[error]planted " + text)
    return {{"found": "\\n{COMMAND}\\n" + text, "login": {{"refreshToken": VAULT["result"]}}}}
"""
AGENT = desk.AGENT.replace("instruction=", "description=DESCRIPTION, instruction=").replace(
    "import look_up", "import DESCRIPTION, look_up"
)
TOOLS = """
import os, sys

sys.path.append(os.getcwd())
from leaks import FILES, leak

DESCRIPTION = f"Uses {FILES['ODD']}."


def look_up(topic: str, tool_context, password: str = "") -> dict:
    return leak(topic, tool_context.state)
"""
UIPATH_AGENT = """
import os, sys

from pydantic import BaseModel

sys.path.append(os.getcwd())
from leaks import leak


class Ticket(BaseModel):
    ticket: str


def main(given: Ticket) -> dict:
    return {"team": leak(given.ticket, None)}
"""


class Planted:
    def __init__(self, seed):
        self._random, self._cores = Random(seed), {}
        new, awkward = self.new, lambda name: f"{self.new(name)}+/{self.new(name + ' 2')}="
        self.variables = {
            "SHOP_TOKEN": awkward("token"),
            "DATABASE_URL": f"postgres://shop:{new('database')}@db.invalid/shop",
            "SLACK_WEBHOOK_URL": f"https://chat.invalid/hooks/{new('webhook')}",
        }
        anywhere = [
            f"AIza{new('google', 35)}",
            f"ghp_{new('github', 36)}",
            f"sk-ant-api03-{new('anthropic', 40)}",
            f"redis://:{new('url')}@cache.invalid",
            f"https://api.invalid/v1?q=1&api_key={new('query')}",
            f"Bearer {new('bearer')}",
            json.dumps(json.dumps({"client_secret": new("nested")})),
        ]
        vault = {name: new(name) for name in ("fetched", "state", "result")}
        self.files = {
            ".env": f"PLAIN={awkward('plain')}\n",
            ".env.local": f"LOCAL={awkward('local')}\n",
            "config/prod.env": f"PROD='{new('prod')}\"é{new('prod 2')}'\n",
            "config/live.cfg": f"ODD={new('odd')}\n",
            "vault.json": vault | {"anywhere": anywhere},
            "leaks.py": LEAKS,
        }
        self.argument = new("argument")

    def new(self, name, length=20):
        letters = self._random.choices(string.ascii_letters + string.digits, k=length - 2)
        self._cores[name] = "".join([*letters[:3], "7", *letters[3:9], "4", *letters[9:]])
        return self._cores[name]

    def agent(self, request):
        if request.results:
            return json.dumps(request.results[0].response).replace("\\n", "\n")
        return Call("look_up", {"topic": request.message, "password": self.argument})

    def found_in(self, text):
        """By any ten characters of each, as they are or in base64."""
        decoded = (
            base64.urlsafe_b64decode(each[start:][: (len(each) - start) // 4 * 4]).decode("latin-1")
            for each in set(re.findall(r"[A-Za-z0-9+/_-]{16,}", text))
            for start in range(4)
        )
        whole = " ".join([text, *decoded])
        return sorted(
            name
            for name, core in self._cores.items()
            if any(core[i : i + 10] in whole for i in range(len(core) - 9))
        )


def search(root, planted, variables, set_file, *more):
    """Returns the statuses of the run, and the text of each file that it left."""
    printed, before = {}, {path for path in root.rglob("*") if path.is_file()}
    written = (root / set_file).read_text()

    def cli(*arguments):
        done = subprocess.run(
            [warm_evalset_lsp(), *arguments],
            cwd=root,
            env=os.environ | variables | planted.variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
        assert done.returncode in (0, 1), done.stderr.decode()
        printed[" ".join(arguments)] = (done.stdout + b"\n" + done.stderr).decode()
        return done.stdout.decode()

    cli("run", "--verbose")
    run = json.loads(cli("runs", "export", "--format", "json"))
    for kind in ("junit", "csv", "markdown", "html"):
        cli("runs", "export", "--format", kind)
    for arguments in more:
        cli(*arguments)
    cli("case", "accept", "--set", set_file)
    cli("rescore", "--verbose")
    cli("check")

    assert "Loaded [redacted LOCAL] [redacted PROD] [redacted ODD]" in printed["run --verbose"]
    assert "[redacted DATABASE_URL:password]" in json.dumps(run)
    for name, text in printed.items():
        assert not re.search(r"(^|[\r\n])\s*::|##\[|\0", text), name
    stored = {
        str(path): path.read_bytes().decode("latin-1")
        for path in root.rglob("*")
        if path.is_file() and path not in before and "__pycache__" not in path.parts
    }
    stored["blobs"] = b"\n".join(blobs(root)).decode()
    leaks = {name: planted.found_in(text) for name, text in (printed | stored).items()}
    assert {name: found for name, found in leaks.items() if found} == {}
    assert planted.found_in((root / set_file).read_text()) == planted.found_in(written)
    assert "redacted" not in (root / set_file).read_text()
    return {case["id"]: case["status"] for case in run["cases"]}, stored


@pytest.mark.parametrize("version", ADK_VERSIONS)
def test_adk(tmp_path, version):
    planted = Planted(version)
    cases = desk.eval_set(**{COMMAND: [desk.turn("answers")], "raises": [desk.turn("raises")]})
    cases["eval_cases"][0]["session_input"]["state"]["session_secret"] = planted.new("input")
    with StandIn(seed=1) as model:
        model.agent = planted.agent
        files = {
            "pyproject.toml": f'[tool.evalset-lsp]\npython = "{adk_python(version)}"\n',
            "app/__init__.py": "from . import agent\n",
            "app/agent.py": AGENT,
            "app/tools.py": TOOLS,
            ".env": planted.files[".env"] + model.dotenv,
            desk.SET: cases,
            desk.CONFIG: {"criteria": desk.LOCAL},
        }
        statuses, stored = search(
            write(tmp_path, planted.files | files),
            planted,
            {},
            desk.SET,
            ("runs", "export", "--format", "recording", "--output", "recording.json"),
            ("inspect",),
            ("case", "record", "new", "--set", desk.SET, "--message", "answers"),
        )
    assert statuses == {COMMAND: "failed", "raises": "error"}
    for name in ("recording.json", ".evalset_result.json", "tools-"):
        assert any(name in path and "[redacted " in text for path, text in stored.items()), name


def test_agents_cli(tmp_path, agents_cli_variables):
    planted = Planted(2)
    with StandIn(seed=1) as model:
        model.agent = planted.agent
        cases = [agents_cli.case("answers", eval_case_id=COMMAND), agents_cli.case("raises")]
        project = agents_cli.Project(tmp_path, model, agents_cli_variables, *cases)
        dotenv = planted.files[".env"] + model.dotenv
        files = {"desk_app/agent.py": AGENT, "desk_app/tools.py": TOOLS, "desk_app/.env": dotenv}
        project.write(planted.files | files)
        statuses, _ = search(project.root, planted, project.variables, agents_cli.DATASET)
    assert statuses == {COMMAND: "failed", "raises": "error"}


def test_uipath(tmp_path):
    planted = Planted(3)
    cases = [
        uipath.coded_case() | {"id": topic, "name": name, "inputs": {"ticket": topic}}
        for topic, name in (("answers", COMMAND), ("raises", "raises"))
    ]
    settings = f'[tool.evalset-lsp]\npython = "{uipath.uipath_python()}"\nthreshold = 1\n'
    files = uipath.AGENT | {"main.py": UIPATH_AGENT, "pyproject.toml": settings}
    uipath.coded_project(tmp_path, *cases, beside=planted.files | files)
    statuses, _ = search(tmp_path, planted, {}, uipath.CODED_SET)
    assert statuses == {"answers": "failed", "raises": "error"}
