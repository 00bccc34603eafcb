"""Runs in ADK's interpreter: `python changed_adk.py CHANGE START_SCRIPT AGENT_FOLDER`.

It starts a worker after CHANGE, which is Python that may use the functions here.
"""

import importlib
import inspect
import runpy
import sys


def adk(name):
    return importlib.import_module(f"google.adk.{name}")


def edit(name, old, new):
    """As if the module had been released with `new` in place of `old`."""
    source = inspect.getsource(adk(name))
    assert old in source
    exec(source.replace(old, new), vars(adk(name)))


def move(name):
    adk(name)
    sys.modules[f"google.adk.{name}"] = None


def rename(owner, name):
    owner = owner if name in vars(owner) else type(owner)
    setattr(owner, f"{name}_v2", getattr(owner, name))
    delattr(owner, name)


exec(sys.argv[1])
runpy.run_path(sys.argv[2], run_name="__main__")
