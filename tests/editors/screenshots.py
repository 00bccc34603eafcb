"""Takes the README's screenshots in the real editors: `make screenshots`."""

import functools
import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pynvim
from playwright.sync_api import expect

from evalset_lsp.reports.content import Content
from evalset_lsp.reports.html import to_html
from tests.editors import neovim, vscode
from tests.editors.harness import EVALSET, eventually, travel_project
from tests.editors.panel import Panel
from tests.reports.samples import week
from tests.support.programs import program
from tests.support.projects import write

# Short enough for a pass and a failure to fit in one picture.
PICTURED = """\
{
  "eval_set_id": "booking",
  "eval_cases": [
    {
      "eval_id": "search",
      "conversation": [
        {
          "user_content": { "parts": [{ "text": "Any flights to Paris?" }] },
          "intermediate_data": { "tool_uses": [
            { "name": "search_flights", "args": { "origin": "JFK", "destination": "CDG" } }
          ] },
          "final_response": { "parts": [{ "text": "Flight AF007 is $580. Shall I book it?" }] }
        }
      ]
    },
    {
      "eval_id": "book_seats",
      "conversation": [
        {
          "user_content": { "parts": [{ "text": "Book two seats on BA178." }] },
          "final_response": { "parts": [{ "text": "I booked 2 seats on flight BA178." }] },
          "intermediate_data": { "tool_uses": [
            { "name": "book_flight", "args": {
              "flight_id": "BA178",
              "seats": 3
            } }
          ] }
        }
      ]
    }
  ]
}
"""
NEOVIM_OPTIONS = """
vim.o.number, vim.o.termguicolors, vim.o.wrap, vim.o.ruler = true, true, false, false
vim.diagnostic.config({ virtual_text = true })
"""


@contextmanager
def running(command, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


def shoot_neovim(scratch, picture):
    project, socket = write(travel_project(scratch), {EVALSET: PICTURED}), scratch / "socket"
    environment = os.environ | neovim.install(scratch / "home") | {"LC_ALL": "C.UTF-8"}
    write(scratch, {"home/config/nvim/init.lua": NEOVIM_OPTIONS + neovim.SETUP})
    with ExitStack() as stack:
        screen = [program("Xvfb"), "-displayfd", "1", "-screen", "0", "2000x2000x24"]
        xvfb = stack.enter_context(running(screen, stdout=subprocess.PIPE, text=True))
        environment["DISPLAY"] = f":{xvfb.stdout.readline().strip()}"
        terminal = [program("xterm"), "-fa", "DejaVu Sans Mono", "-fs", "11", "-bg", "#14161b"]
        terminal += ["-geometry", "128x45", "-b", "10", "-bw", "0", "-e", neovim.executable("0.12")]
        terminal += ["-n", "--listen", socket, EVALSET]
        stack.enter_context(running(terminal, cwd=project, env=environment))
        eventually(socket.exists)
        nvim = neovim.Neovim(pynvim.attach("socket", path=str(socket)))
        nvim.row("▶ Run set")
        nvim.command("Evalset set")
        nvim.row("Rerun 1 failed case")
        nvim.row("✓ trajectory")
        nvim.row("expected 3")
        nvim.go_to('"seats"')
        nvim.command("Evalset diff")
        nvim.row("seats: 3", "seats: 2")
        grab = [program("import"), "-window", "root", "-trim", "+repage", "-strip", "png:-"]
        picture.write_bytes(steady(lambda: subprocess.check_output(grab, env=environment)))
        nvim.quit()


@contextmanager
def pictured_vscode(scratch, project, theme, size):
    """After a run of the set."""
    vscode.install(scratch / "home", scratch / "extensions")
    settings = {
        "breadcrumbs.enabled": False,
        "editor.fontSize": 13,
        "editor.lightbulb.enabled": "off",
        "testing.automaticallyOpenTestResults": "neverOpen",
        "workbench.colorTheme": theme,
    }
    with (
        vscode.chromium() as browser,
        vscode.window(
            browser, scratch / "home", scratch / "extensions", project, settings, viewport=size
        ) as code,
    ):
        code.open(project / EVALSET)
        code.click_lens("Run set")
        code.lens("Rerun 1 failed case")
        yield code


def shoot_vscode(scratch, picture):
    project = write(travel_project(scratch), {EVALSET: PICTURED})
    with pictured_vscode(scratch, project, "Dark Modern", {"width": 1360, "height": 920}) as code:
        code.show_tests()
        widen_side_bar(code, 100)
        code.test("book_seats", "Failed").click()
        code.shows(".test-output-peek .editor.modified .view-line", "seats: 2")
        code.page.mouse.move(150, 700)  # where nothing has a tooltip
        picture.write_bytes(steady(code.page.screenshot))


def shoot_panel(scratch, picture, theme):
    project = write(travel_project(scratch), {EVALSET: PICTURED})
    with pictured_vscode(scratch, project, theme, {"width": 1560, "height": 960}) as code:
        code.command("View: Close Primary Side Bar")
        code.go_to(project / EVALSET, '"seats"')
        code.command("Evalset: Show Case Panel")
        panel = Panel(code)
        panel.shows("[data-name=seats] ins", "2")
        panel.box.click()
        panel.say("Any flights to Paris?")
        expect(panel.button("Undo turn")).to_be_visible()
        code.page.mouse.move(300, 860)  # where nothing has a tooltip
        picture.write_bytes(steady(code.page.screenshot))


def shoot_report(scratch, picture, scheme="light"):
    """Wide and narrow, side by side."""
    *_, before, after = runs = week()
    with vscode.chromium() as browser:
        for width in (1000, 390):
            page = browser.new_page(viewport={"width": width, "height": 840}, color_scheme=scheme)
            page.set_content(to_html(Content.of(after, before, is_comparison=True), runs))
            page.screenshot(path=scratch / f"{width}.png")
    framed = ["1000.png", "390.png", "-bordercolor", "gray", "-border", "1", "+append"]
    subprocess.run([program("convert"), *framed, picture], cwd=scratch, check=True)


def widen_side_bar(code, pixels):
    box, mouse = code.shows(".part.sidebar").bounding_box(), code.page.mouse
    edge, middle = box["x"] + box["width"], box["y"] + box["height"] / 2
    mouse.move(edge, middle)
    mouse.down()
    mouse.move(edge + pixels, middle)
    mouse.up()


def steady(take):
    """The first picture that is the same as the two before it."""
    taken = []

    def has_settled():
        taken.append(take())
        return taken[-3:] == [taken[-1]] * 3

    eventually(has_settled)
    return taken[-1]


def main(folder, names):
    folder.mkdir(exist_ok=True)
    shots = {"neovim": shoot_neovim, "vscode": shoot_vscode, "report": shoot_report}
    shots["report-dark"] = functools.partial(shoot_report, scheme="dark")
    shots["panel-light"] = functools.partial(shoot_panel, theme="Light Modern")
    shots["panel-dark"] = functools.partial(shoot_panel, theme="Dark Modern")
    for name in names or shots:
        picture = folder / f"{name}.png"
        with tempfile.TemporaryDirectory() as scratch:
            shots[name](Path(scratch), picture)
        palette = ["-strip", "+dither", "-colors", "255", f"PNG8:{picture}"]
        subprocess.run([program("convert"), picture, *palette], check=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute(), sys.argv[2:])
