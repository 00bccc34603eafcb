import textwrap

import pytest

from tests.formats.adk.agent.reading import read, text_at, tool_names

ROOT = "\nroot_agent = Agent(name='root', tools=tools)"


@pytest.mark.parametrize(
    "source",
    [
        "tools = [a] + [b]",
        "first = (a,)\ntools = [*first, FunctionTool(func=b)]",
        "tools = []\ntools.append(a)\ntools += [b]",
        "tools = [b]\ntools.insert(0, a)",
        "tools = [FunctionTool(f) for f in (a, None, b) if f is not None]",
        "tools = list({'x': a, 'y': b}.values())",
        "tools = []\nfor f in (a, b, print):\n  tools.append(f)\n  if f.__name__ == 'b': break",
        "def make(more=None):\n  return [a] + (more or [])\ntools = make([b])",
        "tools = [a, b]\nprint(tools, len(tools))",
        "tools = [a, b]\nif __name__ == '__main__':\n  elsewhere.run(tools)",
        "tools = [functools.lru_cache(maxsize=1)(a), functools.cache(b)]",
        "tools = []\ndef keep(f):\n  tools.append(f)\n  return f\n@keep\ndef a(): ...\nkeep(b)",
        "class Kit:\n  def a(self): ...\n  def all(self): return [self.a, b]\ntools = Kit().all()",
        "def c(): ...\nc.__name__ = 'b'\ntools = [a, c]",
        "try:\n  from google.adk.tools import FunctionTool as T\n  HAS_ADK = True\n"
        "except ImportError:\n  T = HAS_ADK = None\ntools = [a, T(b)] if HAS_ADK else []",
    ],
)
def test_a_tool_list_is_followed_exactly(tmp_path, source):
    root = read(tmp_path, source + ROOT).root
    assert (tool_names(root), root.all_tools_known) == (["a", "b"], True)


@pytest.mark.parametrize(
    "source",
    [
        "tools = [a]\nif os.getenv('X'):\n  tools.append(b)",
        "tools = [a] if os.getenv('X') else [b]",
        "tools = [a]\ntry:\n  tools.append(b)\nexcept Exception:\n  pass",
        "tools = [a]\ntry:\n  from google.adk.tools import Newer\nexcept:\n  tools.append(b)",
        "tools = [a, b]\nelsewhere.extend(tools)",
        "tools = [a, b]\nelsewhere.configure({'nested': [tools]})",
        "tools = [a, b, elsewhere.tool]",
        "tools = [a, b, *elsewhere.more()]",
        "tools = [a, b]\ntools.pop()",
        "tools = [a, b][:1]",
        "tools = [a]\nfor each in elsewhere.things:\n  tools.append(b)",
        "@elsewhere.tool\ndef b(): ...\ntools = [a, b]",
        "b.__name__ = os.getenv('NAME', 'b')\ntools = [a, b]",
        "t = FunctionTool(a)\nt.name = 'b'\ntools = [a, t]",
        "from google.adk.tools import McpToolset\ntools = [a, McpToolset(tool_filter=['b'])]",
        "tools = [a, AgentTool(Agent(name=os.getenv('NAME', 'b')))]",
        "def make():\n  if os.getenv('X'):\n    return [a]\n  return [b]\ntools = make()",
        "tools = [a]\ndef add():\n  if os.getenv('X'):\n    return\n  tools.append(b)\nadd()",
        "import importlib\ntools = [a, b]\nimportlib.import_module(os.getenv('PLUGIN'))",
        "class T(FunctionTool):\n  def _get_declaration(self): ...\ntools = [a, T(b)]",
    ],
)
def test_a_list_that_could_differ_offers_its_tools_but_is_not_known(tmp_path, source):
    root = read(tmp_path, source + ROOT).root
    assert (tool_names(root), root.all_tools_known) == (["a", "b"], False)


