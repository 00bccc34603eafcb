"""What a credential is: by its name, by its shape, or by its place in a URL or a header."""

import base64
import contextlib
import functools
import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

MARK = "[redacted "
# Shorter values are flags and numbers, and replacing those everywhere would garble every message.
SHORTEST_SECRET = 8
SHORTEST_PASSWORD = 4


class Credential(NamedTuple):
    name: str  # that it stands under, or of its kind
    value: str
    start: int  # in the text that holds it

    @property
    def end(self) -> int:
        return self.start + len(self.value)

    @property
    def is_distinct(self) -> bool:
        """Whether it means nothing else in other text, as "customer" or "1234" would."""
        if self.value.islower() and is_word(self.value) and not self.name.isupper():
            return False  # a name in capitals is a variable's
        return len(self.value) >= SHORTEST_SECRET or (len(self.value) > 5 and _is_mixed(self.value))


# Names

# What a name says of its value, from the most to the least: that it is a secret however short,
# however plain, unless it is plain, if it looks random, if it is digits, or only if it is a
# variable's.
_Promise = Literal["password", "secret", "token", "hint", "pin", "key"]


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_JOINED = re.compile(r"(.+?)(password|passwd|secret|token|(?<!mon)(?<!tur)(?<!hot)(?<!hoc)key)s?")
_PASSWORDS = _set("password passwords passwd passphrase passcode pwd pass pw")
_SECRETS = _set("secret secrets token key keys credential credentials creds authorization pat")
# These count only at the end of a name: `SSH_AUTH_SOCK` and `COOKIE_DOMAIN` are settings.
_LAST_ONLY = _set("auth dsn jwt bearer cookie cookies signature sig salt webhook tokens")
_OF_ACCESS = _set(
    "api access auth oauth secret private client app bearer refresh session id bot signing "
    "encryption master license subscription service account security admin ssh "
    "openai anthropic gemini google maps stripe aws azure"
)
_OF_DATA = _set(
    "page paging pagination next prev previous continuation cursor sync resume max min num total "
    "count input output prompt completion first last stop eos bos pad per sort partition primary "
    "foreign cache idempotency dedupe group row lookup object issue state request public "
    "publishable thought function method boarding day season version"
)
_VERBS = _set("is has use needs need require requires forgot forgotten show allow enable")
_ABOUT = _set(
    "file path dir folder url uri endpoint host port id ids name names type kind count limit "
    "limits budget usage length size ttl expiry expires expiration lifetime timeout seconds "
    "minutes hours days at policy enabled required header prefix field mode provider version "
    "algorithm hint status region arn scope scopes"
)
_SUFFIXES = _set(
    "value string str json base b hex encoded hash raw plain old new "
    "prod dev staging ro rw readonly"
)


@functools.lru_cache(maxsize=4096)
def _promise(name: str) -> _Promise | None:
    words: list[str] = []
    for word in map(str.lower, _WORD.findall(name[-100:])):
        joined = _JOINED.fullmatch(word)
        words += joined.groups() if joined and word[-6:] != "tokens" else [word]
    while words[1:] and words[-1] in _SUFFIXES:
        words.pop()
    if words[-2:] in (["webhook", "url"], ["webhook", "uri"], ["auth", "header"]):
        words.pop()
    if not words or words[0] in _VERBS or words[-1] in _ABOUT or name in ("PWD", "pass"):
        return None
    for before, word in reversed(list(zip(["", *words], words, strict=False))):
        is_last = word == words[-1]
        if before in _OF_DATA or (word in ("pass", "pw", *_LAST_ONLY) and not is_last):
            continue
        if word == "pin" and is_last:
            return "pin"
        if word in _PASSWORDS:
            return "password" if is_last else "hint"
        if word == "tokens":  # mostly a count
            return "secret" if before in _OF_ACCESS else "hint" if name == word else None
        if word in _SECRETS or word in _LAST_ONLY:
            if is_last and before in _OF_ACCESS:
                return "secret"
            if word in ("key", "keys") and before not in _OF_ACCESS:
                return "key"  # in data, mostly that of a record
            return "token" if is_last and word in ("secret", "token", "authorization") else "hint"
    return None


