"""The edit to `pyproject.toml` that mocks more tools."""

from collections.abc import Sequence

from evalset_lsp.core.configuration import settings_file
from evalset_lsp.core.project import read_toml
from evalset_lsp.document.ref import Ref
from evalset_lsp.formats.adk.agent.locate import is_agent_folder
from evalset_lsp.formats.adk.agent.walk import project_folders
from evalset_lsp.formats.adk.project import Project
from evalset_lsp.formats.interface.evalfile import Source
from evalset_lsp.formats.interface.plan import ConfigEdit
from evalset_lsp.formats.interface.setting_edits import setting_edit


def mocking_edit(source: Source, project: Project, names: Sequence[str]) -> ConfigEdit:
    """For the whole project, unless that would refuse another set's run. Raises `ManageError`."""
    files, mocked = source.files, list(source.settings.mock_tools)
    pyproject = settings_file(files, source.path)
    table = Ref(read_toml(files, pyproject) if pyproject else None).at(("tool", "evalset-lsp"))
    has_own = mocked != (table.key("mock_tools").value or [])
    values = {"mock_tools": [*mocked, *names]}
    if not has_own and _has_one_agent(source, project):
        return setting_edit(files, source.path, values, for_all=True)
    folder = source.path.parent
    is_agents = project.agent is not None and folder.is_relative_to(project.agent.folder)
    scope = folder if is_agents and not has_own and folder != source.root else source.path
    return setting_edit(files, scope, values, for_all=False)


def _has_one_agent(source: Source, project: Project) -> bool:
    files, own = source.files, project.agent.folder if project.agent else source.root
    folders = (each for each, names in project_folders(files, source.root)[0].items() if names)
    others = (each for each in folders if not each.is_relative_to(own))
    has_datasets = files.is_file(source.root / "agents-cli-manifest.yaml")
    return not (has_datasets or any(is_agent_folder(files, each) for each in others))
