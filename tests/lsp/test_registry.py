"""The commands are announced from their source, before any of them is imported."""

import importlib
import pkgutil
import sys

from evalset_lsp.lsp import commands, registry
from evalset_lsp.lsp.editor import Editor
from tests.support.lsp import Client
from tests.support.projects import copy_example


def test_exactly_the_declared_commands_are_announced(monkeypatch):
    for module in pkgutil.iter_modules(commands.__path__, f"{commands.__name__}."):
        importlib.import_module(module.name)
    declared = {
        name
        for name, each in registry._commands.items()
        if each.handler.__module__.startswith(commands.__name__)
    }
    monkeypatch.setattr(registry, "_commands", {})
    monkeypatch.setattr(registry, "_features", {})
    registry.offer(editor := Editor({}))
    assert "evalset.runSet" in declared
    assert set(editor.protocol.fm.commands) == declared


def test_diagnostics_and_lenses_load_nothing_that_only_commands_need(tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "evalset_lsp", "server", "--stdio"]
    with Client(copy_example("adk-travel", tmp_path), None, None, command) as client:
        assert client.lenses(client.open("tests/eval/evalsets/booking.evalset.json"))
        client.wait_until(lambda: "evalset_lsp.formats.adk.running.planning" in client.log)
        loaded = {line.rpartition(" ")[2] for line in client.log.splitlines()}
    assert not loaded & {"pydantic", "httpx", "psutil", "sqlite3", "evalset_lsp.engine.session"}
    assert not loaded & {"evalset_lsp.api.accepting", "evalset_lsp.api.renaming"}
