"""One rename across code and eval files. In each project, «name» marks all that has to change."""

import importlib.machinery
import json
import re
import subprocess
import sys

import pytest

from evalset_lsp.analysis.discovery import data_files
from evalset_lsp.api.renaming import Search
from evalset_lsp.api.renaming_everywhere import rename_everywhere, texts_after
from evalset_lsp.formats.interface.tools import Subject
from evalset_lsp.formats.uipath.rules.examples import coded_case
from tests.formats.adk.usage.shop import case, eval_set, rubric
from tests.support.checking import workspace
from tests.support.projects import copy_example, write

SET = "shop/a.evalset.json"
FIND = Subject("find_order")
ORDER_ID = Subject("find_order", ("order_id",))
PLAIN = "def find_order(order_id: str): ...\n"


def shop(code, tools="find_order", *cases, **others):
    agent = (
        "from google.adk.agents import Agent\n"
        "from google.adk.tools import AgentTool, BaseTool, FunctionTool, McpToolset, load_memory\n"
        f"from .tools import *\nroot_agent = Agent(name='shop', tools=[{tools}])\n"
    )
    files = {"pyproject.toml": "", "shop/__init__.py": "", "shop/agent.py": agent}
    return files | {"shop/tools.py": code, SET: eval_set(*cases or [case("a")])} | others


def renamed(root, subject, name, origin=SET, within=None):
    within = within or workspace(root)
    files = list(filter(None, map(within.open, data_files(root))))
    search = Search(files, within.open(root / origin).tools.inventory())
    found = rename_everywhere(within, search, subject, name)
    return texts_after(within.files, found.replacements), found.doubts


def assert_renames(root, files, subject, origin=SET, doubts=()):
    """`doubts` are the lines that the user is told to look at."""
    paths = [write(root, files) / each for each in files]
    marked = {path: path.read_bytes().decode() for path in paths}
    for path, text in marked.items():
        path.write_bytes(re.sub("[«»]", "", text).encode())
    texts, unsure = renamed(root, subject, "fresh", origin)
    wanted = {
        p: re.sub("«.*?»", "fresh", t.lstrip("\ufeff")) for p, t in marked.items() if "«" in t
    }
    for path in {*texts, *wanted}:
        assert texts.get(path) == wanted.get(path), path
    assert [e.path.read_text().split("\n")[e.line].strip() for e in unsure] == list(doubts)


def test_a_tool_is_followed_through_imports_strings_and_settings(tmp_path):
    files = {
        "pyproject.toml": """
            [project]
            name = "find_order"
            [tool.evalset-lsp.sets.shop]
            mock_tools = ["find_orders", '«find_order»']  # find_order
            [tool.evalset-lsp.sets.other]
            mock_tools = ["find_order"]
        """,
        "shop/__init__.py": "",
        "shop/tools/__init__.py": "from .find_order import «find_order»\n"
        "__all__ = ['«find_order»']\n",
        "shop/tools/find_order.py": '\ufeffÅ = "🛒"; B = 1\r\n\x0c\r\n# «find_order» reads.\r\n'
        "def «find_order»(order_id):\r\n"
        "    return f'🛒\u2028 {«find_order».__doc__}', 'SELECT find_order FROM t'\r\n".encode(),
        "shop/prompt.py": r'''
            TEXT = """Use «find_order», not find_orders.\n«find_order» gives {find_order?}."""
        ''',
        "shop/more.md": "Call `«find_order»` once.\n",
        "shop/notes.md": "Call `find_order` once.\n",
        "shop/agent.py": """
            from google.adk.agents import Agent
            from . import prompt, tools
            from .tools import «find_order» as finder

            GUARDED = frozenset({"«find_order»", "pay"})

            def guard(tool, args, tool_context):
                match tool.name:
                    case "pay" | "«find_order»":
                        tools.«find_order»(1)
                if tool.name == "«find_order»" or tool.name in GUARDED:
                    tool_context.state["find_order"] = open("more.md").read()

            def unrelated(find_order, api):
                api.find_order()
                return find_order

            root_agent = Agent(
                name="shop", instruction=prompt.TEXT, tools=[finder], before_tool_callback=guard
            )
        """,
        "tests/test_it.py": """
            from unittest.mock import patch
            import shop.tools
            from shop import tools as module

            @patch("shop.tools.«find_order»")
            @patch("shop.tools.find_order.B")
            def test(_):
                patch.object(module, "«find_order»"), shop.tools.«find_order»
        """,
        "other/__init__.py": "",
        "other/agent.py": """
            from google.adk.agents import Agent
            def find_order(): ...
            root_agent = Agent(name="other", instruction="Call find_order.", tools=[find_order])
        """,
        "other/b.evalset.json": eval_set(case("b", ("find_order", {}))),
        SET: eval_set(
            case(
                "a",
                ("«find_order»", {}),
                rubrics=[rubric("mocks «find_order»", "CHECK")],
                tool_responses=[{"name": "«find_order»", "response": {"find_order": 1}}],
            )
        ),
    }
    doubts = [
        'tool_context.state["find_order"] = open("more.md").read()',
        "api.find_order()",
        "return f'🛒\u2028 {find_order.__doc__}', 'SELECT find_order FROM t'",
    ]
    assert_renames(tmp_path, files, FIND, doubts=doubts)


