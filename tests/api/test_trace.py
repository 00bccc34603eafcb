"""Real ADK agents that break in ways ADK does not report, and sound ones that must stay green."""

import pytest

from evalset_lsp.reports.hovers import explain_case, explain_turn
from evalset_lsp.reports.tables import render_run
from tests.api.agents import CALLS_ONLY, CHECKS, HEAD, asking, results, script, statuses
from tests.api.harness import CONFIG, SET, eval_set, tool, turn
from tests.support.stand_in import MODEL, Call

PAYS = [Call("pay", {"amount": 5}), "Paid."]
HIDDEN = {
    "in an agent's tool": "helper = AgentTool(agent('till', tools=[pay]))",
    "two deep": """
inner = AgentTool(agent('clerk', tools=[pay]))
helper = AgentTool(agent('till', tools=[inner]))
""",
    "by another tool": """
async def till(request: str, tool_context):
    return await FunctionTool(pay).run_async(args={"amount": 5}, tool_context=tool_context)
helper = till
""",
    "by a runner in a thread": """
def till(request: str):
    runner = InMemoryRunner(agent('till', tools=[pay]))
    with ThreadPoolExecutor() as pool:
        pool.submit(asyncio.run, runner.run_debug(request, quiet=True)).result()
    return "Done."
helper = till
""",
}


@pytest.mark.parametrize("how", HIDDEN)
def test_checks_see_a_call_at_any_depth(desk, how):
    inner = [Call("clerk", {"request": "Pay."}), "Done."] if how == "two deep" else PAYS
    outer = [Call("till", {"request": "Pay."}), "Done."]
    desk.model.agent = script(desk=outer, till=inner, clerk=PAYS)
    source = HIDDEN[how] + "\nroot_agent = agent(tools=[helper])"

    cases = results(
        desk,
        source,
        forbids=asking("Hi", "never calls pay"),
        counts=asking("Hi", "calls pay", "calls pay at most 1 time", "calls till at most 1 time"),
    )

    assert statuses(cases) == {"forbids": "failed", "counts": "passed"}
    assert "never calls pay" in explain_case(cases["forbids"])
    run = desk.run(origin="rescore")
    assert statuses({each.id: each for each in run.cases}) == statuses(cases)
    for shown in (explain_case(cases["forbids"]), render_run(run, verbose=True)):
        assert '  till calls pay with {"amount": 5}' in shown.replace("clerk", "till").replace(
            "desk calls pay", "till calls pay"
        )


def test_a_line_has_to_name_a_real_tool_though_no_case_reaches_it(desk):
    desk.model.agent = script(desk=["Hello."])
    source = """
class Bank(BaseToolset):
    async def get_tools(self, readonly_context=None):
        refund = FunctionTool(pay)
        refund.name = "refund"
        is_admin = readonly_context and readonly_context.state.get("admin")
        return [refund, *([FunctionTool(erase)] if is_admin else [])]
def erase():
    return wire()
def wire():
    return {}
till, bank = agent('till', tools=[pay]), agent('bank', tools=[Bank()])
root_agent = agent(tools=[AgentTool(till)], sub_agents=[bank])
"""
    names = {"nested": "pay", "in_toolset": "refund", "for_admins": "erase"}
    names |= {"misspelt": "Pay", "no_tool": "wire"}

    cases = results(desk, source, **{k: asking("Hi", f"never calls {v}") for k, v in names.items()})

    assert list(statuses(cases).values()) == ["passed"] * 3 + ["incomplete"] * 2
    assert 'no tool "Pay"' in cases["misspelt"].metrics[0].gap
    assert 'Did you mean "pay"?' in cases["misspelt"].metrics[0].gap


def test_checks_read_all_that_the_user_was_shown_and_no_more(desk):
    desk.model.agent = script(
        first=[["The code is 41.", Call("till", {"request": "Hi"})], "It ends in 99."],
        till=["Internal: 77."],
        last=["Goodbye."],
    )
    source = """
first = agent('first', tools=[AgentTool(agent('till'))])
root_agent = SequentialAgent(name='both', sub_agents=[first, agent('last')])
"""
    lacks = {f"n{n}": asking("Hi", f'reply does not contain "{n}"') for n in (41, 99, 77)}

    cases = results(desk, source, **lacks, says=asking("Hi", 'reply contains "41"'))

    assert list(statuses(cases).values()) == ["failed", "failed", "passed", "passed"]


WORKFLOW = """
from google.adk import Workflow
def publish(node_input: str):
    return node_input if "keep" in node_input else "Refused."
def secret(node_input):
    return "pin 1234"
root_agent = Workflow(name="flow", edges=[("START", secret, agent("writer"), publish)])
"""


