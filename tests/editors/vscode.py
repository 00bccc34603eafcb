"""Real VS Code, as code-server with the packaged extension, driven in Chromium."""

import json
import os
import re
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlencode

import psutil
from playwright.sync_api import TimeoutError as PlaywrightTimeout
from playwright.sync_api import expect, sync_playwright

from tests.editors.harness import TIMEOUT, eventually, replace, tool
from tests.support.programs import EVALSET_LSP, REPOSITORY, program
from tests.support.projects import write

EXTENSION = REPOSITORY / "editors/vscode"
VSIX = EXTENSION / "evalset-lsp.vsix"
LENS = ".codelens-decoration a"
PINNED = ".sticky-line-content"
STATUS = ".statusbar-item"
ROW = ".quick-input-list .monaco-list-row"
_SIZE = {"width": 1500, "height": 1100}
_ATTEMPT = 3000  # milliseconds
_COLOUR = "(element, name) => getComputedStyle(element)[name].match(/[\\d.]+/g).map(Number)"
SETTINGS = {
    "evalset.server.path": str(EVALSET_LSP),
    "security.workspace.trust.enabled": False,
    "security.workspace.trust.startupPrompt": "never",
    "workbench.startupEditor": "none",
    "workbench.secondarySideBar.defaultVisibility": "hidden",
    "chat.disableAIFeatures": True,
    "workbench.reduceMotion": "on",
    "extensions.ignoreRecommendations": True,
    "files.autoSave": "off",
    "git.enabled": False,
    "json.schemaDownload.enable": False,
    "remote.autoForwardPorts": False,
    "telemetry.telemetryLevel": "off",
}


def _code_server(home, extensions, *arguments):
    folders = ["--user-data-dir", home / "data", "--extensions-dir", extensions]
    return [tool("code-server", "code-server"), "--config", home / "config", *folders, *arguments]


def _environment(home, changes):
    own = {f"XDG_{name}_HOME": str(home) for name in ("CONFIG", "DATA")}
    # Without VSCODE_CLI, extensions would get a login shell's environment instead of this one.
    environment = os.environ | own | {"EXTENSIONS_GALLERY": "{}", "VSCODE_CLI": "1"} | changes
    # The launcher takes `node` from PATH, and needs the release that lies beside it.
    beside = Path(tool("code-server", "code-server")).parent
    return environment | {"PATH": f"{beside}{os.pathsep}{environment['PATH']}"}


def install(home, extensions, vsix=VSIX):
    command = _code_server(home, extensions, "--install-extension", vsix)
    subprocess.run(command, env=_environment(home, {}), check=True)


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        expect.set_options(timeout=TIMEOUT * 1000)
        loopback_only = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        yield playwright.chromium.launch(
            executable_path=program("chromium-headless-shell"),
            args=[loopback_only, "--disable-gpu"],  # drawing on an emulated one is slower
        )


@contextmanager
def serving(home, extensions, environment):
    """The address of a new code-server."""
    options = ["--auth", "none", "--bind-addr", "127.0.0.1:0"]
    options += ["--disable-telemetry", "--disable-update-check"]
    with (home / "log").open("w") as log:
        server = psutil.Popen(
            _code_server(home, extensions, *options),
            env=_environment(home, environment),
            stdout=log,
            stderr=log,
        )
    try:
        read = (home / "log").read_text
        yield eventually(lambda: re.search(r"http://127\.0\.0\.1:\d+", read()), read)[0]
    finally:
        for process in (*server.children(recursive=True), server):
            with suppress(psutil.NoSuchProcess):
                process.kill()
        server.wait()


@contextmanager
def window(browser, home, extensions, opened, settings=None, environment=None, **page_options):
    """`opened` is a folder or a workspace file."""
    # A remote window keeps machine-scoped settings, such as the server's path, only from Machine.
    for scope in ("User", "Machine"):
        write(home, {f"data/{scope}/settings.json": SETTINGS | (settings or {})})
    page_options = {"viewport": _SIZE} | page_options
    with (
        serving(home, extensions, environment or {}) as address,
        browser.new_context(**page_options) as context,
    ):
        page = context.new_page()
        page.set_default_timeout(TIMEOUT * 1000)
        try:
            yield VSCode(page, address).open_folder(opened)
        finally:
            page.screenshot(path=home / "last.png")  # to look at after a failure


