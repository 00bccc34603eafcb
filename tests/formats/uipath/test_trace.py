"""One real run in which each case meets one fault, and still returns what is expected."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from evalset_lsp.formats.uipath.rules.examples import BILLING, coded_evaluator
from evalset_lsp.results.trace import shown, troubles
from evalset_lsp.worker.trace import step
from evalset_lsp.worker.uipath.spans import steps_of
from tests.formats.uipath.harness import AGENT, coded_project, uipath_python
from tests.formats.uipath.test_running import cases, cli, run, ticket
from tests.support.checking import Checked

SOURCE = """
    import contextlib
    from uipath.eval.mocks import mockable
    from uipath.platform import UiPath
    from uipath.tracing import traced

    @traced(span_type="tool")
    @mockable()
    def find(name: str) -> str:
        if name == "lost":
            raise KeyError("no such team")
        print("finding", name)
        return name

    @traced(span_type="tool")
    def route():
        return find("inner")

    @traced(span_type="tool", hide_input=True)
    def pay(card: int): ...

    async def ask(text):
        await UiPath().llm_openai.chat_completions([{"role": "user", "content": text}])

    @traced(span_type="tool")
    async def consult():
        await ask("refused")

    async def main(given: dict) -> dict:
        kind, *questions = given["ticket"].split()
        for question in questions:
            with contextlib.suppress(Exception):
                await ask(question)
        if kind in ("nested", "crashes"):
            route()
        if kind == "crashes":
            find("lost")
        if kind == "recovers":
            with contextlib.suppress(KeyError):
                find("lost")
        if kind == "consults":
            with contextlib.suppress(Exception):
                await consult()
        while kind == "loops":
            with contextlib.suppress(Exception):
                find("again")
        for n in range(12 if kind in ("polls", "hidden") else 0):
            find("polled") if kind == "polls" else pay(n)
        if kind.startswith("mock"):
            find("mocked")
        return {"team": "billing"}