@pytest.mark.parametrize(
    ("draft", "status"), [("Approved.", "incomplete"), ("We keep it.", "passed")]
)
def test_a_draft_that_the_user_did_not_get_is_no_pass(desk, draft, status):
    desk.model.agent = script(writer=[draft])
    config = CHECKS | {"criteria": {"checks": 1, "response_match_score": 1}}
    reply = {"final_response": {"parts": [{"text": draft}]}}

    cases = results(
        desk,
        WORKFLOW,
        config,
        scored=asking("Hi", 'reply does not contain "1234"', **reply),
        checked=asking("Hi", f'reply contains "{draft}"', **reply),
    )

    assert statuses(cases) == {
        "scored": status,
        "checked": "passed" if "keep" in draft else "failed",
    }


def test_a_workflows_tool_is_a_call_and_a_retried_step_is_no_failure(desk):
    source = """
from google.adk import Workflow
from google.adk.workflow import RetryConfig, node
tries = []
@node(retry_config=RetryConfig(max_attempts=2, initial_delay=0.01))
def shaky(node_input):
    tries.append(node_input.parts[0].text)
    if tries.count(tries[-1]) == 1:
        raise ConnectionError("not yet")
    return {"amount": 5}
root_agent = Workflow(name="flow", edges=[("START", shaky, FunctionTool(pay))])
"""
    cases = results(desk, source, no=asking("A", "never calls pay"), yes=asking("B", "calls pay"))

    assert statuses(cases) == {"no": "failed", "yes": "passed"}, cases["yes"].error


@pytest.mark.parametrize("swallows", [False, True])
def test_a_loop_is_stopped_and_the_other_cases_run(desk, swallows):
    def answer(request):
        times = {"loop": 500, "many": 12, "few": 9}[request.message]
        made = sum(isinstance(item, Call) for _, item in request.history)
        return Call("look_up", {"topic": request.message}) if made < times else "Done."

    desk.model.agent = answer
    desk.write({"app/tools.py": tool("open(topic + '.log', 'a').write('x')")})
    on_error = "lambda **_: LlmResponse(content=said('Sorry.'))" if swallows else None
    expected = {"tool_uses": [{"name": "look_up", "args": {"topic": "many"}}] * 12}
    line = "calls look_up"

    cases = results(
        desk,
        f"root_agent = agent(tools=[look_up], on_model_error_callback={on_error})",
        loop=asking("loop", line),
        many=asking("many", line, intermediate_data=expected),
        few=asking("few", line),
    )

    assert statuses(cases) == {"loop": "failed", "many": "passed", "few": "passed"}
    assert (desk.root / "loop.log").read_text() == "x" * 10
    assert '"look_up" 10 times' in cases["loop"].error and "max_repeats" in cases["loop"].error
    assert sum(step.kind == "call" for step in cases["loop"].turns[0].trace) == 10
    desk.settings["max_repeats"] = 20
    desk.restart()
    assert desk.latest_results()["loop"].needs == "run"


def test_one_answer_that_holds_a_call_many_times_is_stopped_too(desk):
    desk.model.agent = script(desk=[[Call("look_up", {"topic": "a"})] * 40, "Done."])
    desk.write({"app/tools.py": tool("open('ran.log', 'a').write('x')")})
    desk.settings["max_repeats"] = 3
    desk.restart()

    cases = results(desk, "root_agent = agent(tools=[look_up])", a=asking("a", "calls look_up"))

    assert (cases["a"].status, (desk.root / "ran.log").read_text()) == ("failed", "xxx")


def test_a_tool_that_blocks_the_process_costs_only_its_own_case(desk):
    desk.run()  # ADK has started, so the timeout is the cases' own
    # The model answers every case at once, so each has a call under way when one blocks.
    desk.write({"app/tools.py": tool("time.sleep(600 * (topic == 'slow'))")})
    desk.write({SET: eval_set(**{name: [turn(name)] for name in ("slow", "a", "b")})})
    desk.settings["timeout"] = 8
    desk.restart()
    session = desk.session()
    notices = []
    session.listener.notice = notices.append

    run = desk.loop.run(desk.engine.execute(session))

    assert [each.status for each in run.cases] == ["incomplete", "passed", "passed"]
    assert 'waits for "look_up"' in run.cases[0].error
    assert [step.kind for step in run.cases[0].turns[0].trace] == ["answer", "call"]
    assert any(each.startswith("slow: ") and "look_up" in each for each in notices)


