"""An instruction that names a tool which is not there."""

import pytest

from evalset_lsp.formats.adk.rules.examples import case, evalset_example, turn
from evalset_lsp.formats.agents_cli.rules.examples import dataset_example, said
from tests.support.checking import Checked
from tests.support.projects import write

CODE = "instruction-tool"
TEAM = """
from google.adk.agents import Agent
from google.adk.code_executors import BuiltInCodeExecutor
from google.adk.tools import McpToolset

def find_order(order_id: str, tool_context):
    tool_context.state["last_order"] = order_id
    return {{"due_date": 1}}

def pay_back(): ...
def fetch_page_tool(): ...

billing = Agent(name="billing_desk_agent", tools=[pay_back, fetch_page_tool, {more}])
root_agent = Agent(
    name="shop", instruction={instruction}, tools=[find_order], sub_agents=[billing], {options}
)
"""
EVALSET = evalset_example(case(turn()))
DATASET = dataset_example({"prompt": said("Hello")})


def checked(root, instruction, more="", options="", example=DATASET):
    agent = TEAM.format(instruction=instruction, more=more, options=options)
    write(root, example.files | {"app/agent.py": agent, "app/__init__.py": ""})
    return Checked(root / next(iter(example.files)))


@pytest.mark.parametrize("example", [EVALSET, DATASET], ids=["evalset", "dataset"])
@pytest.mark.parametrize(
    "instruction",
    [
        r'"Å 🛒 greet.\nCall find_orders first.\nfind_orders is slow."',
        '"Use `find_orders(order_id)` to " + "look."',
        'f"""As {1},\n  ask the find_orders tool."""',
        'lambda context: "Invoke **find_orders**."',
    ],
)
def test_it_is_shown_and_mended_in_the_source(tmp_path, instruction, example):
    found = checked(tmp_path, instruction, example=example)
    source = tmp_path / "app/agent.py"
    before, finding = source.read_text(), found.first(CODE).finding
    at = finding.location
    assert (at.path, before.split("\n")[at.line][at.column : at.end_column]) == (
        source,
        "find_orders",
    )
    assert finding.message.startswith('No tool "find_orders"')
    [mend] = finding.fixes
    assert [each.text for each in mend.elsewhere] == ["find_order"] * before.count("find_orders")


def test_an_entry_counts_only_in_a_list_of_tools(tmp_path):
    tools = (
        "- find_order: looks\n  - due_at: a field\n- `find_order(id)`: again\n- **old_one**: gone"
    )
    found = checked(tmp_path, repr(f"{tools}\n\n- ticket_id: a field\n- find_order: a tool"))
    assert [each.message.split('"')[1] for each in found.findings if each.code == CODE] == [
        "old_one"
    ]


def test_a_yaml_agents_tool_with_no_near_name_has_no_fix(tmp_path):
    agent = "name: shop\ninstruction: |\n  Be brief.\n  Call send_mail last.\n"
    files = {name: each for name, each in DATASET.files.items() if not name.startswith("app/")}
    write(tmp_path, files | {"app/root_agent.yaml": agent})
    finding = Checked(tmp_path / next(iter(files))).first(CODE).finding
    assert (finding.location.line, finding.location.column, finding.fixes) == (3, 7, ())


@pytest.mark.parametrize(
    "text",
    [
        "Call find_order, and let the pay_back tool do the rest.",
        "Call billing_desk_agent. Call billing_desk. Call the remote_desk agent.",
        "Call the fetch_page tool.",
        "Call transfer_to_agent. Use order_id to look. Use last_order to guess.",
        "Use due_date to plan. Use {user_name?} to greet. Call support.",
        'Answer with {"ticket_id": 1}, and set ticket_id.',
        "Never call drop_table. Call web_search if it is available.",
        "Role: data_analyst\nTool usage: none",
        "Call pd.read_csv or call math_utils.add.\n```\nCall some_function\n```",
    ],
)
def test_other_words_are_left_alone(tmp_path, text):
    assert CODE not in checked(tmp_path, repr(text)).codes


@pytest.mark.parametrize(
    "given",
    [{"more": "McpToolset()"}, {"options": "code_executor=BuiltInCodeExecutor()"}],
)
def test_it_is_silent_where_the_name_may_exist(tmp_path, given):
    assert CODE in checked(tmp_path, '"Call read_file."').codes
    assert CODE not in checked(tmp_path, '"Call read_file."', **given).codes
