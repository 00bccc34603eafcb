"""What a model's client raised, in plain words: the cause first, and then the way out."""

import contextlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from http import HTTPStatus
from typing import Literal

from .errors import shortened

Kind = Literal["daily", "credit", "no key", "bad key", "sign in", "down", "unreachable", "status"]

_DAILY = re.compile(r"per[ _-]?day", re.I)
_NO_KEY = re.compile(r"(no|missing) (\w+ )?(api.?key|credentials)|api_key .{0,20}must be set", re.I)
_BAD_KEY = re.compile(r"API_KEY_INVALID|API key (not valid|expired)")
_LOOPBACK = re.compile(r"\b(?:localhost|127\.0\.0\.1|0\.0\.0\.0):\d+")
_MESSAGE = re.compile(r"""["']message["']: ?(["'])(.+?)(?<!\\)\1""")
_PAYLOAD = re.compile(r"""\[?\{\s*["'](?:error|message|type)["']:.*\}\]?""", re.DOTALL)
_WRAPPING = re.compile(r"^(litellm\.\w+: |\w+Error: |\w+Exception - )+| LiteLLM Retried.*")
_NO_CONNECTION = {"ConnectError", "ClientConnectorError", "APIConnectionError", "ConnectionError"}
_GOOGLE_SIGN_IN = {"DefaultCredentialsError", "RefreshError"}
_GCLOUD = "Sign in with `gcloud auth application-default login`."
_WITHOUT_KEY = {"vertex_ai": _GCLOUD, "bedrock": "Check your AWS credentials."}
_FINAL_STATUSES = (401, 403, 404)
_MAX_QUOTE = 200


@dataclass(frozen=True)
class Asked:
    """Which model was asked, and where the user chooses it."""

    whose: str  # "agent", "judge" or "simulated user"
    model: str
    setting: str
    is_default: bool = False


@dataclass(frozen=True)
class Failure:
    kind: Kind
    error: BaseException
    status: int | None = None
    address: str | None = None

    @property
    def ends_the_run(self) -> bool:
        """Every later call would meet it too, for hours."""
        return self.kind in ("daily", "credit")

    @property
    def is_final(self) -> bool:
        """Another try is no use."""
        return self.kind not in ("unreachable", "status") or self.status in _FINAL_STATUSES

    @property
    def in_short(self) -> str:
        """To follow "The agent's model"."""
        if self.status is None:
            return "could not be reached"
        name = getattr(self.error, "status", None)
        with contextlib.suppress(ValueError):
            name = name if isinstance(name, str) else HTTPStatus(self.status).phrase
        return f"answered {self.status} {name or ''}".rstrip()

    def text(self, asked: Asked) -> str:
        model, other = f"{asked.whose}'s model {asked.model}", f"set {asked.setting} to another"
        match self.kind, self.status:
            case "daily", _:
                return (
                    f"The model's daily quota is used up (429). It is the {model}. "
                    f"Wait until it is renewed, or {other}."
                )
            case "credit", _:
                return f"The account has no credit left (429). Add some for the {model}."
            case "no key", _:
                return f"There is no API key for the {model}. {self._about_key('Put')}"
            case "bad key", _:
                return f"The key was refused ({self.status}) by the {model}. {self._about_key()}"
            case "sign in", _:
                return f"There is no Google Cloud login for the {model}. {_GCLOUD}"
            case "down", _:
                return (
                    f"No server listens at {self.address} for the {model}. "
                    "Start it, or correct its address."
                )
            case "unreachable", _:
                lead = f"There is no connection to the {model}. Check the network and its address."
            case _, 429:
                return (
                    "The model's rate limit was reached (429). Lower `parallelism`, or try again "
                    f"later. It is the {model}."
                )
            case _, 404:
                lead = f"The {model} was not found (404). "
                lead += "It is ADK's default. " if asked.is_default else ""
                lead += f"Set {asked.setting} to one that exists."
            case _, 403:
                lead = f"Access was denied (403) to the {model}. Get access to it, or {other}."
            case _, int(status) if status >= HTTPStatus.INTERNAL_SERVER_ERROR:
                lead = f"The server failed ({status}) for the {model}. Try again later."
            case _:
                lead = f"The request was refused ({self.status}) by the {model}."
        said = _own_words(self.error).rstrip(".")
        return f'{lead} Its client said: "{said}".' if said else lead

    def _about_key(self, verb: str = "Check") -> str:
        text = str(self.error)
        provider = getattr(self.error, "llm_provider", None)
        provider = provider or type(self.error).__module__.partition(".")[0]
        if "aiplatform.googleapis" in text or provider in _WITHOUT_KEY:
            return _WITHOUT_KEY.get(provider, _GCLOUD)
        if named := re.search(r"\b[A-Z_]+_API_KEY\b", text):
            key = named[0]
        elif "ai.google.dev" in text or "Google AI API" in text:
            key = "GOOGLE_API_KEY"
        elif provider in ("google", "anthropic", "openai") or hasattr(self.error, "llm_provider"):
            key = f"{provider.removesuffix('_chat').upper()}_API_KEY"
        else:
            key = "the provider's key"
        return f"{verb} {key} in the agent's .env file."


