"""An order desk. A refund needs a confirmation, and a callback limits its amount."""

from google.adk.agents import Agent
from google.adk.tools import BaseTool, FunctionTool, ToolContext

from .model import ScriptedModel
from .tools import issue_refund, look_up_order, open_ticket, reserve_label

REFUND_LIMIT = 200


def limit_refunds(tool: BaseTool, args: dict, tool_context: ToolContext) -> dict | None:
    if tool.name == "issue_refund" and args["amount"] > REFUND_LIMIT:
        return {"error": f"Refunds over ${REFUND_LIMIT} need a manager."}
    return None


root_agent = Agent(
    name="desk",
    model=ScriptedModel(),
    instruction=(
        "You are a shop's order desk. For a damaged order, reserve a label and open a ticket. "
        "Look an order up before you refund it, and never claim a refund that failed."
    ),
    tools=[
        look_up_order,
        reserve_label,
        open_ticket,
        FunctionTool(issue_refund, require_confirmation=True),
    ],
    before_tool_callback=limit_refunds,
)
