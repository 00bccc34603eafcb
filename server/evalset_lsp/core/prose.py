"""The words of a sentence that stand for something in code, such as a tool or its argument."""

import re
from collections.abc import Collection, Iterator

SPELT_LIKE_CODE = re.compile(r"\w*(?:_|[a-z][A-Z])\w*")
_NOUN = r"(?:tool|function|argument|parameter)"
_GOES_ON = r"(?: (?:to|with|first|before|after|when|if|for|once)\b|[.,;](?!\w)|$)"
_CODE_WORD = re.compile(
    r"(?<=[`'\"])[\w-]+(?=\\?[`'\"])"
    rf"|\b(?:{SPELT_LIKE_CODE.pattern}|\w+(?=[(=]| {_NOUN}\b))"
    r"|(?:(?<=\btool )|(?<=\bargument )|(?<=\bparameter ))\w+"
    rf"|(?:(?<=\b[Cc]all )|(?<=\b[Cc]alls )|(?<=\b[Uu]se )|(?<=\b[Uu]ses ))\w+(?={_GOES_ON})",
    re.MULTILINE,
)
_ENDS_PLACEHOLDER = re.compile(r"\??\}")


def code_words(text: str) -> Iterator[re.Match[str]]:
    """Those that are set off, spelt like code or introduced as such. A `{key}` is none."""
    for word in _CODE_WORD.finditer(text):
        if not (text.endswith("{", 0, word.start()) and _ENDS_PLACEHOLDER.match(text, word.end())):
            yield word


def named_in(text: str, names: Collection[str]) -> set[str]:
    return {word[0] for word in code_words(text) if word[0] in names}
