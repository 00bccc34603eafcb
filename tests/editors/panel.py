"""The case panel in VS Code, which lies in a frame within a frame."""

import json

from playwright.sync_api import expect


class Panel:
    def __init__(self, code):
        self.code = code
        outer = code.page.locator("iframe.webview[src*='evalset-lsp']").last.content_frame
        self.body = outer.frame_locator("#active-frame").locator("body")
        self.box = self.body.locator("textarea")

    def find(self, selector, text=None):
        return self.body.locator(selector, has_text=text).filter(visible=True)

    def shows(self, selector, text=None):
        found = self.find(selector, text).first
        expect(found).to_be_visible()
        return found

    def lacks(self, selector, text=None):
        expect(self.find(selector, text)).to_have_count(0)

    def button(self, title, on=None):
        """`on` is the label of the block whose line has it."""
        scope = self.body.locator(f"[data-name={json.dumps(on)}] > .line") if on else self.body
        return scope.get_by_role("button", name=title, exact=True).first

    def click(self, title, on=None):
        self.button(title, on).click()

    def say(self, *messages):
        """With the keyboard alone, so the box has to have the focus."""
        expect(self.box).to_be_focused()
        for message in messages:
            first, *rest = message.split("\n")
            self.code.keys.type(first)
            for line in rest:
                self.code.keys.press("Shift+Enter")
                self.code.keys.type(line)
            self.code.keys.press("Enter")

    def answer(self, title, text):
        self.click(title)
        expect(self.find(".ask input")).to_be_focused()
        self.code.keys.type(text)
        self.code.keys.press("Enter")

    def overflows(self):
        wider = "each => each.scrollWidth > each.clientWidth"
        return self.find("header, main, footer").evaluate_all(f"all => all.some({wider})")
