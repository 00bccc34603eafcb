"""The environment variables that a run depended on, and which of them differ now."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping

from evalset_lsp.core.digest import digest
from evalset_lsp.store.secrets import secret_digest
from evalset_lsp.worker.credentials import in_text, is_secret

# These tell one terminal, editor or CI job from the next, and never count.
_SESSION = re.compile(
    r"""_|PWD|OLDPWD|SHLVL|COLUMNS|LINES|PS\d|TTY|GPG_TTY|STY|WINDOWID|COLORTERM|COLORFGBG|TERM
    |TERM_(PROGRAM.*|SESSION_ID)|(VSCODE|ELECTRON|ITERM|KITTY|WEZTERM|ALACRITTY|WT|DBUS)_.*
    |TMUX(_.*)?|NVIM(_.*)?|SSH_(AUTH_SOCK|AGENT_PID|CLIENT|CONNECTION|TTY)|XDG_SESSION_.*
    |PYTEST_(CURRENT_TEST|XDIST_.*)|GITHUB_(RUN_.*|JOB|ACTION|SHA|ENV|OUTPUT|PATH|STEP_SUMMARY)
    |CI_(JOB|PIPELINE|RUNNER)_.*|BUILD_(ID|NUMBER|TAG|URL)|INVOCATION_ID|JOURNAL_STREAM""",
    re.VERBOSE,
)
# These describe the machine, how output looks or how requests travel. Libraries read them all the
# time, and a shell and an editor differ in them, so they count only if the project asks by name.
_MACHINE = re.compile(
    r"""PATH(EXT)?|HOME(DRIVE|PATH)?|USER(NAME|PROFILE|DOMAIN)?|LOGNAME|LNAME|NAME|HOST(NAME)?|MAIL
    |SHELL|COMSPEC|PROMPT|EDITOR|VISUAL|BROWSER|(MAN)?PAGER|LESS.*|(WAYLAND_)?DISPLAY|TERMINFO.*
    |LANG(UAGE)?|TMP(DIR)?|TEMP|(LOCAL)?APPDATA|SYSTEMROOT|PROGRAM(FILES|DATA).*
    |(NO|FORCE|LS)_COLORS?|CLICOLOR.*|PY_COLORS|UNICODE_VERSION|ORIGINAL_XDG_.*|CHROME_DESKTOP
    |(HTTPS?|FTP|ALL|NO)_PROXY|SSL_CERT_.*|.*_CA_BUNDLE|SSLKEYLOGFILE|KUBERNETES_(SERVICE|PORT).*
    |OTEL_(EXPORTER_.*|RESOURCE_ATTRIBUTES|SERVICE_NAME)|TRACEPARENT
    |PYTHON(?!HASHSEED|OPTIMIZE).*|VIRTUAL_ENV.*|_.*|UV|CI|TF_BUILD|CIRCLECI|TRAVIS|GITLAB_CI
    |(LC|XDG|LD|DYLD|TTY|TERMINAL|TYPER|GIT|SSH|WSL|UV|PIP|NPM|NVM|CONDA|PYENV|POETRY|DIRENV|HOMEBREW
      |JUPYTER|JPY|PYCHARM|PYDEVD|DEBUGPY|PYTEST|COVERAGE|COV_CORE|EVALSET_LSP|CURSOR|ZED
      |CI|GITHUB|RUNNER|ACTIONS|BUILDKITE|CIRCLE|JENKINS)_.*|BUILDKITE""",
    re.VERBOSE,
)
# Where one of these is missing no model can be asked, which says nothing against a result.
_MODEL_KEY = re.compile(
    r"(GOOGLE|GEMINI|OPENAI|ANTHROPIC|AZURE|AZURE_OPENAI|MISTRAL|GROQ|OPENROUTER|DEEPSEEK|XAI)"
    r"_API_KEY|GOOGLE_APPLICATION_CREDENTIALS|UIPATH_ACCESS_TOKEN"
)
# A quoted name, a word in capitals, or the name in `$name` or `${name}`.
_MENTION = re.compile(rb"""["'](\w{2,64})["'{]|\b([A-Z_][A-Z0-9_]{1,63})\b|\$\{?(\w{2,64})""")


def is_session_noise(name: str) -> bool:
    return bool(_SESSION.fullmatch(name.upper()))


def is_noise(name: str) -> bool:
    return is_session_noise(name) or bool(_MACHINE.fullmatch(name.upper()))


def holds_secret(name: str, value: str | None) -> bool:
    return is_secret(name) or any(in_text(value or ""))


def variable_digest(name: str, value: str | None) -> str:
    return secret_digest(name, value) if holds_secret(name, value) else digest([name, value])[:8]


def exported(dotenv: Mapping[str, str | None]) -> dict[str, str]:
    """Our environment, less what only repeats the runner's `.env`, as after `source .env`."""
    return {name: value for name, value in os.environ.items() if dotenv.get(name) != value}


def mentions(text: bytes) -> frozenset[str]:
    """The words of a source file that could be a variable's name, or the start or end of one."""
    words = {b"".join(each).decode() for each in _MENTION.findall(text)}
    return frozenset({*map(str.upper, words), *(f"{each}_" for each in words if each.isupper())})


def is_mentioned(name: str, words: frozenset[str]) -> bool:
    name = name.upper()
    cuts = [index for index, letter in enumerate(name) if letter == "_"]
    parts = (part for cut in cuts for part in (name[: cut + 1], name[cut:]))
    return not (is_noise(name) or words.isdisjoint([name, *parts]))


def matching(patterns: Iterable[str], names: Iterable[str]) -> Iterator[str]:
    """A pattern is in capitals, and is a prefix if it ends in `*`."""
    exact = set(patterns)
    prefixes = tuple(each[:-1] for each in exact if each.endswith("*"))
    for name in names:
        if name.upper() in exact or (name.upper().startswith(prefixes) and not is_noise(name)):
            yield name


def differing(
    before: Mapping[str, str], counted: Iterable[str], environment: Mapping[str, str]
) -> Iterator[str]:
    """`before` has the run's digests. Any other name that is `counted` was not set then."""
    for name in sorted({*before, *counted}):
        value = environment.get(name)
        is_same = before.get(name) == variable_digest(name, value)
        if not (is_same or (value is None and _MODEL_KEY.fullmatch(name))):
            yield name
