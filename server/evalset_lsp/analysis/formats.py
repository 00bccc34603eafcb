"""The formats we know."""

import functools

from evalset_lsp.adk.format import AdkFormat
from evalset_lsp.core import rules
from evalset_lsp.core.findings import Rule
from evalset_lsp.interface.format import Format
from evalset_lsp.uipath.format import UiPathFormat

FORMATS: tuple[Format, ...] = (AdkFormat(), UiPathFormat())


def rules_by_section() -> dict[str, list[Rule]]:
    return {"Any file": list(rules.RULES)} | {each.title: list(each.rules) for each in FORMATS}


@functools.cache
def rule_codes() -> frozenset[str]:
    return frozenset(rule.code for section in rules_by_section().values() for rule in section)