def is_secret(name: str) -> bool:
    """Whether a variable, a header or a field is named like a key, a token or a password."""
    return _promise(name) is not None


def is_password(name: str) -> bool:
    return _promise(name) in ("password", "pin")


def _is_only_password(name: str) -> bool:
    """A pass is also a ticket or a test's outcome, with a price, a count or a description."""
    return is_password(name) and not name.lower().endswith("pass")


# Values

_SEPARATORS = re.compile(r"[ _./:,@-]+")
# A word, a small number, or such as "central1", "v2" and "4o".
_PLAIN = re.compile(
    r"([A-Z]?[^\W\dA-Z_]{1,20}|[A-Z]{1,12}|([A-Z][a-z]{2,12}){2,4})\d?|\d{1,5}[a-z]?|"
)
_LONGEST_PLAIN = 120
_KEY_LIKE = re.compile(r"^([srp]k|xox.|gh.|hf|glpat|bearer|basic)[-_ ]|:.*@", re.I)
_DOUBTFUL_WORDS = _set("pin private seed auth cookie webhook")
_ONE_WORD = re.compile(r"[!-~]+")
_RANDOM = re.compile(r"[\w+/=.~%|-]{16,}", re.ASCII)
# A UUID, an address on a ledger, or a file.
_IDENTIFIER = re.compile(
    r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|0x[0-9a-f]{40}|.*\.\w{2,4}", re.I
)
_TEMPLATE = re.compile(r"<.*>|\{.*\}|\[.*\]|\$\{?[A-Za-z_]+\}?|%\(?\w*\)?s|.*(\*{3}|•{3}).*")
_MADE_UP = _set(
    "test testing fake dummy example sample mock mocked demo placeholder your changeme "
    "replace redacted todo invalid expired wrong stub"
)
_STATUSES = _set(
    "here not no none null true false required missing valid incorrect correct unknown hidden "
    "masked set unset ok string str change changed updated reset empty disabled enabled"
)
_FILLERS = _MADE_UP | _STATUSES | _PASSWORDS | _SECRETS | _OF_ACCESS | _set("a the is me my value")
_SENTENCE = re.compile(
    r"[.?:]$|\b(is|are|was|be|has|must|should|cannot|not|too|the|your|please|password|characters)\b",
    re.I,
)
_SCHEME = re.compile(r"(?:bearer|basic|token|bot) +", re.I)


def is_harmless(name: str, value: str) -> bool:
    """Of a variable. Whatever is not made of plain words and small numbers may be a secret."""
    is_doubtful = not _DOUBTFUL_WORDS.isdisjoint(name.lower().split("_"))
    return not (is_secret(name) or is_doubtful or _KEY_LIKE.search(value)) and _is_plain(value)


def is_word(value: str) -> bool:
    """Such as "test" or "Orders". Longer ones are mostly generated."""
    is_cased_so = value.islower() or value.istitle() or value.isupper()
    return len(value) < 16 and value.isalpha() and is_cased_so


def looks_made_up(value: str) -> bool:
    """Such as "test-8f3k2". That is no reason to show it, but one not to complain of it."""
    words = set(re.findall("[a-z]+", value.lower()))
    is_typed_idly = re.search(r"example|xxxx|00000|12345|abcdef|abc123|\.\.\.", value.lower())
    return bool(words & _MADE_UP or (words and words <= _FILLERS) or is_typed_idly)


def holds(name: str, value: str) -> bool:
    """Whether this value under this name is a credential, where the name alone is no proof."""
    return _fits(_promise(name), name, value)


