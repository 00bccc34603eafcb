"""The desk's systems. A refund is paid, and tickets and refunds are written to desk.sqlite."""

import os
import random
import sqlite3
from contextlib import closing

import httpx
from google.adk.tools import ToolContext

ORDERS = {
    "A100": {"item": "kettle", "price": 35},
    "A200": {"item": "lamp", "price": 60},
    "A300": {"item": "sofa", "price": 900},
}


def look_up_order(order_id: str) -> dict:
    """Gives an order's item and price."""
    if order_id not in ORDERS:
        return {"error": f"There is no order {order_id}."}
    return {"order_id": order_id, **ORDERS[order_id]}


def reserve_label() -> dict:
    """Gives a new number for a return label."""
    return {"label": f"RL-{random.randint(10_000, 99_999)}"}


def open_ticket(order_id: str, label: str, tool_context: ToolContext) -> dict:
    """Opens a ticket for a damaged order, which comes back with this label."""
    ticket_id = f"T-{random.randint(10_000, 99_999)}"
    _write("ticket", ticket_id, f"{order_id} {label}")
    tool_context.state["ticket_id"] = ticket_id
    return {"ticket_id": ticket_id}


def issue_refund(order_id: str, amount: int) -> dict:
    """Pays the money back. This cannot be undone."""
    answer = httpx.post(os.environ["PAYMENTS_URL"], json={"order": order_id, "amount": amount})
    if answer.is_error:
        return {"error": f"The payment service answered {answer.status_code}."}
    _write("refund", answer.json()["id"], order_id)
    return {"refund_id": answer.json()["id"], "amount": amount}


def _write(kind: str, own_id: str, about: str) -> None:
    with closing(sqlite3.connect("desk.sqlite")) as database, database:
        database.execute("CREATE TABLE IF NOT EXISTS entries (kind, id, about)")
        database.execute("INSERT INTO entries VALUES (?, ?, ?)", (kind, own_id, about))
