"""Whether a function seems to change the world, by the calls that it may reach."""

import ast
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from evalset_lsp.core.location import Location
from evalset_lsp.python.machine import Machine
from evalset_lsp.python.reach import Mention, Reach, Reached
from evalset_lsp.python.syntax import argument, last_name, string_of
from evalset_lsp.python.values import Function

_SQL, _MAIL, _FILES = "writes to a database", "sends a message", "writes files"
_PROGRAM, _SERVICE = "starts a program", "writes to a service"
_HTTP_CLIENTS = r"(requests|httpx|aiohttp|urllib3?|http\.client|niquests|google\.auth\.transport)\b"
_HTTP_WRITES = ("post", "put", "patch", "delete")
# A library's function or method, by its whole dotted name.
_BY_NAME = {
    _PROGRAM: r"subprocess\.(run|call|check_\w+|Popen|get\w*output)"
    r"|os\.(system|popen|(exec|spawn)\w+)"
    r"|asyncio\.(subprocess\.)?create_subprocess_\w+|paramiko\..*\.exec_command",
    _FILES: r"os\.(remove|unlink|rename|replace|rmdir|truncate|chmod)|shutil\.(copy\w*|move|rmtree)"
    r"|pathlib\..*\.(rename|touch|rmdir)",
    _MAIL: r"(smtplib|aiosmtplib|yagmail|sendgrid|resend|postmarker|mailjet_rest)\b.*\.send\w*"
    r"|django\.core\.mail\.send\w*|twilio\..*\.create|slack\w*\..*\.(chat_\w+|send)"
    r"|googleapiclient\..*\.send",
    _SQL: r"(sqlalchemy|sqlmodel)\..*\.(add|add_all|merge|delete)"
    r"|sqlalchemy\.(insert|update|delete)"
    r"|(google\.cloud|firebase_admin)\.firestore\w*\..*\.(set|add|create|update|delete)"
    r"|redis\..*\.(set\w*|hset|delete|incr\w*|[lr]push|sadd|publish)"
    r"|supabase\..*\.(insert|update|upsert|delete)",
    _SERVICE: r"stripe\..*\.(create|modify|update|delete|cancel|capture|confirm)(_async)?"
    r"|boto3\..*\.((put|delete|create|update|send|upload|start|terminate)_\w+|publish)"
    r"|googleapiclient\..*\.(insert|create|update|patch|delete|append|batchUpdate)"
    r"|google\.cloud\..*\.(upload|insert|load_table|create|delete|update|write|remove|submit"
    r"|cancel|start|stop|publish)(_(?!time)\w+)?"
    r"|git\..*\.(commit|push|checkout|clone_from)"
    r"|(github|jira)\..*\.(create_\w+|add_comment|edit|merge|delete)",
}
# A method that tells by itself, whatever its object is.
_BY_METHOD = {
    _FILES: r"write_text|write_bytes|unlink",
    _MAIL: r"send_?(e?mail|sms)|chat_postMessage",
    _SQL: r"(insert|update|delete|replace)_(one|many)|bulk_write|to_sql",
}
_SQL_WRITE = re.compile(
    r"(?is)(?:^|[;)])\s*(?:insert\s+(?:or\s+\w+\s+|ignore\s+)?into|replace\s+into|merge\s+into"
    r"|update\s+\S+\s+set|delete\s+from|(?:drop|alter|truncate)\s+table)\s"
)
_FIELD = re.compile(r"(start|stop)(_\w+)?")  # unless it is called, it bounds a range
_GRAPHQL = re.compile(r"\s*(query|mutation)\b[^{}]*\{")
_RUNS_SQL = re.compile(r"execute\w*|exec|query|fetch\w*")
_CHANCE = re.compile(
    r"(random|secrets|uuid|nanoid|shortuuid|ulid|faker|itertools\.count)\b.*|os\.urandom"
)
_CLOCK = re.compile(r"time\.time(_ns)?|datetime\.(datetime\.(utc)?now|date\.today)")
_SCRATCH = re.compile(r"(?i)te?mp|devnull")


@dataclass(frozen=True)
class Effect:
    what: str  # follows the tool's name: "sends an HTTP POST"
    location: Location | None = None


@dataclass(frozen=True)
class Conduct:
    """What a function's code shows of how it behaves."""

    effect: Effect | None = None
    is_random: bool = False
    reads_the_clock: bool = False
    asks_to_confirm: bool = False  # through its context


class Conducts:
    """Of the functions that one reading of a project has found."""

    def __init__(self, machine: Machine) -> None:
        self._reach = Reach(machine)
        self._known: dict[object, Conduct] = {}

    def of(self, function: Function) -> Conduct:
        if (body := self._reach.body(function)) not in self._known:
            self._known[body] = _conduct(list(self._reach.of(function)))
        return self._known[body]