def _fits(promise: _Promise | None, name: str, value: str) -> bool:
    if promise in (None, "key") or len(value) < SHORTEST_PASSWORD or _is_placeholder(value):
        return False
    if promise == "pin":
        return value.isdigit()
    if promise == "password":
        is_short = len(value.split()) < (7 if "phrase" in name.lower() else 2)
        return is_short or (_is_only_password(name) and not _SENTENCE.search(value))
    if len(value) < SHORTEST_SECRET or not _ONE_WORD.fullmatch(value):
        return False
    if promise != "hint":
        return promise == "secret" or not _is_plain(value)
    if "webhook" in name.lower() and "://" in value:
        return not _is_plain(value)
    is_random = _RANDOM.fullmatch(value) and _is_mixed(value) and not _is_plain(value)
    return bool(is_random) and not _IDENTIFIER.fullmatch(value)


def _is_plain(value: str) -> bool:
    return len(value) <= _LONGEST_PLAIN and all(map(_PLAIN.fullmatch, _SEPARATORS.split(value)))


def _is_mixed(value: str) -> bool:
    return bool(re.search("[0-9]", value) and re.search("[A-Za-z]", value))


def _is_placeholder(value: str) -> bool:
    if MARK in value or _TEMPLATE.fullmatch(value):
        return True
    words = {each for each in re.split(r"[\W_]+", value.lower()) if each.strip("x")}
    if words & _MADE_UP:
        words = {each for each in words if not re.fullmatch(r"\d{1,4}", each)}
    is_said_so = words & (_MADE_UP | _STATUSES) or (
        len(words) < 2 and words <= _PASSWORDS | _SECRETS
    )
    return bool(is_said_so) and words <= _FILLERS


# Text

_SHAPES = {
    "google-api-key": r"AIza[\w-]{35}",
    "google-token": r"ya29\.[\w.-]{20,}[\w-]|1//0[\w-]{40,}|GOCSPX-[\w-]{28}",
    "anthropic-key": r"sk-ant-[\w-]{20,}",
    "openai-key": r"sk-(?:proj|svcacct|admin|or-v1)-[\w-]{20,}|sk-[A-Za-z0-9]{20,}",
    "groq-key": r"gsk_[A-Za-z0-9]{40,}",
    "xai-key": r"xai-[A-Za-z0-9]{40,}",
    "hugging-face-token": r"hf_[A-Za-z0-9]{30,}",
    "aws-key": r"AKIA[A-Z0-9]{16}\b|ASIA(?=[A-Z]*\d)[A-Z0-9]{16}\b",
    "github-token": r"gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{40,}",
    "gitlab-token": r"glpat-[\w-]{20,}",
    "slack-token": r"xox[abeprs]-\d[\w-]{10,}|xapp-\d-[\w-]{10,}",
    "stripe-key": r"[sr]k_(?:live|test)_[A-Za-z0-9]{16,}|whsec_[A-Za-z0-9]{24,}",
    "sendgrid-key": r"SG\.[\w-]{22}\.[\w-]{43}",
    "npm-token": r"npm_[A-Za-z0-9]{36}",
    "pypi-token": r"pypi-AgE[\w-]{50,}",
    "jwt": r"eyJ[\w-]{8,2000}\.eyJ[\w-]{8,20000}\.[\w-]*",
    # Its end may have been cut off.
    "private-key": r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
    r"(?:(?:\s|\\+[nr])+[A-Za-z0-9+/=]{16,})+"
    r"(?:(?:[\sA-Za-z0-9+/=\\]{0,40})-----END [A-Z ]{0,30}-----)?",
    "webhook": r"https://(?:hooks\.slack\.com/(?:services|workflows|triggers)"
    r"|discord(?:app)?\.com/api/webhooks|[\w-]{1,63}\.webhook\.office\.com/webhookb2"
    r"|hooks\.zapier\.com/hooks/catch)/[\w@/-]{12,}",
    "telegram-token": r"bot\d{8,10}:AA[\w-]{33}",
}
# Without groups, so that the search can skip to a possible first letter.
_ANY_SHAPE = re.compile("|".join(_SHAPES.values()), re.ASCII)
_INSIDE_A_WORD = re.compile(r"(?<=[A-Za-z0-9])(?<!\\[nrt])(?<!%[0-9A-F]{2})(?![-h]\S*[ :])")
_URL_LOGIN = re.compile(r"://([^\s/:@\"'\\]{0,200})(?::([^\s/\"\\]{1,200}))?@(?=[\w\[])")
_HEADER = re.compile(r"(Bearer|Basic) ([\w.~+/-]{7,}[\w+/-]=*)", re.ASCII)
_NAME = re.compile(r"[\w-]{2,60}")
# `name=value` and `"name": "value"`, with the backslashes of JSON inside JSON.
_ASSIGNMENT = re.compile(r"(?<![\w-])([\w-]{2,60})(?:\\{0,7}[\"']|\*\*)? ?[:=](?:\*\*)? ?")
_ANY_NAME = re.compile("pass|pw|secret|token|key|cred|auth|jwt|cookie|sig|webhook|pin|pat")
# `("name", "value")`, as in a list of headers.
_PAIR = re.compile(r"""[\[(]b?(\\{0,7}["'])([\w-]{2,60})\1, ?b?\1([^"'\\…]{8,4000})""")
_OPENING = re.compile(r"\\{0,7}[\"'`]")
_BARE = re.compile(r"[^\s\"'`\\&,;<>()\[\]{}…]{1,4000}")
_BLOB = re.compile(r"[\w+/=-]{10000,}", re.ASCII)


