"""How VS Code's extension gets its server, its interpreters and the user's trust."""

import codecs
import json
import shutil
import sys
import sysconfig
import zipfile
from contextlib import ExitStack
from dataclasses import fields
from pathlib import Path

import pytest

from evalset_lsp import __version__
from evalset_lsp.core.settings import Settings
from tests.editors import vscode
from tests.editors.harness import EVALSET, eventually, replace, travel_project
from tests.editors.panel import Panel
from tests.editors.vscode import STATUS
from tests.formats.adk.conversations.desk import without_evals
from tests.support.programs import EVALSET_LSP, adk_python, environment_with
from tests.support.projects import copy_example, write

STEP = ".getting-started-step"


@pytest.fixture
def start_vscode(browser, extensions, tmp_path):
    with ExitStack() as stack:

        def start(opened, extensions=extensions, **options):
            home = tmp_path / "home"
            return stack.enter_context(vscode.window(browser, home, extensions, opened, **options))

        yield start


def script(path, text):
    write(path.parent, {path.name: f"#!/bin/sh\n{text}\n"})
    path.chmod(0o755)
    return path


def test_it_leads_from_no_server_set_or_environment_to_a_recorded_case(start_vscode, tmp_path):
    project = write(tmp_path / "work", {"package.json": {"name": "site"}})
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/python3").symlink_to(Path(sys.executable).resolve())
    environment = {
        "PATH": f"{tmp_path / 'bin'}:/usr/bin:/bin",
        # The wheel's dependencies are borrowed, so that no registry is asked.
        "PYTHONPATH": sysconfig.get_path("purelib"),
        **dict.fromkeys(("PIP_NO_INDEX", "PIP_NO_DEPS", "PIP_IGNORE_INSTALLED", "UV_OFFLINE"), "1"),
    }
    code = start_vscode(project, settings={"evalset.server.path": ""}, environment=environment)
    code.open(project / "package.json")
    code.log("No server was found.")
    code.page.wait_for_timeout(1000)
    code.lacks(".notification-list-item", "Evalset")
    code.lacks(STATUS, "Evalset")

    shutil.copytree(write(without_evals(tmp_path), {"uv.lock": ""}), project, dirs_exist_ok=True)
    draft = project / "draft.evalset.json"
    write(project, {draft: {"eval_set_id": "draft", "eval_cases": []}})
    code.open(draft)
    code.notification("Evalset needs its language server").get_by_text("Don't Ask Again").click()
    code.command("View: Close All Editors")  # from here on, only the file's name tells of evals
    code.lacks(".tab")
    code.page.wait_for_timeout(1000)  # for the extension to pass the answer on
    code.reload()
    prompt = code.shows(STATUS, "install the server")
    code.lacks(".tab")
    code.lacks(".notification-list-item", "Evalset")
    code.command("Testing: Focus on Test Explorer View")
    code.shows(".welcome-view .monaco-button", "Install Server")
    prompt.click()
    offer = code.notification("Evalset needs its language server")
    offer.get_by_text("Install", exact=True).click()
    code.test(draft.name)
    assert list(tmp_path.glob(f"home/**/site-packages/evalset_lsp-{__version__}.dist-info"))

    # An update leaves alone the copy that another window may be running.
    [receipt] = tmp_path.glob("home/**/globalStorage/*/installed")
    replace(receipt, __version__, "0.0.1")
    code.command("Evalset: Restart Server")
    eventually(lambda: __version__ in receipt.read_text())
    assert len(list(receipt.parent.glob("server-*/bin/evalset-lsp"))) == 2

    write(project, {".vscode/settings.json": {"evalset.server.path": "/bin/false"}})
    code.notification("The server /bin/false did not start")
    code.lacks(".notification-list-item", "connection")
    code.command("Notifications: Clear All Notifications")

    draft.unlink()
    # The real uv would ask a registry.
    script(tmp_path / "bin/uv", f'echo "$@" > asked; ln -s {adk_python().parents[1]} .venv')
    # As a batch file, it is started through the shell.
    shim = script(
        tmp_path / "my tools/evalset-lsp.cmd", f'unset PYTHONPATH; exec {EVALSET_LSP} "$@"'
    )
    write(project, {".vscode/settings.json": {"evalset.server.path": str(shim)}})
    link = code.shows(".welcome-view", "no eval set yet").get_by_text("walkthrough")
    # VS Code takes up to five seconds after a reload to learn of a walkthrough.
    eventually(lambda: link.click(delay=500) or code.find(STEP, "Create a set").count())
    code.lacks(STEP, "Get the language server")
    code.shows(".welcome-view .monaco-button", "Create First Set").click()

    code.test("No Python environment was found")
    code.shows(STATUS, "No Python environment was found").click()
    code.shows(".monaco-dialog-box", "Run `uv sync`")
    code.dialog("Run in Terminal")
    code.shows(f"{STATUS} [aria-label*='run with {project / '.venv/bin/python'}']")
    assert (project / "asked").read_text() == "sync\n"
    code.lacks(STATUS, "No Python environment")
    code.command("Evalset: Doctor")
    code.line("interpreter: .venv/bin/python, because it is in the project")
    code.line("package manager: uv")

    code.open(next(project.rglob("*.evalset.json")))
    code.click_lens("Record a case")
    panel = Panel(code)
    panel.say("A100 is broken.", "Is there a warranty?")
    panel.shows(".agent", "policy_expert")
    panel.answer("Save", "")
    code.notification('Saved 2 turns as "a100_is_broken"')
    panel.shows(".head.passed", "a100_is_broken")


