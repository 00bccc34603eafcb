"""How `adk eval` and the project's own AgentEvaluator test would differ from our run of a set."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from evalset_lsp.core.findings import Fix, NewFile, Replacement
from evalset_lsp.core.location import Location
from evalset_lsp.core.markup import quoted
from evalset_lsp.core.project import find_interpreter, installed_version, package_folders
from evalset_lsp.formats.adk.agent.loading import (
    Import,
    first_unresolved,
    missing_root,
    read_package,
)
from evalset_lsp.formats.adk.agent.reader import read_agent
from evalset_lsp.formats.adk.criteria import Config, read_config
from evalset_lsp.formats.adk.pairing import choice_fix, shown
from evalset_lsp.formats.adk.project import Project
from evalset_lsp.formats.adk.usage.search import uses_near
from evalset_lsp.formats.adk.usage.use import AdkCommand, Use
from evalset_lsp.formats.adk.versions import upgrade_advice
from evalset_lsp.formats.interface.evalfile import Source

_IMPORT_AGENT = "from . import agent"
_DEFAULTS = "ADK's default criteria"


@dataclass(frozen=True)
class Difference:
    about: Literal["agent", "config", "metric", "release"]
    message: str
    is_finding: bool  # otherwise only a run mentions it
    place: Location | None = None
    fix: Fix | None = None


class AdkCommands:
    """`adk eval` and AgentEvaluator, as they would treat one set."""

    def __init__(self, source: Source, project: Project) -> None:
        self._source, self._project, self._files = source, project, source.files
        self._folder = project.agent.folder if project.agent else None

    def differences(self) -> Iterator[Difference]:
        yield from self._entry_point()
        yield from self._imports()
        yield from self._configs()
        yield from self._metrics_under_cli()
        yield from self._under_pytest()
        yield from self._own_metrics()

    def shown(self, path: Path) -> str:
        """As it is written in a command that is run from the project's root."""
        return shown(self._source, path)

    def missing_roots(self) -> list[Path]:
        """What `adk eval` needs on PYTHONPATH."""
        modules = [each.module for each in self._agent_imports]
        modules += _metric_modules(self._project.config).values()
        return list(dict.fromkeys(filter(None, map(self._missing_root, modules))))

    def _uses(self, command: AdkCommand) -> list[Use]:
        """Those that run this set, or run its agent on sets that cannot be made out."""
        return [use for use in self._all_uses if use.command == command]

    @cached_property
    def _nearby_uses(self) -> list[Use]:
        uses = uses_near(self._files, self._source.root, self._source.path.parent)
        return [use for use in uses if use.is_certain]

    @cached_property
    def _all_uses(self) -> list[Use]:
        return [
            use
            for use in self._nearby_uses
            if use.covers(self._source.path)
            or (not use.sets and use.agent is not None and use.agent == self._folder)
        ]

    @property
    def _cli_matters(self) -> bool:
        """`adk eval` is taken to be the project's runner unless it shows only another."""
        return bool(self._uses("adk eval")) or not (
            self._uses("AgentEvaluator") or any(map(self._may_wrap_ours, self._nearby_uses))
        )

    def _may_wrap_ours(self, use: Use) -> bool:
        """Whether it may run this set on a folder that only passes our agent on."""
        if use.sets or use.agent is None or self._folder in (None, use.agent):
            return False
        other = read_agent(self._files, use.agent)
        return other.root is None or self._folder in (path.parent for path in other.sources)

    def _entry_point(self) -> Iterator[Difference]:
        folder, version = self._folder, self._project.version
        if folder is None or (package := read_package(self._files, folder)).names is None:
            return
        exports = {"agent"}
        if version.has("cli loads get_agent_async"):
            exports |= {"root_agent", "get_agent_async", "app"}
        if package.names & exports:
            return
        init = folder / "__init__.py"
        breaks_test = not package.imports_itself and any(
            use.agent == folder and not use.names_module for use in self._uses("AgentEvaluator")
        )
        matters = self._cli_matters or breaks_test
        who = "`adk eval` and AgentEvaluator" if breaks_test else "`adk eval`"
        if not (self._files.is_file(folder / "agent.py") or self._files.is_dir(folder / "agent")):
            message = (
                f"{who} cannot load {quoted(folder.name)}, which has no agent.py. Add one that "
                f"sets root_agent, and `{_IMPORT_AGENT}` to __init__.py."
            )
            yield Difference("agent", message, matters)
            return
        text = self._files.text(init)
        cause = "is missing" if text is None else "does not import the agent"
        message = (
            f"{self.shown(init)} {cause}, so {who} cannot load it and will crash. "
            f"Add `{_IMPORT_AGENT}`."
        )
        fix = Fix(f"Add `{_IMPORT_AGENT}` to {self.shown(init)}", elsewhere=(appended(init, text),))
        yield Difference("agent", message, matters, None if text is None else Location(init), fix)

    @property
    def _agent_imports(self) -> tuple[Import, ...]:
        return read_package(self._files, self._folder).imports if self._folder else ()

    def _missing_root(self, module: str) -> Path | None:
        files, root, folder = self._files, self._source.root, self._folder
        if folder is None or read_package(files, folder).changes_path:
            return None
        python = find_interpreter(files, root, self._source.settings.python)
        return missing_root(files, root, folder, python, module)

    @property
    def _sets_own_path(self) -> bool:
        uses = self._uses("adk eval")
        return bool(uses) and all(use.extends_path for use in uses)

    def _imports(self) -> Iterator[Difference]:
        if self._folder is None or self._sets_own_path:
            return
        python = find_interpreter(self._files, self._source.root, self._source.settings.python)
        if found := first_unresolved(self._files, self._source.root, self._folder, python):
            (module, location), holder = found
            message = (
                f"The agent imports {quoted(module)}, but the project is not installed, so "
                "`adk eval` raises ModuleNotFoundError. Use a relative import, install the "
                f"project, or set PYTHONPATH={self.shown(holder)}."
            )
            yield Difference("agent", message, self._cli_matters, location)

    def _config_of(self, use: Use | None) -> Config:
        """Of a use, or of `adk eval` on this set with no flag."""
        files, version = self._files, self._project.version
        path = use.config if use else None
        if use and use.command == "AgentEvaluator":
            reads_sibling = True
        else:
            reads_sibling = version.has("cli reads test_config") and not (use and use.sets[1:])
        if path is None and reads_sibling:
            path = self._source.path.with_name("test_config.json")
        return read_config(files, path if path and files.is_file(path) else None, version)

    def _is_ours(self, config: Config) -> bool:
        return config.options == self._project.config.options

    def _named(self, config: Config) -> str:
        return self.shown(config.path) if config.path else _DEFAULTS

    def _configs(self) -> Iterator[Difference]:
        ours = self._project.config
        if ours.path and ours.file is None:
            return
        commands: tuple[AdkCommand, ...] = ("adk eval", "AgentEvaluator")
        for command in commands:
            uses = [u for u in self._uses(command) if u.config_is_known and u.sets]
            lost = [u for u in uses if u.config and not self._files.is_file(u.config)]
            if lost and lost[0].config:
                message = (
                    f"{self.shown(lost[0].location.path)} gives `adk eval` the config "
                    f"{self.shown(lost[0].config)}, which does not exist, so it silently scores "
                    f"this set with {_DEFAULTS}. Correct the path."
                )
                yield Difference("config", message, True, lost[0].location)
            # A project may run one set under several configs, of which ours need be only one.
            elif uses == self._uses(command) != [] and not any(
                self._is_ours(self._config_of(use)) for use in uses
            ):
                yield self._other_config(uses[0])
        if not self._uses("adk eval") and not self._is_ours(plain := self._config_of(None)):
            message = (
                f"Without --config_file_path, `adk eval` scores this set with "
                f"{self._named(plain)}, not {self._named(ours)}."
            )
            yield Difference("config", message, False)

    def _other_config(self, use: Use) -> Difference:
        ours, theirs = self._project.config, self._config_of(use)
        fix = None
        if theirs.path:
            advice = f'To use it here too, set "config" to {self.shown(theirs.path)}.'
            title = f"Use {self.shown(theirs.path)} for this set"
            fix = choice_fix(self._source, title, config=theirs.path)
        elif use.command == "adk eval":
            advice = f"Add --config_file_path {self._named(ours)} to that command."
        else:
            advice = "It reads only a test_config.json beside the set."
        message = (
            f"{use.command} in {self.shown(use.location.path)} scores this set with "
            f"{self._named(theirs)}, but it is checked and run here with {self._named(ours)}."
        )
        return Difference("config", f"{message} {advice}", True, use.location, fix)

    def _metrics_under_cli(self) -> Iterator[Difference]:
        if self._sets_own_path or not self._project.version.has_key("EvalConfig.custom_metrics"):
            return
        uses = self._uses("adk eval")
        use = next((each for each in uses if each.config_is_known and each.sets), None)
        config = self._config_of(use) if use else self._project.config
        for name, module in _metric_modules(config).items():
            if holder := self._missing_root(module):
                message = (
                    f"`adk eval` cannot import {quoted(module)}, so it skips the metric "
                    f"{quoted(name)} and can still report a pass. Install the project, or set "
                    f"PYTHONPATH={self.shown(holder)}."
                )
                yield Difference("metric", message, bool(uses), uses[0].location if uses else None)

    def _own_metrics(self) -> Iterator[Difference]:
        """Our runs bring `calls` and `checks` along. ADK's runners have to import them."""
        files, root, version = self._files, self._source.root, self._project.version
        names = [quoted(each.name) for each in self._project.config.criteria.values() if each.own]
        if not names:
            return
        python = find_interpreter(files, root, self._source.settings.python)
        on_path = filter(None, ["src", ".", *os.getenv("PYTHONPATH", "").split(os.pathsep)])
        folders = (*package_folders(files, python), *(root / each for each in on_path))
        if any(files.is_file(each / "evalset_lsp" / "checks.py") for each in folders):
            return
        has_ours = installed_version(files, python, "evalset_lsp")
        if has_ours or not installed_version(files, python, "google_adk"):
            return
        # An older AgentEvaluator has a finding of its own, and installing would not help it.
        uses = self._uses("AgentEvaluator") if version.has("pytest custom metrics") else []
        uses = [*self._uses("adk eval"), *uses]
        use = next((each for each in uses if not each.extends_path), None)
        who = f"{use.command} in {self.shown(use.location.path)}" if use else "`adk eval`"
        outcome = "fails" if use and use.command == "AgentEvaluator" else "can still report a pass"
        message = (
            f"evalset-lsp is not installed in the project's environment, so {who} skips "
            f"{' and '.join(names)} and {outcome}. Add it to the project's test dependencies."
        )
        if use or not uses:
            yield Difference("metric", message, use is not None, use.location if use else None)

    def _under_pytest(self) -> Iterator[Difference]:
        use = next((u for u in self._uses("AgentEvaluator") if u.config_is_known and u.sets), None)
        if use is None:
            return
        config, version = self._config_of(use), self._project.version
        who = f"AgentEvaluator in {self.shown(use.location.path)}"
        for name, module in _metric_modules(config).items():
            if not version.has("pytest custom metrics"):
                message = (
                    f'Under ADK {version.text}, {who} ignores "custom_metrics", so it never calls '
                    f"the function of {quoted(name)}. {upgrade_advice('pytest custom metrics')}"
                )
                yield Difference("release", message, True, use.location)
            elif module.partition(".")[0] == "agent" and use.agent and use.agent.name != "agent":
                message = (
                    f'Only `adk eval` calls the package "agent", so {who} cannot import '
                    f"{quoted(module)} for {quoted(name)}, and fails. Use the package's own name."
                )
                yield Difference("metric", message, True, use.location)
        if "multi_run_config" in config.options and version.has_key("EvalConfig.multi_run_config"):
            message = f'{who} ignores "multi_run_config": it takes the mean over its own num_runs.'
            yield Difference("config", message, False)
        if not version.has("pytest fails on a crash"):
            message = f"Under ADK {version.text}, {who} can pass although the agent crashes."
            yield Difference("release", message, False)


def _metric_modules(config: Config) -> dict[str, str]:
    """The module of each custom metric that is scored."""
    declared = config.file.ref.field("custom_metrics").members() if config.file else []
    return {
        metric.name: function.rpartition(".")[0]
        for metric in declared
        if metric.name in config.criteria and config.criteria[metric.name].is_custom
        if "." in (function := metric.field("code_config").key("name").text or "")
    }


def appended(init: Path, text: str | None, line: str = _IMPORT_AGENT) -> NewFile | Replacement:
    if text is None:
        return NewFile(init, f"{line}\n")
    newline, lines = "\r\n" if "\r\n" in text else "\n", text.split("\n")
    end = len(lines) - 1, len(lines[-1])
    gap = newline if lines[-1] else ""
    return Replacement(Location(init, *end, *end), f"{gap}{line}{newline}")
