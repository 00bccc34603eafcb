"""Shorthand for reading an agent written inside a test."""

import textwrap

from evalset_lsp.core.files import Files
from evalset_lsp.formats.adk.agent.reader import read_agent
from tests.support.projects import write

PRELUDE = """\
import functools, os
from google.adk.agents import Agent, BaseAgent, SequentialAgent
from google.adk.apps import App
from google.adk.plugins import BasePlugin
from google.adk.tools import AgentTool, FunctionTool, ToolContext
import elsewhere
def a(x: int): ...
def b(): ...
"""


def read(root, source, others=None):
    """The facts of `root/app`, whose agent.py is the prelude followed by `source`."""
    project = {
        "pyproject.toml": "",
        "app/__init__.py": "from . import agent\n",
        "app/agent.py": PRELUDE + textwrap.dedent(source),
    }
    return read_agent(Files(), write(root, project | (others or {})) / "app")


def tool_names(agent):
    return [tool.name for tool in agent.tools]


def text_at(location):
    line = location.path.read_text("utf-8-sig").splitlines()[location.line]
    return line[location.column : location.end_column]
