"""Which tools seem to change the world."""

import pytest

from tests.formats.adk.agent.reading import read, text_at

POST, SQL, FILES = "sends an HTTP POST", "writes to a database", "writes files"
IMPORTS = """
import asyncio, httpx, json, queue, requests, shutil, smtplib, sqlite3, stripe, subprocess, tempfile
import urllib.request
from pathlib import Path
client = httpx.Client()
db = sqlite3.connect("shop.db")
jobs = queue.Queue()
ADD = "INSERT INTO t VALUES (?)"
"""
BODIES = {
    "requests.post(x)": POST,
    "client.delete(x)": "sends an HTTP DELETE",
    "with httpx.Client() as own: own.put(x)": "sends an HTTP PUT",
    "requests.request('patch', x)": "sends an HTTP PATCH",
    "urllib.request.urlopen(urllib.request.Request(x, data=b''))": POST,
    "asyncio.to_thread(requests.post, x)": POST,
    "elsewhere.api.post(f'/refunds/{x}')": POST,
    "x.session.post('/refunds', json={})": POST,
    "import aiohttp; aiohttp.ClientSession().post(x)": POST,
    "db.execute('UPDATE orders SET paid = 1')": SQL,
    "db.cursor().execute(ADD, (x,))": SQL,
    "db.execute(f'delete from {x} where 1')": SQL,
    "x.insert_one({})": SQL,
    "smtplib.SMTP('h').send_message(x)": "sends a message",
    "open(x, 'a').write('')": FILES,
    "open('closed.log', mode='wb')": FILES,
    "Path(x).open('w')": FILES,
    "(Path('a') / x).write_text(x)": FILES,
    "os.remove(x)": FILES,
    "shutil.move(tmp, x)": FILES,
    "subprocess.run([x])": "starts a program",
    "stripe.Refund.create(charge=x)": "writes to a service",
    "from .helpers import pay; pay()": POST,
    "from . import helpers; helpers.Bank().pay()": POST,
    "from .helpers import bank; bank().pay()": POST,
    "from .helpers import ask; ask('POST')": POST,
    "x.send_email(to=x)": "sends a message",
    "requests.post(x, json={'query': 'mutation { pay }'})": POST,
    "requests.post(x, json={'query': 'query Orders { id }'})": None,
    "from .helpers import ask; ask('GET')": None,
    "db.execute('CREATE TABLE IF NOT EXISTS t (a); INSERT OR IGNORE INTO t VALUES (1)')": None,
    "from google.cloud import storage; storage.Client().bucket(x).updated": None,
    "from google.cloud import dlp; dlp.Client().inspect(x).byte_range.start": None,
    "from google.cloud import compute; compute.Client().start(x)": "writes to a service",
    "requests.get(x)": None,
    "urllib.request.urlopen(x)": None,
    "db.execute('SELECT updated FROM orders')": None,
    "db.execute('SELECT 1'); return 'Update your card, or delete from the app'": None,
    "sqlite3.connect(':memory:').execute(ADD)": None,
    "json.load(open(x)); open('a')": None,
    "open(x, 'rb')": None,
    "open(os.path.join(tempfile.gettempdir(), x), 'w')": None,
    "jobs.put(x); x.delete(); x.replace('a', 'b'); x.update({})": None,
    "stripe.Refund.retrieve(x)": None,
    "from .helpers import Bank; Bank().balance()": None,
    "return tool(x)": None,
}
HELPERS = """
import requests
def pay(): requests.post("/")
class Bank:
    def __init__(self): self.http = requests.Session()
    def pay(self): self._send()
    def _send(self): self.http.post(self.where)
    def balance(self): return self.http.get(self.where)
def bank(): return Bank()
def ask(method): return requests.request(method, "/")
"""


def conduct(root, source):
    facts = read(root, f"{IMPORTS}{source}\nroot_agent = Agent(name='a', tools=[tool])", OTHERS)
    assert facts.root.all_tools_known or "BaseTool" in source
    return facts.root.tools[0].conduct


OTHERS = {"app/helpers.py": HELPERS}


@pytest.mark.parametrize("body", BODIES)
def test_a_body_shows_its_effect(tmp_path, body):
    effect = conduct(tmp_path, f"def tool(x):\n    {body}").effect

    assert (effect and effect.what) == BODIES[body]


@pytest.mark.parametrize(
    "source",
    [
        "from .helpers import Bank\ntool = Bank().pay",
        "def make(http):\n    def tool(): http.post(where)\n    return tool\ntool = make(client)",
        """
def logged(f):
    @functools.wraps(f)
    def wrapper(): return f()
    return wrapper
@logged
def tool(): client.post(where)
""",
        """
from google.adk.tools import BaseTool
class Pay(BaseTool):
    async def run_async(self, *, args, tool_context): client.post(where)
tool = Pay(name="pay", description="")
""",
    ],
)
def test_it_is_found_however_the_tool_is_made(tmp_path, source):
    effect = conduct(tmp_path, source).effect

    assert (effect.what, text_at(effect.location).endswith(".post")) == (POST, True)


def test_chance_and_a_request_to_confirm_are_noted(tmp_path):
    plain = conduct(tmp_path / "a", "def tool(x): return x")
    other = conduct(
        tmp_path / "b", "import uuid\ndef tool(x): x.request_confirmation(uuid.uuid4())"
    )

    assert (plain.is_random, plain.asks_to_confirm) == (False, False)
    assert (other.is_random, other.asks_to_confirm) == (True, True)


def test_reading_the_clock_is_not_drawing_on_chance(tmp_path):
    timed = conduct(tmp_path, "import time\ndef tool(x): return time.time()")

    assert (timed.reads_the_clock, timed.is_random) == (True, False)
