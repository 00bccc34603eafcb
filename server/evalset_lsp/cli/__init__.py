"""The command line: a thin shell over the same analysis and runs that the editor uses."""

import importlib
import io
import sys
from typing import Any

import click

from evalset_lsp import __version__
from evalset_lsp.cli.console import guarded

# Each command's module is imported only when it is used, so that `check` starts quickly.
_MODULES = {
    "check": "check",
    "run": "run",
    "rescore": "run",
    "runs": "runs",
    "mutate": "mutate",
    "coverage": "tools",
    "inspect": "tools",
    "cloud": "cloud",
    "init": "sets",
    "set": "sets",
    "case": "cases",
    "evaluator": "evaluators",
    "doctor": "doctor",
    "convert": "convert",
    "rule": "rule",
    "server": "server",
}


class _LazyGroup(click.Group):
    def main(self, *arguments: Any, **options: Any) -> Any:
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(encoding="utf-8", errors="backslashreplace")
        # Or on Windows, `%OS%`, `$9` and `*` in a user's text would be rewritten as a shell's.
        with guarded():
            return super().main(*arguments, **options, windows_expand_args=False)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        members = vars(importlib.import_module(f"{__name__}.{_MODULES[cmd_name]}")).values()
        return next(m for m in members if isinstance(m, click.Command) and m.name == cmd_name)


@click.group(
    "evalset-lsp", cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]}
)
@click.version_option(__version__)
def main() -> None:
    """Check and run agent evaluations for Google ADK, agents-cli and UiPath."""
