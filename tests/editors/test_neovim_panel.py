"""The case panel in Neovim, driven by keys."""

import json

from tests.editors.harness import EVALSET, orders_project, slow_project


def press(nvim, text, after=""):
    """Enter on the first `text` in the panel that follows `after`."""
    nvim.row(text)
    nvim.command("call win_gotoid(bufwinid('evalset://panel'))")
    nvim.go_to(after or text)
    assert nvim.api.funcs.search("\\V" + text, "c")
    nvim.api.input("<CR>")


def gone(nvim, text):
    nvim.until(lambda: text not in nvim.screen())


def test_a_set_is_run_and_a_case_is_read_and_edited(start_neovim, model, tmp_path):
    nvim = start_neovim(slow_project(tmp_path, model))
    nvim.command(f"edit {EVALSET}")
    nvim.row("▶ Run set")
    nvim.command("Evalset panel")
    press(nvim, "[▶ Run set")
    nvim.row("✗ search_then_book", "✗ 0.50")
    press(nvim, "[passed 2]")
    gone(nvim, "✗ search_then_book")

    nvim.command("wincmd h")
    nvim.go_to('"seats": 3')
    nvim.api.input("l")
    nvim.row("expected 3")
    nvim.row("actual 2")
    press(nvim, "[Python]", after="✗ book_flight")
    nvim.until(lambda: nvim.api.current.line.startswith("def book_flight"))
    press(nvim, "seats", after="✗ book_flight")
    nvim.until(lambda: '"seats": 3' in nvim.api.current.line)

    press(nvim, "[Accept]", after="✗ book_flight")
    nvim.row("✓ search_then_book passed")
    nvim.api.input("u")
    nvim.row("✗ search_then_book failed")
    nvim.api.input("q")
    nvim.until(lambda: len(nvim.api.windows) == 1)


def test_typing_ahead_answers_no_question_and_a_restart_loses_no_turn(start_neovim, tmp_path):
    evalset = orders_project(tmp_path) / "orders/regression.evalset.json"
    nvim = start_neovim(evalset.parents[1])
    nvim.command(f"edit {evalset}")
    nvim.row("▶ Run set")
    before = nvim.text()

    nvim.api.input(":Evalset record<CR>Refund<C-j>A200.<CR>yes<CR>")
    nvim.row("Confirm issue_refund")
    nvim.row("Turn 2 waiting")
    nvim.choose_next("Approve")
    nvim.api.input("<CR>")
    nvim.row("is mocked")
    nvim.choose_next("Type its result")
    nvim.api.input('<CR>{"refund_id": "r7", "amount": 60}<CR>')
    nvim.row("reply: I refunded $60, as r7.")
    nvim.row("[Save]")

    nvim.api.input("<Esc><C-w>kq")
    nvim.until(lambda: len(nvim.api.windows) == 1)
    assert nvim.text() == before
    nvim.command("Evalset restart")
    nvim.row("not saved")
    nvim.api.input(":Evalset record<CR>")
    nvim.row("reply: I refunded $60, as r7.")
    nvim.choose_next("Undo turn")
    nvim.api.input("<CR>")
    nvim.until(lambda: nvim.text() == "yes")
    nvim.choose_next("Save")
    nvim.api.input("<Esc>dd<CR><C-u>lamp<CR>")

    nvim.says('Saved 1 turn as "lamp"')
    (turn,) = json.loads(evalset.read_text())["eval_cases"][-1]["conversation"]
    assert turn["user_content"]["parts"] == [{"text": "Refund\nA200."}]
    assert not (evalset.parents[1] / "desk.sqlite").exists()
