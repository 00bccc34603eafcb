"""`evalset-lsp server`."""

import gc

import click


@click.command("server")
@click.option("--stdio", is_flag=True, help="Accepted because editors pass it; it is the only way.")
@click.option("--clientProcessId", "_client", hidden=True)
def server(stdio: bool, _client: str | None) -> None:
    """Speak the Language Server Protocol on standard input and output."""
    # The imports make many objects that all live for good; collecting among them is wasted time.
    gc.disable()
    from evalset_lsp.lsp.main import serve

    gc.freeze()
    # Analysis makes many objects, and few of them are in a cycle.
    gc.set_threshold(20_000)
    gc.enable()
    serve()
