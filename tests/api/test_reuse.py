"""`run --outdated` runs today's code on stored answers, and asks only what they do not answer."""

import json
from collections import Counter
from random import Random

import pytest

from evalset_lsp.results.labels import origin_labels
from tests.api.harness import AGENT, CONFIG, LOCAL, SET, eval_set, judged, tool, turn
from tests.support.stand_in import MODEL, Call, protocol, shop

JUDGED = {"tool_trajectory_avg_score": 1.0, "final_response_match_v2": judged()}
OWN_MODEL = """
from google.adk.agents import Agent
from google.adk.models import BaseLlm, LlmResponse
from google.genai import types

STATES = {"shop": "open"}

def state():
    return STATES["shop"]

class Scripted(BaseLlm):
    model: str = "scripted"
    subject: str = "shop"

    async def generate_content_async(self, llm_request, stream=False):
        '''Answers.'''
        text = f"{self.subject} {open('gap.txt').read()}{state()}"
        yield LlmResponse(content=types.Content(role="model", parts=[types.Part(text=text)]))

def look_up(topic: str) -> dict:
    return {"found": "nothing"}

root_agent = Agent(name="desk", model=Scripted(), tools=[look_up])
"""
WITH_OWN_MODEL = {
    "app/agent.py": OWN_MODEL,
    "gap.txt": "",
    SET: eval_set(shop=[turn("shop") | {"intermediate_data": {"tool_uses": []}}]),
}


def outdated(desk, files, **selection):
    desk.write(files)
    desk.model.reset()
    return desk.run(among="outdated", **selection)


def asked(desk):
    return Counter(each.role for each in desk.model.requests)


def commented(desk, name="app/tools.py"):
    return {name: (desk.root / name).read_text() + "\n# A comment.\n"}


def test_a_comment_costs_nothing_again_and_again_while_the_tools_run(desk):
    desk.write({"app/tools.py": tool("open('log', 'a').write('x')"), CONFIG: {"criteria": JUDGED}})
    desk.run_green()

    for _ in range(2):
        run = outdated(desk, commented(desk))
        (case,) = run.cases
        assert (case.status, case.origin, run.usage.calls) == ("passed", "reuse", 0)
        assert (asked(desk), desk.changes()) == ({}, [])

    assert origin_labels(case) == ["reused answers"]
    assert (desk.root / "log").read_text() == "xxx"
    assert [each.origin for each in desk.run().cases] == ["run"]
    assert asked(desk) == {"agent": 2, "judge": 1}


def test_a_broken_tool_fails_and_costs_only_what_follows_it(desk):
    desk.write({SET: eval_set(both=[turn("bar"), turn("shop")]), CONFIG: {"criteria": JUDGED}})
    desk.run_green()

    run = outdated(desk, {"app/tools.py": tool("found = 'shut' if topic == 'shop' else found")})

    assert [each.status for each in run.cases] == ["failed"]
    assert asked(desk) == {"agent": 1, "judge": 1}
    assert outdated(desk, commented(desk)).cases[0].status == "failed"
    assert asked(desk) == {}


def test_a_further_turn_costs_that_turn_even_in_a_long_conversation(desk):
    turns = [turn(f"topic{n}") for n in range(8)]
    desk.write({SET: eval_set(long=turns[:-1])})
    desk.run_green()

    assert outdated(desk, {SET: eval_set(long=turns)}).succeeded
    assert asked(desk) == {"agent": 2}
    assert desk.run(origin="replay").succeeded


def test_a_tool_with_an_effect_runs_as_in_any_run(desk):
    sends = "import smtplib; smtplib.SMTP().sendmail('a', 'b', 'c') if not topic else None\n"
    desk.write({"app/tools.py": tool(sends)})
    assert desk.run_green().real_effects == ["look_up"]

    run = outdated(desk, {"app/tools.py": tool(f"{sends}found = 'shut'")})

    assert (run.cases[0].status, run.real_effects) == ("failed", ["look_up"])


@pytest.mark.parametrize(
    ("before", "after", "calls"),
    [
        ("str(uuid.uuid4())", "f'{uuid.uuid4()}'", 0),
        ("'0a1b2c3d4e'", "'ffee00dd11'", 1),
        ("'2026-03-01'", "'2026-03-02'", 1),
    ],
)
def test_an_id_is_the_same_request_only_if_it_is_made_up(desk, before, after, calls):
    source = "import uuid; return {'found': found, 'ticket': %s}"
    desk.write({"app/tools.py": tool(source % before)})
    desk.run_green()

    assert outdated(desk, {"app/tools.py": tool(source % after)}).succeeded
    assert len(desk.model.requests) == calls


