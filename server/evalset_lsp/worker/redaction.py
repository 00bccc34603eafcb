"""Takes secrets out of text and JSON. Both sides of the worker's pipe store, so both use it."""

import base64
import contextlib
import html
import io
import itertools
import json
import logging
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote, quote_plus, unquote, urlsplit

from . import credentials
from .credentials import MARK, SHORTEST_PASSWORD, SHORTEST_SECRET, Credential, Place

# In place of a digest: the secret was met during a run, and nothing can give it back.
MET = "run"
MET_MARK = re.compile(rf"{re.escape(MARK)}[^\]#\s]+#{MET}\]")
# As evidence has it, with the name and what stands for the value.
MASK = re.compile(rf"{re.escape(MARK)}([^\]#]+)#([0-9a-f]{{4,16}}|{MET})\]")
NUMBER = "~number"  # ends the name in a mark that stands in place of one
_ANY_MARK = re.compile(rf"{re.escape(MARK)}[^\]\s]+\]")
_RANDOM_RUN = re.compile(r"(?![0-9]+\b)[A-Za-z0-9]{12,}")
# The `n` of a line break's escape, and the end of `%3A`, belong to no word.
_ESCAPE = re.compile(r"(\\[nrt]|\\u[0-9a-f]{4}|%[0-9a-f]{2}|\[[0-9;]*m)\Z", re.I)
_ELLIPSIS = re.compile(r"…|\.\.\.")
# Below these keys every name is the user's own, so none of them is exempt.
_USER_DATA = (
    "args",
    "response",
    "state",
    "state_delta",
    "expected_output",
    "actual_output",
    "expects",
)
_MAX_ENV_BYTES = 1 << 20
_START = SHORTEST_PASSWORD
_MANY = 600  # secrets, from which it is quicker to go through a text letter by letter

# Gives what stands in a mark, from a secret's name and, unless it was only met, its text.
Label = Callable[[str, str | None], str]


