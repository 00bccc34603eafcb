"""A message as a block: its Markdown as a tree of harmless tags, and its images."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

from evalset_lsp.core.markup import printable
from evalset_lsp.formats.interface.viewing import Attachment
from evalset_lsp.lsp.panel.blocks import Block, Style, block, cut, differing, dim, span
from evalset_lsp.reports.differences import Piece, marked

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

# A text, or a tag and then its children.
Node = str | list[Any]

_TAGS = {"p", "em", "strong", "s", "ul", "ol", "li", "blockquote"}
_TAGS |= {"table", "thead", "tbody", "tr", "th", "td"}
# Not SVG, which is a document.
_IMAGE = re.compile(r"data:image/(png|jpeg|gif|webp);base64,[A-Za-z0-9+/]+=*")
_MAX_IMAGE = 4 << 20  # in base64


def message_block(
    label: str,
    text: str,
    attachments: Sequence[Attachment] = (),
    against: tuple[str, Style] | None = None,
    **rest: Any,
) -> Block:
    """With `against`, the words that the other text lacks are marked."""
    nodes = _parsed(text)
    is_plain = nodes in ([], [["p", printable(text).strip()]])
    if against and not is_plain:
        pieces = marked("".join(_texts(nodes)), "".join(_texts(_parsed(against[0]))))
        nodes = _with_marks(nodes, pieces[::-1], against[1])
    spans = differing(text, *against) if against else [span(text)] if text else []
    children = [*map(attachment_block, attachments), *rest.pop("children", ())]
    markdown = None if is_plain else nodes
    return block("message", label, spans, markdown=markdown, children=children, **rest)


def attachment_block(attached: Attachment) -> Block:
    # ADK writes the alphabet that is safe in a URL.
    data = attached.data.replace("-", "+").replace("_", "/")
    image = _image(f"data:{attached.mime_type};base64,{data}")
    about = attached.uri or (f"{len(data) * 3 / 4096:,.1f} KB" if data else "")
    return block("value", attached.mime_type or "file", dim(about), image=image)


def _image(address: str) -> str | None:
    return address if len(address) <= _MAX_IMAGE and _IMAGE.fullmatch(address) else None


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])


def _parsed(text: str) -> list[Node]:
    return _nodes(_parser().parse(cut(text)))


def _nodes(tokens: Sequence["Token"]) -> list[Node]:
    stack: list[list[Any]] = [[]]
    targets = []
    for token in tokens:
        if token.nesting > 0:
            tag = "h4" if token.type == "heading_open" else token.tag
            stack.append([tag if tag in _TAGS or tag == "h4" else "span"])
            targets.append(token.attrGet("href"))
        elif token.nesting < 0:
            closed, target = stack.pop(), targets.pop()
            # A link is its words and its address, and leads nowhere.
            address = [] if target in (None, *closed[1:2]) else [["small", f" ({target})"]]
            stack[-1] += [closed, *address]
        else:
            for each in _leaves(token):
                is_joined = isinstance(each, str) and stack[-1][len(stack) > 1 :]
                if is_joined and isinstance(stack[-1][-1], str):
                    each = stack[-1].pop() + each
                stack[-1].append(each)
    return stack[0]


def _leaves(token: "Token") -> list[Node]:
    text = printable(token.content)
    match token.type:
        case "inline":
            return _nodes(token.children or ())
        case "softbreak" | "hardbreak":
            return ["\n"]
        case "fence" | "code_block":
            return [["pre", text.rstrip("\n")]]
        case "code_inline":
            return [["code", text]]
        case "hr":
            return [["hr"]]
        case "image":
            address = str(token.attrGet("src"))
            image = _image(address)
            return [["img", image] if image else ["small", f"[image: {text}] ({address[:200]})"]]
    return [text] if text else []


def _texts(nodes: Sequence[Node]) -> Iterator[str]:
    for node in nodes:
        if isinstance(node, str):
            yield node
        elif node[0] != "img":
            yield from _texts(node[1:])


def _with_marks(nodes: Sequence[Node], left: list[Piece], style: Style) -> list[Node]:
    """`left` has the pieces of all the texts that follow, last first, and is used up."""
    found: list[Node] = []
    for node in nodes:
        if isinstance(node, list):
            found.append(
                node if node[0] == "img" else [node[0], *_with_marks(node[1:], left, style)]
            )
            continue
        while node:
            text, differs = left.pop()
            left += [Piece(text[len(node) :], differs)] if text[len(node) :] else []
            own, node = text[: len(node)], node[len(text) :]
            found.append([style, own] if differs else own)
    return found