"""
SOUND = (
    "asks stop",
    "asks tool_calls",
    "asks once once",
    "nested",
    "recovers",
    "consults",
    "hidden",
)
REASONS = {
    "asks length": "MAX_TOKENS",
    "asks length stop": "MAX_TOKENS",
    "asks content_filter": "SAFETY",
    "asks newly_invented": "NEWLY_INVENTED",
    "asks nothing": "NO_ANSWER",
    "asks refused": "ERROR",
}


class Gateway(BaseHTTPRequestHandler):
    """Ends its answer as the question says."""

    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["content-length"])))
        reason = asked["messages"][0]["content"]
        if reason == "once":
            reason = self.server.once.pop(0)
        choice = {"index": 0, "message": {"role": "assistant", "content": "Hi"}}
        choices = [] if reason == "nothing" else [choice | {"finish_reason": reason}]
        usage = dict.fromkeys(("prompt_tokens", "completion_tokens", "total_tokens"), 1)
        head = {"id": "1", "object": "chat.completion", "created": 1, "model": "m", "usage": usage}
        body = json.dumps(head | {"choices": choices}).encode()
        self.send_response(403 if reason == "refused" else 200)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_): ...


def mocked(name, then, **behaviour):
    config = [{"function": "find", "then": [then], **behaviour}]
    return ticket(name, mockingStrategy={"type": "mockito", "config": config})


def polling(times):
    criteria = {
        "exact": {"expectedOutput": BILLING},
        "count": {"toolCallsCount": {"find": [">=", times]}},
    }
    return ticket("polls", evaluationCriterias=criteria)


def project(root, polls=12):
    listed = [
        *map(ticket, (*SOUND, *REASONS, "crashes", "loops")),
        polling(polls),
        mocked(
            "mock-named", {"type": "return", "value": "x"}, arguments={"kwargs": {"name": "mocked"}}
        ),
        mocked("mock-raises", {"type": "raise", "value": {"_target_": "builtins.TimeoutError"}}),
    ]
    evaluators = [coded_evaluator(), coded_evaluator("count", "tool-call-count", strict=True)]
    return coded_project(root, *listed, evaluators=evaluators, beside=AGENT | {"main.py": SOURCE})


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    root = tmp_path_factory.mktemp("trace")
    with ThreadingHTTPServer(("127.0.0.1", 0), Gateway) as server:
        server.once = ["length", "stop"]
        threading.Thread(target=server.serve_forever, daemon=True).start()
        login = {
            "UIPATH_URL": f"http://127.0.0.1:{server.server_port}/org/tenant",
            "UIPATH_ACCESS_TOKEN": "stand-in",
        }
        done = run(project(root), "--parallelism", "3", **login)
        server.shutdown()
    return root, login, done


def steps(case):
    return [(each["kind"], each["name"], each["depth"]) for each in case["trace"]]


def test_no_fault_is_green_and_no_sound_case_is_taken_for_one(ran):
    found = cases(ran[2])

    assert {key for key, case in found.items() if case["status"] == "passed"} == {*SOUND, "polls"}
    for key, reason in REASONS.items():
        assert found[key]["status"] == "incomplete"
        assert f"ended with {reason}" in found[key]["error"]
    assert "KeyError: 'no such team'" in found["recovers"]["notes"]["tool error"]


def test_the_trace_has_calls_at_any_depth_also_for_an_error(ran):
    found = cases(ran[2])
    nested = [
        ("call", "route", 0),
        ("call", "find", 1),
        ("result", "find", 1),
        ("result", "route", 0),
    ]

    assert steps(found["nested"]) == [*nested, ("output", None, 0)]
    assert steps(found["crashes"]) == [*nested, ("call", "find", 0), ("result", "find", 0)]
    assert (found["crashes"]["status"], found["crashes"]["trace"][-1]["failed"]) == ("error", True)


def test_a_loop_that_swallows_errors_is_stopped_and_has_failed(ran):
    loops = cases(ran[2])["loops"]

    assert (loops["status"], steps(loops).count(("call", "find", 0))) == ("failed", 10)
    assert "`max_repeats`" in loops["error"]


def test_a_mocks_failure_is_explained(ran):
    found = cases(ran[2])

    assert "find('mocked'): the case mocks find(name='mocked')" in found["mock-named"]["error"]
    assert "`except TimeoutError` never sees it" in found["mock-raises"]["error"]


BY_NAME = {"arguments": {"kwargs": {"name": "a"}}, "then": {"type": "return", "value": "billing"}}
RAISING = {"then": {"type": "raise", "value": {"_target_": "builtins.TimeoutError"}}}


def calling(root, body, behaviour):
    source = (
        "from uipath.eval.mocks import mockable\n\n@mockable()\ndef find(name): ...\n\n"
        f"def main(given: dict) -> dict:\n    {body}\n"
    )
    return coded_project(root, mocked("a", **behaviour), beside=AGENT | {"main.py": source})


@pytest.mark.parametrize(
    ("body", "behaviour", "is_unfit"),
    [
        ("find('a')", BY_NAME, True),
        ("find('a'), find(name='b')", BY_NAME, False),
        ("find('a'), find(**given)", BY_NAME, False),
        ("find('a'), map(find, given)", BY_NAME, False),
        ("try: find('a')\n    except (OSError, TimeoutError): ...", RAISING, True),
        ("try: find('a')\n    except (TimeoutError, Exception): ...", RAISING, False),
        ("find('a')", RAISING, False),
    ],
)
def test_a_mock_that_cannot_work_is_found_before_the_run(tmp_path, body, behaviour, is_unfit):
    assert Checked(calling(tmp_path, body, behaviour)).codes == ["unusable-mock"] * is_unfit


def test_after_the_fix_the_mock_matches(tmp_path):
    path = calling(tmp_path, "return {'team': find('a')}", BY_NAME)

    Checked(path).save_fix("unusable-mock")

    assert (Checked(path).codes, run(path).returncode) == ([], 0)


def test_a_rescore_keeps_each_doubt_and_finds_a_loop_that_is_no_longer_expected(ran):
    root, login, _ = ran
    project(root, polls=1)
    flags = ("--python", uipath_python(), "--format", "json")

    done = cli(root, "rescore", "--case", "asks length", "--case", "polls", *flags, **login)

    assert [each["status"] for each in cases(done).values()] == ["incomplete", "failed"]
    (root / "pyproject.toml").write_text("[tool.evalset-lsp]\nmax_repeats = 20")
    assert "has to run again" in cli(root, "rescore", "--case", "nested", *flags, **login).stdout


@pytest.mark.parametrize(
    ("attributes", "is_sound"),
    [
        ({"gen_ai.response.finish_reasons": ("end_turn",)}, True),
        ({"gen_ai.response.finish_reasons": ("stop", "length")}, False),
        ({"llm.finish_reason": "FinishReason.STOP"}, True),
        (
            {"output.value": '{"generations": [[{"info": {"finish_reason": "length"}}]]}'},
            False,
        ),
        ({"output.value": '{"message": {"response_metadata": {"stopReason": "refusal"}}}'}, False),
        ({"output.value": '{"tool_calls": [{"args": {"stop_reason": "lunch"}}]}'}, True),
        ({"output.value": "Plain text."}, True),
    ],
)
def test_a_frameworks_spans_give_their_finish_reason(attributes, is_sound):
    span = {"name": "Chat", "status": "ok", "events": [], "parent": None}
    span["attributes"] = {"openinference.span.kind": "LLM", **attributes}

    assert (not troubles(shown([*steps_of([span]), step("output", "the agent")]))) == is_sound
