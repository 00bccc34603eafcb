"""Mocks that UiPath applies, but that cannot do what they say."""

from collections.abc import Iterator

from evalset_lsp.core.findings import Finding, Fix, fix
from evalset_lsp.core.markup import quoted
from evalset_lsp.document.edits import Put
from evalset_lsp.document.ref import Ref
from evalset_lsp.formats.uipath.calls import Use
from evalset_lsp.formats.uipath.code import Function
from evalset_lsp.formats.uipath.rules.criteria import UNUSABLE_MOCK, mock_behaviours
from evalset_lsp.formats.uipath.scoring import Scoring
from evalset_lsp.worker.uipath.mocks import WRAPPER

_CATCH_THE_WRAPPER = {WRAPPER, "Exception", "BaseException"}


def unfit_mocks(case: Ref, scoring: Scoring) -> Iterator[Finding]:
    code = scoring.code
    for behaviour in mock_behaviours(case) if scoring.flavour == "coded" else ():
        name = behaviour.key("function").text
        function = next((each for each in code.functions if name and each.mock_name == name), None)
        if function is None or sum(each.name == function.name for each in code.functions) > 1:
            continue
        uses = [each for each in code.mock_uses if each.name == function.name]
        yield from _wrapped_errors(behaviour, uses)
        if code.is_complete and uses and not function.is_method:
            yield from _unmatched_arguments(behaviour.key("arguments"), function, uses)


def _wrapped_errors(behaviour: Ref, uses: list[Use]) -> Iterator[Finding]:
    for answer in behaviour.key("then").items():
        target = answer.at(("value", "_target_"))
        error = (target.text or "").rpartition(".")[2]
        handlers = [each.caught for each in uses if error and error in each.caught]
        is_missed = handlers and all(map(_CATCH_THE_WRAPPER.isdisjoint, handlers))
        if answer.key("type").value == "raise" and is_missed:
            yield UNUSABLE_MOCK.finding(
                target.path,
                f"UiPath wraps a mock's exception, so `except {error}` never sees it. Catch "
                f"{WRAPPER} too, or have the mock return an error.",
            )


def _unmatched_arguments(given: Ref, function: Function, uses: list[Use]) -> Iterator[Finding]:
    by_position, by_name = given.key("args").items(), given.key("kwargs").members()
    shapes = {each.shape for each in uses}
    # A `_target_` may be one of mockito's matchers, which can stand for several arguments.
    has_matcher = any(each.key("_target_").present for each in (*by_position, *by_name))
    if not given.is_object or has_matcher or None in shapes:
        return
    if (len(by_position), frozenset(each.name for each in by_name)) not in shapes:
        count, names = min(filter(None, shapes), key=lambda each: (each[0], sorted(each[1])))
        call = ", ".join([*["…"] * count, *(f"{each}=…" for each in sorted(names))])
        yield UNUSABLE_MOCK.finding(
            given.path,
            f"No call of {quoted(function.name)} passes its arguments like this mock, so none "
            f'matches. The agent calls {function.name}({call}): give "args" by position and '
            '"kwargs" by name in the same way.',
            _rearranged(given, function, count, names),
        )


def _rearranged(given: Ref, function: Function, count: int, names: frozenset[str]) -> Fix | None:
    by_position = [each.value for each in given.key("args").items()]
    values = dict(zip(function.parameters, by_position, strict=False))
    values |= {each.name: each.value for each in given.key("kwargs").members()}
    first, total = (
        function.parameters[:count],
        len(by_position) + len(given.key("kwargs").members()),
    )
    if values.keys() != {*first, *names} or not len(values) == total == count + len(names):
        return None
    new = {
        "args": [values[each] for each in first],
        "kwargs": {n: values[n] for n in sorted(names)},
    }
    return fix("Pass them as the agent does", Put(given.path, given.value | new))