@pytest.mark.parametrize(
    "source",
    [
        "root_agent = Agent(name='root', **elsewhere.options)",
        "root_agent = Agent(name='root')\nelsewhere.equip(root_agent)",
        "root_agent = Agent(name='root')\nif os.getenv('X'): root_agent.tools.append(a)",
        "root_agent = Agent(name='root', before_model_callback=elsewhere.hook)",
        "root_agent = Agent(name='root', sub_agents=[elsewhere.agent])",
        "root_agent = Agent(name='root', sub_agents=[Agent(name='s', mode=elsewhere.MODE)])",
        "def f(c, request): request.append_tools([a])\n"
        "root_agent = Agent(name='root', before_model_callback=f)",
        "def f(c, request): request.config = elsewhere.config\n"
        "root_agent = Agent(name='root', before_model_callback=f)",
        "def f(c, request): (request.config or elsewhere.Config()).tools.append(a)\n"
        "root_agent = Agent(name='root', before_model_callback=f)",
        "def f(c): c._invocation_context.agent.tools.append(a)\n"
        "root_agent = Agent(name='root', before_agent_callback=f)",
        "def load(): root_agent.tools.append(a)\n"
        "root_agent = Agent(name='root', before_agent_callback=lambda c: load())",
        "def load(): root_agent.tools.append(a)\nroot_agent = Agent(name='root', tools=[load])",
        "class P(BasePlugin):\n"
        "  async def before_model_callback(self, *, callback_context, llm_request):\n"
        "    llm_request.config.tools.append(a)\n"
        "app = App(name='app', root_agent=Agent(name='root'), plugins=[P('p')])",
        "app = App(name='app', root_agent=Agent(name='root'), plugins=[elsewhere.Plugin()])",
        "class Mine(Agent):\n  async def canonical_tools(self, c): ...\n"
        "root_agent = Mine(name='root')",
    ],
)
def test_tools_that_may_be_added_from_outside_the_list_are_unknown(tmp_path, source):
    root = read(tmp_path, source).root
    assert (root.name, root.all_tools_known) == ("root", False)


@pytest.mark.parametrize(
    "precaution",
    [
        "pass",
        "llm_request.config = llm_request.config or elsewhere.Config()",
        "if llm_request.config is None: llm_request.config = elsewhere.Config()",
        "if not llm_request.config: llm_request.config = elsewhere.Config()",
    ],
)
def test_a_callback_that_adds_no_tool_to_the_request_leaves_the_tools_known(tmp_path, precaution):
    source = f"""
        def guard(callback_context, llm_request):
            {precaution}
            llm_request.config.system_instruction += str(llm_request.contents[-1])
        root_agent = Agent(name="root", tools=[a], before_model_callback=guard)
    """
    assert read(tmp_path, source).root.all_tools_known


def test_a_custom_agent_offers_the_agents_in_its_fields(tmp_path):
    source = """
        class Flow(BaseAgent):
            def __init__(self, step):
                super().__init__(name="flow", step=step)
            async def _run_async_impl(self, ctx): ...
        root_agent = Flow(Agent(name="step", tools=[a]))
    """
    root = read(tmp_path, source).root
    assert [(each.name, each.kind) for each in root.tree()] == [("flow", "custom"), ("step", "llm")]
    assert not root.all_sub_agents_known
    assert not root.all_tools_known


def test_a_workflow_graph_offers_its_agents(tmp_path):
    source = """
        from google.adk import Workflow
        one, two = Agent(name="one"), Agent(name="two")
        root_agent = Workflow(name="graph", edges=[("START", one, {"go": two})])
    """
    root = read(tmp_path, source).root
    assert [each.name for each in root.tree()] == ["graph", "one", "two"]
    assert not root.all_sub_agents_known


