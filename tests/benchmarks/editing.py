"""Our CPU time and memory divided by vscode-json-language-server's, interleaved in one run."""

import statistics
import sys
import tempfile
import time
from pathlib import Path

from tests.benchmarks.servers import SET, Server
from tests.benchmarks.sets import generated
from tests.support.projects import copy_example

MEASURES = (
    "keystroke to diagnostics",
    "keystroke and completion",
    "start to first diagnostics",
    "peak memory",
)
# Cases, how the file is written, keystrokes a round, and the target of each measure.
FILES = {
    "20": (20, {}, 40, (0.5, 0.75, 2.0, 0.9)),
    "200": (200, {}, 30, (0.1, 0.15, 1.5, 0.7)),
    "2,000": (2000, {}, 10, (0.03, 0.05, 1.0, 0.4)),
    "20,000": (20_000, {}, 2, None),
    "2,000 minified": (2000, {"minified": True}, 10, None),
    "20, 5 MB image": (20, {"image_bytes": 5_000_000}, 10, (1, 1, 1, 1)),
}
ROUNDS = 5
SETTLE_SECONDS = 0.5  # so that the work a server puts off is counted too


def cost(server, action, times):
    before = server.cpu_seconds
    for number in range(times):
        action(number)
    time.sleep(SETTLE_SECONDS)
    return (server.cpu_seconds - before) / times * 1000


def session(root, is_peer, count, keystrokes):
    """Open the file, then type in its middle case: first a sentence, then a key."""
    with Server(root, is_peer) as server:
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


def compare(root, name):
    count, layout, keystrokes, targets = FILES[name]
    (root / SET).write_text(generated(count, **layout))
    rounds = [
        [session(root, is_peer, count, keystrokes) for is_peer in (False, True)]
        for _ in range(ROUNDS if count < 10_000 else 1)
    ]
    print(f"\nCases: {name}; {(root / SET).stat().st_size / 1e6:.2f} MB")
    for index, measure in enumerate(MEASURES):
        ours, theirs = (statistics.median(each[side][index] for each in rounds) for side in (0, 1))
        # Within a round, since a shared machine's speed drifts between them.
        ratio = statistics.median(each[0][index] / each[1][index] for each in rounds)
        unit = "MB" if measure == "peak memory" else "ms"
        line = f"  {measure:<28}{ours:9.1f} /{theirs:9.1f} {unit}, ratio {ratio:.3f}"
        if targets:
            line += f"  target {targets[index]}" + " MISSED" * (ratio > targets[index])
        print(line, flush=True)


def main():
    with tempfile.TemporaryDirectory() as folder:
        root = copy_example("adk-travel", Path(folder))
        for name in sys.argv[1:] or FILES:
            compare(root, name)


if __name__ == "__main__":
    main()
