"""One call of `adk eval` or AgentEvaluator, and the paths in it."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from evalset_lsp.core.location import Location
from evalset_lsp.core.project import folders_up_to

AdkCommand = Literal["adk eval", "AgentEvaluator"]


@dataclass(frozen=True)
class Use:
    """What is computed at run time is left unknown."""

    command: AdkCommand
    location: Location
    agent: Path | None  # its folder
    sets: tuple[Path, ...]  # files or patterns; for AgentEvaluator, folders too
    config: Path | None = None  # given by flag
    config_is_known: bool = True
    names_module: bool = False  # "app.agent", which needs nothing of `__init__.py`
    extends_path: bool = False  # PYTHONPATH is set somewhere in its file
    agent_name: str | None = None  # of a sub-agent
    # Otherwise it rests on a variable's default or on prose: enough to pair, but not to warn.
    is_certain: bool = True

    def covers(self, path: Path) -> bool:
        in_folders = self.command == "AgentEvaluator" and path.name.endswith(".test.json")
        return any(
            path == each
            or ("*" in str(each) and path.match(str(each)))
            or (in_folders and each in path.parents)
            for each in self.sets
        )


def literal_path(base: Path, word: str) -> Path | None:
    return None if re.search(r"[$({\x00]", word) else Path(os.path.normpath(base / word))


def starting_points(script: Path, root: Path) -> list[Path]:
    """The folders that a script may be run from, the likeliest first."""
    return list(dict.fromkeys([root, *folders_up_to(script.parent, root)]))