@pytest.mark.parametrize(("hour", "calls"), [(11, 0), (23, 1)])
def test_a_clock_may_move_on_but_not_past_midnight(desk, hour, calls):
    clock = (
        "import datetime as d, time; open('at', 'w').write(str(time.time()))\n"
        f"now = d.datetime(2026, 3, 1, {hour}, 59, 59, 999000) + d.timedelta(seconds=%s)\n"
        "return {'found': found, 'now': now.isoformat()}"
    )
    desk.write({"app/tools.py": tool(clock % 0)})
    desk.run_green()
    passed = f"time.time() - {(desk.root / 'at').read_text()}"

    assert outdated(desk, {"app/tools.py": tool(clock % passed)}).succeeded
    assert len(desk.model.requests) == calls


@pytest.mark.parametrize(
    ("old", "new", "status", "origin"),
    [
        ("'''Answers.'''", "'''Replies.'''  # at once\n", "passed", "reuse"),
        ('"nothing"', '"something"', "passed", "reuse"),
        ("{state()}", "{state()} soon", "failed", "run"),
        ('return STATES["shop"]', 'return "shut"', "failed", "run"),
        ('"open"}', '"shut"}', "failed", "run"),
        ("Scripted()", "Scripted(subject='bar')", "failed", "run"),
    ],
)
def test_a_model_of_the_projects_is_asked_when_its_own_code_changes(desk, old, new, status, origin):
    desk.write(WITH_OWN_MODEL)
    desk.run_green()

    (case,) = outdated(desk, {"app/agent.py": OWN_MODEL.replace(old, new)}).cases

    assert (case.status, case.origin) == (status, origin)


def test_what_a_model_reads_still_counts_after_its_answers_were_reused(desk):
    desk.write(WITH_OWN_MODEL)
    desk.run_green()
    assert outdated(desk, commented(desk, "app/agent.py")).cases[0].origin == "reuse"

    desk.write({"gap.txt": "not-"})

    assert desk.changes() == ["gap.txt changed"]
    assert [(c.status, c.origin) for c in outdated(desk, {}).cases] == [("failed", "run")]


@pytest.mark.parametrize(
    "edit",
    [
        lambda url: {"app/agent.py": AGENT.replace(MODEL, "gemini-2.5-pro")},
        lambda url: {"app/.env": f"GOOGLE_GEMINI_BASE_URL={url}/\nGOOGLE_API_KEY=another-key\n"},
        lambda url: {
            "app/agent.py": f"{AGENT}import os; os.environ['GOOGLE_CLOUD_LOCATION'] = 'eu'"
        },
        lambda url: {
            "app/agent.py": f"{AGENT}from google.adk.models import Gemini\n"
            f"root_agent.model = Gemini(model='{MODEL}', base_url='{url}')"
        },
    ],
    ids=["name", "dotenv", "variable set in code", "option"],
)
def test_another_model_or_address_is_asked_afresh(desk, edit):
    desk.run_green()

    assert outdated(desk, edit(desk.model.url)).cases[0].origin == "run"
    assert asked(desk) == {"agent": 2}


def test_a_clients_variable_still_counts_after_a_reuse(desk, monkeypatch):
    desk.run_green()
    outdated(desk, commented(desk))

    monkeypatch.setenv("GOOGLE_GEMINI_BASE_URL", f"{desk.model.url}/other")

    assert desk.changes() == ["the variable GOOGLE_GEMINI_BASE_URL differs"]


def test_an_alias_that_is_seen_to_have_moved_ends_the_reuse(desk, monkeypatch):
    desk.write({CONFIG: {"criteria": {"tool_trajectory_avg_score": 1.0}}})
    desk.run_green()
    answer = protocol.response
    monkeypatch.setattr(protocol, "response", lambda *a: answer(*a) | {"modelVersion": "newer"})

    outdated(desk, {"app/tools.py": tool("found = 'busy'")})

    assert "to newer" in desk.changes()[0]
    assert outdated(desk, {}).cases[0].origin == "run"
    assert desk.changes() == []


