"""What an editor shows names no flag of ours, and no path that could be shorter."""

import ast
import re
from pathlib import Path

import click
import pytest

import evalset_lsp
from evalset_lsp.cli import main
from evalset_lsp.core.audience import with_short_paths
from tests.formats.uipath.cloud import harness as cloud
from tests.support.lsp import Client, ResponseError
from tests.support.projects import write

PACKAGE = Path(evalset_lsp.__file__).parent
# A rule's page is read in a shell and in the docs.
NEVER_IN_AN_EDITOR = ("shell", "what", "why", "remedy")
VENDORS_COMMAND = re.compile(r"`(?!evalset-lsp )[a-z][^`]*`")


def flags_of(command):
    yield from (flag for each in command.params for flag in each.opts if flag.startswith("--"))
    context = click.Context(command)
    for name in command.list_commands(context) if isinstance(command, click.Group) else ():
        yield from flags_of(command.get_command(context, name))


def sentences(node):
    """The string literals of several words, less docstrings and those kept from editors."""
    is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    if isinstance(node, ast.Constant) and isinstance(node.value, str) and " " in node.value:
        yield node
    elif not is_docstring and getattr(node, "arg", None) not in NEVER_IN_AN_EDITOR:
        for child in ast.iter_child_nodes(node):
            yield from sentences(child)


def test_no_message_that_an_editor_can_show_advises_our_command_line():
    ours = re.compile(rf"({'|'.join(set(flags_of(main)))})(?![\w-])|`evalset-lsp [a-z]")
    found = [
        f"{path.relative_to(PACKAGE)}:{node.lineno}: {node.value}"
        for path in PACKAGE.rglob("*.py")
        if not path.relative_to(PACKAGE).parts[0].startswith(("cli", "pytest_"))
        for node in sentences(ast.parse(path.read_text(encoding="utf-8")))
        if ours.search(VENDORS_COMMAND.sub("", node.value))
    ]

    assert not found, "Use `worded` from core/audience.py:\n" + "\n".join(found)


def test_refusals_findings_and_warnings_are_in_the_editor_s_words(tmp_path):
    cloud.project(tmp_path / "solution")
    settings = "[tool.evalset-lsp]\nagent = 'gone'\nconfig = 'gone.json'\ntimout = 1"
    cases = [{"eval_id": "a", "conversation": []}]
    files = {
        "pyproject.toml": settings,
        "a.evalset.json": {"eval_set_id": "a", "eval_cases": cases},
    }
    write(tmp_path / "adk", files)
    write(tmp_path, {"empty/pyproject.toml": ""})
    with Client(tmp_path) as client:
        adk, low_code = (client.open(f) for f in ("adk/a.evalset.json", f"solution/{cloud.SET}"))
        shown = [each["message"] for each in client.diagnostics(adk)]
        for each in (adk, low_code):
            client.command("runSet", uri=client.uri(each))
        for name, path, argument in (
            ("addSet", "empty", {}),
            ("addCase", adk, {"inputs": {"a": 1}}),
            ("compare", adk, {}),
            ("showRun", adk, {"runId": "absent"}),
        ):
            with pytest.raises(ResponseError) as refusal:
                client.command(name, uri=client.uri(path), **argument)
            shown.append(str(refusal.value))
        shown += [each["message"] for each in client.sent("window/showMessage")]
        lenses = [each["title"] for each in client.lenses(low_code)]

    text = "\n".join(shown)
    assert all(part in text for part in ("adk/pyproject.toml", "Run in the cloud", '"inputs" does'))
    assert not re.search(rf"--[a-z]|{re.escape(str(tmp_path))}", text), text
    assert lenses == ["☁ Run in the cloud"]


def test_only_whole_folders_are_cut_from_a_path():
    root = Path("/w/app").absolute()
    kept = f'{root}2 {root}.old "{root / "value"}"'

    shortened = with_short_paths(f"{root / 'a.py'} in {root}. {kept}", [root.parent / "b", root])

    assert shortened == f"a.py in app. {kept}"
