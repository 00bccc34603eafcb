"""The case panel as a client would draw it, over the protocol."""

CAPABILITIES = {"experimental": {"evalset": True, "evalsetPanel": True}}
_STYLES = {"expected": "⟨-{}⟩", "actual": "⟨+{}⟩"}


def walk(blocks, depth=0):
    for block in blocks:
        yield depth, block
        yield from walk(block.get("children", ()), depth + 1)


def _words(block):
    text = "".join(
        _STYLES.get(s.get("style"), "{}").format(s["text"]) for s in block.get("text", ())
    )
    cells = map(_words, block.get("cells", ()))
    buttons = (f"[{each['title']}]" for each in block.get("actions", ()))
    return " ".join(filter(None, [block.get("mark"), block.get("label"), text, *cells, *buttons]))


class Panel:
    def __init__(self, client, path, **place):
        self.client, self.path = client, path
        self.place = {"uri": client.uri(path), **place}
        self.refresh()

    def refresh(self, **more):
        self.page = self.client.command("panel", **self.place | more)
        self.place = self.page["place"]
        return self

    def follow(self, needle):
        offset = self.client.text(self.path).index(needle)
        return self.refresh(position=self.client.position(self.path, offset))

    @property
    def blocks(self):
        table, box = self.page.get("table"), self.page["box"]
        rows = [*table["rows"], table["foot"]] if table else []
        return [*self.page["blocks"], *rows, *(box["blocks"] if box else ())]

    @property
    def text(self):
        return "\n".join("  " * depth + _words(block) for depth, block in walk(self.blocks))

    def until(self, text):
        """Fetches the page again whenever the server has news, as a client does."""
        while True:
            heard = len(self.client.received)
            if text in self.refresh().text:
                return self
            try:
                self.client.wait_until(lambda: self.client.received[heard:], 90)  # noqa: B023
            except Exception as error:
                raise AssertionError(f"{text!r} is not in:\n{self.text}") from error

    def block(self, words):
        found = [block for _, block in walk(self.blocks) if words in _words(block)]
        assert found, f"{words!r} is not in:\n{self.text}"
        return found[0]

    def action(self, title, on=""):
        own = (block for _, block in walk(self.blocks) if on in _words(block))
        found = [a for block in own for a in block.get("actions", ()) if a["title"] == title]
        assert found, f"No {title} on {on!r} in:\n{self.text}"
        return found[0]

    def do(self, action, typed=None):
        argument = action["argument"] | ({} if typed is None else {action["ask"]["key"]: typed})
        if action["command"] == "evalset.panel":
            self.place, answer = argument, None
        else:
            answer = self.client.execute({"command": action["command"], "arguments": [argument]})
            self.place = (answer or {}).get("place") or self.place
        self.refresh()
        return answer

    def click(self, title, on="", typed=None):
        return self.do(self.action(title, on), typed)

    def send(self, *messages):
        for message in messages:
            self.do(self.page["box"]["send"], message)
        return self
