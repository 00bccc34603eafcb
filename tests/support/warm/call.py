"""`call.py SOCKET ARGUMENT...` stands for `python ARGUMENT...`, and ends as its fork does."""

import marshal
import os
import select
import signal
import socket
import sys

# The other flags, and Python's other variables, count only while an interpreter starts.
FLAGS = {"-u", "-P", "-c", "-m"}
VARIABLES = {"PYTHONUNBUFFERED", "PYTHONIOENCODING", "PYTHONDONTWRITEBYTECODE"}


def can_fork(arguments):
    variables = {name for name in os.environ if name.startswith("PYTHON")}
    first = next((each for each in arguments if each not in ("-u", "-P")), "-")
    # These hold only our `sitecustomize`, or our package.
    if first.endswith("agents-cli") or os.environ.get("PYTHONPATH", "").endswith("server"):
        variables.discard("PYTHONPATH")
    is_plain = first in FLAGS or not first.startswith("-")
    return is_plain and variables <= VARIABLES and "debugpy" not in arguments


def call(address, arguments):
    connection, (leaders, theirs) = socket.socket(socket.AF_UNIX), socket.socketpair()
    connection.connect(address)
    socket.send_fds(connection, [b"."], [0, 1, 2, theirs.fileno()])
    connection.sendall(marshal.dumps([arguments, os.getcwd(), dict(os.environ)]))  # noqa: PTH109
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while connection not in select.select([connection, leaders], [], [])[0]:
        (line,) = socket.recv_fds(leaders, 1, 1)[1]
        if os.fork() == 0:
            stand_for_leader(line)
        os.close(line)
    code = int(connection.recv(8) or 1)
    if code < 0:
        os.kill(os.getpid(), -code)
    os._exit(code)


def stand_for_leader(line):
    """A real descendant of the caller, which lives and dies with a process at the line's end."""
    os.setsid()
    os.closerange(0, line)
    os.write(line, b"%d" % os.getpid())
    os.read(line, 1)
    os._exit(0)


if __name__ == "__main__":
    if can_fork(sys.argv[2:]):
        call(sys.argv[1], sys.argv[2:])
    os.execv(sys.executable, [sys.executable, *sys.argv[2:]])
