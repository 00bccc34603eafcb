"""A travel agent that finds, books and cancels flights."""

from google.adk.agents import Agent
from google.adk.agents.callback_context import CallbackContext
from google.adk.apps import App

from .model import ScriptedModel
from .tools import book_flight, cancel_booking, search_flights


async def initialize_state(callback_context: CallbackContext) -> None:
    state = callback_context.state
    if "bookings" not in state:
        state["bookings"] = []
    if "home_airport" not in state:
        state["home_airport"] = "JFK"


root_agent = Agent(
    name="travel",
    model=ScriptedModel(),
    description="Finds, books and cancels flights.",
    instruction=(
        "You help travellers with flights. Their home airport is {home_airport}. "
        "Search before you book, and book only when they ask you to."
    ),
    tools=[search_flights, book_flight, cancel_booking],
    before_agent_callback=initialize_state,
)

app = App(name="app", root_agent=root_agent)
