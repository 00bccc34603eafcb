"""Sets that the vendor's own runners cannot load, or would score otherwise than we do."""

from collections.abc import Iterator

from evalset_lsp.core.findings import Example, Finding, Rule
from evalset_lsp.document.nodes import JsonPath
from evalset_lsp.formats.adk.differences import AdkCommands
from evalset_lsp.formats.adk.project import Project, load_project
from evalset_lsp.formats.adk.rules.criteria import CUSTOM_METRIC
from evalset_lsp.formats.adk.rules.examples import SEARCH, case, evalset_example, turn, with_files
from evalset_lsp.formats.adk.rules.releases import ADK_VERSION
from evalset_lsp.formats.adk.usage.search import is_for_adk
from evalset_lsp.formats.interface.evalfile import Source

_SOUND = evalset_example(case(turn(SEARCH)))

AGENT_NOT_LOADED = Rule(
    "agent-not-loaded",
    "warning",
    what="`adk eval` cannot import the agent: `__init__.py` does not import it, there is only a "
    "`root_agent.yaml`, or it imports its own project by name and the project is not installed.",
    why="The set runs here, but `adk eval` crashes before the first case.",
    remedy="Put `from . import agent` in `__init__.py`. Use relative imports, install the project, "
    "or set `PYTHONPATH`.",
    example=with_files(_SOUND, {"app/__init__.py": ""}),
)
OTHER_CONFIG = Rule(
    "other-config",
    "warning",
    what="The project's own `adk eval` command or `AgentEvaluator` test scores this set with "
    "another config than the one in force here, or names one that does not exist.",
    why="A pass here says nothing about that run. `AgentEvaluator` reads only a `test_config.json` "
    "beside the set. `adk eval` does so from 2.7 on and for a single set, and otherwise needs "
    "`--config_file_path`.",
    remedy="Pass the config to that runner, move it beside the set, or choose its config here.",
    example=with_files(_SOUND, {"Makefile": "eval:\n\tadk eval app demo.evalset.json\n"}),
)
NOT_A_DATASET = Rule(
    "not-a-dataset",
    "error",
    what="An evalset lies among the datasets of agents-cli, is named like one of them, and nothing "
    "in the project runs it with ADK.",
    why="Both formats have `eval_cases`, but agents-cli refuses a file whose cases are ADK's.",
    remedy="Convert it with `evalset-lsp convert`, or end its name with `.evalset.json`.",
    example=Example(
        {
            "eval/datasets/demo.json": _SOUND.files["demo.evalset.json"],
            "eval/eval_config.yaml": "metrics_to_run: [safety]\n",
        }
    ),
)
_RULES = {
    "agent": AGENT_NOT_LOADED,
    "config": OTHER_CONFIG,
    "metric": CUSTOM_METRIC,
    "release": ADK_VERSION,
}


def other_runners(anchor: JsonPath, project: Project, source: Source) -> list[Finding]:
    settings = source.settings
    inputs = (
        source.root,
        project.config.path,
        project.version,
        project.candidates,
        project.compares_state,
        project.agent_name,
    )

    def find() -> list[Finding]:
        # Asking for the project here ties the answer to all that it was made from.
        current = load_project(source.files, source.path.parent, *inputs)
        return [
            _RULES[each.about].finding(
                anchor, each.message, each.fix, part="key", related=[(each.place, "The cause")]
            )
            for each in AdkCommands(source, current).differences()
            if each.is_finding
        ]

    # Nothing here depends on the set's text, so a keystroke in it reuses the answer.
    key = (other_runners, source.path, settings.python, anchor, inputs)
    return source.files.cached(key, find)


def among_datasets(anchor: JsonPath, source: Source) -> Iterator[Finding]:
    folder = source.path.parent
    if (
        folder.name == "datasets"
        and source.files.is_file(folder.with_name("eval_config.yaml"))
        and not is_for_adk(source.files, source.root, source.path)
    ):
        yield NOT_A_DATASET.finding(
            anchor,
            "This is an ADK evalset, so agents-cli refuses it as a dataset. Convert it, or end its "
            'name with ".evalset.json" if it is for ADK.',
            part="key",
        )
