"""Ends process trees. Run as a script, it does so for a parent that was killed.

The parent writes `+PID` and `-PID` lines to the script's stdin. However the parent ends, that
pipe closes, and the script ends every tree that is still listed.
"""

import contextlib
import os
import signal
import sys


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


def _guard() -> None:
    watched: set[int] = set()
    for line in sys.stdin:
        if line.startswith("+"):
            watched.add(int(line[1:]))
        else:
            watched.discard(int(line[1:]))
    for pid in watched:
        kill_tree(pid)


if __name__ == "__main__":
    _guard()