def test_an_argument_is_followed_to_keywords_its_docstring_callbacks_and_rubrics(tmp_path):
    code = '''
        import functools

        def logged(function):
            @functools.wraps(function)
            def wrapper(*args, **kwargs):
                return function(*args, **kwargs)
            return wrapper

        @logged
        def find_order(«order_id»: str):
            """Looks `«order_id»` up.

            Args:
                «order_id» (str): Which.

            Returns:
                order_id: The same.
            """
            «order_id» = «order_id».strip()
            later = lambda order_id=«order_id»: order_id
            return {"order_id": f"{«order_id»}", "paid": refund(order_id=«order_id»)}

        def refund(order_id: str):
            return find_order(«order_id»=order_id), functools.partial(find_order, «order_id»=1)

        def guard(tool, args, tool_context):
            if tool.name == "find_order" and args["«order_id»"]:
                return args.get("«order_id»")
            if tool.name == "refund":
                return args["order_id"]
            return "order_id" in args

        PROMPT = """Give find_order the «order_id».
        Give refund() the order_id."""
    '''
    texts = ["Passes «order_id» on.", "`refund` gets the order_id.", "It names an order id."]
    cases = (
        case("a", ("find_order", {"«order_id»": "1"}), rubrics=map(rubric, texts)),
        case("b", ("refund", {"order_id": "1"}), rubrics=[rubric("Passes order_id on.")]),
        case("c", rubrics=[rubric("find_order gets the «order_id» argument.")]),
    )
    caller = "from shop.tools import find_order as f\nf(«order_id»=1)\ndict(order_id=1)\n"
    files = shop(code, "find_order, refund", *cases, **{"main.py": caller})
    assert_renames(tmp_path, files, ORDER_ID, doubts=['return "order_id" in args'])


@pytest.mark.parametrize("subject", [FIND, ORDER_ID])
def test_a_scripted_model_follows_but_a_remote_call_does_not(tmp_path, subject):
    def marked(text):
        return re.sub(rf"<({subject.name})>|<(\w+)>", lambda m: m[2] or f"«{m[1]}»", text)

    remote = 'return rpc("find_order", {"order_id": 1})'
    model = """
        def step(tool, result):
            if tool == "<find_order>":
                return call("<find_order>", <order_id>=result["order_id"])
            return "<find_order>", {"<order_id>": 1}
    """
    code = f"from . import model\ndef <find_order>(<order_id>):\n    {remote}\n"
    files = shop(marked(code), marked("<find_order>"), **{"shop/model.py": marked(model)})
    assert_renames(tmp_path, files, subject, doubts=[remote])


@pytest.mark.parametrize("subject", [FIND, ORDER_ID])
def test_a_call_that_is_built_beside_its_tool_follows(tmp_path, subject):
    code = """
        def find_order(order_id): ...
        def step(): return Part.from_function_call(name="find_order", args={"order_id": 1})
    """
    code, tools = (e.replace(subject.name, f"«{subject.name}»") for e in (code, "find_order"))
    assert_renames(tmp_path, shop(code, tools), subject)


def test_a_prompt_that_says_tool_as_a_word_of_its_own_follows(tmp_path):
    code = """
        def «fetch_page_tool»(): ...
        def fetch_page(): "Helps the fetch_page tool."
        PROMPT = "Call the `«fetch_page»` tool. Set fetch_page to 1."
    """
    assert_renames(tmp_path, shop(code, "«fetch_page_tool»"), Subject("fetch_page_tool"))


