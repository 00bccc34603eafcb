"""Re-scores and replays of behaviour from which a secret was taken, and ADK's copies of it."""

import subprocess

from evalset_lsp.worker.adk import saving
from tests.api.harness import SET, eval_set, tool, turn
from tests.support.projects import write
from tests.support.stand_in import Call

TOOLS = """
import secrets


def look_up(topic: str, tool_context, password: str = "") -> dict:
    if topic == "state":
        tool_context.state["access_token"] = secrets.token_urlsafe() + "a1"
    if topic in ("result", "passed_on", "reply"):
        tool_context.state["issued"] = token = secrets.token_urlsafe() + "a1"
        return {"found": "open", "access_token": token}
    if topic == "use":
        return {"found": "open" if password == tool_context.state["issued"] else "shut"}
    return {"found": "open", "next_page_token": "k3J9xQ7mZp2LwV8tRb41"}
"""
IN_THE_SET = "Zq81mmTr0pLw"


def agent(request):
    topic, results = request.message, [each.response for each in request.results]
    if not results:
        passwords = {"given": IN_THE_SET, "invented": "Xv72nnQs9aKe"}
        more = {"password": passwords[topic]} if topic in passwords else {}
        return Call("look_up", {"topic": topic} | more)
    if topic == "passed_on" and "access_token" in results[-1]:
        return Call("look_up", {"topic": "use", "password": results[0]["access_token"]})
    return f"{topic} {results[-1]['found']}" + (
        f" {results[0]['access_token']}" if topic == "reply" else ""
    )


def test_a_score_is_the_real_one_or_none(desk):
    topics = ("ordinary", "state", "result", "given", "expects_state", "passed_on", "reply")
    cases = eval_set(**{each: [turn(each)] for each in (*topics, "invented")})
    by_id = {each["eval_id"]: each for each in cases["eval_cases"]}
    by_id["given"]["conversation"][0]["intermediate_data"]["tool_uses"][0]["args"]["password"] = (
        IN_THE_SET
    )
    by_id["expects_state"]["conversation"] = [turn("state")]
    by_id["expects_state"]["final_session_state"] = {"access_token": {"$regex": ".*a1"}}
    desk.settings["compare_final_state"] = True
    desk.model.agent = agent
    desk.write({"app/tools.py": TOOLS, SET: cases})

    def outcomes(**selection):
        run = desk.run(**selection)
        assert "#run" not in run.model_dump_json()
        return {c.id: (c.status, [m.score for m in c.metrics if m.requested]) for c in run.cases}

    real, none = outcomes(), ("incomplete", [])
    assert [name for name, (status, _) in real.items() if status == "passed"] == list(topics[:5])

    unscorable = ("expects_state", "passed_on", "reply", "invented")
    assert outcomes(origin="rescore") == real | dict.fromkeys(unscorable, none)
    replayed = outcomes(origin="replay", case_ids=("result", "given", "passed_on", "invented"))
    assert replayed.pop("invented")[0] == "incomplete"
    assert replayed == {name: real[name] for name in replayed}

    for name in ("state", "reply"):
        by_id[name]["conversation"][0]["final_response"]["parts"] = [{"text": "other"}]
    desk.write({SET: cases})
    latest = desk.latest_results()
    assert (latest["state"].needs, latest["reply"].needs) == ("rescore", "run")


def test_a_value_from_an_env_file_of_any_name_is_put_back_for_scoring(desk):
    body = "import dotenv; found = dotenv.dotenv_values('live.cfg')['CODE']"
    cases = eval_set(shop=[turn("shop", "k3J9xQ7mZp2LwV8tRb41")])
    desk.write({"app/tools.py": tool(body), "live.cfg": "CODE=k3J9xQ7mZp2LwV8tRb41", SET: cases})
    assert desk.run_green().cases[0].turns[0].actual_response == "shop [redacted CODE]"
    desk.restart()
    for origin in ("rescore", "replay"):
        assert desk.run(origin=origin).cases[0].status == "passed"


def test_a_key_in_a_config_file_is_hidden_in_an_error_on_each_run(desk):
    body = "raise ValueError('refused ' + open('secrets.toml').read().split('\"')[1])"
    desk.write({"app/tools.py": tool(body), "secrets.toml": 'api_key = "k3J9xQ7mZp2LwV8tRb41"'})
    for _ in range(2):
        assert "refused [redacted api_key]" in desk.run().cases[0].error


def test_only_our_copies_for_adk_web_are_ignored_and_pruned(desk, monkeypatch):
    desk.run()
    agent_folder = desk.root / "app"
    history = agent_folder / ".adk/eval_history"
    (newest,) = history.iterdir()
    ours, name = newest.read_text(), "app_{}.evalset_result.json".format
    theirs = {name("desk_1.5"): ours.replace("evalset-lsp", "desk"), "kept.json": ours}
    older = {name(f"desk_{number}.25"): ours for number in range(10, 22)}
    write(history, theirs | older | {name("a[b]_2.5"): ours})
    subprocess.run(["git", "init", "-q"], cwd=desk.root, check=True)

    def left():
        saving.tidy(agent_folder)
        status = ["git", "ls-files", "--others", "--exclude-standard", "app/.adk"]
        seen = subprocess.run(status, cwd=desk.root, capture_output=True, text=True).stdout
        assert {each.rpartition("/")[2] for each in seen.split()} == set(theirs)
        return {each.name for each in history.iterdir()} - {*theirs, name("a[b]_2.5")}

    assert left() == {newest.name, *list(older)[3:]}
    monkeypatch.setattr(saving, "_KEPT_BYTES", 1)
    assert left() == {newest.name}

    ignore = agent_folder / ".adk/.gitignore"
    ignore.write_text(ignore.read_text() + "session.db\n")
    saving.tidy(agent_folder)
    assert ignore.read_text().endswith("json\n\nsession.db\n")
