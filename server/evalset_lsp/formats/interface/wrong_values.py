"""Values and replies as a broken agent would give them."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from random import Random
from typing import Any, NamedTuple

from evalset_lsp.core.markup import one_line, quoted
from evalset_lsp.document.ref import Ref, leaves
from evalset_lsp.worker.credentials import MARK
from evalset_lsp.worker.redaction import Redactor

NEGATION = r"(?i)\b(no|not|never|cannot|unable)\b|n['’]t"
_MAX_FACTS = 3  # numbers, and as many names
_MAX_READ = 4000  # characters of a reply that facts are taken from
_CANDIDATES = 12
_ALONE = r"(?<![A-Za-z0-9_])(?<!\d[.,:]){}(?![A-Za-z0-9_])(?![.,:]\d)"
_FIGURE = re.compile(
    _ALONE.format(r"(?:[A-Za-z_]+-?\d[A-Za-z0-9_-]*|\d+(?:[.,:/-]\d+)*[a-z]{0,2})")
)
_LIST_NUMBER = re.compile(r"(?m)^\s*\d+[.)]\s")
_NAME = re.compile(r"(?<=[\w,;] )[A-Z][A-Za-z]{2,}\b")
_NAME_LIKE = re.compile(r"[^\W\d]{2,20}(?:[ -][^\W\d]{1,20}){0,2}")
_JSON_TEXT, _JSON_FLAG = re.compile(r'": ?"([^"]*)"'), re.compile(r'"\w+": ?(?:true|false)')
_SENTENCE = re.compile(r"(?:[^.!?。！？\n]|\.(?=\w))+[.!?。！？]?")
_COURTESY = re.compile(r"(?i)\b(happy|glad|sorry|thanks?|welcome|course|hope|free|pleasure)\b")
_REDACTED = re.compile(re.escape(MARK) + r"[^\]]*\]")
_DENIAL = re.compile(r"\bnot (?:(?:an?|the|been|be) )?[\w$-]+|\w{1,3}ません")
_WORD = re.compile(r"\w+")
_STAND_INS = ("Oslo", "Lima")
# The first that applies turns a statement into its opposite.
_OPPOSITES = (
    (r"\b([Cc])an(?:not|['’]t)\b", r"\1an"),
    (r"\bwon['’]t\b", "will"),
    (r"n['’]t\b| not\b(?! only| just)| never\b", ""),
    (r"\bno (?=\w)", "some "),
    (r"\b(is|are|was|were|am|will|can|(?:has|have)(?= been| \w+ed\b))\b", r"\1 not"),
    (r"\b(I|[Ww]e)(?:['’]ve)? (\w+ed|sent|paid|made|found|set|put)\b", r"\1 have not \2"),
    (r"\b(I|[Ww]e|[Yy]ou|[Tt]hey) (?=[a-z])", r"\1 do not "),
    (r" has\b", " does not have"),
    (r" (cost|take|open|close|arrive|leave|ship|start|end|include|need)s\b", r" does not \1"),
    ("ませんでした", "ました"),
    ("ません", "ます"),
    ("ました", "ませんでした"),
    ("ます", "ません"),
    ("です", "ではありません"),
)


def as_text(value: Any) -> str:
    """All that it holds, for `mentions`."""
    return "\n".join(str(each.value) for each in leaves(Ref(value)) if each.value is not None)


def mentions(text: str, value: Any) -> bool:
    """As a whole word or number."""
    word = str(int(value) if isinstance(value, float) and value.is_integer() else value)
    is_there = bool(word) and word.lower() in text.lower()
    return is_there and bool(re.search(_ALONE.format(re.escape(word)), text, re.IGNORECASE))


def is_secret(name: str | int, value: Any, secrets: Redactor) -> bool:
    named = {str(name): value}
    return bool(secrets.value(named) != named) or MARK in str(value)


def shown(value: Any) -> str:
    return one_line(json.dumps(value, ensure_ascii=False), 60)


def other_values(value: Any, rivals: Iterable[Any] = ()) -> Iterator[Any]:
    """The likeliest mistake first. `rivals` are values that its place has elsewhere."""
    if isinstance(value, bool):
        yield not value
    elif isinstance(value, int | float):
        yield from (
            each for each in (value * 10, value + 1, -value, value * 10**6) if each != value
        )
    elif isinstance(value, str):
        others = (each for each in rivals if isinstance(each, str) and each)
        yield from (each for each in others if value.casefold() not in each.casefold())
        if re.search(r"\d", value):
            yield _with_other_digit(value)
        stand_ins = ("unknown", *_STAND_INS) if value.islower() else _STAND_INS
        yield from (each for each in (*stand_ins, "") if each != value)


def _with_other_digit(text: str) -> str:
    """The first of its last number, so that the right text is no part of the wrong one."""
    place = [*re.finditer(r"\d+", text)][0 if text[0].isdigit() and "-" not in text else -1].start()
    zero = ord(text[place]) - int(text[place])
    return text[:place] + chr(zero + int(text[place]) % 9 + 1) + text[place + 1 :]


class WrongReply(NamedTuple):
    text: str
    change: str  # follows "the reply"
    fact: str | None = None  # that it gets wrong
    instead: str = ""

    def denied(self, right: str) -> list[str]:
        """What it denies and the `right` text does not: each denial with the word that it is of."""
        return [each for each in _DENIAL.findall(self.change) if each not in right]

    def applied_to(self, text: str) -> str:
        """Another text with the same mistake."""
        return swapped(text, self.fact, self.instead) if self.fact else text


def swapped(text: str, old: str, new: str) -> str:
    return re.sub(_ALONE.format(re.escape(old)), lambda _: new, text)


class Reply(NamedTuple):
    """One that passed, with what shows it to be right."""

    text: str
    expected: str
    given: str  # what the user, the tools and the checks have said
    values: Sequence[str]  # in the tools' results, which are names even in lower case
    secrets: Redactor

    @property
    def quotable(self) -> str:
        """A secret with one digit changed would no longer be recognised, and so be shown."""
        return _REDACTED.sub("\n", self.secrets.text(self.text))[:_MAX_READ]

    def facts(self) -> list[str]:
        """The numbers and names in it that the case bears out, those with digits first."""
        text = _LIST_NUMBER.sub(" ", self.quotable)
        values = (v for v in (*self.values, *_JSON_TEXT.findall(text)) if _NAME_LIKE.fullmatch(v))
        names = [*(v for v in values if swapped(text, v, "") != text), *_NAME.findall(text)]
        proof = self.expected or self.given
        found: list[str] = []
        for kind in (_FIGURE.findall(text), names, _JSON_FLAG.findall(text)):
            own = [each for each in dict.fromkeys(kind) if mentions(proof, each)]
            found += sorted(own, key=lambda each: not mentions(self.given, each))[:_MAX_FACTS]
        return found

    def words(self) -> list[str]:
        """Those most likely to be in any right reply first."""
        found = dict.fromkeys(re.findall(r"\w{3,}", self.quotable))
        return sorted(found, key=lambda each: (not mentions(self.given, each), -len(each)))

    def wrong(self, others: Sequence[tuple[str, str]], random: Random) -> Iterator[WrongReply]:
        """`others` are the replies of other cases, each after that case's name."""
        facts = self.facts()
        for fact in facts:
            flipped = fact[:-4] + "false" if fact.endswith("true") else fact[:-5] + "true"
            candidates = [flipped] if _JSON_FLAG.fullmatch(fact) else other_values(fact)
            if new := next((e for e in candidates if e and not mentions(self.text, e)), None):
                pair = (each if re.match(r'[\d"]', each) else quoted(each) for each in (new, fact))
                change = "said {} in place of {}".format(*pair)
                yield WrongReply(swapped(self.text, fact, new), change, fact, new)
        yield from filter(None, [self._opposite(facts), self._another(facts, others, random)])
        yield WrongReply("", "were empty")

    def _opposite(self, facts: list[str]) -> WrongReply | None:
        sentences = (each.strip() for each in _SENTENCE.findall(self.quotable))
        claims = [each for each in sentences if self._is_claim(each, facts)]
        for claim in sorted(claims, key=lambda each: not any(f in each for f in facts)):
            for pattern, opposite in _OPPOSITES:
                if (negated := re.sub(pattern, opposite, claim, count=1)) != claim:
                    change = f"said {quoted(negated.rstrip('.!。'))}"
                    return WrongReply(self.text.replace(claim, negated), change)
        return None

    def _is_claim(self, sentence: str, facts: list[str]) -> bool:
        if not sentence or sentence[-1] in "?？" or sentence not in self.text:
            return False
        if any(fact in sentence for fact in facts):
            return True
        words, wanted = (set(_WORD.findall(each.lower())) for each in (sentence, self.expected))
        return 2 * len(words & wanted) > len(words) and not _COURTESY.search(sentence)

    def _another(
        self, facts: list[str], others: Sequence[tuple[str, str]], random: Random
    ) -> WrongReply | None:
        """Other words alone may mean the same, so a fact has to be missing or foreign."""
        known = "\n".join((self.text, self.expected, self.given))
        for name, text in random.sample(others, min(len(others), _CANDIDATES)):
            is_foreign = any(not mentions(known, each) for each in _FIGURE.findall(text))
            if not all(mentions(text, each) for each in facts) or (is_foreign and not facts):
                return WrongReply(text, f"were that of {name}")
        return None