class Redactor:
    """It remembers each credential that it meets, and from then on hides it in any text."""

    def __init__(
        self, secrets: Mapping[str, str], env_files: Callable[[], Iterable[Path]] = tuple
    ) -> None:
        """`secrets` maps each secret text to its name. `env_files` may give more as time passes."""
        self.secrets = dict(secrets)  # hidden wherever they occur
        self.lasting = dict(secrets)  # those that can be looked up again after the run
        self._names = dict(secrets)  # also of those that are hidden only under their names
        self._env_files = env_files
        self._read: set[Path] = set()
        self._variables = set(secrets.values())
        self._namesakes: Counter[str] = Counter()
        self._by_start: dict[str, list[str]] = {}
        self._indexed = 0

    def add_variable(self, name: str, value: str) -> None:
        """Hide the whole value, and any credential inside it."""
        self._variables.add(name)
        shortest = SHORTEST_PASSWORD if credentials.is_password(name) else SHORTEST_SECRET
        # A harmless value is put back by its name, which would undo an encoding.
        spell = _escapes if credentials.is_harmless(name, value) else spellings
        for form in (*spell(value), *value.splitlines(), *_webhook_parts(name, value)):
            if len(form.strip()) >= shortest:
                self.secrets[form] = self.lasting[form] = self._names[form] = name
        self.add_parts(name, value)

    def add_parts(self, name: str, value: str) -> None:
        """Hide only the credentials inside a variable, such as the password in a URL."""
        for found in credentials.in_text(value):
            self.remember(found, lasting=True, name=f"{name}:{found.name}")

    def learn(self, value: Any, *, lasting: bool = False) -> None:
        """Remember the credentials in a JSON value."""
        self._scan(value, lasting)

    def text(self, text: str) -> str:
        redacted: str = self.value(text)
        return redacted

    def value(
        self, value: Any, keep: Collection[str] = (), label: Label = lambda name, _: name
    ) -> Any:
        """A copy of a JSON value without secrets, except in strings under the keys in `keep`."""
        found = self._scan(value, False)
        everything = "\0".join([*(text for _, text in found), *_keys_in(value)])
        are_many = len(self.secrets) > _MANY
        present = [] if are_many else [each for each in self.secrets if each in everything]
        cut = list(self._cut_candidates(everything))
        done: dict[tuple[Place, str], str] = {}

        def string(place: Place, text: str) -> str:
            if (key := (place, text)) not in done:
                own = found[key] if key in found else credentials.in_text(text)
                likely = self._candidates(text) if are_many else present
                spans = [*self._occurrences(text, likely), *own, *self._ends(text, cut)]
                done[key] = self._replaced(text, spans, label)
            return done[key]

        def walk(item: Any, place: Place, keep: Collection[str]) -> Any:
            if isinstance(item, str):
                return string(place, item)
            if (digits := place.text_of(item)) and found.get((place, digits)):
                name = self._names[digits] + NUMBER
                return f"{MARK}{label(name, digits if digits in self.lasting else None)}]"
            if isinstance(item, (list, tuple)):
                return [walk(each, place.item(item, i), keep) for i, each in enumerate(item)]
            if not isinstance(item, dict):
                return item
            copy = {}
            for key, each in item.items():
                if not (key in keep and isinstance(each, str)):
                    each = walk(each, place.member(item, key), () if key in _USER_DATA else keep)
                copy[key if keep else string(Place(), key)] = each
            return copy

        return walk(value, Place(), keep)

    def _scan(self, value: Any, lasting: bool) -> dict[tuple[Place, str], list[Credential]]:
        self.read_env_files()
        found: dict[tuple[Place, str], list[Credential]] = {}
        for _, place, text in credentials.strings_in(value):
            if (place, text) not in found:
                found[place, text] = list(place.credentials(text))
                for each in found[place, text]:
                    self.remember(each, lasting)
        return found

    def read_env_files(self) -> None:
        for path in self._env_files():
            if path not in self._read:
                self._read.add(path)
                for name, value in variables_in(path):
                    if value not in self.lasting and not credentials.is_harmless(name, value):
                        # Or a harmless namesake in `.env` would be put back in its place.
                        is_second = name in self._variables and not credentials.is_secret(name)
                        self.add_variable(f"{name}~2" if is_second else name, value)

    def remember(self, found: Credential, lasting: bool = False, name: str | None = None) -> None:
        """`name` is that of the variable that holds it, and stands in its mark."""
        value, is_variable = found.value, name is not None

        def is_distinct(text: str) -> bool:
            is_long = is_variable and len(text) >= SHORTEST_SECRET
            return is_long or found._replace(value=text).is_distinct

        if value in (self.lasting if lasting else self._names) and (
            value in self.secrets or not is_distinct(value)
        ):
            return
        originals = [value, unquote(value), credentials.unescaped(value)]
        originals += filter(None, [credentials.basic_password(value)])
        originals += _webhook_parts(found.name, value)
        known = next(filter(None, map(self._names.get, originals)), None)
        name = known or name or self._unused(found.name)
        for original in dict.fromkeys(originals):
            is_everywhere = is_distinct(original)
            for form in spellings(original) if is_everywhere else [original]:
                self._names.setdefault(form, name)
                if is_everywhere:
                    self.secrets.setdefault(form, self._names[form])
                if lasting:
                    self.lasting.setdefault(form, self._names[form])

    def _unused(self, name: str) -> str:
        """Two secrets get two marks, or a wrong password would look like the expected one."""
        name = re.sub(r"[^\w:.-]", "_", name)[:60]
        while True:
            self._namesakes[name] += 1
            numbered = name if self._namesakes[name] == 1 else f"{name}~{self._namesakes[name]}"
            if numbered not in self._variables:
                return numbered

    def _candidates(self, text: str) -> Collection[str]:
        """The secrets that start like something in `text`."""
        for each in itertools.islice(self.secrets, self._indexed, None):
            self._by_start.setdefault(each[:_START], []).append(each)
        self._indexed = len(self.secrets)
        starts = (text[i : i + _START] for i in range(len(text)))
        return [s for each in self._by_start.keys() & starts for s in self._by_start[each]]

    def _occurrences(self, text: str, secrets: Iterable[str]) -> Iterator[Credential]:
        for secret in secrets:
            start = text.find(secret)
            while start >= 0:
                if not _is_inside_another(text, secret, start):
                    yield Credential(self._names[secret], secret, start)
                start = text.find(secret, start + len(secret))

    def _cut_candidates(self, text: str) -> Iterator[str]:
        for secret in itertools.islice(self.secrets, _MANY if _ELLIPSIS.search(text) else 0):
            ends = secret[:SHORTEST_SECRET], secret[-SHORTEST_SECRET:]
            if any(end in text and not credentials.is_harmless("", end) for end in ends):
                yield secret

    def _ends(self, text: str, secrets: Collection[str]) -> Iterator[Credential]:
        """What is left of a secret beside an ellipsis, where a program has shortened a text."""
        for dots in _ELLIPSIS.finditer(text) if secrets else ():
            for secret in secrets:
                before = text[max(dots.start() - len(secret), 0) : dots.start()]
                head = before[max(before.find(secret[:SHORTEST_SECRET]), 0) :]
                if _is_telling(head) and secret.startswith(head):
                    yield Credential(self._names[secret], head, dots.start() - len(head))
                after = text[dots.end() : dots.end() + len(secret)]
                tail = "".join(after.rpartition(secret[-SHORTEST_SECRET:])[:2])
                if _is_telling(tail) and secret.endswith(tail):
                    yield Credential(self._names[secret], tail, dots.end())

    def _replaced(self, text: str, spans: list[Credential], label: Label) -> str:
        pieces, position = [], 0
        marks = [each.span() for each in _ANY_MARK.finditer(text)] if spans else []
        for span in sorted(spans, key=lambda each: (each.start, -each.end)):
            if span.end > position and not any(a <= span.start < b for a, b in marks):
                is_lasting = span.start >= position and span.value in self.lasting
                name = self._names.get(span.value, span.name)
                mark = label(name, span.value if is_lasting else None)
                pieces += [text[position : span.start], f"{MARK}{mark}]"]
                position = span.end
        # A lone surrogate could be neither stored nor sent to an editor.
        return "".join([*pieces, text[position:]]).encode("utf-8", "replace").decode()