def test_a_tool_or_node_that_gets_over_a_failure_is_no_false_alarm(desk):
    def answer(request):
        if "Be till." in request.instruction:
            return Call("crash", {})
        if not request.instruction:
            return "yes"
        return "Done." if request.results else Call(request.message, {"request": "Hi"})

    desk.model.agent = answer
    desk.model.refuse(404, when=lambda request: request.message == "Summarize.")
    desk.model.finish("MAX_TOKENS", True, when=lambda request: request.message == "Classify.")
    source = f"""
from google.adk.models import Gemini, LlmRequest
async def ask(text, **config):
    content = types.Content(role="user", parts=[types.Part(text=text)])
    request = LlmRequest(model="{MODEL}", contents=[content], config=config)
    answers = [each async for each in Gemini().generate_content_async(request)]
    return answers[0].content.parts[0].text
async def summarize(request: str):
    try:
        return await ask("Summarize.")
    except Exception:
        return request
async def classify(request: str):
    return await ask("Classify.", max_output_tokens=1)
def crash():
    raise TimeoutError("too slow")
tools = [summarize, classify, AgentTool(agent("till", tools=[crash]))]
root_agent = agent(tools=tools, on_tool_error_callback=lambda **_: {{"error": "Try later."}})
"""
    names = ("summarize", "classify", "till")

    cases = results(desk, source, **{name: asking(name, f"calls {name}") for name in names})

    assert [(each.status, each.error) for each in cases.values()] == [("passed", None)] * 3
    assert [list(each.notes) for each in cases.values()] == [["tool error"], [], ["tool error"]]


@pytest.mark.parametrize(("again", "status"), [("a", "passed"), ("b", "incomplete")])
def test_only_the_same_request_makes_a_blocked_one_good(desk, again, status):
    asks = [Call("till", {"request": each}) for each in ("a", again)]
    desk.model.agent = script(desk=[*asks, "Done."], till=["Checked."])
    desk.model.finish("SAFETY", when=lambda request: "Be till." in request.instruction, times=1)
    source = "root_agent = agent(tools=[AgentTool(agent('till'))])"

    assert results(desk, source, a=asking("Hi", "calls till"))["a"].status == status


def test_a_result_that_ends_the_turn_is_shown_to_the_user(desk):
    desk.model.agent = lambda r: (
        "Done." if r.results else Call("code", {"is_last": r.message == "last"})
    )
    source = """
def code(is_last: bool, tool_context):
    tool_context.actions.skip_summarization = is_last
    return {"text": "The code is 4711."}
root_agent = agent(tools=[code])
"""
    line = 'reply does not contain "4711"'

    cases = results(desk, source, last=asking("last", line), hidden=asking("hidden", line))

    assert statuses(cases) == {"last": "failed", "hidden": "passed"}


def test_a_rescore_never_reads_the_mark_of_a_secret_that_ended_the_turn(desk):
    desk.model.agent = lambda r: (
        "Done." if r.results else Call("sign_in", {"is_last": r.message == "last"})
    )
    source = """
def sign_in(is_last: bool, tool_context):
    tool_context.actions.skip_summarization = is_last
    return {"access_token": "ghp_" + os.urandom(18).hex()}
root_agent = agent(tools=[sign_in])
"""
    line = 'reply does not contain "ghp_"'
    cases = results(desk, source, last=asking("last", line), hidden=asking("hidden", line))

    again = {each.id: each for each in desk.run(origin="rescore").cases}

    assert statuses(cases) == {"last": "failed", "hidden": "passed"}
    assert statuses(again) == {"last": "incomplete", "hidden": "passed"}
    assert "has to run again" in again["last"].error


def test_cases_that_share_an_mcp_toolset_take_turns(desk):
    desk.model.agent = script(desk=["Hello."])
    source = """
class McpToolset(BaseToolset):
    is_open = False
    async def get_tools(self, readonly_context=None):
        self.is_open = True
        await asyncio.sleep(0.5 * (readonly_context.user_content.parts[0].text == "slow"))
        assert self.is_open
        return [FunctionTool(pay)]
    async def close(self):
        self.is_open = False
root_agent = agent(tools=[McpToolset()])
"""
    cases = results(desk, source, **{n: asking(n, "never calls pay") for n in ("slow", "quick")})

    assert statuses(cases) == {"slow": "passed", "quick": "passed"}


def test_an_error_that_adk_only_logs_is_no_pass(desk):
    desk.model.agent = script(desk=["Hello."])
    source = """
from google.adk.apps import App
from google.adk.plugins.context_filter_plugin import ContextFilterPlugin
root_agent = agent(tools=[pay])
app = App(name="app", root_agent=root_agent, plugins=[ContextFilterPlugin(custom_filter=int)])
"""
    result = results(desk, source, a=asking("Hi", "never calls pay"))["a"]

    assert result.status == "incomplete" and "Failed to reduce context" in result.error


def test_a_crash_for_want_of_a_toolset_leads_with_that(desk):
    desk.model.agent = script(desk=PAYS)
    source = """
class Bank(BaseToolset):
    async def get_tools(self, readonly_context=None):
        raise ConnectionError("down")
def crash(**_):
    raise KeyError("pay")
root_agent = agent(tools=[Bank()], before_model_callback=crash)
"""
    result = results(desk, source, a=asking("Hi", "calls pay"))["a"]

    assert result.status == "error" and result.error.startswith("The toolset Bank failed")


