"""`adk eval` in Makefiles, shell scripts, workflows and READMEs."""

import itertools
import re
import shlex
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from evalset_lsp.core.files import Files
from evalset_lsp.core.location import Location
from evalset_lsp.formats.adk.usage.use import Use, literal_path, starting_points

_COMMAND = re.compile(
    r"""(?<![\w-])(?:adk|google\.adk\.cli|\$[({]?ADK\w*[)}]?)"?[ \t]+eval[ \t]+
    ((?:\\\r?\n|(?![ \t]\d[<>])[^\n;&|<>#`])+)  # the 2 of `2>&1` is no argument""",
    re.VERBOSE,
)
_ONLY_MENTIONS = re.compile(r"#|\b(echo|printf)\b[^;&|]*$|\b(name|description) *[:=]")
_VALUED_FLAG = re.compile(r"--(?!print_detailed_results$)[\w-]+")
_MOVE = re.compile(r"""(?:\bcd|working-directory:)[ \t]+["']?([^\s"';&]+)""")
_ASSIGNMENT = re.compile(r"(?m)^[ \t]*(?:export +)?(\w+)(?: *[:?]?= *|: +)([^\r\n#]*)")
_LOOP = re.compile(r"\bfor (\w+) in ([^\r\n;]+)")
_VARIABLE = re.compile(
    r"""\$?\{\{\ *(?:env\.)?(\w+)\ *\}\} | \$\((\w+)\) | \$\$?(\w+)
    | \$\$?\{(\w+)(?::?[-=]([^{}]*))?\}""",
    re.VERBOSE,
)
_WILDCARD = re.compile(r"\$\(wildcard ([^()]*)\)")
_UNKNOWN_FOLDER = re.compile(r"""(?<![^\s"'=])\$(?:\w+|\{\w+\}|\(\w+\))"?/""")
_MAX_COMMANDS, _MAX_VARIANTS, _MAX_DEPTH, _MAX_LENGTH = 100, 32, 4, 4000


def command_uses(files: Files, path: Path, root: Path) -> Iterator[Use]:
    text = files.text(path) or ""
    for match in itertools.islice(_COMMAND.finditer(text), _MAX_COMMANDS):
        before = text[text.rfind("\n", 0, match.start()) + 1 : match.start()]
        if _ONLY_MENTIONS.search(before):
            continue
        arguments = re.sub(r"\\\r?\n", " ", match[1]).strip()
        if quote := re.search("[\"']", before[-1:]):  # the whole command is a string
            arguments = arguments.partition(quote[0])[0]
        line, column = text.count("\n", 0, match.start()), len(before)
        location = Location(path, line, column, line, column + len("adk eval"))
        bases = starting_points(path, root)
        # After a `cd` the paths start elsewhere.
        own_bases = [] if re.search(r"\bcd\b", before) else bases
        written = use_of(files, _words(arguments), location, own_bases)
        if written and path.suffix != ".md":
            yield replace(written, extends_path="PYTHONPATH" in text)
        earlier = text[: match.start()]
        moves = [each for word in _MOVE.findall(earlier)[-1:] for each in _expanded(word, earlier)]
        moved = [folder for base in bases for each in moves if (folder := literal_path(base, each))]
        for variant in _expanded(arguments, earlier):
            guess = use_of(files, _words(variant), location, [*moved, *bases])
            if guess and (guess != written or path.suffix == ".md"):
                yield replace(guess, is_certain=False)


def use_of(files: Files, words: list[str], location: Location, bases: list[Path]) -> Use | None:
    """`words` follow `adk eval`. They start at the first of `bases` under which most exist."""
    positional, flags = _split_flags(words)
    if len(positional) < 2:
        return None
    names = [re.sub(r"(?<=..):.*", "", word) for word in positional]  # less the ids of cases
    config = flags.get("--config_file_path")
    is_known = not re.search(r"\$|\{\{", config or " ".join(words))  # a variable may hold a flag
    if not bases:
        return Use("adk eval", location, None, (), config_is_known=is_known)

    def existing(base: Path) -> int:
        agent, first = (literal_path(base, name) for name in names[:2])
        return bool(agent and files.is_dir(agent)) + bool(first and files.is_file(first))

    base = max(bases, key=existing)
    agent, *sets = (literal_path(base, name) for name in names)
    given = literal_path(base, config) if config else None
    return Use("adk eval", location, agent, tuple(filter(None, sets)), given, is_known)


def _words(arguments: str) -> list[str]:
    try:
        return shlex.split(re.sub(r"(?<=[\w.])\\(?=\w)", "/", arguments))
    except ValueError:
        return []


def _split_flags(words: list[str]) -> tuple[list[str], dict[str, str]]:
    positional, flags = [], {}
    remaining = iter(words)
    for word in remaining:
        if _VALUED_FLAG.fullmatch(word):
            flags[word] = next(remaining, "")
        elif word.startswith("-"):
            name, _, value = word.partition("=")
            flags[name] = value
        else:
            positional.append(word)
    return positional, flags


def _expanded(arguments: str, earlier: str) -> list[str]:
    """With the values that the text before gives its variables, once for each turn of a loop."""
    if not _VARIABLE.search(arguments):
        return [arguments]
    values = {
        name: _WILDCARD.sub(r"\1", value.strip().strip("\"'"))
        for name, value in _ASSIGNMENT.findall(earlier)
    }
    # A value that a command computes is mostly the script's own folder.
    values = {name: value for name, value in values.items() if not re.search(r"\$\(\w+ |`", value)}
    loops = dict(_LOOP.findall(earlier)[-2:])
    turns = itertools.product(*(_words(_filled(each, values)) or ["$_"] for each in loops.values()))
    variants = (
        _UNKNOWN_FOLDER.sub("", _filled(arguments, values | dict(zip(loops, turn, strict=True))))
        for turn in itertools.islice(turns, _MAX_VARIANTS)
    )
    return list(dict.fromkeys(variants))


def _filled(text: str, values: dict[str, str]) -> str:
    def value(match: re.Match[str]) -> str:
        known = values.get(next(filter(None, match.groups())))
        is_circular = known is not None and match[0] in known
        return match[5] or match[0] if known is None or is_circular else known

    for _ in range(_MAX_DEPTH):
        text = _VARIABLE.sub(value, text)[:_MAX_LENGTH]
    return text