def stem(name: str) -> str:
    """Of a mark: without the number that tells namesakes apart, in the order of meeting."""
    return name.partition("~")[0]


def parse_env(content: bytes, *, interpolate: bool) -> dict[str, str | None]:
    """Whoever loads an env file reports its faults."""
    from dotenv import dotenv_values  # which every runner brings

    logger = logging.getLogger("dotenv.main")
    was_disabled, logger.disabled = logger.disabled, True
    try:
        text = io.StringIO(content.decode("utf-8", "replace"), newline=None)
        return dict(dotenv_values(stream=text, interpolate=interpolate))
    finally:
        logger.disabled = was_disabled


def variables_in(path: Path) -> list[tuple[str, str]]:
    """Those of an env file that have a value, as the agent gets them."""
    with contextlib.suppress(OSError, ValueError):
        if path.is_file() and path.stat().st_size <= _MAX_ENV_BYTES:
            return [(k, v) for k, v in parse_env(path.read_bytes(), interpolate=True).items() if v]
    return []


def _is_inside_another(text: str, secret: str, start: int) -> bool:
    """As the word "test" is in "latest", or a PIN in a longer number."""
    is_pin = secret.isdigit() and len(secret) < SHORTEST_SECRET
    if not (is_pin or credentials.is_word(secret)):
        return False
    goes_on, end = str.isdigit if is_pin else str.isalpha, start + len(secret)
    before = "" if _ESCAPE.search(text, max(start - 12, 0), start) else text[start - 1 : start]
    # Chinese and Japanese have no spaces between words.
    return any(each.isascii() and goes_on(each) for each in (before, text[end : end + 1]))


def _is_telling(part: str) -> bool:
    return len(part) >= SHORTEST_SECRET and not credentials.is_harmless("", part)


def _keys_in(value: Any) -> set[str]:
    keys: set[str] = set()
    waiting = [value]
    while waiting:
        if isinstance(item := waiting.pop(), dict):
            keys.update(item)
            waiting += item.values()
        elif isinstance(item, (list, tuple)):
            waiting += item
    return keys


def _escapes(value: str) -> list[str]:
    return [value, json.dumps(value)[1:-1], repr(value)[1:-1]]


def spellings(value: str) -> list[str]:
    """As it is, and as URLs, JSON, HTML and base64 hold it."""
    data = value.encode("utf-8", "replace")
    in_json = [json.dumps(value, ensure_ascii=each)[1:-1] for each in (True, False)]
    in_url = [quote(data, safe) for safe in ("", "/", "/=", "!$&'()*+,/:;=?@")] + [quote_plus(data)]
    forms = [
        *_escapes(value),
        *in_json,
        *(json.dumps(each)[1:-1] for each in in_json),
        in_json[0].replace("/", "\\/"),
        *in_url,
        *(re.sub("%..", lambda match: match[0].lower(), each) for each in in_url),
        quote(in_url[0]),
        html.escape(value),
        # Whatever else is done to its punctuation leaves these as they are.
        *filter(_is_telling, _RANDOM_RUN.findall(value)),
    ]
    # In a longer text it starts at any of three offsets, and shares a letter with each neighbour.
    for offset in range(3) if len(data) >= SHORTEST_SECRET else ():
        for encode in (base64.b64encode, base64.urlsafe_b64encode):
            whole = encode(bytes(offset) + data).decode()
            start = (offset * 4 + 2) // 3
            forms += [whole[start:], whole[start : (offset + len(data)) * 4 // 3]]
    return list(dict.fromkeys(forms))


def _webhook_parts(name: str, value: str) -> list[str]:
    """An HTTP client's error may quote the path of a URL without its host."""
    with contextlib.suppress(ValueError):
        if "webhook" in name.lower() and "://" in value:
            return [each for each in urlsplit(value).path.split("/")[-2:] if _is_telling(each)]
    return []
