"""Where an agent's instruction is written, and which names in it are meant for tools."""

import re
from collections.abc import Collection, Iterable, Iterator

from evalset_lsp.core.location import Location
from evalset_lsp.formats.adk.agent.facts import NamedTool
from evalset_lsp.python.source import Site
from evalset_lsp.python.values import Text, Value, options

_NAME = re.compile(r"(?<![\w{\0./-])[a-z][a-z0-9]*(?:_[a-z0-9]+)+(?![\w}\0/-]|\.\w)")
_MARKS = r"[`'\"*]*"
_BEFORE_A_TOOL = re.compile(rf"(?i)\b(?:(?:the|your) tool|call|invoke) (?:the )?{_MARKS}\Z")
_AFTER_A_TOOL = re.compile(rf"(?:\(\))?{_MARKS}(?:\s+tool| Tool)\b")
_AFTER_AN_AGENT = re.compile(rf"(?i){_MARKS}\s+(?:sub[- _]?)?agent")
_USE = re.compile(rf"(?i)\buse {_MARKS}\Z")
_PURPOSE = re.compile(rf"(?:\([^()\n]*\))?{_MARKS}\s+(?:to|first|when)\b")
# Such a sentence may be right about a tool that is not there.
_DOUBT = re.compile(
    r"(?i)\b(?:no|not|never|cannot|without|avoid|instead of|such as|e\.g|example|(?:un)?available"
    r"|if (?:\w+ )?(?:have|has|exists?))\b|n['’]t\b"
)
_SENTENCE_END = re.compile(r"(?<!e\.g)[.!?]\s|\n\s*(?:\n|[-*#]|\d)")
_LIST_ENTRY = re.compile(
    rf"^( *)(?:[-*]|\d+\.) +{_MARKS}({_NAME.pattern}){_MARKS}(?:\(|:| [-–—] ).*", re.MULTILINE
)
_CODE_BLOCK = re.compile(r"```.*?```", re.DOTALL)
_MAX_NAMES = 200
_LONGEST_LEAD = 30


def texts_of(values: Iterable[Value]) -> list[Text]:
    return [each for value in values for each in options(value) if isinstance(each, Text)]


def places_of(texts: Iterable[Text]) -> list[Location]:
    return list(dict.fromkeys(site.location for text in texts for site in text.sites))


def named_tools(texts: Iterable[Text], tools: Collection[str]) -> list[NamedTool]:
    """Only what is spelt like a function, and is spoken of as a tool or listed among `tools`."""
    found: dict[str, dict[Site, None]] = {}
    for text in texts:
        for name in (*_names(text.value), *_listed_among(text.value, tools)):
            found.setdefault(name, {}).update(dict.fromkeys(text.sites))
    return [
        NamedTool(name, tuple(dict.fromkeys(_places(name, sites))))
        for name, sites in list(found.items())[:_MAX_NAMES]
    ]


def _names(text: str) -> Iterator[str]:
    for sentence in _SENTENCE_END.split(_CODE_BLOCK.sub("", text)):
        for name in _NAME.finditer(sentence):
            before, end = sentence[max(name.start() - _LONGEST_LEAD, 0) : name.start()], name.end()
            is_tool = (
                _BEFORE_A_TOOL.search(before)
                or _AFTER_A_TOOL.match(sentence, end)
                or (_USE.search(before) and _PURPOSE.match(sentence, end))
            )
            if is_tool and not (_AFTER_AN_AGENT.match(sentence, end) or _DOUBT.search(sentence)):
                yield name[0]


def _listed_among(text: str, tools: Collection[str]) -> Iterator[str]:
    """The entries of each list that for the most part names tools."""
    for paragraph in re.split(r"\n\s*\n", _CODE_BLOCK.sub("", text)):
        lists: dict[str, list[re.Match[str]]] = {}
        for entry in _LIST_ENTRY.finditer(paragraph):
            lists.setdefault(entry[1], []).append(entry)
        for entries in lists.values():
            if 2 * sum(each[2] in tools for each in entries) > len(entries):
                yield from (each[2] for each in entries if not _DOUBT.search(each[0]))


def _places(name: str, sites: Iterable[Site]) -> Iterator[Location]:
    written = re.compile(rf"(?:(?<![\w{{])|(?<=\\[nrt])){name}(?!\w)")
    return (place for site in sites for place in site.matches(written))
