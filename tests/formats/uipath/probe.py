"""Asks the real UiPath many questions in one process. Runs in the interpreter that has it.

Reads a JSON list of probes from stdin, and writes a list of answers to the file named.
"""

import asyncio
import json
import os
import sys
import tempfile
from pathlib import Path

from uipath._cli import cli
from uipath.eval.evaluators.evaluator_factory import EvaluatorFactory
from uipath.eval.helpers import EvalHelpers

AGENT_MODEL = "gpt-4.1"  # what `same-as-agent` stands for


def load(path):
    """A set with its evaluators, or one evaluator."""
    if Path(path).parent.name == "evaluators":
        EvaluatorFactory.create_evaluator(json.loads(Path(path).read_text()), None, AGENT_MODEL)
    else:
        eval_set, _ = EvalHelpers.load_eval_set(path)
        asyncio.run(EvalHelpers.load_evaluators(path, eval_set, AGENT_MODEL))


def refusal(path, *, alone=False):
    try:
        EvalHelpers.load_eval_set(path) if alone else load(path)
    except Exception as error:
        return f"{type(error).__name__}: {error}"
    return None


def run(root, path):
    """`uipath eval`, in a fork so that the imports are paid for once."""
    with tempfile.TemporaryDirectory() as folder:
        results, printed = Path(folder, "results.json"), Path(folder, "printed.txt")
        if not (child := os.fork()):
            exit_code = 70
            try:
                os.chdir(root)
                for stream in (1, 2):
                    os.dup2(os.open(printed, os.O_WRONLY | os.O_CREAT | os.O_APPEND), stream)
                cli(["eval", "main", path, "--no-report", "--verbose", "--output-file", results])
            except SystemExit as stop:
                exit_code = stop.code
            finally:
                sys.stdout.flush()
                os._exit(exit_code)
        exit_code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        cases = json.loads(results.read_text()).get("evaluationSetResults")
        return {"exit_code": exit_code, "printed": printed.read_text(), "cases": cases}


if __name__ == "__main__":
    cli.get_command(None, "eval")
    questions = {"refusal": refusal, "run": run}
    answers = [questions[name](**arguments) for name, arguments in json.load(sys.stdin)]
    Path(sys.argv[1]).write_text(json.dumps(answers))
