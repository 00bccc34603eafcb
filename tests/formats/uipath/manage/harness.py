"""The command line, run in this process, and what it did to a folder."""

import contextlib
import json

from click.testing import CliRunner

from evalset_lsp.cli import main

HOSTILE = "-../../x \x1b[31m[a](b) `日本語`"


def cli(folder, *arguments):
    with contextlib.chdir(folder):
        return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def answer(folder, *arguments):
    """The JSON of a command that succeeds. `arguments` start with its two words."""
    done = cli(folder, *arguments[:2], "--format", "json", *arguments[2:])
    assert done.exit_code == 0, done.stderr
    return json.loads(done.stdout)


def snapshot(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def refusal(folder, *arguments):
    """The message of a command that must change nothing."""
    before = snapshot(folder)
    done = cli(folder, *arguments)
    assert (done.exit_code, done.stdout) == (2, "")
    assert snapshot(folder) == before
    return done.stderr


def errors(folder):
    findings = json.loads(cli(folder, "check", ".", "--format", "json").stdout)
    return [each for each in findings if each["severity"] == "error"]


def read(path):
    return json.loads(path.read_bytes())