def in_text(text: str) -> Iterator[Credential]:
    """They may overlap. The surest come first."""
    if len(text) < SHORTEST_SECRET or _is_blob(text):
        return
    for match in _ANY_SHAPE.finditer(text):
        if not _INSIDE_A_WORD.match(text, match.start()):
            name = next(n for n, shape in _SHAPES.items() if re.match(shape, match[0], re.ASCII))
            yield Credential(name, match[0], match.start())
    for match in _URL_LOGIN.finditer(text):
        if match[2] and not _is_placeholder(match[2]) and match[2] != match[1]:
            yield Credential("password", match[2], match.start(2))
        elif _fits("hint", "", match[1]):
            yield Credential("token", match[1], match.start(1))
    for match in _HEADER.finditer(text):
        if basic_password(match[2]) if match[1] == "Basic" else holds("token", match[2]):
            yield Credential("authorization", match[2], match.start(2))
    if _ANY_NAME.search(text.lower()):
        for match in _PAIR.finditer(text):
            yield from _named(_of_pair(match[2], match[3]), match[2], match[3], match.start(3))
        reached = 0
        for match in _ASSIGNMENT.finditer(text):
            if match.start() >= reached and is_secret(match[1]):
                yield from _assigned(match[1], text, match.end())
                reached = bare.end() if (bare := _BARE.match(text, match.end())) else 0


def _is_blob(text: str) -> bool:
    """Such as an image. A pattern would take too long over all of it on each keystroke."""
    ends = text[:5000] + text[-5000:] if len(text) >= 10_000 else ""
    return bool(_BLOB.fullmatch(ends)) and not any(each in text for each in ' ":&')


def _assigned(name: str, text: str, start: int) -> Iterator[Credential]:
    if opening := _OPENING.match(text, start):
        start = opening.end()
        closing = re.compile(rf"(?<!\\){re.escape(opening[0])}|\n|…|$").search(text, start)
        assert closing
        yield from _named(_promise(name), name, text[start : closing.start()], start)
    elif (bare := _BARE.match(text, start)) and text[bare.end() : bare.end() + 1] not in ("(", "["):
        # In prose and in code, a plain word after "password:" is not the password.
        value = bare[0].rstrip(".:")
        if text.endswith((f"?{name}=", f"&{name}="), 0, start):
            yield from _named("hint" if name == "key" else _promise(name), name, value, start)
        elif value.isdigit() and _is_only_password(name):
            yield from _named("pin", name, value, start)
        elif (re.search("[0-9]", value) and not value.isdigit()) or not _is_code(value):
            yield from _named(_promise(name), name, value, start)


def _of_pair(name: str, value: str) -> _Promise | None:
    """Two strings are as often two names, as in a schema's `["password", "userName"]`."""
    promise = _promise(name)
    if promise in (None, "key", "pin") or not _is_mixed(value):
        return None
    return "hint" if promise == "hint" else "token"