@pytest.mark.parametrize(
    ("expression", "name"),
    [
        ("NAMES['x'].lower()", "known"),
        ("f'{Config().name}_agent'", "known_agent"),
        ("os.getenv('NAME', 'default')", None),
        ("f'{elsewhere.prefix}_agent'", None),
        ("Settings().name", None),
    ],
)
def test_names(tmp_path, expression, name):
    source = f"""
        from dataclasses import dataclass
        from pydantic_settings import BaseSettings
        NAMES = dict(x="KNOWN")
        @dataclass
        class Config:
            name: str = "known"
        class Settings(BaseSettings):
            name: str = "overridable"
        root_agent = Agent(name={expression})
    """
    assert read(tmp_path, source).root.name == name


def test_either_of_two_roots_contributes(tmp_path):
    source = """
        if os.getenv("X"):
            root_agent = Agent(name="one", tools=[a])
        else:
            root_agent = Agent(name="two", tools=[b])
    """
    root = read(tmp_path, source).root
    assert (root.name, tool_names(root), root.all_tools_known) == (None, ["a", "b"], False)


def test_signature_types_docs_and_places(tmp_path):
    source = '''
        import enum
        from typing import Annotated, Literal, Optional
        from pydantic import BaseModel, Field
        Cabin = Literal["economy", "first"]
        class Meal(str, enum.Enum):
            FISH = "fish"
        class Guest(BaseModel):
            name: str = Field(description="Full name")
            age: int = 0
        def book(été: "list[Guest]", meal: Optional[Meal], ctx: ToolContext, when: elsewhere.Day,
                 cabin: Cabin = "economy", price: Annotated[float, ""] = None, **rest):
            """Books a seat.

            Args:
                cabin (str): Where to
                    sit.
                price: The most to pay.
            """
        root_agent = Agent(name="root", tools=[book])
    '''
    (tool,) = read(tmp_path, source).root.tools
    guests, meal, when, cabin, price = tool.parameters
    assert tool.takes_any_argument
    assert tool.doc.startswith("Books a seat.")
    assert [(f.name, f.required, f.doc) for f in guests.type.items.fields] == [
        ("name", True, "Full name"),
        ("age", False, ""),
    ]
    assert (meal.required, meal.type.choices) == (True, ("fish", None))
    assert when.type is None
    assert cabin.type.choices == ("economy", "first")
    assert (cabin.declaration, cabin.doc) == ('cabin: Cabin = "economy"', "Where to sit.")
    assert price.type.kinds == {"integer", "number", "null"}
    assert [text_at(each.location) for each in (tool, guests, meal)] == ["book", "été", "meal"]


@pytest.mark.parametrize(
    "source", ["@elsewhere.wrap\ndef a(x): ...", "a.__signature__ = 1", "a = functools.partial(a)"]
)
def test_a_signature_that_may_have_changed_is_unknown(tmp_path, source):
    (tool,) = read(tmp_path, f"{source}\ntools = [a]{ROOT}").root.tools
    assert (tool.name, tool.parameters) == ("a", None)


@pytest.mark.parametrize(
    ("instruction", "keys"),
    [
        ("'{a} {{b}} { c } {d?} {e f} {e.f} {\"e\": 1} {x:y}'", ["a", "b", "c"]),
        (
            "'{user:a} {temp:b} {artifact.c.txt} {artifact.d?}'",
            ["user:a", "temp:b", "artifact.c.txt"],
        ),
        ("f'{elsewhere.day} {{a}} {{{elsewhere.key}}}' + PART", ["a", "part"]),
        ("textwrap.dedent('  {x} {{a}}').strip().format(x=PART)", ["part", "a"]),
        ("PART.replace('{part}', elsewhere.text)", []),
        ("' '.join([PART, '{a}'])", ["part", "a"]),
        ("PART + ('{a}' if os.getenv('X') else '')", ["part"]),
        ("elsewhere.render(PART)", []),
        ("lambda context: PART", []),
    ],
)
def test_placeholders(tmp_path, instruction, keys):
    source = f"""
        import textwrap
        PART = "{{part}}"
        root_agent = Agent(name="root", instruction={instruction})
    """
    assert [each.key for each in read(tmp_path, source).root.placeholders] == keys