def test_a_plain_word_is_renamed_only_where_it_is_the_tool(tmp_path):
    code = """
        def «refund»(amount): ...
        PROMPT = "Never refund twice. Use «refund» to pay, as the «refund» tool knows refund rules."
    """
    texts = ["It calls «refund» first.", "It offers a refund."]
    files = shop(code, "«refund»", case("a", rubrics=map(rubric, texts)))
    assert_renames(tmp_path, files, Subject("refund"))


def test_a_package_may_be_named_like_one_of_its_modules(tmp_path):
    code = "from shop.lookup import «find_order»\n"
    others = {"shop/lookup.py": "def «find_order»(): ...\n", "shop/shop.py": code}
    assert_renames(tmp_path, shop(code, "«find_order»", **others), FIND)


def test_a_method_is_renamed_with_its_overrides(tmp_path):
    code = """
        class Base:
            def «find_order»(self, order_id): ...
        class Store(Base):
            def «find_order»(self, order_id):
                return super().«find_order»(order_id)
        class Fake(Store):
            def «find_order»(self, order_id): ...
        class Stranger:
            def find_order(self): ...
        def check(store: Store):
            return store.«find_order»(1), Stranger().find_order()
    """
    assert_renames(tmp_path, shop(code, "Store().«find_order»"), FIND)


def test_a_field_is_renamed_for_every_tool_that_takes_its_model(tmp_path):
    code = """
        from pydantic import BaseModel, field_validator
        class Address(BaseModel):
            «city»: str
            @field_validator("«city»")
            def check(cls, city): ...
        class Home(Address): ...
        def ship(address: Address):
            return address.«city», {"city": Home(«city»="Oslo").«city»}
        def bill(to: Address):
            return to.«city»
    """
    calls = ("ship", {"address": {"«city»": "A"}}), ("bill", {"to": {"«city»": "A"}})
    files = shop(code, "ship, bill", case("a", *calls))
    assert_renames(tmp_path, files, Subject("ship", ("address", "city")))


@pytest.mark.parametrize(
    ("code", "tools"),
    [
        ("from google.adk import Agent\nrates = Agent(name='«rates»')", "AgentTool(rates)"),
        ("def get(): ...\nget.__name__ = '«rates»'", "get"),
    ],
)
def test_a_name_that_is_no_functions_is_renamed_where_it_is_given(tmp_path, code, tools):
    assert_renames(tmp_path, shop(code, tools, case("a", ("«rates»", {}))), Subject("rates"))


def test_a_yaml_agent_follows(tmp_path):
    files = shop("def «find_order»(): ...\n", "", case("a", ("«find_order»", {})))
    del files["shop/agent.py"]
    files["shop/root_agent.yaml"] = """
        name: shop
        instruction: |
          Call «find_order» first.
        tools:
          - name: shop.tools.«find_order»
    """
    assert_renames(tmp_path, files, FIND)


def test_agents_cli_rubrics_and_metrics_follow(tmp_path):
    files = shop("def «find_order»(): ...\n", "«find_order»")
    rubrics = [{"content": {"property": {"description": "Uses «find_order»."}}}]
    dataset = "tests/eval/datasets/a.json"
    files |= {
        "agents-cli-manifest.yaml": "name: shop\nagent_directory: shop\n",
        dataset: {"eval_cases": [{"prompt": {}, "rubric_groups": {"g": {"rubrics": rubrics}}}]},
        "tests/eval/eval_config.yaml": """
            metrics_to_run: [judge, looks]
            custom_metrics:
              - name: judge
                prompt_template: >
                  Was «find_order»
                  called in {agent_data}?
              - name: looks
                custom_function: |
                  def evaluate(instance):
                      find_order = "«find_order»" in str(instance)
                      return find_order
        """,
    }
    assert_renames(tmp_path, files, FIND, dataset)


