"""A variable counts if the run would read it, by whatever route, and a shell's own never do."""

import json

import pytest

from evalset_lsp.core.digest import digest
from evalset_lsp.store.history import History
from tests.api.harness import OTHER_SHELL, tool

SETTINGS = """
from pydantic import AliasChoices, BaseModel, Field
from pydantic_settings import BaseSettings
class Database(BaseModel):
    host: str = ''
class Settings(BaseSettings, env_prefix='shop_', env_nested_delimiter='__', env_file='prod.env'):
    region: str = ''
    tier: str = Field('', validation_alias=AliasChoices('plan', 'level'))
    database: Database = Database()
Settings()
"""
# Reads as python-decouple does, which is not among the runners' packages.
LIBRARY = "import os\ndef config(name):\n    return os.environ[name] if name in os.environ else ''"
ROUTES = {
    "pydantic-settings": (SETTINGS, ["SHOP_REGION", "shop_region", "LEVEL", "SHOP_DATABASE__HOST"]),
    "copy": ("os.environ.copy().get('SHOP_REGION')", ["SHOP_REGION"]),
    "unpacked": ("{**os.environ}.get('SHOP_REGION'), os.getenv('PWD')", ["SHOP_REGION"]),
    "prefix": ("[v for k, v in os.environ.items() if k.startswith('SHOP_')]", ["SHOP_NEW"]),
    "library": ("import settler; settler.config(topic.upper())", ["SHOP"]),
    "another program": ("os.system('echo $SHOP_REGION')", ["SHOP_REGION"]),
    "named like a secret": (
        "os.getenv('MAX_OUTPUT_TOKENS'), os.getenv('SHOP_API_KEY')",
        ["MAX_OUTPUT_TOKENS", "SHOP_API_KEY"],
    ),
    "the runner's": ("", ["GOOGLE_GEMINI_BASE_URL", "ADK_ENABLE_SOMETHING", "TZ"]),
}


def changes_with(desk, variables):
    with pytest.MonkeyPatch.context() as patch:
        for name, value in variables.items():
            patch.delenv(name) if value is None else patch.setenv(name, value)
        return desk.changes()


@pytest.mark.parametrize(("body", "names"), ROUTES.values(), ids=ROUTES)
def test_a_variable_that_the_run_would_read_counts(desk, body, names):
    body = f"sys.path.append(os.path.abspath('site-packages'))\n{body}"
    desk.write({"app/tools.py": tool(body), "site-packages/settler.py": LIBRARY})
    desk.run_green()
    assert changes_with(desk, OTHER_SHELL | desk.model.env) == []
    for name in names:
        assert changes_with(desk, {name: "7"}) == [f"the variable {name} differs"]


def test_secrets_count_and_are_not_kept(desk, monkeypatch):
    secrets = {
        "SHOP_PASSWORD": "correct-horse",
        "SHOP_URL": "postgres://shop:battery-staple@localhost/shop",
        "GOOGLE_API_KEY": "key-from-the-shell",
    }
    body = "found = 'open' if os.getenv('SHOP_PASSWORD') and os.getenv('SHOP_URL') else 'shut'"
    desk.write({"app/tools.py": tool(body)})
    desk.run()  # leaves a warm worker, which lacks them
    for name, value in secrets.items():
        monkeypatch.setenv(name, value)
    run = desk.run_green()
    assert not run.cases[0].flaky

    (stored,) = History(desk.root).of_run(run.run_id)
    kept = stored.inputs.model_dump_json() + run.model_dump_json()
    for name, value in secrets.items():
        assert value not in kept
        assert digest([name, value])[:8] not in kept
        assert name not in json.dumps([key for key in run.inputs if " in " not in key])
        assert changes_with(desk, {name: "other"}) == [f"the variable {name} differs"]
    assert changes_with(desk, {"SHOP_PASSWORD": None}) == ["the variable SHOP_PASSWORD differs"]
    # An editor that lacks the model's key cannot run the case, but can show its result.
    assert changes_with(desk, {"GOOGLE_API_KEY": None}) == []


def test_any_env_file_counts_by_its_values(desk):
    body = f"import dotenv; dotenv.load_dotenv('.env.local'){SETTINGS}"
    desk.write({"app/tools.py": tool(body), ".env.local": "A=1\nB=${STAGE}\n"})
    desk.run_green()
    desk.write({".env.local": "# why\nB=${STAGE}\nA=1\n"})
    assert desk.changes() == []
    assert changes_with(desk, {"STAGE": "test"}) == ["the variable STAGE differs"]
    desk.write({".env.local": "A=2\nB=${STAGE}\n", "prod.env": "SHOP_REGION=north"})
    assert desk.changes() == ["prod.env was added", "A in .env.local changed"]