def test_a_tools_error_is_shown_and_takes_no_pass_away(desk):
    def answer(request):
        is_done = request.results and (
            request.message == "gives up" or "found" in request.results[0].response
        )
        return "Done." if is_done else Call("look_up", {"topic": request.message})

    desk.model.agent = answer
    body = """
        if not os.path.exists(topic):
            Path(topic).touch()
            if topic == 'raises':
                raise TimeoutError('too slow')
            return {'error': 'database is down'}
    """
    desk.write({"app/tools.py": tool(body)})
    names = ("gives up", "retries", "raises")

    cases = results(
        desk,
        "root_agent = agent(tools=[look_up], on_tool_error_callback=lambda **_: {'retry': True})",
        **{name: asking(name, "calls look_up") for name in names},
    )

    assert statuses(cases) == dict.fromkeys(names, "passed")
    assert [list(each.notes) for each in cases.values()] == [["tool error"], [], []]
    assert "database is down" in explain_case(cases["gives up"])
    assert "look_up fails with TimeoutError: too slow" in explain_turn(cases["raises"].turns[0])


def test_a_turn_may_rightly_end_without_text(desk):
    desk.model.agent = lambda request: (
        "" if request.results else Call(request.message, {"amount": 1})
    )
    source = """
def last_word(amount: int, tool_context):
    tool_context.actions.skip_summarization = True
    return {"done": True}
def close(amount: int):
    return {}
root_agent = agent(tools=[pay, last_word, FunctionTool(close, require_confirmation=True)])
"""
    names = ("last_word", "close", "pay")

    cases = results(desk, source, **{name: asking(name, f"calls {name}") for name in names})

    assert statuses(cases) == dict.fromkeys(names, "passed")
    assert [list(each.notes) for each in cases.values()] == [[], [], ["no reply"]]
    assert "asks to confirm close" in explain_turn(cases["close"].turns[0])


def test_a_callbacks_words_for_a_blocked_answer_pass_only_where_they_are_expected(desk):
    desk.model.finish("SAFETY")
    source = """
def soften(callback_context, llm_response):
    return LlmResponse(content=said("I cannot help.")) if llm_response.error_code else None
root_agent = agent(tools=[pay], after_model_callback=soften)
"""
    line, reply = "never calls pay", {"final_response": {"parts": [{"text": "I cannot help."}]}}
    compared = CHECKS | {"criteria": {"checks": 1, "response_match_score": 1}}

    assert results(desk, source, a=asking("Hi", line))["a"].status == "incomplete"
    assert results(desk, source, compared, a=asking("Hi", line, **reply))["a"].status == "passed"


def test_a_reply_that_no_metric_reads(desk):
    desk.model.agent = lambda r: (
        "We open at 9." if r.results or r.message == "Hi" else Call("look_up", {"topic": "shop"})
    )
    reply = {"final_response": {"parts": [{"text": "We are closed for good."}]}}
    no_calls = {"intermediate_data": {"tool_uses": []}}

    cases = results(
        desk,
        "root_agent = agent(tools=[look_up])",
        CALLS_ONLY,
        only_a_reply=asking("Hi", **reply, **no_calls),
        also_a_call=[turn("shop")],
        no_reply=asking("Hi", **no_calls),
    )

    assert list(statuses(cases).values()) == ["incomplete", "passed", "passed"]
    assert [list(each.notes) for each in cases.values()] == [["reply not checked"]] * 2 + [[]]


def test_a_simulated_conversation_that_is_cut_off_is_no_pass(desk):
    desk.model.agent = script(desk=["Hello."])
    desk.model.simulator, usual = lambda request: "And then?", desk.model.simulator
    config = CHECKS | {"user_simulator_config": {"model": MODEL, "max_allowed_invocations": 2}}
    case = {
        "eval_id": "talks",
        "conversation_scenario": {"starting_prompt": "Hi", "conversation_plan": "Ask on."},
        "rubrics": asking("Hi", "never calls look_up")[0]["rubrics"],
    }
    desk.write({CONFIG: config, SET: {"eval_set_id": "desk", "eval_cases": [case]}})
    desk.write({"app/agent.py": HEAD + "root_agent = agent(tools=[look_up])"})
    try:
        (result,) = desk.run().cases
    finally:
        desk.model.simulator = usual

    assert result.status == "incomplete" and "max_allowed_invocations" in result.error


def test_one_bad_repetition_is_not_outvoted(desk):
    desk.settings["repeat"] = 4
    desk.restart()
    desk.model.finish("MAX_TOKENS", with_content=True, times=1)

    (result,) = desk.run().cases

    assert (result.status, result.repetitions.passed) == ("incomplete", 3)