def test_a_run_on_adk_web_or_in_live_mode_is_given_no_answers(desk):
    def offered():
        desk.restart()
        return [*desk.session(among="outdated").jobs[0].earlier]

    desk.run_green()
    desk.write(commented(desk))
    assert offered() == ["shop"]

    desk.settings["server_url"] = desk.model.url
    assert offered() == []
    del desk.settings["server_url"]
    desk.write({CONFIG: {"criteria": LOCAL, "live_model_config": {}}})
    assert offered() == []


def test_a_turn_seems_no_quicker_for_its_reused_answers(desk):
    with desk.model.slow(0.2, times=1):
        desk.run_green()

    for _ in range(2):
        assert outdated(desk, commented(desk)).cases[0].turns[0].seconds >= 0.2


def test_a_refusal_is_asked_again(desk):
    with desk.model.refuse(403, when=lambda request: bool(request.results)):
        assert desk.run().cases[0].status == "error"

    assert outdated(desk, commented(desk)).succeeded


def test_fewer_repetitions_keep_the_failed_one_and_more_are_asked_for(desk):
    honest, replies = desk.model.agent, iter(["shop open", "shop open", "shop shut"])
    desk.model.agent = lambda r: next(replies, "shop open") if r.results else honest(r)
    desk.settings["parallelism"] = 1
    assert desk.run(repeat=3).cases[0].repetitions.passed == 2

    assert outdated(desk, commented(desk)).cases[0].status == "failed"
    assert asked(desk) == {}
    runs = outdated(desk, commented(desk), repeat=2).cases[0].repetitions
    assert (runs.passed, runs.total, asked(desk)) == (1, 2, {"agent": 2})


EDITS = [
    ("app/tools.py", '    """Where', '    # Read-only.\n    """Where'),
    ("app/tools.py", "30 days", "14 days"),
    ("app/tools.py", "is shipped", "is  shipped"),
    ("app/tools.py", "Until when", "How long"),
    ("app/tools.py", 'returned."""\n', 'returned."""\n    assert not order\n'),
    ("app/agent.py", "Track", "Find"),
    ("app/agent.py", "Greet", "Welcome"),
    ("app/agent.py", "[orders, refunds]", "[*(orders, refunds)]"),
    (shop.SET, "Where is A00", "Where is A07"),
]


def key(request):
    return protocol.UUID.sub("", json.dumps(request.body, sort_keys=True))


def moody(request):
    """It goes wrong at times, but answers the same request the same way."""
    answer, mood = shop.shop_agent(request), Random(key(request)).random()
    if mood < 0.1:
        return "Sorry, no."
    is_slip = mood < 0.2 and isinstance(answer, Call) and "order" in answer.args
    return Call(answer.name, {"order": "B1"}) if is_slip else answer


def verdicts(results):
    return {c.id: (c.status, [m.score for m in c.metrics if m.requested]) for c in results}


def test_the_verdict_is_a_fresh_runs_and_no_stored_answer_is_paid_for(desk):
    random, files = (
        Random(1),
        shop.shop_files(2, JUDGED | LOCAL),
    )
    files[shop.SET]["eval_cases"] = files[shop.SET]["eval_cases"][1:5]
    files[shop.SET] = json.dumps(files[shop.SET])
    desk.model.agent = moody
    desk.write({SET if name == shop.SET else name: text for name, text in files.items()})
    desk.run()
    known = ever = {key(each) for each in desk.model.requests}
    statuses = set()

    for name, old, new in random.sample(EDITS, len(EDITS)):
        assert old in files[name]
        files[name] = files[name].replace(old, new)
        had_error = any(e.result.needs == "run" for e in desk.latest_results().values())
        outdated(desk, {SET if name == shop.SET else name: files[name]})
        paid = {key(each) for each in desk.model.requests}
        desk.model.reset()
        job = desk.session().jobs[0]
        fresh = desk.loop.run(desk.engine.session([job], instead_of_storing=lambda *_: 0).execute())
        needed = {key(each) for each in desk.model.requests}

        assert verdicts(e.result for e in desk.latest_results().values()) == verdicts(fresh.cases)
        assert needed - ever <= paid <= (needed if had_error else needed - known)
        known, ever = needed, ever | needed
        statuses |= {case.status for case in fresh.cases}

    assert statuses == {"passed", "failed", "error"}