def _is_code(value: str) -> bool:
    """Or else prose: a few words, where a random text has many changes of case."""
    return len(re.findall("[a-z][A-Z]", value)) * 5 < len(value) or len(value) < 16


def _named(promise: _Promise | None, name: str, value: str, start: int) -> Iterator[Credential]:
    if scheme := _SCHEME.match(value):
        value, start = value[scheme.end() :], start + scheme.end()
    if _fits(promise, name, value):
        yield Credential(name, value, start)
    elif promise and "cookie" in name.lower():
        for piece in re.finditer(r"=([^;\s]+)", value):
            yield from _named("hint", "key", piece[1], start + piece.start(1))


def basic_password(encoded: str) -> str | None:
    """From what follows "Basic" in a header. A key that is sent as the user counts too."""
    with contextlib.suppress(ValueError):
        user, colon, password = base64.b64decode(encoded, validate=True).decode().partition(":")
        if colon and (user + password).isprintable():
            return password or user
    return None


# JSON


class Place(NamedTuple):
    """What the keys above a value say of it."""

    name: str = ""
    promise: _Promise | None = None
    is_json: bool = False  # the value is given as JSON text, perhaps cut short

    def member(self, parent: dict[str, Any], key: str) -> "Place":
        # A step of a trace, or an entry in a list of headers, holds its value under its `name`.
        is_held = key == "value" or (key == "text" and "kind" in parent)
        if is_held and parent.get("kind", "state") == "state":
            name = str(parent.get("name", ""))
            if promise := _promise(name):
                return Place(name, promise, key == "text")
        if (promise := _promise(key)) and promise != "key":
            return Place(key, promise)
        is_inherited = self.promise and key.lower().rpartition("_")[2] not in _ABOUT
        return Place(self.name, "hint") if is_inherited else _ANYWHERE

    def item(self, parent: Sequence[Any], index: int) -> "Place":
        is_pair = index == 1 and len(parent) == 2 and all(isinstance(x, str) for x in parent)
        promise = _of_pair(*parent) if is_pair and _NAME.fullmatch(parent[0]) else None
        return Place(parent[0], promise) if promise else self

    def text_of(self, value: Any) -> str | None:
        """A number counts where a password is expected."""
        if type(value) is int and self.promise != "hint" and _is_only_password(self.name):
            return str(value)
        return value if isinstance(value, str) else None

    def credentials(self, text: str) -> Iterator[Credential]:
        """Those in a string that stands here."""
        yield from in_text(text)
        if self.is_json:
            promise = "hint" if text.startswith("{") else self.promise
            for string in re.finditer(r'"((?:[^"\\…]|\\.)*)"?(:?)', text):
                if not string[2]:
                    yield from _named(promise, self.name, string[1], string.start(1))
        if self.promise and not (self.is_json and text.startswith(('"', "{", "["))):
            yield from _named(self.promise, self.name, text, 0)


_ANYWHERE = Place()
JsonPath = tuple[str | int, ...]


def strings_in(
    value: Any, place: Place = _ANYWHERE, path: JsonPath = ()
) -> Iterator[tuple[JsonPath, Place, str]]:
    """Keys are left out."""
    if (text := place.text_of(value)) is not None:
        yield path, place, text
    elif isinstance(value, dict):
        for key, each in value.items():
            if isinstance(each, (str, int, dict, list, tuple)):
                yield from strings_in(each, place.member(value, str(key)), (*path, key))
    elif isinstance(value, (list, tuple)):
        for index, each in enumerate(value):
            yield from strings_in(each, place.item(value, index), (*path, index))


def in_json(value: Any) -> Iterator[tuple[JsonPath, Credential]]:
    for path, place, text in strings_in(value):
        for found in place.credentials(text):
            yield path, found


def unescaped(value: str) -> str:
    """What was cut out of JSON text, as it was before it got there."""
    with contextlib.suppress(ValueError):
        for _ in range(3):
            value = json.loads(f'"{value}"')
    return value
