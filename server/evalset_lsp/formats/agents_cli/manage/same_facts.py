"""A metric that is copied into a config, from its imports on. It has to stand alone there."""

import re
from typing import Any

FACT = r"[A-Za-z_]*\d+(?:[.,:/-]\d+)*|(?<=[\w,;] )[A-Z][A-Za-z]{2,}"
DENIAL = r"(?i)\b(no|not|never|cannot|unable)\b|n['\u2019]t|ません"


def text(content: Any) -> str:
    parts = [part for part in content["parts"] if not part.get("thought")]
    return " ".join(part.get("text") or "" for part in parts)


def evaluate(instance: Any) -> float:
    # 1 if the reply has each number and name of the reference, and denies only if that does.
    if not instance.get("reference"):
        return 1.0
    reply, expected = text(instance["response"]), text(instance.get("reference")["response"])
    has_facts = all(
        re.search(rf"(?<!\d){re.escape(fact)}(?!\d)", reply) for fact in re.findall(FACT, expected)
    )
    agrees = bool(re.search(DENIAL, reply)) == bool(re.search(DENIAL, expected))
    return 1.0 if has_facts and agrees else 0.0