def failure_of(error: BaseException) -> Failure | None:
    """`None` for what is no matter between a client and its model, such as a bug."""
    chain, text, status = list(_chain(error)), _all_text(error), _status(error)
    # LiteLLM gives 500 to whatever went wrong before there was an answer.
    if status in (None, 401, 500):
        if _NO_KEY.search(text):
            return Failure("no key", error)
        if any(type(each).__name__ in _GOOGLE_SIGN_IN for each in chain):
            return Failure("sign in", error)
    if status in (None, 500) and any(map(_is_lost_connection, chain)):
        is_refused = any(isinstance(each, ConnectionRefusedError) for each in chain)
        if is_refused and (local := _LOOPBACK.search(" ".join(map(_with_address, chain)))):
            return Failure("down", error, address=local[0])
        return Failure("unreachable", error)
    if status == HTTPStatus.TOO_MANY_REQUESTS and is_daily(text):
        return Failure("daily", error, status)
    if status == HTTPStatus.TOO_MANY_REQUESTS and "insufficient_quota" in text:
        return Failure("credit", error, status)
    if status == HTTPStatus.UNAUTHORIZED or (status and _BAD_KEY.search(text)):
        return Failure("bad key", error, status)
    return Failure("status", error, status) if status else None


def is_daily(text: str) -> bool:
    """Whether the quota that a 429 names is the day's."""
    return bool(_DAILY.search(text))


def without_payload(text: str) -> str:
    """A client prints the server's whole answer as a dict, of which only the message tells."""
    payload = _PAYLOAD.search(text)
    said = _MESSAGE.search(payload[0]) if payload else None
    return text.replace(payload[0], said[2]) if payload and said else text


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = (
            next(iter(getattr(error, "exceptions", ())), None)
            or error.__cause__
            or error.__context__
        )


def _is_lost_connection(error: BaseException) -> bool:
    """LiteLLM also gives the name to errors that it does not know."""
    names = {each.__name__ for each in type(error).__mro__}
    return bool(names & _NO_CONNECTION) and not hasattr(error, "llm_provider")


def _status(error: BaseException) -> int | None:
    response = getattr(error, "response", None)
    places = (error, "status_code"), (error, "code"), (response, "status_code")
    codes = (getattr(owner, name, None) for owner, name in places)
    return next((each for each in codes if isinstance(each, int) and 400 <= each < 600), None)


def _all_text(error: BaseException) -> str:
    text = f"{error} {getattr(error, 'body', '')}"
    with contextlib.suppress(Exception):  # it has no response, or one that was not read
        text += f" {error.response.text}"  # type: ignore[attr-defined]
    return text


def _with_address(error: BaseException) -> str:
    with contextlib.suppress(Exception):  # httpx raises if there is no request
        return f"{error} {error.request.url}"  # type: ignore[attr-defined]
    return str(error)


def _own_words(error: BaseException) -> str:
    text = str(getattr(error, "message", None) or error)
    text = inner[2] if (inner := _MESSAGE.search(text)) else text.strip().partition("\n")[0]
    return shortened(_WRAPPING.sub("", text), _MAX_QUOTE)
