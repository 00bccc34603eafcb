"""Our CPU time and memory divided by vscode-json-language-server's, interleaved in one run."""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.benchmarks.servers import SET, Server
from tests.benchmarks.sets import generated
from tests.benchmarks.tables import figure, head, row
from tests.support.programs import REPOSITORY, adk_python
from tests.support.projects import copy_example

MEASURES = {
    "Keystroke to diagnostics": "ms",
    "Keystroke and completion": "ms",
    "Start to first diagnostics": "ms",
    "Peak memory": "MB",
}
# Cases, how the file is written, and keystrokes a round.
FILES = {
    "20": (20, {}, 40),
    "200": (200, {}, 30),
    "2,000": (2000, {}, 10),
    "2,000 minified": (2000, {"minified": True}, 10),
    "20, 5 MB image": (20, {"image_bytes": 5_000_000}, 10),
}
PLAIN_SCHEMA = """
import json
from google.adk.evaluation.eval_set import EvalSet
from pydantic.json_schema import GenerateJsonSchema

class Lenient(GenerateJsonSchema):
    def handle_invalid_for_json_schema(self, schema, error_info):
        return {}

print(json.dumps(EvalSet.model_json_schema(by_alias=False, schema_generator=Lenient)))
"""
ROUNDS = 5
SETTLE_SECONDS = 0.5  # so that the work a server puts off is counted too


def cost(server, action, times):
    before = server.cpu_seconds
    for number in range(times):
        action(number)
    time.sleep(SETTLE_SECONDS)
    return (server.cpu_seconds - before) / times * 1000


def session(root, peer_schema, count, keystrokes):
    """Open the file, then type in its middle case: first a sentence, then a key."""
    with Server(root, peer_schema) as server:
        server.open(SET)
        server.diagnose()
        start = server.cpu_seconds * 1000
        middle = server.text(SET).index(f'"case_{count // 2}"')
        in_text = server.after("Find me", middle)
        in_turn = server.after("{", server.text(SET).index('"conversation"', middle))
        in_key = in_turn | {"character": in_turn["character"] + 1}

        def type_and_diagnose(number):
            server.type(in_text, "abcdefghij"[number % 10])
            server.diagnose()

        def type_and_complete(number):
            server.type(in_key, "ir"[number % 2], over=1)
            position = in_key | {"character": in_key["character"] + 1}
            offered = server.ask("completion", SET, position=position)["items"]
            assert any(item["label"] == "rubrics" for item in offered)

        cost(server, type_and_diagnose, 2)
        diagnostics = cost(server, type_and_diagnose, keystrokes)
        server.type(in_turn, '"r",')
        cost(server, type_and_complete, 2)
        completion = cost(server, type_and_complete, keystrokes)
        return diagnostics, completion, start, server.memory("VmHWM")


def compare(root, name, schemas):
    """For each of the peer's schemas, a figure for each measure."""
    count, layout, keystrokes = FILES[name]
    (root / SET).write_text(generated(count, **layout))
    rounds = [
        [session(root, schema, count, keystrokes) for schema in (None, *schemas)]
        for _ in range(ROUNDS)
    ]

    def cell(side, index, unit):
        pairs = [(each[0][index], each[side][index]) for each in rounds]
        # Within a round, since a shared machine's speed drifts between them.
        ratio = statistics.median(ours / theirs for ours, theirs in pairs)
        return figure(*map(statistics.median, zip(*pairs, strict=True)), unit, ratio)

    sides = range(1, len(schemas) + 1)
    return [[cell(side, *each) for each in enumerate(MEASURES.values())] for side in sides]


def main():
    texts = {
        "With ADK's plain schema": subprocess.check_output([adk_python(), "-c", PLAIN_SCHEMA]),
        "With our schema": (REPOSITORY / "schemas/adk/evalset.schema.json").read_text(),
    }
    schemas = [json.loads(text) for text in texts.values()]
    with tempfile.TemporaryDirectory() as folder:
        root = copy_example("adk-travel", Path(folder))
        results = {name: compare(root, name, schemas) for name in sys.argv[1:] or FILES}
    for side, title in enumerate(texts):
        head(f"Cases. {title}", *MEASURES)
        for name, tables in results.items():
            row(name, *tables[side])


if __name__ == "__main__":
    main()
