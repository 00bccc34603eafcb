"""The commands are announced from their source, before any of them is imported."""

import importlib
import pkgutil

from evalset_lsp.lsp import commands, registry
from evalset_lsp.lsp.editor import Editor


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
