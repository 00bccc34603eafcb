"""The shop's systems. Nothing here leaves the process."""

import uuid
from datetime import datetime

ORDERS = {
    "A100": {"item": "kettle", "price": 35, "status": "delivered"},
    "A200": {"item": "lamp", "price": 60, "status": "on its way"},
    "A300": {"item": "chair", "price": 140, "status": "delivered"},
}


def look_up_order(order_id: str) -> dict:
    """Gives an order's item, price and status."""
    if order_id not in ORDERS:
        return {"error": f"There is no order {order_id}."}
    return {"order_id": order_id, **ORDERS[order_id]}


def open_ticket(order_id: str) -> dict:
    """Opens a ticket about a damaged order, and gives its id and the time."""
    now = datetime.now().astimezone().isoformat()
    return {"ticket_id": str(uuid.uuid4()), "opened_at": now}


def schedule_callback(ticket_id: str, not_before: str) -> dict:
    """Has a person call the customer about a ticket, after the given ISO time."""
    return {"scheduled": True}


def issue_refund(order_id: str, amount: int) -> dict:
    """Pays the money back. This cannot be undone."""
    return {"refunded": amount, "order_id": order_id}