def test_a_placeholder_is_located_in_its_constant(tmp_path):
    source = """
        from .prompt import TEXT
        root_agent = Agent(name="root", instruction=TEXT, global_instruction="${price}")
    """
    facts = read(tmp_path, source, {"app/prompt.py": 'TEXT = """\n日本語 {city}."""'})
    city, price = facts.root.placeholders
    assert (city.location.path.name, text_at(city.location)) == ("prompt.py", "{city}")
    assert (city.after_dollar, price.after_dollar) == (False, True)


FLOW = """
from google.adk.events import Event
from google.genai import types
step, other = Agent(name="step", tools=[a]), Agent(name="other", tools=[b])
def say(text):
    return types.Content(parts=[types.Part(text=text)])
def wrap(content=None):
    if content is None:
        content = say("Hello")
    return Event(content=content)
class Flow(BaseAgent):
    async def note(self):
        yield Event(author="flow")
    async def _run_async_impl(self, ctx):
        {}
root_agent = Flow(name="flow", sub_agents=[step], step=step, spare=elsewhere.agent)
"""


@pytest.mark.parametrize(
    ("body", "is_closed"),
    [
        ("yield Event(author=self.name, actions=elsewhere.stop())", True),
        ("yield Event(content=types.Content(parts=[types.Part(text=elsewhere.text)]))", True),
        ("yield Event(content=say(elsewhere.text) if elsewhere.talks else None)", True),
        ("yield wrap(elsewhere.reply.content)", False),
        ("say = elsewhere.say; yield Event(content=say('Hello'))", False),
        ("async for event in self.step.run_async(ctx): yield event", True),
        ("async for event in step.run_async(ctx): yield event", True),
        ("async for event in self.note(): yield event", True),
        (
            "chosen = next(each for each in self.sub_agents if each.name == 'step')\n"
            "        async for event in chosen.run_async(ctx): yield event",
            True,
        ),
        ("async for event in other.run_async(ctx): yield event", False),
        ("async for event in self.spare.run_async(ctx): yield event", False),
        ("async for event in Agent(name='new', tools=[b]).run_async(ctx): yield event", False),
        ("async for event in self.step.clone({'tools': [b]}).run_async(ctx): yield event", False),
        ("async for event in elsewhere.stream(): yield event", False),
        ("yield Event(content=elsewhere.reply.content)", False),
        (
            "yield Event(content=types.Content(parts=[types.Part(function_call=elsewhere.c)]))",
            False,
        ),
        ("parts = []; parts.append(elsewhere.c); yield Event(content=Content(parts=parts))", False),
    ],
)
def test_a_custom_agent_that_only_relays_brings_no_tool_of_its_own(tmp_path, body, is_closed):
    agents = list(read(tmp_path, FLOW.format(body)).root.tree())
    assert (not any(each.unlisted_tools("b") for each in agents)) == is_closed


def test_a_callback_that_sets_the_instruction_leaves_the_tools_known(tmp_path):
    source = """
        def prepare(context): context._invocation_context.agent.instruction = "Hello"
        root_agent = Agent(name="root", instruction="{a}", tools=[a], before_agent_callback=prepare)
    """
    facts = read(tmp_path, source)
    assert (facts.root.all_tools_known, facts.all_early_state_known) == (True, False)


def test_a_name_that_grows_in_a_loop_is_not_bounded_by_the_first_rounds(tmp_path):
    source = """
        tools, name = [], "x"
        for _ in elsewhere.things:
            tools.append(AgentTool(Agent(name=name)))
            name += "x"
    """
    assert read(tmp_path, textwrap.dedent(source) + ROOT).root.unlisted_tools("xxxxx")
