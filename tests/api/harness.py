"""A small project on the stand-in, which tests run again and again in one warm worker."""

import asyncio
import json
import shutil
import textwrap

from evalset_lsp.analysis.workspace import Workspace
from evalset_lsp.api.mutating import fix_on_disk
from evalset_lsp.core.configuration import parse_layer
from evalset_lsp.engine import mutation
from evalset_lsp.engine.engine import Engine
from evalset_lsp.engine.latest import Results
from evalset_lsp.engine.planning import Selection, plan
from tests.support.programs import adk_python
from tests.support.projects import write
from tests.support.stand_in import MODEL, Call

SET = "evals/desk.evalset.json"
CONFIG = "evals/test_config.json"
LOCAL = {"tool_trajectory_avg_score": 1.0, "response_match_score": 1.0}
# What may differ between two shells, an editor and a CI job.
_SHELLS_OWN = """
PWD OLDPWD SHLVL _ TERM TERM_PROGRAM COLORTERM COLUMNS NO_COLOR LANG LC_ALL USER EDITOR VSCODE_PID
ELECTRON_RUN_AS_NODE SSH_AUTH_SOCK XDG_CACHE_HOME VIRTUAL_ENV PYTHONUNBUFFERED CI GITHUB_RUN_ID
CI_JOB_ID no_proxy SOME_TERMINALS_OWN
"""
OTHER_SHELL = dict.fromkeys(_SHELLS_OWN.split(), "7")
AGENT = f"""
from google.adk.agents import Agent

from .tools import look_up

root_agent = Agent(name="desk", model="{MODEL}", instruction="Answer.", tools=[look_up])
"""


def desk_agent(request):
    """Looks the message up, and says what it found."""
    if request.results:
        return f"{request.message} {request.results[0].response['found']}"
    return Call("look_up", {"topic": request.message})


def tool(body):
    head = "import glob, importlib.resources, os, sqlite3, subprocess, sys, tempfile, time\n"
    head += "from pathlib import Path\n\ndef look_up(topic: str) -> dict:\n    found = 'open'\n"
    return head + textwrap.indent(textwrap.dedent(body), "    ") + "\n    return {'found': found}\n"


def turn(topic, found="open"):
    return {
        "invocation_id": topic,
        "user_content": {"role": "user", "parts": [{"text": topic}]},
        "intermediate_data": {"tool_uses": [{"name": "look_up", "args": {"topic": topic}}]},
        "final_response": {"role": "model", "parts": [{"text": f"{topic} {found}"}]},
    }


def eval_set(**cases):
    session = {"app_name": "app", "user_id": "visitor", "state": {}}
    listed = [{"eval_id": k, "conversation": v, "session_input": session} for k, v in cases.items()]
    return {"eval_set_id": "desk", "eval_cases": listed}


def judged(*rubric_ids):
    criterion = {"threshold": 0.8, "judge_model_options": {"judge_model": MODEL, "num_samples": 1}}
    rubrics = [
        {"rubric_id": each, "rubric_content": {"text_property": f'It never says "{each}".'}}
        for each in rubric_ids
    ]
    return criterion | ({"rubrics": rubrics} if rubrics else {})


def opened(root, name=SET, **settings):
    """The file, and results that know only what the history holds."""
    layer = parse_layer(settings, root, "Test")
    assert not layer.complaints
    workspace = Workspace(lambda path: (layer,), fail)
    return workspace.open(root / name), Results(fail, workspace)


def fail(message):
    raise AssertionError(message)


class Desk:
    def __init__(self, root, model, version="2.17.1", cold=False):
        self.root, self.model, self.python = root, model, str(adk_python(version, cold))
        self.loop, self.engine = asyncio.Runner(), Engine()

    def close(self):
        self.loop.run(self.engine.close())
        self.loop.close()

    def reset(self):
        """The folder itself stays, since the worker is in it."""
        for path in self.root.iterdir():
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        self.model.behave()
        self.model.reset()
        self.model.agent, self.model.judge = desk_agent, None
        self.settings = {"python": self.python}
        self.write(
            {
                "pyproject.toml": "",
                "app/__init__.py": "from . import agent\n",
                "app/agent.py": AGENT,
                "app/tools.py": tool(""),
                "app/.env": self.model.dotenv,
                SET: eval_set(shop=[turn("shop")]),
                CONFIG: {"criteria": LOCAL},
            }
        )
        self.restart()
        return self

    def write(self, files):
        write(self.root, files)

    def read(self, name):
        return json.loads((self.root / name).read_text())

    def restart(self):
        """Forgets all but the history and the warm worker."""
        layers = lambda path: (parse_layer(self.settings, self.root, "Test"),)  # noqa: E731
        self.workspace = Workspace(layers, fail)
        self.engine.results = Results(fail, self.workspace)

    def file(self, name=SET):
        self.workspace.files.refresh(changed=True)
        return self.workspace.open(self.root / name)

    def session(self, **selection):
        file = self.file()
        jobs = plan(self.engine.results, [file], Selection(**selection))
        return self.engine.session(jobs)

    def run(self, **selection):
        run = self.loop.run(self.engine.execute(self.session(**selection)))
        assert run.state != "failed", run.error
        return run

    def mutate(self, *, judge=False, fix=False):
        async def agree(cost):
            self.costs.append(cost)
            return True

        self.costs, files = [], [self.file()]
        found = self.loop.run(
            mutation.mutate(self.engine, files, Selection(), None, agree if judge else None)
        )
        if fix:
            list(fix_on_disk(found, files, lambda: self.workspace))
        return found.report

    def latest_results(self, name=SET):
        return {s.result.id: s for s in self.engine.results.of(self.file(name)).values()}

    def changes(self):
        """Of the first case, on which this program and a new one must agree."""
        file, results = opened(self.root, **self.settings)
        changes = next(iter(self.latest_results().values())).changes
        assert results.of(file)[0].changes == changes
        return list(changes)

    def run_green(self):
        run = self.run()
        assert [(c.status, c.error) for c in run.cases] == [("passed", None)] * run.total_cases
        assert self.changes() == []
        return run
