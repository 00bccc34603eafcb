"""Answers with the real loaders of agents-cli, and none of our code. It runs in its interpreter.

Each line of input is a file's path. Each line of output says why it is refused, if it is, and
which of its cases `generate` would drop.
"""

import contextlib
import io
import json
import sys

from google.agents.cli.eval import cmd_generate, eval_utils


class LoadedError(Exception):
    """Raised in place of running the agent."""


def loaded(*, eval_cases, **_):
    raise LoadedError(eval_cases)


def is_dropped(case):
    try:
        cmd_generate.split_case_history(case)
    except ValueError:
        return True
    return False


def dataset(path):
    options = ["--dataset", path, "--url", "http://127.0.0.1:1"]
    try:
        cmd_generate.cmd_generate.main(options, standalone_mode=False)
    except LoadedError as end:
        return [index for index, case in enumerate(end.args[0]) if is_dropped(case)]


def config(path):
    for metric in eval_utils.prepare_eval_metrics(path, None)[0]:
        # The SDK would look for any other name in a bucket of Google's.
        if not hasattr(metric, "name") and not eval_utils._resolve_predefined_metric_name(metric):
            raise LookupError(metric)
    return []


cmd_generate._dispatch_cases = loaded
cmd_generate._resolve_agents_metadata = lambda *_: ("agent", {})
cmd_generate.build_remote_headers = lambda *_: {}
for line in sys.stdin:
    path = line.strip()
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            answer = None, (config if "eval_config" in path else dataset)(path)
    except Exception as error:
        answer = repr(error), []
    print(json.dumps(answer), flush=True)
