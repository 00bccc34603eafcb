"""Whether an agent with code of its own can make calls that its sub-agents cannot."""

from evalset_lsp.adk.agent.python.values import Instance


def relays_only(agent: Instance, children: list[Instance]) -> bool:
    return False
