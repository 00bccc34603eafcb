"""`evalset-lsp rule`, whose output is also docs/rules.md."""

import json
from pathlib import PurePath
from typing import Any

import click

from evalset_lsp.analysis.formats import rule_codes, rules_by_section
from evalset_lsp.cli.options import Misuse
from evalset_lsp.core.findings import Example, Rule, did_you_mean
from evalset_lsp.core.markup import code_block, quoted
from evalset_lsp.document.spelling import nearest

_Shown = dict[str, str]  # each file of an example, with the first rule that showed it
_WIDTH = 96
_INTRODUCTION = """\
# Rules

<!-- Made by `make docs` from the rules' own definitions. -->

An **error** means that the runner refuses the file, crashes, or can never pass the check. A
**warning** means that it runs, but probably fails for the wrong reason or passes without checking.
**Information** and **hints** concern convention, or expectations that nothing reads.
The [`rules` setting](reference.md#settings) changes a rule's severity or turns it off."""


@click.command("rule")
@click.argument("code", required=False)
@click.option("--all", "everything", is_flag=True, help="Explain every rule, as Markdown.")
def rule(code: str | None, everything: bool) -> None:
    """Explain a diagnostic, or list them all."""
    sections = rules_by_section()
    if everything:
        parts = [_INTRODUCTION]
        shown: _Shown = {}
        for title, rules in sections.items():
            parts += [f"## {title}", *(_explained(each, shown) for each in rules)]
        click.echo("\n\n".join(parts))
    elif code is None:
        for title, rules in sections.items():
            click.secho(title, bold=True)
            for each in rules:
                click.echo(
                    f"  {each.code:<24}{each.severity:<13}{each.what.split('. ')[0].rstrip('.')}"
                )
    elif code in rule_codes():
        matching = [each for rules in sections.values() for each in rules if each.code == code]
        click.echo("\n\n".join(_explained(each, {}) for each in matching))
    else:
        advice = did_you_mean(nearest(code, rule_codes())) or " `evalset-lsp rule` lists them."
        raise Misuse(f"There is no rule {quoted(code)}.{advice}")


def _explained(rule: Rule, shown: _Shown) -> str:
    parts = [
        f"### {rule.code}",
        f"**{rule.severity.capitalize()}.** {rule.what}",
        f"**Why it matters.** {rule.why}",
        f"**Remedy.** {rule.remedy}",
    ]
    return "\n\n".join(parts + (_example(rule.example, rule.code, shown) if rule.example else []))


def _example(example: Example, code: str, shown: _Shown) -> list[str]:
    settings = "".join(f", with `{name}` {value}" for name, value in example.settings.items())
    parts = [f"**Example**{settings}:"]
    repeated = []
    for name, content in example.files.items():
        if not name.endswith("__init__.py"):
            text = content.rstrip() if isinstance(content, str) else _compact(content)
            language = {".py": "python", ".yaml": "yaml"}.get(PurePath(name).suffix, "json")
            block = f"`{name}`\n{code_block(text, language)}"
            if (first := shown.setdefault(block, code)) == code:
                parts.append(block)
            else:
                repeated.append(f"`{name}` is as for [{first}](#{first}).")
    return parts + [" ".join(repeated)] * bool(repeated)


def _compact(value: Any, indent: str = "", prefix: str = "") -> str:
    """JSON that breaks a list or an object only where it does not fit on the line."""
    line = json.dumps(value, ensure_ascii=False)
    if len(indent + prefix + line) <= _WIDTH or not isinstance(value, dict | list):
        return prefix + line
    inner = indent + "  "
    if isinstance(value, dict):
        items = [_compact(item, inner, f"{json.dumps(key)}: ") for key, item in value.items()]
    else:
        items = [_compact(item, inner) for item in value]
    return f"{prefix}{line[0]}\n{inner}" + f",\n{inner}".join(items) + f"\n{indent}{line[-1]}"
