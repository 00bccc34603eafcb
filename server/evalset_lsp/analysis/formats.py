"""The formats we know."""

import functools

from evalset_lsp.core import rules
from evalset_lsp.core.findings import Rule
from evalset_lsp.formats.adk.format import AdkFormat
from evalset_lsp.formats.agents_cli.format import AgentsCliFormat
from evalset_lsp.formats.interface.format import Format
from evalset_lsp.formats.uipath.format import UiPathFormat

# agents-cli comes first: it shares key and file names with ADK, and its tests are the stricter.
FORMATS: tuple[Format, ...] = (AgentsCliFormat(), AdkFormat(), UiPathFormat())
_BY_NAME = sorted(FORMATS, key=lambda each: each.name.casefold())
KINDS = [kind for each in _BY_NAME for kind in each.kinds]
# For messages, such as "ADK, agents-cli or UiPath".
ANY_FORMAT = f"{', '.join(each.name for each in _BY_NAME[:-1])} or {_BY_NAME[-1].name}"


def rules_by_section() -> dict[str, list[Rule]]:
    formats = sorted(FORMATS, key=lambda each: each.title)
    return {"Any file": list(rules.RULES)} | {each.title: list(each.rules) for each in formats}


@functools.cache
def rule_codes() -> frozenset[str]:
    return frozenset(rule.code for section in rules_by_section().values() for rule in section)