@pytest.mark.parametrize(
    ("traced", "function"),
    [("", "«pick»"), ('name="«pick»", ', "«pick»"), ('name="«pick»", ', "choose")],
)
def test_uipath_traces_and_mocks_follow(tmp_path, traced, function):
    code = f"""
        from uipath.eval.mocks import mockable
        from uipath.tracing import traced
        @traced({traced}span_type="tool")
        @mockable()
        def {function}(ticket): ...
        def main(input):
            return {function}(input)
    """
    mocks = {"type": "mockito", "behaviors": [{"function": function, "then": []}]}
    criteria = {"tools": {"toolCallsOrder": ["«pick»"]}}
    own = coded_case(evaluationCriterias=criteria, mockingStrategy=mocks)
    root, smoke = copy_example("uipath-coded", tmp_path), "evaluations/eval-sets/smoke.json"
    value = json.loads((root / smoke).read_text()) | {"evaluations": [own]}
    assert_renames(root, {"main.py": code, smoke: value}, Subject("pick"), smoke)


SUB_AGENT = "from google.adk import Agent\nrates = Agent(name='rates', mode='task')"
DISGUISED = "def find_order(): ...\nfind_order.__name__ = 'find' + '_order'"


@pytest.mark.parametrize(
    ("files", "subject", "name", "why"),
    [
        (shop(PLAIN), FIND, "class", "cannot be a name in Python"),
        (shop(PLAIN), ORDER_ID, "order-id", "cannot be a name in Python"),
        (shop(PLAIN), FIND, "shop", "already has"),
        (shop(PLAIN), FIND, "root_agent", "is taken in agent.py, line 4"),
        (shop(f"{PLAIN}def f(): return list()"), FIND, "list", "is taken in tools.py, line 2"),
        (shop(f"{PLAIN}def f(x): return find_order(x)"), FIND, "x", "is taken"),
        (shop("def find_order(order_id): id(1)"), ORDER_ID, "id", "is taken"),
        (shop(PLAIN), ORDER_ID, "tool_context", "would not offer"),
        (shop(DISGUISED), FIND, "fresh", "would not offer"),
        (shop(f"{PLAIN}def ("), FIND, "fresh", "tools.py is not valid Python"),
        (shop(PLAIN, **{"x.py": "find_order("}), FIND, "fresh", "x.py is not valid Python"),
        (shop("", "load_memory"), Subject("load_memory"), "fresh", "not named by this project"),
        (shop("", "load_memory"), Subject("load_memory", ("query",)), "q", "not named by"),
        (shop("", "McpToolset(tool_filter=['find_order'])"), FIND, "fresh", "not named by"),
        (shop(SUB_AGENT, "], sub_agents=[rates"), Subject("rates"), "fresh", "also a sub-agent"),
    ],
)
def test_what_cannot_be_renamed_rightly_is_refused(tmp_path, files, subject, name, why):
    with pytest.raises(ValueError, match=why):
        renamed(write(tmp_path, files), subject, name)


def test_unsaved_text_counts_and_a_local_of_the_new_name_is_no_clash(tmp_path):
    within = workspace(write(tmp_path, shop("")))
    code = f"def f(fresh): return fresh\n{PLAIN}"
    within.files.set_buffer(tmp_path / "shop/tools.py", code)
    texts, _ = renamed(tmp_path, FIND, "fresh", within=within)
    assert texts[tmp_path / "shop/tools.py"] == code.replace("find_order", "fresh")


def test_nothing_is_run_imported_or_written(tmp_path, monkeypatch):
    """Not even where the project is on our own path, as it is after an editable install."""
    trap = "open(__file__ + '.ran', 'w')\n"
    code = f"import gi, native, hooked\n{trap}{PLAIN}"
    code += "".join(f"{each}.find_order\n" for each in ("gi", "native", "hooked"))
    compiled = f"native{importlib.machinery.EXTENSION_SUFFIXES[0]}"
    settings = {"path": str(tmp_path), "load_unsafe_extensions": True}
    others = {"gi.py": trap, compiled: "", ".jedi/project.json": [1, settings]}
    write(tmp_path, shop(code, **others))
    asked = []

    class Hook:
        def find_spec(self, name, *_):
            asked.append(name)

    def everything():
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}

    before = everything()
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])
    monkeypatch.setattr(sys, "meta_path", [Hook(), *sys.meta_path])
    monkeypatch.setattr(subprocess.Popen, "__init__", lambda *_, **__: asked.append("a process"))
    assert len(renamed(tmp_path, FIND, "fresh")[0]) == 2
    assert not {"a process", "gi", "native", "hooked", "shop"} & set(asked)
    assert everything() == before
