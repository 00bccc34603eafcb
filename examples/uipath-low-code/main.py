"""Stands in for the agent in agent.json, which only UiPath's cloud can run."""

import re

from pydantic import BaseModel


class Note(BaseModel):
    note: str


class Expense(BaseModel):
    category: str
    amount: float
    summary: str


def main(given: Note) -> Expense:
    amount = float(re.findall(r"\d+(?:\.\d+)?", given.note)[0])
    is_travel = any(word in given.note.lower() for word in ("taxi", "train", "flight"))
    category = "travel" if is_travel else "meals"
    return Expense(category=category, amount=amount, summary=f"{amount:g} for {category}")
