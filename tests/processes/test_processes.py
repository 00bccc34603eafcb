import asyncio
import subprocess
import sys

import psutil
import pytest

from evalset_lsp.core.errors import RunError
from evalset_lsp.processes import children
from tests.support.results import is_gone

FAMILY = """
import os, subprocess, sys, time
sleep = [sys.executable, "-c", "import time; time.sleep(300)"]
children = [subprocess.Popen(sleep, start_new_session=new) for new in (False, True)]
print(" ".join(str(pid) for pid in [os.getpid(), *(c.pid for c in children)]), flush=True)
time.sleep(300)
"""
PARENT = """
import asyncio, os, pathlib, sys
from evalset_lsp.processes import children

echo = lambda data: os.write(1, data)
command = [sys.executable, "-c", sys.argv[1]]
asyncio.run(children.run_to_end(command, cwd=pathlib.Path(), stdout=echo, stderr=echo))
"""


def run_python(source, cwd, sink):
    return children.run_to_end([sys.executable, "-c", source], cwd=cwd, stdout=sink, stderr=sink)


def test_a_cancel_ends_the_whole_tree(tmp_path):
    async def scenario():
        output = asyncio.StreamReader()
        task = asyncio.create_task(run_python(FAMILY, tmp_path, output.feed_data))
        pids = await output.readline()
        task.cancel()
        await asyncio.wait([task])
        return pids.split()

    assert [is_gone(int(pid)) for pid in asyncio.run(scenario())] == [True] * 3


def test_nothing_outlives_a_killed_parent():
    with subprocess.Popen([sys.executable, "-c", PARENT, FAMILY], stdout=subprocess.PIPE) as parent:
        parent.stdout.readline()
        descendants = psutil.Process(parent.pid).children(recursive=True)
        parent.kill()

    assert [is_gone(each.pid) for each in descendants] == [True] * 4


def test_a_child_that_exits_takes_its_leftovers_along(tmp_path):
    source = FAMILY.replace("(False, True)", "(False,)").removesuffix("time.sleep(300)\n")
    output = bytearray()

    assert asyncio.run(run_python(source + "sys.exit(3)", tmp_path, output.extend)) == 3
    assert [is_gone(int(pid)) for pid in output.split()] == [True] * 2


def test_a_reported_process_that_we_did_not_start_is_left_alone():
    source = "import sys; from evalset_lsp.processes.children import *; pid = int(sys.argv[1])\n"
    source += "watch_tree(pid); end_tree(pid)"
    echo = [sys.executable, "-c", "print(input())"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}

    with subprocess.Popen(echo, start_new_session=True, text=True, **pipes) as sibling:
        subprocess.run([sys.executable, "-c", source, str(sibling.pid)], check=True)
        assert sibling.communicate("alive")[0] == "alive\n"


def test_a_missing_program_is_a_run_error(tmp_path):
    with pytest.raises(RunError, match="Cannot start"):
        asyncio.run(children.start([tmp_path / "none"], cwd=tmp_path, stdout=print, stderr=print))
