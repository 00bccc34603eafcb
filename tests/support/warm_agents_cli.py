"""The real agents-cli, imported once. Each call is a fork, which saves ten seconds of imports.

`serve SOCKET` runs in agents-cli's interpreter until its stdin closes. `call SOCKET ARGUMENT...`
stands in for the program, and its fork ends when it does.
"""

import atexit
import gc
import json
import os
import select
import socket
import sys
import threading
import traceback


def call(address, *arguments):
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(address)
    socket.send_fds(connection, [b"."], [1, 2])
    request = [arguments, os.getcwd(), dict(os.environ)]  # noqa: PTH109
    connection.sendall(json.dumps(request).encode() + b"\n")
    sys.exit(int(connection.recv(8) or 1))


def serve(address):
    sys.addaudithook(_stay_on_loopback)
    import agentplatform._genai.evals  # noqa: F401
    from google.agents.cli.eval import cmd_generate, cmd_grade  # noqa: F401
    from google.agents.cli.main import main

    listener = socket.create_server(address, family=socket.AF_UNIX)
    gc.freeze()
    print("ready", flush=True)
    while sys.stdin not in select.select([sys.stdin, listener], [], [])[0]:
        with listener.accept()[0] as connection:
            if os.fork() == 0:
                _answer(connection, main)


def _stay_on_loopback(event, arguments):
    if event == "socket.getaddrinfo" and arguments[0] not in ("127.0.0.1", "localhost"):
        raise PermissionError(f"A test may not reach {arguments[0]}.")


def _answer(connection, main):
    code = 1
    try:
        for target, descriptor in enumerate(socket.recv_fds(connection, 1, 2)[1], 1):
            os.dup2(descriptor, target)
        arguments, folder, environment = json.loads(connection.makefile().readline())
        threading.Thread(target=lambda: (connection.recv(1), os._exit(1)), daemon=True).start()
        os.chdir(folder)
        os.environ.clear()
        os.environ.update(environment)
        sys.argv[:] = ["agents-cli", *arguments]
        main()
    except SystemExit as end:
        code = end.code or 0
    except BaseException:
        traceback.print_exc()
    finally:
        atexit._run_exitfuncs()
        sys.stdout.flush()
        connection.sendall(b"%d" % code)
        os._exit(0)


if __name__ == "__main__":
    {"call": call, "serve": serve}[sys.argv[1]](*sys.argv[2:])
