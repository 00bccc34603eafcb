"""A real Neovim with the plugin, driven by keys and read from its screen."""

import subprocess
from contextlib import suppress

import pynvim

from tests.editors.harness import eventually, tool
from tests.support.programs import EVALSET_LSP, REPOSITORY, missing

SETUP = f"require('evalset').setup({{ cmd = {{ '{EVALSET_LSP}', 'server' }} }})"
_SCREEN = """
vim.cmd.redraw()
local rows = {}
for row = 1, vim.o.lines do
  local cells = {}
  for column = 1, vim.o.columns do
    cells[column] = vim.fn.screenstring(row, column)
  end
  rows[row] = table.concat(cells):gsub('%s+$', '')
end
return table.concat(rows, '\\n')
"""


def executable(version):
    nvim = tool(f"nvim-{version}", "nvim")
    if f"v{version}." not in subprocess.check_output([nvim, "--version"], text=True):
        missing(f"Neovim {version} is not installed: run `.ci/install-editors --all`")
    return nvim


def install(home):
    """The repository as a plain package, in a home of its own. Returns the environment for it."""
    package = home / "data/nvim/site/pack/evalset/start/evalset-lsp"
    package.parent.mkdir(parents=True)
    package.symlink_to(REPOSITORY)
    return {f"XDG_{k.upper()}_HOME": str(home / k) for k in ("data", "config", "state", "cache")}


class Neovim:
    def __init__(self, nvim):
        self.api = nvim
        self.lua = nvim.exec_lua
        self.command = nvim.command

    @classmethod
    def start(cls, version, home, project, setup=SETUP):
        environment = [f"{name}={value}" for name, value in install(home).items()]
        init = home / "config/nvim/init.lua"
        init.parent.mkdir(parents=True)
        # A tall command line, so that no message waits for Enter.
        init.write_text(f"vim.o.columns, vim.o.lines, vim.o.cmdheight = 160, 150, 20\n{setup}")
        command = ["env", *environment, executable(version), "--embed", "--headless", "-n"]
        editor = cls(pynvim.attach("child", argv=command))
        editor.api.chdir(str(project))
        return editor

    def quit(self):
        with suppress(EOFError):
            self.api.quit()
        self.api.close()

    def screen(self):
        return self.lua(_SCREEN)

    def colours(self, text):
        """Red, green and blue of `text` where the screen first shows it, and of the background."""
        self.row(text)
        row, line = next(each for each in enumerate(self.screen().split("\n")) if text in each[1])
        drawn = self.api.request("nvim__inspect_cell", 1, row, line.index(text))[1]
        behind = self.api.api.get_hl(0, {"name": "Normal"})["bg"]
        return [tuple(each.to_bytes(3)) for each in (drawn.get("foreground", behind), behind)]

    def messages(self):
        return self.api.command_output("messages")

    def until(self, condition):
        return eventually(condition, lambda: f"{self.screen()}\n{self.messages()}")

    def row(self, *texts, sign=""):
        """Wait for a row of the screen that starts with `sign` and shows all of `texts`."""

        def matches(row):
            return row.startswith(sign) and all(text in row for text in texts)

        self.until(lambda: any(map(matches, self.screen().splitlines())))

    def says(self, text):
        self.until(lambda: text in self.messages())
        self.command("messages clear")

    def go_to(self, text):
        self.api.current.window.cursor = (1, 0)
        assert self.api.funcs.search("\\V" + text, "c")

    def complete(self, keys, choice, then=""):
        """Type `keys`, accept the first completion, which must be `choice`, and type on."""
        self.command("set completeopt=menuone,noinsert")
        self.api.input(f"{keys}<C-x><C-o>")
        items = self.until(lambda: self.api.funcs.complete_info()["items"])
        assert items[0]["abbr"] == choice
        self.api.input(f"<C-y>{then}<Esc>")
        self.until(lambda: self.api.funcs.mode() == "n")

    def text(self):
        return "\n".join(self.api.current.buffer[:])

    def diagnostics(self):
        """The file name and code of each, in all buffers."""
        found = self.lua("return vim.diagnostic.get()")
        return [(self.api.buffers[d["bufnr"]].name.split("/")[-1], d["code"]) for d in found]

    def choose_next(self, text):
        """Have the next menus answered with the item that shows `text`."""
        self.lua(
            """
            local text = ...
            vim.ui.select = function(items, options, on_choice)
              on_choice(vim.iter(items):find(function(item)
                return (options.format_item or tostring)(item):find(text, 1, true)
              end))
            end
            """,
            text,
        )
