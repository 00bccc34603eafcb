"""A rename in Neovim, which by itself would leave the other files unsaved."""

from tests.editors.harness import orders_project

SET = "orders/regression.evalset.json"
FILES = (SET, "orders/tools.py", "orders/agent.py", "pyproject.toml")


def test_a_rename_is_saved_except_where_there_is_unsaved_work(start_neovim, tmp_path):
    project = orders_project(tmp_path)
    nvim = start_neovim(project)
    nvim.command(f"edit {SET}")
    nvim.row("▶ Run set")
    nvim.command("split orders/tools.py | call append(0, '# mine')")
    nvim.until(lambda: nvim.lua("return #vim.lsp.get_clients({ bufnr = 0 })"))
    nvim.command("wincmd p")
    nvim.go_to('issue_refund"')
    nvim.lua("vim.lsp.buf.rename('pay_back')")

    def unsaved():
        return [name for name in FILES if "pay_back" not in (project / name).read_text()]

    nvim.until(lambda: unsaved() == ["orders/tools.py"])
    nvim.command("wincmd p")
    assert nvim.text().startswith("# mine") and "def pay_back(" in nvim.text()
