"""Ends process trees. Run as a script, it does so for a parent that was killed.

The parent writes `+PID MARK` and `-PID` lines to the script's stdin. However the parent ends, that
pipe closes, and the script ends every tree that is still listed.
"""

import contextlib
import os
import signal
import sys

MARK_VARIABLE = "EVALSET_LSP_PROCESS"


def kill_tree(pid: int) -> None:
    """Kill a process that leads its own group, with the group and all its descendants."""
    import psutil

    try:
        leader = psutil.Process(pid)
        tree = [leader, *leader.children(recursive=True)]
    except psutil.Error:
        tree = []
    for process in tree:
        with contextlib.suppress(psutil.Error):
            process.kill()
    if sys.platform != "win32":
        # Groups also hold the descendants whose own parent has gone.
        for group in {pid, *(process.pid for process in tree)}:
            with contextlib.suppress(OSError):
                os.killpg(group, signal.SIGKILL)


def kill_marked(mark: str, since: float = 0, spared: int | None = None) -> None:
    """Kill what has left its tree, as a daemon does, but still has the environment we gave it."""
    import psutil

    for pid in psutil.pids():
        with contextlib.suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            if (
                pid != spared
                and process.create_time() >= since
                and (process.environ().get(MARK_VARIABLE) == mark)
            ):
                process.kill()


def _guard() -> None:
    watched: dict[int, list[str]] = {}
    for line in sys.stdin:
        pid, *marks = line[1:].split()
        if line.startswith("+"):
            watched[int(pid)] = marks
        else:
            watched.pop(int(pid), None)
    for leader, marks in watched.items():
        kill_tree(leader)
        for mark in marks:
            kill_marked(mark)


if __name__ == "__main__":
    _guard()
