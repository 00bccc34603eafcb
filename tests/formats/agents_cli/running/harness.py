"""An agents-cli project whose agent asks the stand-in, and the command line on it."""

import json
import os
import subprocess

from tests.api import harness as desk
from tests.support.agents_cli import CONFIG, DATASET
from tests.support.programs import EVALSET_LSP, adk_python, warm_evalset_lsp
from tests.support.projects import write

TOOL = """
if topic == "raises":
    raise KeyError("no such shelf")
found = Path(__file__).with_name("status.txt").read_text()
"""
METRICS = """
metrics_to_run: [Same, rating]
custom_metrics:
  - name: Same
    custom_function: |
      def evaluate(instance):
          reply = instance["response"]["parts"][0]["text"]
          expected = instance["reference"]["response"]["parts"][0]["text"]
          return {"score": float(reply == expected), "explanation": f"It said {reply}"}
  - name: rating
    custom_function_file: rating.py
"""
RATING = """
def evaluate(instance):
    "From 1 to 5."
    return instance.get("rating", 5)
"""


def said(role, text):
    return {"role": role, "parts": [{"text": text}]}


def case(topic, reply=None, **more):
    reference = {"response": said("model", reply or f"{topic} open")}
    return {"eval_case_id": topic, "prompt": said("user", topic), "reference": reference} | more


class Project:
    def __init__(self, root, model, variables, *cases):
        self.root, self.scratch = root / "desk", root / "scratch"
        self.scratch.mkdir()
        self.variables = variables | {"TMPDIR": str(self.scratch)}
        self.write(
            {
                "agents-cli-manifest.yaml": "name: desk\nagent_directory: desk_app\n",
                "desk_app/__init__.py": "from . import agent\n",
                "desk_app/agent.py": desk.AGENT,
                "desk_app/tools.py": desk.tool(TOOL),
                "desk_app/status.txt": "open",
                "desk_app/.env": model.dotenv,
                "tests/eval/rating.py": RATING,
                CONFIG: METRICS,
                DATASET: {"eval_cases": cases},
            }
        )
        self.settings()

    def write(self, files):
        write(self.root, files)

    def settings(self, text="thresholds = { same = 1, rating = 4 }"):
        self.write({"pyproject.toml": f'[tool.evalset-lsp]\npython = "{adk_python()}"\n{text}\n'})

    def cases(self, name=DATASET):
        return json.loads((self.root / name).read_text())["eval_cases"]

    def files(self):
        found = (*self.root.rglob("*"), *self.scratch.rglob("*"))
        return {p for p in found if not {".evalset-lsp", "__pycache__"} & set(p.parts)}

    def start(self, *arguments, program=EVALSET_LSP, **variables):
        environment = os.environ | self.variables | variables
        return subprocess.Popen(
            [program, *arguments],
            cwd=self.root,
            env={name: value for name, value in environment.items() if value is not None},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def cli(self, *arguments, **variables):
        return Ended(self.start(*arguments, program=warm_evalset_lsp(), **variables))

    def json(self, *arguments, **variables):
        return self.cli(*arguments, "--format", "json", **variables)


class Ended:
    def __init__(self, process):
        try:
            self.out, self.err = process.communicate(timeout=300)
        finally:
            process.kill()
        self.code, self.text = process.returncode, self.out + self.err
        print(self.text)
        assert "evalset_lsp/cli" not in self.err and "evalset-lsp failed" not in self.text

    @property
    def run(self):
        return json.loads(self.out)

    @property
    def cases(self):
        return {each["id"]: each for each in self.run["cases"]}

    @property
    def statuses(self):
        return {name: each["status"] for name, each in self.cases.items()}

    def metric(self, case_id, name):
        return next(each for each in self.cases[case_id]["metrics"] if each["name"] == name)
