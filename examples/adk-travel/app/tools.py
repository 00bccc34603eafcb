"""What the travel agent can do."""

from google.adk.tools import ToolContext

FLIGHTS = [
    {"flight_id": "BA178", "origin": "JFK", "destination": "LHR", "price": 540},
    {"flight_id": "VS004", "origin": "JFK", "destination": "LHR", "price": 610},
    {"flight_id": "AF007", "origin": "JFK", "destination": "CDG", "price": 580},
    {"flight_id": "NH107", "origin": "SFO", "destination": "HND", "price": 890},
]


def search_flights(origin: str, destination: str) -> dict:
    """List the flights between two airports, cheapest first.

    Args:
        origin: IATA code of the departure airport, such as JFK.
        destination: IATA code of the arrival airport, such as LHR.
    """
    found = [f for f in FLIGHTS if (f["origin"], f["destination"]) == (origin, destination)]
    return {"flights": sorted(found, key=lambda flight: flight["price"])}


def book_flight(flight_id: str, tool_context: ToolContext, seats: int = 1) -> dict:
    """Book seats on a flight.

    Args:
        flight_id: The id that search_flights gave for the flight.
        seats: How many seats to book.
    """
    bookings = tool_context.state["bookings"]
    bookings.append(flight_id)
    tool_context.state["bookings"] = bookings
    return {"flight_id": flight_id, "seats": seats}


def cancel_booking(flight_id: str, tool_context: ToolContext) -> dict:
    """Cancel the traveller's booking on a flight.

    Args:
        flight_id: The id of the booked flight.
    """
    bookings = tool_context.state["bookings"]
    tool_context.state["bookings"] = [booked for booked in bookings if booked != flight_id]
    return {"flight_id": flight_id, "cancelled": flight_id in bookings}
