"""Stands in for `uip agent eval run`, as far as UiPath documents it.

It replays `script.json` beside itself: for each subcommand, a list of replies, of which the last
repeats. Like the real program, it refuses a command line that the reference does not describe.
"""

import argparse
import json
import sys
import time
from pathlib import Path

HERE = Path(sys.argv[0]).parent


def parser():
    top = argparse.ArgumentParser(allow_abbrev=False)
    for word in ("agent", "eval", "run"):
        top.add_argument(word, choices=[word])
    actions = top.add_subparsers(dest="action", required=True)
    for name in ("start", "status", "results", "list", "compare"):
        action = actions.add_parser(name, allow_abbrev=False)
        action.add_argument("--set", required=True)
        action.add_argument("--output", choices=["json"], required=True)
        for flag in ("--path", "--log-level", "--log-file"):
            action.add_argument(flag)
        if name in ("status", "results", "compare"):
            action.add_argument("id")
        if name == "start":
            action.add_argument("--solution-id")
        if name == "results":
            action.add_argument("--only-failed", action="store_true")
            action.add_argument("--verbose", action="store_true")
        if name == "compare":
            action.add_argument("--compare-to", required=True)
    return top


try:
    call = {key: value for key, value in vars(parser().parse_args()).items() if value}
except SystemExit:
    print(json.dumps({"Result": "ValidationError", "Message": f"Bad arguments: {sys.argv}"}))
    sys.exit(3)
key = "only-failed" if "only_failed" in call else call["action"]
with (HERE / "calls.jsonl").open("a+") as log:
    log.seek(0)
    earlier = sum(json.loads(line)["key"] == key for line in log)
    print(json.dumps(call | {"key": key}), file=log)
replies = json.loads((HERE / "script.json").read_text())[key]
reply = replies[min(earlier, len(replies) - 1)]
time.sleep(reply.get("sleep", 0))
sys.stdout.buffer.write(reply.get("stdout", "").encode())
sys.stderr.buffer.write(reply.get("stderr", "").encode())
sys.exit(reply.get("exit", 0))
