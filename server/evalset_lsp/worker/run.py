"""One run, in a process that has imported ADK but none of the user's code."""

import asyncio
import importlib.machinery
import logging
import os
import sys
import traceback
from pathlib import Path
from typing import Any

from . import saving
from .errors import RefusedError, describe, is_users_code
from .evaluation import Evaluation, NoteTaker
from .inputs import load_agent, load_config, load_eval_set
from .protocol import Channel, Request
from .redaction import Redactor


def run(request: Request, channel: Channel) -> None:
    try:
        _enter_project(request)
        _evaluate(request, channel)
    except RefusedError as error:
        channel.send("refused", text=str(error))


def _enter_project(request: Request) -> None:
    os.chdir(request.root)
    sys.path[:0] = _import_roots(Path(request.root), Path(request.agent))
    importlib.invalidate_caches()
    _distrust_users_bytecode()
    if numpy_random := sys.modules.get("numpy.random"):
        numpy_random.seed()  # or every fork would draw the same numbers
    adk_logger = logging.getLogger("google_adk")
    for handler in (NoteTaker(), logging.StreamHandler()):
        handler.setLevel(logging.WARNING)
        handler.setFormatter(logging.Formatter("%(levelname)s: %(message)s"))
        adk_logger.addHandler(handler)


def _import_roots(root: Path, agent: Path) -> list[str]:
    """Enough to import a project that is not installed, whose agent may lie deep in a package."""
    above_packages = next(
        (each for each in agent.parents if not (each / "__init__.py").exists()), root
    )
    folders = dict.fromkeys([root, agent.parent, above_packages, root / "src"])
    return [str(folder) for folder in folders if folder.is_dir()]


def _distrust_users_bytecode() -> None:
    """A `.pyc` records whole seconds and a size, so it hides a quick edit of equal length."""
    loader = importlib.machinery.SourceFileLoader
    stats = loader.path_stats

    def path_stats(self: Any, path: str) -> Any:
        if is_users_code(path):
            raise OSError  # a loader's way to say that bytecode is neither read nor written
        return stats(self, path)

    loader.path_stats = path_stats  # type: ignore[method-assign]


def _evaluate(request: Request, channel: Channel) -> None:
    def notice(text: str) -> None:
        channel.send("notice", text=text)

    agent = Path(request.agent)
    eval_set = load_eval_set(request.text, Path(request.file).stem)
    config = load_config(request.config_text)
    if request.debug_port:
        _attach_debugger(request.debug_port)
    try:
        root_agent, app = load_agent(agent, notice)
    except (Exception, SystemExit) as error:
        traceback.print_exc()
        channel.send("import_failed", error=describe(error))
        return
    try:
        manager = saving.results_manager(agent, request.eval_storage_uri)
        evaluation = Evaluation(
            agent.name, root_agent, app, eval_set, config, request.repeat, request.parallelism
        )
    except Exception as error:
        raise RefusedError(f"ADK cannot start this run: {describe(error)['text']}") from error
    asyncio.run(evaluation.run(request.case_ids, lambda case: channel.send("case", report=case)))
    try:
        if evaluation.results:
            saving.save(manager, agent, evaluation.results, Redactor(request.secrets))
    except Exception as error:
        notice(f"`adk web` will not show this run, as saving failed: {describe(error)['text']}")


def _attach_debugger(port: int) -> None:
    os.environ.setdefault("PYDEVD_DISABLE_FILE_VALIDATION", "1")
    try:
        import debugpy
    except ImportError as error:
        raise RefusedError(
            f"Debugging needs debugpy in the project's environment. Install it with: "
            f"{sys.executable} -m pip install debugpy"
        ) from error
    try:
        debugpy.connect(("127.0.0.1", port))
    except OSError as error:
        raise RefusedError(
            f"No debugger listens on port {port}. Start the debugger, then the run."
        ) from error
    debugpy.wait_for_client()
