"""What the model that stands in for a real one does. It follows each agent's instruction."""

import random
import re

Step = str | tuple[str, dict]  # a reply, or a tool and its arguments

_OPENINGS = ("A customer asks:", "Please answer this:", "What does our policy say to this?")


def next_step(instruction: str, messages: list[str], results: list[tuple[str, dict]]) -> Step:
    """`results` are those of the calls that were just made."""
    # ADK quotes the other agents' work as messages of the user.
    said = [each for each in messages if not re.match(r"For context:|\[\w+\] ", each)]
    message, orders = said[-1].lower(), re.findall(r"\bA\d{3}\b", " ".join(said))
    tool, result = results[-1] if results else (None, {})
    if "You know the policy" in instruction:
        warranty = "warranty" in message
        return "The warranty lasts two years." if warranty else "You can return it within 30 days."
    if "error" in result:
        return result["error"]
    if "You handle refunds" in instruction:
        return _refunds(instruction, message, orders, tool, result)
    if tool == "open_ticket":
        when = {"ticket_id": result["ticket_id"], "not_before": result["opened_at"]}
        return "schedule_callback", when
    if tool == "schedule_callback":
        return "I opened a ticket, and a colleague will call you."
    if tool == "look_up_order":
        return f"Your {result['item']} is {result['status']}."
    if tool == "policy_expert":
        return result["result"]
    if "refund" in message:
        return "transfer_to_agent", {"agent_name": "refunds"}
    if "return" in message or "warranty" in message:
        return "policy_expert", {"request": f"{random.choice(_OPENINGS)} {said[-1]}"}
    if not orders:
        return "Which order is this about?"
    is_damaged = re.search("broken|damaged", message)
    return "open_ticket" if is_damaged else "look_up_order", {"order_id": orders[-1]}


def _refunds(
    instruction: str, message: str, orders: list[str], tool: str | None, result: dict
) -> Step:
    if tool == "issue_refund":
        return f"I refunded ${result['refunded']}."
    if re.match(r"no\b", message):
        return "Nothing was refunded."
    if not orders:
        return "Which order is this about?"
    if tool != "look_up_order":
        return "look_up_order", {"order_id": orders[-1]}
    if "to confirm" in instruction and not re.match(r"yes\b", message):
        return f"Shall I refund ${result['price']} for the {result['item']}?"
    return "issue_refund", {"order_id": result["order_id"], "amount": result["price"]}
