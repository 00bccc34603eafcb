"""The travel example on the stand-in, in an editor whose one worker serves a whole module."""

import itertools
import json
import subprocess
from contextlib import contextmanager

import psutil

from tests.support.lsp import Client
from tests.support.programs import adk_python, warm_evalset_lsp
from tests.support.projects import write
from tests.support.stand_in import (
    JUDGED_CRITERIA,
    MODEL,
    StandIn,
    judged_suite,
    travel_agent,
    travel_project,
)

LOCAL = {"tool_trajectory_avg_score": 1.0, "response_match_score": 0.8}
MATCH = LOCAL | {"final_response_match_v2": JUDGED_CRITERIA["final_response_match_v2"]}
SEARCH, BOOK, TWO_TURNS = "london_search", "london_book", "london_search_then_book"
HOUSE = "Villa Serenissima"  # a value in `.env`
IMPORTS = f"""\
import asyncio, datetime, os, subprocess, sys, time, uuid
from google.adk.agents import Agent, ParallelAgent, SequentialAgent
from google.adk.tools import AgentTool, FunctionTool
MODEL = {MODEL!r}
"""


def spoken(name, message, reply="Done."):
    turn = {
        "user_content": {"role": "user", "parts": [{"text": message}]},
        "final_response": {"role": "model", "parts": [{"text": reply}]},
    }
    return {"eval_id": name, "conversation": [turn]}


def statuses(run):
    return [case["status"] for case in run["cases"]]


def calls(usage):
    return sum(spend["calls"] for spend in usage.values())


class Desk:
    def __init__(self, root, model, client, version):
        self.root, self.model, self.client, self.version = root, model, client, version
        self.python = adk_python(version)
        self._cases = json.loads(judged_suite(root).read_text())["eval_cases"]
        self._sources = {
            name: (root / name).read_text() for name in ("app/agent.py", "app/tools.py")
        }
        self._numbers = itertools.count()

    def reset(self):
        for uri in list(self.client.texts):
            self.client.close(uri.removeprefix(self.root.as_uri() + "/"))
        self.model.behave()
        self.model.agent, self.model.judge = travel_agent, None
        self.model.reset()
        self.client.received.clear()
        write(self.root, self._sources)
        return self

    def case(self, name):
        return json.loads(json.dumps(next(c for c in self._cases if c["eval_id"] == name)))

    def agent(self, source):
        write(self.root, {"app/agent.py": IMPORTS + source})

    def open(self, *cases, criteria=LOCAL, legacy=None, **config):
        """A new set in a folder of its own, with its config."""
        folder = f"tests/set_{next(self._numbers)}"
        listed = [self.case(each) if isinstance(each, str) else each for each in cases]
        self.set, self.config = f"{folder}/a.test.json", f"{folder}/test_config.json"
        files = {
            self.set: legacy or {"eval_set_id": folder[6:], "eval_cases": listed},
            self.config: {"criteria": criteria, **config},
        }
        write(self.root, {name: json.dumps(each, indent=1) for name, each in files.items()})
        self.client.open(self.config)
        self.uri = self.client.uri(self.client.open(self.set))

    def edit(self, name, old, new):
        path = self.root / name
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))

    def do(self, name, **arguments):
        """Afterwards the stand-in's books hold this command alone."""
        self.model.reset()
        return self.client.command(name, uri=self.uri, **arguments)

    def start(self, name, **arguments):
        argument = {"uri": self.uri, **arguments}
        return self.client.start(
            "workspace/executeCommand", command=f"evalset.{name}", arguments=[argument]
        )

    def label(self, until=lambda label: True):
        """The first case's inline score, once it satisfies `until`."""
        seen = []

        def shown():
            seen.append(self.client.hints(self.set)[1])
            return until(seen[-1])

        try:
            self.client.wait_until(shown, 15)
        except AssertionError:
            raise AssertionError(f"The label stays {seen[-1]!r}") from None
        return seen[-1]

    def lens(self, start):
        titles = (each["title"] for each in self.client.lenses(self.set))
        return next((title for title in titles if title.startswith(start)), None)

    @property
    def output(self):
        return "".join(each["text"] for each in self.client.sent("evalset/output"))

    @property
    def processes(self):
        return {each.pid for each in psutil.Process(self.client.process.pid).children(True)}

    def shell(self, *arguments, cwd=None):
        self.model.reset()
        return subprocess.run(
            [warm_evalset_lsp(), *map(str, arguments)],
            cwd=cwd or self.root,
            capture_output=True,
            text=True,
        )


@contextmanager
def open_desk(folder, version="2.17.1", cold=False, **settings):
    with StandIn(seed=1) as model:
        root = travel_project(folder, model)
        write(root, {"app/.env": f"{model.dotenv}HOUSE={HOUSE}\n"})
        settings["python"] = adk_python(version, cold)
        with Client(root, settings, {"experimental": {"evalset": True}}, cold=True) as client:
            yield Desk(root, model, client, version)
