import textwrap

import pytest

from tests.formats.adk.agent.reading import read, text_at


def state_facts(root, callback="pass", tool="pass", slot="before_agent_callback"):
    def body(text):
        return textwrap.indent(f"state = context.state\n{text}", "  ")

    source = (
        f"def fill(target, key, value):\n  target.setdefault(key, value)\n"
        f"def callback(context, *rest):\n{body(callback)}\n"
        f"def tool(x, context: ToolContext):\n{body(tool)}\n"
        f"root_agent = Agent(name='root', tools=[tool], {slot}=callback)"
    )
    return read(root, source)


@pytest.mark.parametrize(
    ("callback", "kind"),
    [
        ("if 'k' not in state: state['k'] = []", "array"),
        ("if not 'k' in state: state['k'] = {}", "object"),
        ("if 'k' in state: return\nstate['k'] = 0", "integer"),
        ("if state.get('k') is None: state['k'] = ''", "string"),
        ("if not state.get('k'): state['k'] = list()", "array"),
        ("fill(state, 'k', False)", "boolean"),
        ("state.get('k', 0.5)", "number"),
        ("for k, v in {'k': []}.items():\n  if k not in state: state[k] = v", "array"),
        ("if 'k' in state: state['k'] = []", None),
        ("if 'other' not in state: state['k'] = []", None),
        ("state.get('k', None)", None),
        ("state.get('k', 'unknown')", None),
        ("state.get('k', ''), state.get('k', [])", None),
        ("isinstance(state.get('k', []), str)", None),
    ],
)
def test_initial_kind(tmp_path, callback, kind):
    key = state_facts(tmp_path, callback).state["k"]
    assert (key.initial_kind, key.overwritten_first) == (kind, False)


@pytest.mark.parametrize(
    ("tool", "certain"),
    [
        ("state['k'].append(x)", True),
        ("items = state.get('k', [])\nitems.append(x)\nstate['k'] = items\nlen(items)", True),
        ("if not x: return\nstate['k'].append(x)", True),
        ("(state.get('k') or []).append(x)", False),
        ("try: state['k'].append(x)\nexcept AttributeError: pass", False),
        ("if not state.get('k'): state['k'] = []\nstate['k'].append(x)", False),
        ("if x: state['k'] = []\nstate['k'].append(x)", False),
        ("if elsewhere.is_list(state['k']): state['k'].append(x)", False),
        ("elsewhere.repair(state)\nstate['k'].append(x)", False),
    ],
)
def test_a_use_is_certain_only_when_nothing_stands_in_its_way(tmp_path, tool, certain):
    (use,) = state_facts(tmp_path, tool=tool).state["k"].uses
    assert (use.operation, use.kinds, use.certain) == (".append()", {"array"}, certain)


@pytest.mark.parametrize(
    "tool", ["list(state['k']).append(x)", "state['k'] = []\nstate['k'].append(x)"]
)
def test_a_converted_or_replaced_value_has_no_uses(tmp_path, tool):
    assert state_facts(tmp_path, tool=tool).state["k"].uses == []


def test_arithmetic_needs_a_number(tmp_path):
    (use,) = state_facts(tmp_path, tool="state['k'] += 1").state["k"].uses
    assert (use.kinds, use.certain) == ({"integer", "number", "boolean"}, True)


def test_only_an_unconditional_early_write_overwrites_first(tmp_path):
    callback = (
        "state.update({'k': []})\nstate['n'] = state['n'] + 1\nif elsewhere.x: state['m'] = 1"
    )
    state = state_facts(tmp_path, callback, tool="state['late'] = 1").state
    assert [name for name, key in state.items() if key.overwritten_first] == ["k"]
    assert [name for name, key in state.items() if not key.set_before_model] == ["late"]
    assert text_at(state["late"].locations[0]) == "state['late']"


@pytest.mark.parametrize(
    ("callback", "known"),
    [
        ("print(state.to_dict(), context.agent_name)", True),
        ("state.update(elsewhere.load())", False),
        ("state[elsewhere.KEY] = 1", False),
        ("elsewhere.prepare(context)", False),
        ("elsewhere.later(lambda: state.update(k=1))", False),
        ("context.save_artifact('doc', 1)", False),
    ],
)
def test_early_state_is_unknown_past_code_that_cannot_be_followed(tmp_path, callback, known):
    assert state_facts(tmp_path, callback).all_early_state_known == known
    assert state_facts(tmp_path, callback, slot="after_agent_callback").all_early_state_known


def test_plugins_and_output_keys_write_state(tmp_path):
    source = """
        class Seed(BasePlugin):
            async def before_run_callback(self, *, invocation_context):
                invocation_context.session.state["seeded"] = 1
        root_agent = Agent(name="root", output_key="answer")
        app = App(name="app", root_agent=root_agent, plugins=[Seed("seed")])
    """
    facts = read(tmp_path, source)
    assert facts.all_early_state_known
    assert {name: (key.written, key.set_before_model) for name, key in facts.state.items()} == {
        "seeded": (True, True),
        "answer": (True, False),
    }
    assert text_at(facts.state["answer"].locations[0]) == '"answer"'