def _conduct(reached: list[Reached]) -> Conduct:
    # What holds the SQL comes first, as the better place to show.
    reached.sort(key=lambda each: not _writes_sql(each.texts))
    mentions = [mention for each in reached for mention in each.mentions]
    texts = [text for each in reached for text in each.texts]
    has_sql = ":memory:" not in texts and _writes_sql(reached[0].texts)
    method = next((text for text in texts if text.isupper() and text.lower() in _HTTP_WRITES), "")
    effects = [
        Effect(what, each.site.location)
        for each in mentions
        for what in islice(_effects(each, has_sql, method), 1)
    ]
    kinds = {match[1] for text in texts if (match := _GRAPHQL.match(text))}
    is_a_query = kinds == {"query"} and [each.what for each in effects] == [_sends("post")]
    return Conduct(
        effects[0] if effects and not is_a_query else None,
        any(_CHANCE.fullmatch(name) for each in mentions for name in each.libraries),
        any(_CLOCK.fullmatch(name) for each in mentions for name in each.libraries),
        any(last_name(each.site.node) == "request_confirmation" for each in mentions),
    )


def _writes_sql(texts: list[str]) -> bool:
    """Filling a new table with its first rows is only setting up."""
    writes = [match[0].upper() for text in texts if (match := _SQL_WRITE.search(text))]
    is_set_up = any("CREATE TABLE" in text.upper() for text in texts)
    return any(not (is_set_up and "IGNORE" in each) for each in writes)


def _sends(method: str) -> str:
    return f"sends an HTTP {method.upper()}"


def _effects(mention: Mention, has_sql: bool, named_method: str) -> Iterator[str]:
    """`named_method` is an HTTP method that the code spells out somewhere."""
    node, call = mention.site.node, mention.call
    for name in mention.libraries if call or not _FIELD.fullmatch(last_name(node) or "") else ():
        if re.match(_HTTP_CLIENTS, name) and (method := _http_write(name, call, named_method)):
            yield _sends(method)
        for what, pattern in _BY_NAME.items():
            if re.fullmatch(pattern, name) and not (what == _FILES and _is_scratch(call)):
                yield what
    if call is None or mention.is_own:
        return
    word = last_name(node) or ""
    if word == "open" and _opens_to_write(call) and not _is_scratch(call):
        yield _FILES
    if not isinstance(node, ast.Attribute):
        return
    if has_sql and _RUNS_SQL.fullmatch(word):
        yield _SQL
    for what, pattern in _BY_METHOD.items():
        if re.fullmatch(pattern, word) and not (what == _FILES and _is_scratch(call)):
            yield what
    is_pythons = any(
        each.partition(".")[0] in sys.stdlib_module_names for each in mention.libraries
    )
    if word in _HTTP_WRITES and not is_pythons and _has_address(call):
        yield _sends(word)


def _http_write(name: str, call: ast.Call | None, named_method: str) -> str | None:
    word = name.rpartition(".")[2]
    if word in ("request", "stream") and (given := argument(call, 0, "method")):
        word = (string_of(given) or named_method).lower()
    elif word in ("Request", "urlopen") and name.startswith("urllib."):
        usual = "post" if argument(call, 1, "data") else ""
        word = (string_of(argument(call, None, "method")) or usual).lower()
    return word if word in _HTTP_WRITES else None


def _opens_to_write(call: ast.Call) -> bool:
    """The mode is the first argument of a path's `open`, and the second of any other."""
    places = (0, 1) if isinstance(call.func, ast.Attribute) else (1,)
    modes = (string_of(argument(call, place, "mode")) or "" for place in places)
    return any(re.fullmatch(r"[bt]?([wax]|r[bt]?\+)[bt+]*", mode) for mode in modes)


def _is_scratch(call: ast.Call | None) -> bool:
    """Whether the file is a temporary one, going by the names that lead to it."""
    if call is None:
        return False
    word = last_name(call.func) or ""
    # What is copied or moved ends up at the second argument.
    target = call.args[:1] if word == "open" else call.args[:2][-1:]
    parts = [call.func, *([] if word.startswith("write_") else target)]
    words = (last_name(node) or "" for part in parts for node in ast.walk(part))
    return any(_SCRATCH.fullmatch(each) for word in words for each in re.split("_|file|dir", word))


def _has_address(call: ast.Call) -> bool:
    """A queue has a `put` too."""
    first = argument(call, 0, "url")
    has_body = any(each.arg in ("json", "data", "headers") for each in call.keywords)
    return has_body or bool(first and re.search(r"(?i)url|endpoint|/", ast.unparse(first)))
