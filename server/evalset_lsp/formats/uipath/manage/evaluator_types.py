"""What `evaluator add --type` takes."""

import re

from evalset_lsp.core.findings import did_you_mean
from evalset_lsp.core.markup import quoted
from evalset_lsp.document.spelling import nearest
from evalset_lsp.formats.interface.plan import ManageError
from evalset_lsp.formats.uipath.detection import Flavour
from evalset_lsp.formats.uipath.kinds import CODED, EXACT, JUDGE, SIMILARITY, TRAJECTORY, Kind

TYPES: dict[Flavour, dict[str, Kind]] = {
    "low-code": {
        "exact-match": EXACT,
        "json-similarity": SIMILARITY,
        "semantic-similarity": JUDGE,
        "trajectory": TRAJECTORY,
    },
    "coded": {name.removeprefix("uipath-"): kind for name, kind in CODED.items()},
}
# Names from `uip`'s reference and from the other format.
_OTHER_NAMES = {**TYPES["low-code"], "llm-as-judge": JUDGE, "equals": EXACT}


def type_name(flavour: Flavour, kind: Kind | None) -> str | None:
    return next((name for name, each in TYPES[flavour].items() if each == kind), None)


def find_type(flavour: Flavour, given: str) -> tuple[str, Kind]:
    """Case, dashes and the `uipath-` prefix do not count."""
    for name, kind in (_OTHER_NAMES | TYPES["coded"]).items():
        if _letters(name) == _letters(given) and (own := type_name(flavour, kind)):
            return own, kind
    advice = did_you_mean(nearest(given, TYPES[flavour], cutoff=0.85))
    raise ManageError(
        f"There is no {flavour} evaluator of the type {quoted(given)}."
        + (advice or f" Types: {', '.join(TYPES[flavour])}.")
    )


def _letters(name: str) -> str:
    return re.sub(r"[-_ ]", "", name.lower()).removeprefix("uipath")
