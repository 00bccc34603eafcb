"""A runner's real environment, whose Python starts with the runner already imported.

Importing ADK or agents-cli takes longer than most tests do. So `serve.py` imports it once, and
`bin/python` is `call.py`, which has a fork of that process carry out its command line. The fork is
not the caller's child, and imported the runner before it saw the test's folder and variables. A
test of starting, ending or importing therefore asks for `cold=True`.
"""

import shlex
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

_HERE = Path(__file__).parent
# What takes the time. `uipath._cli` is left out, because it loads the project's `.env`.
_IMPORTS = {
    "adk": (
        "google.adk.agents.llm_agent",
        "google.adk.cli.cli_tools_click",
        "google.adk.cli.fast_api",
        "google.adk.evaluation.agent_evaluator",
        "google.adk.evaluation.local_eval_service",
        "google.adk.models.google_llm",
        "google.adk.workflow._workflow",
    ),
    "uipath": ("uipath.eval.runtime", "uipath.functions", "uipath.platform.chat", "uipath.tracing"),
    "agents-cli": (
        "agentplatform._genai.evals",
        "google.agents.cli.eval.cmd_generate",
        "google.agents.cli.eval.cmd_grade",
        "google.agents.cli.main",
    ),
}


@contextmanager
def warm_copy(real, folder, variables):
    """Makes `folder` a warm copy of the environment `real`, which imports on its first call."""
    runner = next(name for name in _IMPORTS if real.name.startswith(name))
    python, address = real / "bin/python", folder / "socket"
    (folder / "bin").mkdir()
    for name in ("lib", "pyvenv.cfg"):
        (folder / name).symlink_to(real / name)
    for name, script in {"python": [], runner: [real / "bin" / runner]}.items():
        words = shlex.join(map(str, [python, "-I", "-S", _HERE / "call.py", address, *script]))
        (folder / "bin" / name).write_text(f'#!/bin/sh\nexec {words} "$@"\n')
        (folder / "bin" / name).chmod(0o755)
    with (
        socket.create_server(str(address), family=socket.AF_UNIX) as listener,
        (folder / "log").open("w") as log,
    ):
        server = subprocess.Popen(
            [python, "-P", "-u", _HERE / "serve.py", str(listener.fileno()), *_IMPORTS[runner]],
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            pass_fds=[listener.fileno()],
            env=variables,
            cwd=folder,
            start_new_session=True,
        )
    with server:
        try:
            yield folder
        finally:
            server.kill()
