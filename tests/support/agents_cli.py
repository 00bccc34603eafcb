"""The real agents-cli, with every outward call switched off."""

import os
import time
from contextlib import contextmanager

from tests.support.programs import adk_python, runner_python
from tests.support.projects import copy_example, write
from tests.support.warm import warm_copy

DATASET = "tests/eval/datasets/basic-dataset.json"
CONFIG = "tests/eval/eval_config.yaml"
_PLACEHOLDER = dict.fromkeys(("client_id", "client_secret", "refresh_token"), "none")


def offline_environment(home):
    """Variables to add to a process's own. They put `agents-cli` and `uv` on PATH."""
    files = {
        ".agents/.acli_update_check": str(int(time.time())),
        "placeholder.json": {"type": "authorized_user"} | _PLACEHOLDER,
    }
    write(home, files)
    (home / "bin").mkdir()
    for name in ("agents-cli", "uv"):
        real = runner_python("agents-cli", cold=True).with_name(name)
        (home / "bin" / name).symlink_to(real.resolve())
    return {
        "HOME": str(home),
        "PATH": f"{home / 'bin'}{os.pathsep}{os.environ['PATH']}",
        "CLOUDSDK_CONFIG": str(home / "gcloud"),
        "GOOGLE_APPLICATION_CREDENTIALS": str(home / "placeholder.json"),
        "GOOGLE_CLOUD_PROJECT": "none",
        "DO_NOT_TRACK": "1",
        "CI": "1",
        "NO_GCE_CHECK": "true",
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        "UV_OFFLINE": "1",
        "UV_NO_SYNC": "1",
        "UV_PROJECT_ENVIRONMENT": str(adk_python(cold=True).parents[1]),
    }


@contextmanager
def warm_environment(home):
    """The same, with an `agents-cli` that starts at once."""
    variables, real = offline_environment(home), runner_python("agents-cli", cold=True).parents[1]
    (home / "warm").mkdir()
    with warm_copy("agents-cli", real, home / "warm", os.environ | variables) as copy:
        (home / "bin/agents-cli").unlink()
        (home / "bin/agents-cli").symlink_to(copy / "bin/agents-cli")
        yield variables


def library_project(parent):
    """The example, with an environment that has ADK."""
    project = copy_example("agents-cli-library", parent)
    (project / ".venv").symlink_to(adk_python().parents[1])
    return project