def test_untrusted_it_checks_beside_the_built_in_json_support_but_runs_nothing(
    start_vscode, tmp_path
):
    project = travel_project(tmp_path)
    evalset, marker = project / EVALSET, project / "executed"
    for name, real in {"server": EVALSET_LSP, "python": adk_python()}.items():
        script(project / name, f'echo {name} >> {marker}\nexec {real} "$@"')
    own = {"evalset.server.path": str(project / "server"), "evalset.python": "./python"}
    broken = project / "tests/eval/broken.evalset.json"
    text = b'{"eval_set_id": "broken", "eval_cases": [],}'
    write(project, {".vscode/settings.json": own, broken: codecs.BOM_UTF8 + text})
    code = start_vscode(project, settings={"security.workspace.trust.enabled": True})
    code.shows(STATUS, "Restricted Mode")

    code.command("Problems: Focus on Problems View")
    code.problems("byte order mark", "JSON allows no trailing comma", "empty-set")
    code.open(broken)
    code.problems("byte order mark", "Trailing comma", "empty-set")

    code.open(evalset)
    code.shows(STATUS, "ADK: 2.17.1")
    code.click_lens("Run case")
    code.notification("Trust this workspace").get_by_text("Manage Workspace Trust").click()
    code.shows(".workspace-trust-editor .monaco-button", "Trust")
    code.keys.press("Escape")
    assert not marker.exists()

    code.open(evalset)
    code.command("Testing: Focus on Test Explorer View")
    code.run_test("booking.evalset.json", "Run Test")
    code.dialog("Trust Folder & Continue")
    code.line("✗ trajectory 0.50")
    code.shows(f"{STATUS} [aria-label*='run with {project / 'python'}']")
    assert set(marker.read_text().split()) == {"server", "python"}


def test_each_folder_gets_the_selected_interpreter_unless_it_sets_one(
    start_vscode, extensions, tmp_path
):
    """The Python extension cannot be installed offline, so a stand-in offers its API."""
    selected = environment_with("google_adk-1.40.0", tmp_path / "environment")
    manifest = {"name": "python", "publisher": "ms-python", "version": "1.0.0", "main": "main.js"}
    manifest |= {"engines": {"vscode": "^1.93.0"}, "activationEvents": []}
    stand_in = f"""
        const uri = {{ fsPath: {json.dumps(str(selected))} }};
        exports.activate = () => ({{
          environments: {{
            getActiveEnvironmentPath: () => ({{ id: "selected" }}),
            resolveEnvironment: async () => ({{ executable: {{ uri }} }}),
            onDidChangeActiveEnvironmentPath: () => ({{ dispose() {{}} }}),
          }},
        }});
    """
    with zipfile.ZipFile(tmp_path / "python.vsix", "w") as vsix:
        vsix.writestr("extension/package.json", json.dumps(manifest))
        vsix.writestr("extension/main.js", stand_in)
    for each in (tmp_path / "python.vsix", extensions.parent / vscode.VSIX.name):
        vscode.install(tmp_path / "home", tmp_path / "extensions", each)
    releases = {"selected": "1.40.0", "pyproject": "1.20.0", "setting": "2.17.1"}
    folders = {name: copy_example("adk-travel", tmp_path / name) for name in releases}
    files = {
        folders["pyproject"] / "pyproject.toml": (
            f"[tool.evalset-lsp]\npython = '{adk_python('1.20.0')}'"
        ),
        folders["setting"] / ".vscode/settings.json": {"evalset.python": str(adk_python())},
        "all.code-workspace": {
            "folders": [{"name": name, "path": str(path)} for name, path in folders.items()]
        },
    }
    code = start_vscode(
        write(tmp_path, files) / "all.code-workspace", extensions=tmp_path / "extensions"
    )

    for name, release in releases.items():
        code.open(folders[name] / EVALSET)
        code.shows(STATUS, f"ADK: {release}")
    code.command("Testing: Focus on Test Explorer View")
    for name in releases:
        code.test(f"{name} › booking.evalset.json")


def test_the_manifest_matches_the_server():
    manifest = json.loads((vscode.EXTENSION / "package.json").read_text())
    offered = manifest["contributes"]["configuration"]["properties"]

    assert manifest["version"] == __version__
    for field in fields(Settings):
        assert offered[f"evalset.{field.name}"]["default"] in (None, "", {}, [])
