"""Runs the travel example through real ADK. Tests share a `Bench`, and so its warm worker."""

import asyncio
import contextlib
import json
import shutil

from evalset_lsp.core.settings import Settings
from evalset_lsp.engine.engine import Engine
from evalset_lsp.formats.adk.running.steps import AdkSteps
from evalset_lsp.formats.adk.versions import AdkVersion
from evalset_lsp.formats.interface.job import RunOptions
from tests.support.jobs import job_of
from tests.support.programs import adk_python
from tests.support.projects import copy_example, write
from tests.support.results import Listener

SET = "tests/eval/evalsets/booking.evalset.json"
CONFIG = "tests/eval/eval_config.json"
CASES = ["search_then_book", "search_from_home", "cancel_booking"]
TRAJECTORY, RESPONSE = "tool_trajectory_avg_score", "response_match_score"
JUDGE = {"judge_model": "scripted-judge", "num_samples": 1}

SCRIPTED_MODELS = r"""
import re

from google.adk.models import BaseLlm, LlmResponse
from google.adk.models.registry import LLMRegistry
from google.genai import types


class Scripted(BaseLlm):
    @classmethod
    def supported_models(cls):
        return ["scripted-.*"]

    async def generate_content_async(self, llm_request, stream=False):
        prompt = "".join(p.text or "" for c in llm_request.contents for p in c.parts)
        part = types.Part(text=self.answer(prompt))
        yield LlmResponse(content=types.Content(role="model", parts=[part]))

    def answer(self, prompt):
        if self.model == "scripted-agent":
            return "Hello there."
        if self.model == "scripted-user":
            return "</finished>" if "I booked" in prompt else "Book it."
        if self.model == "scripted-broken":
            raise RuntimeError("the judge is out of quota")
        if rubrics := dict.fromkeys(re.findall(r"The reply is (?:polite|rhymed)\.", prompt)):
            return "\n\n".join(
                f"Property: {text}\nEvidence: The reply.\nRationale: I read it closely.\n"
                f"Verdict: {'yes' if 'polite' in text else 'no'}"
                for text in rubrics
            )
        return '{"reasoning": "Same meaning.", "is_the_agent_response_valid": "valid"}'


LLMRegistry.register(Scripted)
"""


def rubric_criterion(*qualities, threshold=0.5):
    rubrics = [
        {"rubric_id": quality, "rubric_content": {"text_property": f"The reply is {quality}."}}
        for quality in qualities
    ]
    criterion = {"threshold": threshold, "judge_model_options": JUDGE, "rubrics": rubrics}
    return {"rubric_based_final_response_quality_v1": criterion}


def scores(result):
    return {metric.name: metric.score for metric in result.metrics if metric.requested}


class Bench:
    def __init__(self, parent, version, runner):
        self.version = version
        self.python = adk_python(version, cold=True)
        self.root = parent / "adk-travel"
        self.complete = runner.run
        self.engine = Engine()

    def reset(self):
        """Bring back the example's files, at the same path."""
        shutil.rmtree(self.root, ignore_errors=True)
        self.agent = self.root / "app"
        copy_example("adk-travel", self.root.parent)
        init = (self.agent / "__init__.py").read_text()
        self.write({"app/scripted.py": SCRIPTED_MODELS})
        self.write({"app/__init__.py": "from . import scripted\n" + init})
        return self

    def write(self, files):
        write(self.root, files)

    def edit(self, name, old, new):
        text = (self.root / name).read_text()
        assert old in text
        (self.root / name).write_text(text.replace(old, new))

    def in_cancel_tool(self, *statements):
        """Have the `cancel_booking` tool run `statements` first. Returns the last one's line."""
        path = self.agent / "tools.py"
        lines = path.read_text().splitlines()
        lines[-3:-3] = [f"    {statement}" for statement in statements]
        path.write_text("\n".join(lines) + "\n")
        return len(lines) - 3

    def eval_set(self):
        return json.loads((self.root / SET).read_text())

    def job(self, ids=CASES, *, eval_set=None, config=None, options=None, python=None, **settings):
        python, options = python or self.python, options or RunOptions()
        settings = Settings(python=str(python), **settings)
        steps = AdkSteps(
            file=self.root / SET,
            root=self.root,
            text=json.dumps(eval_set) if eval_set else (self.root / SET).read_text(),
            config_text=None if config is None else json.dumps(config),
            agent=self.agent,
            agent_name=None,
            python=python,
            version=AdkVersion.parse(self.version),
            settings=settings,
            options=options,
            needs_project=True,
        )
        details = {"runner": f"google-adk {self.version}", "counts_calls": not steps.server_url}
        return job_of(
            self.root,
            SET,
            steps,
            ids,
            options=options,
            env_folder=self.agent,
            settings=settings,
            **details,
        )

    def session(self, *ids, timeout=300, **job):
        self.heard = Listener()
        return self.engine.session([self.job(ids or CASES, timeout=timeout, **job)], self.heard)

    def run(self, *ids, **job):
        return self.complete(self.session(*ids, **job).execute())

    def one(self, case_id="cancel_booking", **job):
        run = self.run(case_id, **job)
        assert run.state == "completed", run.error
        return run.cases[0]


@contextlib.contextmanager
def open_bench(parent, version="2.17.1"):
    with asyncio.Runner() as runner:
        bench = Bench(parent, version, runner)
        try:
            yield bench
        finally:
            runner.run(bench.engine.close())
