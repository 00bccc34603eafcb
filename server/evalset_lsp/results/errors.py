"""Words what an agent raised, for every runner: the cause, where it happened, and the way out."""

import re

from evalset_lsp.worker.model_errors import is_daily, without_payload

_TOO_MANY_REQUESTS = re.compile(
    r"\b429\b.{0,40}(RESOURCE_EXHAUSTED|Too Many Requests)|Error code: 429\b|RateLimitError"
)
_ADKS_LINK = re.compile(r"On how to mitigate this issue, please refer to:\s+\S+\s*")


def error_text(raised: str, circumstance: str = "", advice: str | None = None) -> str:
    """`circumstance` is a sentence, such as "The agent failed to import at tools.py:2."."""
    cause = without_payload(_ADKS_LINK.sub("", raised)).strip()
    cause = cause.removeprefix("ModuleNotFoundError: ")  # its text says so, and the name is last
    if _TOO_MANY_REQUESTS.search(raised):
        lead = (
            "A daily quota is used up (429). Wait until it is renewed."
            if is_daily(raised)
            else "A rate limit was reached (429). Lower `parallelism`, or try again later."
        )
        return " ".join(filter(None, [lead, circumstance, cause]))
    rest = " ".join(filter(None, [circumstance, advice]))
    if not rest:
        return cause
    return f"{cause}{'' if cause.endswith(('.', '!', '?')) else '.'}\n{rest}"
