"""A real environment, whose Python starts with a runner, or evalset-lsp, already imported.

Importing takes longer than most tests do. So `serve.py` imports once, and `bin/python` is
`call.py`, which has a fork of that process carry out its command line. The fork is not the
caller's child, gets no signal but its death, and imported before it saw the test's folder and
variables. A test of starting, ending or importing therefore uses the cold program.
"""

import shlex
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

_HERE = Path(__file__).parent
# Without its path, or a run would take the frames at the bottom of its stack for the user's code.
_SERVE = f"exec(compile(open({str(_HERE / 'serve.py')!r}).read(), '<warm>', 'exec'))"
# What takes the time. `uipath._cli` is left out, because it loads the project's `.env`.
_IMPORTS = {
    "adk": (
        "google.adk.agents.llm_agent",
        "google.adk.cli.cli_tools_click",
        "google.adk.cli.fast_api",
        "google.adk.evaluation.agent_evaluator",
        "google.adk.evaluation.local_eval_service",
        "google.adk.flows.llm_flows.auto_flow",
        "google.adk.models.google_llm",
        "google.adk.workflow._workflow",
        "httpcore",
        "uvicorn",
    ),
    "uipath": ("uipath.eval.runtime", "uipath.functions", "uipath.platform.chat", "uipath.tracing"),
    "agents-cli": (
        "agentplatform._genai.evals",
        "google.agents.cli.eval.cmd_generate",
        "google.agents.cli.eval.cmd_grade",
        "google.agents.cli.extension._loader",
        "google.agents.cli.main",
        "httpcore",
    ),
    "evalset-lsp": (
        *(f"evalset_lsp.cli.{name}" for name in ("check", "doctor", "record", "run", "runs")),
        *(f"evalset_lsp.formats.{name}.format" for name in ("adk", "agents_cli", "uipath")),
        "evalset_lsp.lsp.main",
        "httpx",
    ),
}


@contextmanager
def warm_copy(program, real, folder, variables):
    """Makes `folder` a warm copy of the environment `real`, which imports on its first call."""
    python, address = real / "bin/python", folder / "socket"
    (folder / "bin").mkdir()
    for name in ("lib", "pyvenv.cfg"):
        (folder / name).symlink_to(real / name)
    for name, script in {"python": [], program: [real / "bin" / program]}.items():
        words = shlex.join(map(str, [python, "-I", "-S", _HERE / "call.py", address, *script]))
        (folder / "bin" / name).write_text(f'#!/bin/sh\nexec {words} "$@"\n')
        (folder / "bin" / name).chmod(0o755)
    with (
        socket.create_server(str(address), family=socket.AF_UNIX) as listener,
        (folder / "log").open("w") as log,
    ):
        server = subprocess.Popen(
            [python, "-P", "-u", "-c", _SERVE, str(listener.fileno()), *_IMPORTS[program]],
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
