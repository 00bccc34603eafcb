"""A shop's support desk, with a colleague for refunds and an expert on the shop's policy."""

from google.adk.agents import Agent
from google.adk.tools.agent_tool import AgentTool

from .model import ScriptedModel
from .tools import issue_refund, look_up_order, open_ticket, schedule_callback

MODEL = ScriptedModel()

policy_expert = Agent(
    name="policy_expert",
    model=MODEL,
    description="Answers questions about returns and warranties.",
    instruction="You know the policy: returns within 30 days, and a warranty of two years.",
)

refunds = Agent(
    name="refunds",
    model=MODEL,
    description="Pays money back.",
    instruction=(
        "You handle refunds. Look the order up first. "
        "Ask the customer to confirm before you refund."
    ),
    tools=[look_up_order, issue_refund],
)

root_agent = Agent(
    name="desk",
    model=MODEL,
    instruction=(
        "You are the support desk of a shop. For a damaged order, open a ticket and schedule a "
        "call. Ask policy_expert about returns and warranties. Leave refunds to refunds."
    ),
    tools=[look_up_order, open_ticket, schedule_callback, AgentTool(policy_expert)],
    sub_agents=[refunds],
)
