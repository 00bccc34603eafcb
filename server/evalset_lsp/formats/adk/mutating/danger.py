"""Which tools it would be worst to call unasked."""

import re

from evalset_lsp.document.spelling import snake
from evalset_lsp.expectations.mocks import STEERING_TOOLS
from evalset_lsp.formats.adk.agent.facts import ANY_TOOL
from evalset_lsp.formats.adk.project import Project

_READS = re.compile(
    r"(get|list|search|look|lookup|find|check|read|fetch|load|query|show|view|track|count"
    r"|calculate|compute|estimate|preview|validate|verify|describe|is|has|can)_"
    r"|.*_(status|info|details|history|policy|lookup|search|hours)$"
)
_ACTS = re.compile(
    r"(^|_)(refund|pay|charge|transfer|withdraw|deposit|buy|sell|purchase|checkout|book|reserve"
    r"|cancel|close|delete|remove|drop|erase|wipe|purge|reset|revoke|grant|ban|block|lock|unlock"
    r"|send|post|publish|notify|escalate|submit|create|insert|update|edit|modify|change|set"
    r"|save|write|store|upload|open|issue|place|apply|approve|reject|schedule|reschedule|assign"
    r"|deploy|execute|restart|ship|subscribe|unsubscribe)(_|$)|(^|_)add_"
)


def danger(name: str, project: Project) -> int:
    """2 if its code shows that it changes the world or needs a confirmation, 1 if its name does."""
    tool = project.every_tool.get(name, ANY_TOOL)
    if name in STEERING_TOOLS or tool.kind == "model":
        return 0
    if tool.conduct.effect or tool.needs_confirmation or tool.conduct.asks_to_confirm:
        return 2
    words = snake(name).lower().replace("-", "_")
    return int(tool.kind == "function" and bool(_ACTS.search(words)) and not _READS.match(words))
