"""What each check and matcher means, for hovers and completion."""

from typing import Any

from evalset_lsp.document.snippets import Hole
from evalset_lsp.expectations.check_lines import Kind

CHECK_MEANINGS: dict[Kind, str] = {
    "never": "Fails if the agent calls the tool.",
    "calls": "Fails unless the agent calls the tool at least once.",
    "at most": "Fails if the agent calls the tool more often than that.",
    "before": "Fails unless the first tool is called, and before any call of the second.",
    "contains": "Fails unless a final reply holds the text, in the same case.",
    "lacks": "Fails if a final reply holds the text, in the same case.",
    "matches": "Fails unless the regular expression is found in a final reply.",
    "match type": "How the `calls` metric lines up the calls here, whatever the config says.",
}
# Each with the value that completion starts it with.
MATCHER_MEANINGS: dict[str, tuple[Any, str]] = {
    "$any": (True, "Matches any value. The argument must still be sent."),
    "$regex": (
        Hole(),
        "Matches a string in which the pattern is found. Anchor it with `^` and `$`.",
    ),
    "$oneOf": (Hole([]), "Matches any of these values, each of which may be a matcher."),
    "$range": ([Hole(0), Hole(1)], "Matches a number from the first to the second, inclusive."),
}
