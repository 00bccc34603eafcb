"""Each request repeats the conversation so far. What is stored of a long one has it only once."""

from collections.abc import Sequence

from ..protocol import Exchange

_SHARED_FROM = 20  # contents
_SEARCHED = 20  # other agents' requests may lie in between


def compacted(exchanges: Sequence[Exchange]) -> list[Exchange]:
    def shorten(number: int, exchange: Exchange) -> Exchange:
        contents = exchange["request"]["contents"]
        for earlier in reversed(range(max(number - _SEARCHED, 0), number)):
            start = exchanges[earlier]["request"]["contents"]
            if len(start) >= _SHARED_FROM and contents[: len(start)] == start:
                request = {**exchange["request"], "contents": contents[len(start) :]}
                return {**exchange, "request": request, "continues": earlier}
        return exchange

    return [shorten(*each) for each in enumerate(exchanges)]


def expanded(exchanges: Sequence[Exchange]) -> list[Exchange]:
    whole: list[Exchange] = []
    for each in exchanges:
        whole.append(exchange := each.copy())
        if (earlier := exchange.pop("continues", None)) is not None:
            contents = whole[earlier]["request"]["contents"] + each["request"]["contents"]
            exchange["request"] = {**each["request"], "contents": contents}
    return whole
