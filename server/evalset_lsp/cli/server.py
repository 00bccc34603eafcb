"""`evalset-lsp server`."""

import gc
import linecache

import click


@click.command("server")
@click.option("--stdio", is_flag=True, help="Accepted because editors pass it; it is the only way.")
@click.option("--clientProcessId", "_client", hidden=True)
def server(stdio: bool, _client: str | None) -> None:
    """Speak the Language Server Protocol on standard input and output."""
    # What outlives one collection during the imports lives for good. But attrs makes each of
    # lsprotocol's classes twice, and keeps their generated source, which together is 10 MB.
    gc.set_threshold(3000, 1_000_000)
    from evalset_lsp.lsp.main import serve

    linecache.clearcache()
    gc.freeze()
    # Analysis makes many objects, and few of them are in a cycle.
    gc.set_threshold(20_000, 10)
    serve()
