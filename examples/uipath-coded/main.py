"""Routes a support ticket. Keywords stand in for a model, so that it runs offline."""

from typing import Literal

from pydantic import BaseModel, Field
from uipath.eval.mocks import mockable
from uipath.tracing import traced

Team = Literal["billing", "technical", "other"]
KEYWORDS: dict[Team, tuple[str, ...]] = {
    "billing": ("refund", "invoice", "charged"),
    "technical": ("crash", "error", "log in"),
}


class Ticket(BaseModel):
    ticket: str = Field(description="What the customer wrote")
    customer: str = Field(default="guest", description="The customer's account name")


class Routing(BaseModel):
    team: Team = Field(description="Who takes the ticket")
    urgent: bool = Field(description="Whether it goes to the front of the queue")
    reply: str = Field(description="What the customer is told")


@traced(name="look_up_plan", span_type="tool")
@mockable()
def look_up_plan(customer: str) -> str:
    return "free"


@traced(name="pick_team", span_type="tool")
def pick_team(text: str) -> Team:
    matching = (team for team, words in KEYWORDS.items() if any(w in text.lower() for w in words))
    return next(matching, "other")


def main(given: Ticket) -> Routing:
    urgent = look_up_plan(given.customer) == "enterprise"
    team = pick_team(given.ticket)
    return Routing(team=team, urgent=urgent, reply=f"Thanks. Our {team} team will answer you.")