def _any_space(text):
    """The editor draws spaces as non-breaking ones."""
    return re.compile(r"\s+".join(map(re.escape, text.split())))


def _retry(attempt, failure, reset=lambda: None):
    """Repeat `attempt` until none of its steps times out."""

    def succeeds():
        try:
            attempt()
        except PlaywrightTimeout:
            reset()
            return False
        return True

    eventually(succeeds, lambda: failure)


class VSCode:
    def __init__(self, page, address):
        self.page = page
        self.keys = page.keyboard
        self._address = address

    def open_folder(self, opened):
        query = urlencode({"folder" if opened.is_dir() else "workspace": opened})
        self.page.goto(f"{self._address}/?{query}")
        self.shows(".explorer-folders-view .monaco-list-row")
        return self

    def find(self, selector, *texts):
        found = self.page.locator(selector).filter(visible=True)
        for text in texts:
            found = found.filter(has_text=_any_space(text))
        return found

    def shows(self, selector, *texts):
        found = self.find(selector, *texts).first
        expect(found).to_be_visible()
        return found

    def lacks(self, selector, *texts):
        expect(self.find(selector, *texts)).to_have_count(0)

    def line(self, *texts):
        return self.shows(".view-line", *texts)

    def lens(self, *texts):
        """The topmost that matches."""
        self.shows(LENS, *texts)
        found = self.find(LENS, *texts)
        tops = found.evaluate_all("links => links.map(link => link.getBoundingClientRect().top)")
        return found.nth(tops.index(min(tops)) if tops else 0)

    def click_lens(self, *texts):
        """For a moment after new lenses come, VS Code still draws the old ones, which are dead."""
        dead = self.find(".notification-list-item", "Actual command not found")

        def is_taken():
            self.lens(*texts).click()
            self.page.wait_for_timeout(1000)
            if refused := dead.count():
                self.command("Notifications: Clear All Notifications")
            return not refused

        eventually(is_taken)

    def notification(self, text):
        return self.shows(".notification-list-item", text)

    def dialog(self, button, *texts):
        self.shows(".monaco-dialog-box", *texts).get_by_role("button", name=button).click()

    def colours(self, *texts):
        """Red, green and blue of the score that shows `texts`, and of the editor behind it."""
        score = self.shows(".view-line span span", *texts).evaluate(_COLOUR, "color")
        behind = self.shows(".editor-instance .monaco-editor-background")
        return score, behind.evaluate(_COLOUR, "backgroundColor")

    def colour_before(self, score):
        """Of the last comma on that score's line."""
        return self.line(score).get_by_text(",", exact=True).last.evaluate(_COLOUR, "color")

    def pick(self, *texts):
        self.shows(ROW, *texts).click()

    def answer(self, prompt, text):
        self.shows(".quick-input-message", prompt)
        self.shows(".quick-input-box input").fill(text)
        self.keys.press("Enter")

    def press(self, key, times):
        for _ in range(times):
            self.keys.press(key)

    def preview(self, text):
        """Wait for `text` in a Markdown preview, which lies in a frame within a frame."""
        outer = self.find("iframe.webview").last.content_frame
        expect(outer.frame_locator("#active-frame").locator("body")).to_contain_text(text)

    def _quick_open(self, text, label):
        """Choose an entry. The list closes if focus moves, and shows no command enabled since."""
        entries = self.find(".quick-input-list .label-name")
        entry = entries.filter(has_text=re.compile(f"^{re.escape(label)}")).first

        def attempt():
            self.keys.press("F1")
            self.find(".quick-input-box input").fill(text, timeout=_ATTEMPT)
            entry.wait_for(timeout=_ATTEMPT)
            entry.dispatch_event("click", timeout=_ATTEMPT)

        _retry(attempt, f"{label} was not offered.", reset=lambda: self.keys.press("Escape"))

    def command(self, title):
        self._quick_open(f">{title}", title)

    def open(self, path):
        self._quick_open(str(path), path.name)
        self.shows(f".monaco-editor.focused[data-uri$={json.dumps(str(path))}]")

    def change(self, path, old, new):
        """Change the file in front on disk, and have it reloaded.

        The server goes by the editor's text, so this keeps VS Code's watcher out of the test.
        """
        replace(path, old, new)
        self.command("File: Revert File")

    def go_to(self, path, text):
        """Put the cursor before `text`, as the saved file has it."""
        *lines, start = path.read_text().split(text)[0].split("\n")
        place = len(lines) + 1, len(start) + 1
        self._quick_open(":{}:{}".format(*place), "Press 'Enter' to go to line")
        self.shows(STATUS, "Ln {}, Col {}".format(*place))

    def fix(self, title):
        """Apply the preferred quick fix at the cursor, which must be this one."""
        self.command("Quick Fix...")
        self.shows(".action-widget .monaco-list-row.focused", title)
        self.keys.press("Enter")

    def problems(self, *expected):
        """Wait until the Problems view lists just these, each given by a part of its text."""
        rows = ".markers-panel .monaco-list-row[aria-level='2']"
        for text in expected:
            self.shows(rows, text)
        expect(self.find(rows)).to_have_count(len(expected))

    def test(self, name, state=None):
        """A row of the Test Explorer."""
        label = f"[aria-label*={json.dumps(f'({state})')}]" if state else ""
        return self.shows(f".test-explorer .monaco-list-row{label}", name)

    def icons(self, expected):
        """Wait until these rows of the Test Explorer have such states as "Passed, outdated"."""

        def states():
            rows = self.find(".test-explorer .monaco-list-row")
            read = "row => [row.querySelector('.label').firstChild?.textContent, row.ariaLabel]"
            return {
                name: re.findall(r"\((\D+?)\)", label)[-1] + ", outdated" * ("outdated" in label)
                for name, label in rows.evaluate_all(f"rows => rows.map({read})")
            }

        def holds():
            now = states()
            return all(now.get(name) == state for name, state in expected.items())

        def stays():
            """The extension corrects icons a moment after a change, so a glimpse is not enough."""
            return holds() and not self.page.wait_for_timeout(500) and holds()

        eventually(stays, states)

    def log(self, text):
        """Wait for `text` in the log. A window that has just loaded ignores the wish to show it."""

        def attempt():
            self.command("Evalset: Show Log")
            self.find(".output-view .view-line", text).first.wait_for(timeout=_ATTEMPT)

        _retry(attempt, f"The log did not show {text}")

    def reload(self):
        """By the command, which first stores the window's state. The browser's reload may not."""
        with self.page.expect_event("load"):
            self.command("Developer: Reload Window")

    def tidy(self, folder):
        """Leave nothing on show that the next journey could take for its own."""
        self.keys.press("Escape")
        self.command("File: Save All Files")
        self.lacks(".tab.dirty")
        self.delete(folder)
        self.command("View: Close All Editors")
        self.lacks(".tab")
        self.command("Remove All Breakpoints")
        self.command("Notifications: Clear All Notifications")
        if self.find(".part.panel").count():
            self.command("View: Toggle Panel Visibility")
        self.page.set_viewport_size(_SIZE)

    def delete(self, folder):
        """Deleted on disk, a file that the extension has shown would stay open for a while."""

        def attempt():  # the rows move while the view catches up with the disk
            self.command("File: Focus on Files Explorer")
            self.find(".explorer-folders-view .label-name", folder.name).click(timeout=_ATTEMPT)
            self.keys.press("Shift+Delete")
            question = self.find(".monaco-dialog-box", f"delete '{folder.name}'")
            question.get_by_role("button", name="Delete").click(timeout=_ATTEMPT)

        _retry(attempt, f"{folder} was not deleted.", reset=lambda: self.keys.press("Escape"))
        eventually(lambda: not folder.exists())

    def show_tests(self):
        """Open the Test Explorer, with the cases of its only set on show."""
        self.command("Testing: Focus on Test Explorer View")
        row = self.shows(".test-explorer .monaco-list-row[aria-level='1'][aria-expanded]")
        if row.get_attribute("aria-expanded") == "false":
            row.locator(".monaco-tl-twistie").click()

    def run_test(self, name, button):
        """Only the row under the pointer shows its buttons, and a new result can move the rows."""
        row = self.test(name)

        def attempt():
            row.hover(timeout=_ATTEMPT)
            row.get_by_role("button", name=button).dispatch_event("click", timeout=_ATTEMPT)

        _retry(attempt, f"{name} did not offer {button}.")
