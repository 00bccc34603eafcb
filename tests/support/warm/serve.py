"""`serve.py DESCRIPTOR MODULE...` imports the modules, and forks for each `call.py`.

It runs in the runner's interpreter, until its stdin closes.
"""

import _thread
import atexit
import contextlib
import gc
import importlib.util
import marshal
import os
import runpy
import select
import signal
import socket
import sys
import tempfile
import threading
import traceback
import types
from pathlib import Path


def serve(listener, modules):
    sys.addaudithook(stay_on_loopback)
    while sys.stdin not in select.select([sys.stdin, listener], [], [])[0]:
        if modules:
            import_all(modules)
            modules = ()
            signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # leaves no zombies
        with listener.accept()[0] as connection:
            if os.fork() == 0:
                listener.close()
                supervise(connection)


def stay_on_loopback(event, arguments):
    if event == "socket.getaddrinfo" and arguments[0] not in ("127.0.0.1", "localhost"):
        raise PermissionError(f"A test may not reach {arguments[0]}.")


def import_all(modules):
    gc.disable()
    for name in modules:
        with contextlib.suppress(ModuleNotFoundError):  # in an older release
            importlib.import_module(name)
    gc.freeze()
    gc.enable()


def supervise(connection):
    try:
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        if (pid := os.fork()) == 0:
            os._exit(run(*take_over(connection)))
        connection.sendall(b"%d" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
    finally:
        os._exit(1)


def take_over(connection):
    """Takes on the caller's streams, folder and variables, and gives its arguments."""
    *streams, leaders = socket.recv_fds(connection, 1, 4)[1]
    for target, descriptor in enumerate(streams):
        os.dup2(descriptor, target)
        os.close(descriptor)
    arguments, folder, variables = marshal.load(connection.makefile("rb"))
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(variables)
    tempfile.tempdir = None
    encoding, _, errors = variables.get("PYTHONIOENCODING", "utf-8").partition(":")
    for stream, name in enumerate(("stdin", "stdout", "stderr")):
        lenience = "backslashreplace" if name == "stderr" else errors or None
        opened = os.fdopen(stream, "w" if stream else "r", 1, encoding, lenience, closefd=False)
        opened.reconfigure(write_through=True)
        setattr(sys, name, opened)
        setattr(sys, f"__{name}__", opened)
    os.setsid()
    die_with(connection)
    give_leaders_a_stand_in(socket.socket(fileno=leaders))
    return arguments


def die_with(line):
    def wait():
        with contextlib.suppress(OSError):
            line.recv(1)
        os.killpg(0, signal.SIGKILL)

    _thread.start_new_thread(wait, ())  # uncounted, or our worker would not dare to fork


def give_leaders_a_stand_in(leaders):
    """Our worker's runs report their ids, to a program that ends only its own descendants."""
    setsid, getpid = os.setsid, os.getpid

    def lead():
        setsid()
        line, theirs = socket.socketpair()
        with theirs:
            socket.send_fds(leaders, [b"."], [theirs.fileno()])
        ids = {getpid(): int(line.recv(16))}
        os.getpid = lambda: ids.get(getpid(), getpid())
        die_with(line)

    os.setsid = lead


def run(*arguments):
    """The exit code."""
    code = 0
    try:
        interpret(list(arguments))
    except SystemExit as end:
        code = end.code or 0
        if not isinstance(code, int):
            print(code, file=sys.stderr)
            code = 1
    except BaseException as error:
        traceback.print_exception(error.with_traceback(error.__traceback__.tb_next.tb_next))
        code = 1
    threading._shutdown()
    atexit._run_exitfuncs()
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(OSError, ValueError):
            stream.flush()
    return code


def interpret(arguments):
    flags = set()
    while arguments[0] in ("-u", "-P"):
        flags.add(arguments.pop(0))
    first = arguments[0]
    if "-P" not in flags:
        start = {"-c": "", "-m": str(Path.cwd())}.get(first, str(Path(first).resolve().parent))
        sys.path.insert(0, start)
    if folders := os.environ.get("PYTHONPATH"):
        sys.path[1:1] = map(os.path.abspath, folders.split(os.pathsep))
        sys.modules.pop("sitecustomize", None)
        if importlib.util.find_spec("sitecustomize"):
            importlib.import_module("sitecustomize")
    main = sys.modules["__main__"] = types.ModuleType("__main__")
    sys.argv[:] = arguments
    if first == "-m":
        runpy._run_module_as_main(sys.argv.pop(1))
    elif first == "-c":
        exec(compile(sys.argv.pop(1), "<string>", "exec"), vars(main))
    else:
        main.__file__ = str(Path(first).absolute())
        exec(compile(Path(first).read_bytes(), main.__file__, "exec"), vars(main))


if __name__ == "__main__":
    serve(socket.socket(fileno=int(sys.argv[1])), sys.argv[2:])
