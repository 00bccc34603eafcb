"""Mocks that UiPath never applies, because no `@mockable` function has their name."""

from collections.abc import Iterator

from evalset_lsp.core.findings import Finding, did_you_mean, fix
from evalset_lsp.core.markup import quoted
from evalset_lsp.document.edits import Put
from evalset_lsp.document.ref import Ref
from evalset_lsp.document.spelling import nearest
from evalset_lsp.formats.uipath.keys import member
from evalset_lsp.formats.uipath.rules.criteria import UNUSABLE_MOCK
from evalset_lsp.formats.uipath.scoring import Scoring


def unknown_mocks(case: Ref, scoring: Scoring) -> Iterator[Finding]:
    code = scoring.code
    for name in _mocked_names(case) if scoring.flavour == "coded" and code.is_readable else ():
        if name.text is None or name.text in code.mock_names:
            continue
        function = code.function(name.text)
        right = function.mock_name if function else nearest(name.text, code.mock_names)
        if function and not right:
            cause = f"The function {quoted(function.name)} is not `@mockable`"
            advice = " Put `@mockable()` on it."
        elif function or code.is_complete:
            cause = f"No `@mockable` function has the name {quoted(name.text)}"
            advice = did_you_mean(right, code.mock_names)
        else:
            continue
        yield UNUSABLE_MOCK.finding(
            name.path,
            f"{cause}, so UiPath ignores this mock and the real tool runs.{advice}",
            fix(f"Change to {quoted(right)}", Put(name.path, right)) if right else None,
        )


def _mocked_names(case: Ref) -> list[Ref]:
    strategy = member(case, "mockingStrategy")
    if strategy.key("type").value == "llm":
        return [each.key("name") for each in member(strategy, "toolsToSimulate").items()]
    if strategy.key("type").value == "mockito":
        behaviours = strategy.key("config").items() or strategy.key("behaviors").items()
        return [each.key("function") for each in behaviours]
    return []
