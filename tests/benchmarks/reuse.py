"""The model calls of `run --outdated` after an edit to the agent, beside those of `adk eval`.

Run from the repository as `python -m tests.benchmarks.reuse`.
"""

import json
import subprocess
import tempfile
from pathlib import Path

from tests.benchmarks.tables import head, row
from tests.formats.adk.running.desk import calls
from tests.support.programs import EVALSET_LSP, adk_python
from tests.support.projects import write
from tests.support.stand_in import StandIn, shop

EDITS = {
    "A comment": ("app/tools.py", shop.TOOLS + "# Both are read-only.\n"),
    "A refactoring": ("app/tools.py", shop.REFACTORED_TOOLS),
    "One tool's result": ("app/tools.py", shop.REFACTORED_TOOLS.replace("30 days", "14 days")),
    "One sub-agent's prompt": ("app/agent.py", shop.AGENT.replace("Track", "Find")),
    "The root agent's prompt": (
        "app/agent.py",
        shop.AGENT.replace("Track", "Find").replace("Greet", "Welcome"),
    ),
}


def paid(model, root, *command):
    model.reset()
    done = subprocess.run(command, cwd=root, stdin=subprocess.DEVNULL, capture_output=True)
    assert done.returncode in (0, 1), done.stderr
    return calls(model.usage), done.stdout


def main():
    python = adk_python(cold=True)
    adk = [python.with_name("adk"), "eval", "app", shop.SET, "--config_file_path", shop.CONFIG]
    with StandIn(shop.shop_agent) as model, tempfile.TemporaryDirectory() as folder:
        setting = f"[tool.evalset-lsp]\npython = {json.dumps(str(python))}\n"
        root = write(Path(folder), {"pyproject.toml": setting, "app/.env": model.dotenv})
        write(root, shop.shop_files())
        paid(model, root, EVALSET_LSP, "run")
        head("Edit", "Our model calls", "By role", "`adk eval`'s", "Cases that pass")
        for name, (file, text) in EDITS.items():
            write(root, {file: text})
            ours, output = paid(model, root, EVALSET_LSP, "run", "--outdated", "--format", "json")
            by_role = ", ".join(f"{k} {v['calls']}" for k, v in model.usage.items() if v["calls"])
            passed = sum(case["status"] == "passed" for case in json.loads(output)["cases"])
            row(name, str(ours), by_role, str(paid(model, root, *adk)[0]), str(passed))


if __name__ == "__main__":
    main()
