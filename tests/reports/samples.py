"""A made-up history for the reports' tests and their screenshot."""

from datetime import timedelta

from evalset_lsp.results.model import RubricVerdict, Spend, TraceStep, TurnResult, Usage
from tests.support.results import call, case, metric, run_of, trajectory

NAMES = ("book_seats", "search", "cancel", "change_date", "baggage", "refund", "upgrade")


def booking(name, seats=2, response=0.93, reply=None, **fields):
    reason = "It confirms the flight." if seats == 2 else "It books a seat that nobody asked for."
    rubric = RubricVerdict(id="r", text="Does as asked.", score=seats == 2, rationale=reason)
    metrics = [
        trajectory(float(seats == 2)),
        metric("response", response, subject="response"),
        metric("rubrics", float(seats == 2), rubrics=[rubric]),
    ]
    reply = reply or f"I booked {seats} seats on flight BA178."
    turn = TurnResult(
        user_text="Book two seats on BA178.",
        expected_calls=[call("book_flight", flight_id="BA178", seats=2)],
        actual_calls=[call("book_flight", flight_id="BA178", seats=seats)],
        expected_response="I booked 2 seats on flight BA178.",
        actual_response=reply,
        metrics=metrics,
        trace=[TraceStep(kind="text", author="travel", text=reply)],
    )
    status = "failed" if any(each.status == "failed" for each in metrics) else "passed"
    return case(name, status, metrics=metrics, turns=[turn], seconds=1.4, **fields)


def on_day(day, *cases, **fields):
    run = run_of(*cases, run_id=f"{day:06}", runner="google-adk 2.17.1", **fields)
    run.started_at += timedelta(days=day)
    return run


def week():
    """Oldest first. The last run broke a case."""
    runs = [
        on_day(day, *(booking(name, response=score) for name in NAMES), inputs={"prompt.md": "a"})
        for day, score in enumerate((0.81, 0.86, 0.84, 0.9, 0.93))
    ]
    runs[2].cases[2:] = []
    cases = [booking(NAMES[0], seats=3, response=0.86), *map(booking, NAMES[1:])]
    cases[1].flaky, cases[2].changes = True, ["the case was edited"]
    usage = Usage(agent=Spend(calls=14, tokens=9120), judge=Spend(calls=35, tokens=61400))
    return [*runs, on_day(5, *cases, usage=usage, inputs={"prompt.md": "b"})]
