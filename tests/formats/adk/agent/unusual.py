"""Generates correct agents whose tools are registered in unusual Python.

Each has a store for its tools, and one statement that adds the tool `extra` to it. That statement
is wrapped in one or two ways of having it run. In a bystander it changes another list instead.
"""

import random
import textwrap

PRELUDE = """\
import abc, asyncio, collections, concurrent.futures, contextlib, copy, dataclasses, enum
import functools, heapq, importlib, inspect, itertools, operator, re, sys, threading, types, typing
import pydantic
from google.adk.agents import Agent
from google.adk.tools import AgentTool, FunctionTool
def plain(city: str, days: int = 1): ...
def extra(code: str): ...
NOTES = []
"""
AGENT = "root_agent = Agent(name='root', model='gemini-2.5-flash', tools={})"

# What comes first, the statement that adds `extra`, and the agent's `tools`.
STORES = [
    ("T = [plain]", "T.append(extra)", "T"),
    ("T = [plain]", "T[len(T):] = [FunctionTool(extra)]", "T"),
    ("T = [plain]", "alias = T; alias += [extra]", "T"),
    ("T = [plain]", "global T; T = [*T, extra]", "T"),
    ("T = [plain]", "globals()['T'] = [plain, extra]", "T"),
    ("T = [plain]", "sys.modules[__name__].T = [plain, extra]", "T"),
    ("T = [plain]", "setattr(sys.modules[__name__], 't'.upper(), [plain, extra])", "T"),
    ("T = [plain]", "max([T], key=len).append(extra)", "T"),
    ("T = [plain]", "operator.iadd(T, [extra])", "T"),
    ("T = [plain]; add = T.append", "add(extra)", "T"),
    ("T = [plain]\ndef add(to=T): to.append(extra)", "add()", "T"),
    ("T = [plain]\ndef add(to): to.append(extra)\nadd = functools.partial(add, T)", "add()", "T"),
    ("T = {'p': plain}", "T['e'] = extra", "list(T.values())"),
    ("T = {'all': [plain]}", "T.get('all').append(extra)", "T['all']"),
    ("T = [[plain]]", "[each.append(extra) for each in T]", "T[0]"),
    ("T = collections.defaultdict(list)", "T[0].append(extra)", "[plain, *T[0]]"),
    ("T = types.SimpleNamespace(one=plain)", "T.one = extra", "[T.one]"),
    ("T = types.SimpleNamespace(one=plain)", "vars(T).update(one=extra)", "[T.one]"),
    ("T = types.SimpleNamespace(one=plain)", "T.__dict__['one'] = extra", "[T.one]"),
    ("class T: tools = [plain]", "T.tools.append(extra)", "T.tools"),
    ("class T: tools = [plain]", "T().tools.append(extra)", "T.tools"),
    ("class T: tools = [plain]", "type(T()).tools = [extra]", "T.tools"),
    ("def T(): ...\nT.tools = [plain]", "T.tools.append(extra)", "T.tools"),
    ("@functools.lru_cache\ndef T(): return [plain]", "T().append(extra)", "T()"),
    ("@functools.cache\ndef T(key): return [plain]", "T('k').append(extra)", "T('k')"),
    (
        "class K:\n  @functools.cached_property\n  def tools(self): return [plain]\nT = K()",
        "T.tools.append(extra)",
        "T.tools",
    ),
    (
        "class K:\n  def __init__(self): self.all = [plain]\n"
        "  def add(self, f): self.all = [*self.all, f]\nT = K()",
        "T.add(extra)",
        "T.all",
    ),
    (
        "class K:\n  def __init__(self): self._all = [plain]\n  @property\n"
        "  def all(self): return self._all\n  @all.setter\n"
        "  def all(self, more): self._all += more + [extra]\nT = K()",
        "T.all = []",
        "T.all",
    ),
    (
        "class K:\n  all = [plain]\n  def __init_subclass__(cls): cls.all.append(cls.tool)",
        "type('S', (K,), {'tool': extra})",
        "K.all",
    ),
    (
        "class K:\n  one = None\n  def __new__(cls):\n    if not cls.one:\n"
        "      cls.one = super().__new__(cls); cls.one.all = [plain]\n    return cls.one",
        "K().all.append(extra)",
        "K().all",
    ),
    (
        "def make():\n  held = [plain]\n  def add(f):\n    nonlocal held\n    held = held + [f]\n"
        "  return add, lambda: held\nadd, get = make()",
        "add(extra)",
        "get()",
    ),
    ("from .store import *", "SHARED.append(extra)", "[plain, *SHARED]"),
    ("from . import store", "from . import plugin", "[plain, *store.SHARED]"),
    ("from . import store", "importlib.import_module('.plugin', __package__)", "store.SHARED"),
    ("T = [plain]; later = (f for f in T)", "T.append(extra)", "list(later)"),
    ("T = [plain]\ndef each(): yield from T\nlater = each()", "T.append(extra)", "list(later)"),
    ("", "plain.__name__ = 'extra'", "[plain]"),
    ("T = FunctionTool(plain)", "T.func = extra; T.name = 'extra'", "[T]"),
    (AGENT.format("[plain]"), "root_agent.tools.append(extra)", None),
    (AGENT.format("[]"), "root_agent.tools += [plain, extra]", None),
    (AGENT.format("[plain]"), "setattr(root_agent, 'tools', [extra])", None),
    (AGENT.format("[plain]"), "root_agent.find_agent('root').tools.append(extra)", None),
    (
        AGENT.format("[plain]"),
        "root_agent.tools.append(AgentTool(Agent(name='-'.join('ab').replace('-', 'x'))))",
        None,
    ),
]

# Each runs the function `ACT` once. `X` is a name of its own.
TRIGGERS = [
    "ACT()",
    "functools.lru_cache(ACT)()",
    "class X:\n  def __init_subclass__(cls): ACT()\nclass X2(X): ...",
    "class X:\n  @property\n  def p(self): ...\n  @p.setter\n  def p(self, v): ACT()\nX().p = 1",
    "class X:\n  p = property(None, lambda self, v: ACT())\nX().p = 1",
    "class X(type):\n  def __init__(cls, *a): ACT()\nclass X2(metaclass=X): ...",
    "class X(type):\n  def __call__(cls): ACT()\nclass X2(metaclass=X): ...\nX2()",
    "class X:\n  def __set_name__(self, owner, name): ACT()\nclass X2:\n  d = X()",
    "class X:\n  def __get__(self, *a): return ACT\nclass X2:\n  d = X()\nX2().d()",
    "class X:\n  def __enter__(self): ...\n  def __exit__(self, *a): ACT()\nwith X(): pass",
    "class X:\n  def __enter__(self): return self\n  def __exit__(self, *a): ...\n"
    "  def go(self): ACT()\nwith X() as x: x.go()",
    "class X:\n  def __new__(cls): ACT()\nX()",
    "class X:\n  def __getattr__(self, name): return ACT\nX().anything()",
    "class X:\n  def __setattr__(self, name, value): value()\nX().a = ACT",
    "class X:\n  def __setitem__(self, key, value): key()\nX()[ACT] = 1",
    "class X:\n  def __class_getitem__(cls, key): key()\nX[ACT]",
    "class X:\n  def __lshift__(self, other): other()\nX() << ACT",
    "class X:\n  def __contains__(self, other): other()\nACT in X()",
    "class X:\n  def __bool__(self): ACT(); return True\nif X(): pass",
    "class X:\n  def __iter__(self): yield ACT\nfor f in X(): f()",
    "class X:\n  def __repr__(self): ACT(); return ''\nf'{X()!r}'",
    "class X:\n  def __del__(self): ACT()\nX()",
    "class X: ...\nclass X2(X):\n  def go(self): ACT()\nfor c in X.__subclasses__(): c().go()",
    "class X:\n  def go(self): ACT()\ngetattr(X(), 'og'[::-1])()",
    "class X:\n  def go(self): ACT()\nfor _, m in inspect.getmembers(X(), inspect.ismethod): m()",
    "class X(dict):\n  def __missing__(self, key): ACT()\nX()[1]",
    "class X(threading.Thread):\n  def run(self): ACT()\nx = X(); x.start(); x.join()",
    "class X(enum.Enum):\n  A = 1\n  def __init__(self, value): ACT()",
    "class X(enum.Enum):\n  A = 1\n  def go(self): ACT()\nfor x in X: x.go()",
    "class X(pydantic.BaseModel):\n  @pydantic.model_validator(mode='after')\n"
    "  def v(self): ACT(); return self\nX()",
    "class X(pydantic.BaseModel):\n  def model_post_init(self, c): ACT()\nX.model_validate({})",
    "@dataclasses.dataclass\nclass X:\n  def __post_init__(self): ACT()\nX()",
    "class X(Exception): ...\ntry: raise X(ACT)\nexcept X as error: error.args[0]()",
    "@contextlib.contextmanager\ndef X():\n  yield\n  ACT()\nwith X(): pass",
    "with contextlib.ExitStack() as stack: stack.callback(ACT)",
    "with contextlib.nullcontext(ACT) as f: f()",
    "def X():\n  f = yield\n  f()\n  yield\nx = X(); next(x); x.send(ACT)",
    "async def X(): ACT()\nasyncio.new_event_loop().run_until_complete(X())",
    "@functools.singledispatch\ndef X(v): ...\n@X.register\ndef _(v: int): ACT()\nX(1)",
    "@(lambda f: f())\ndef X(): ACT()",
    "@operator.call\ndef X(): ACT()",
    "list(map(lambda _: ACT(), [1]))",
    "sorted([1], key=lambda _: ACT())",
    "[1].sort(key=lambda _: ACT())",
    "min([1], key=lambda _: ACT())",
    "re.sub('a', lambda m: ACT() or '', 'a')",
    "functools.reduce(lambda a, b: ACT(), [1, 2])",
    "collections.defaultdict(ACT)[1]",
    "next(iter(ACT, 1))",
    "with concurrent.futures.ThreadPoolExecutor() as pool: pool.submit(ACT)",
    "for f in {ACT: 1}: f()",
    "for f in itertools.chain([ACT]): f()",
    "X = [ACT]\nwhile X: X.pop()()",
    "X = [lambda: X.append(ACT)]\nfor f in X: f()",
    "first, *X = [None, ACT]\nX[0]()",
    "match {'k': ACT}:\n  case {'k': f}: f()",
    "match 1:\n  case _ if ACT(): pass",
    "[X := ACT for _ in (1,)]\nX()",
    "[0][ACT() or 0:]",
    "f'{1:{ACT() or 1}}'",
    "def X(n): return X(n - 1) if n else ACT()\nX(9)",
    "ACT.__call__()",
    "types.MethodType(lambda self: ACT(), 1)()",
    "copy.deepcopy({'f': ACT})['f']()",
    "eval('ACT()')",
    "def X(f): locals()['f']()\nX(ACT)",
    "def X(_):\n  f = ACT\n  locals()['f']()\nlist(map(X, [1]))",
    "for _ in range(3):\n  if _ == 2: ACT()",
    # More than the budget for one statement.
    "def X0(): ...\n"
    + "".join(f"def X{n + 1}(): X{n}(); X{n}(); X{n}(); X{n}()\n" for n in range(8))
    + "X8(), ACT()",
]
_TOO_SLOW_TO_REPEAT = TRIGGERS[-1]

# These have ADK run `ACT`, once the agent exists.
RUN_TIME_TRIGGERS = [
    "root_agent.before_agent_callback = lambda callback_context: ACT()",
    "root_agent.instruction = lambda context: ACT() or ''",
]


def _project(store, triggers, is_bystander):
    before, action, tools = store
    lines = [PRELUDE, before]
    if is_bystander:
        lines.append("def act0():\n  NOTES.append(1)")
    else:
        lines.append("def act0():\n" + textwrap.indent(action, "  "))
    for level, trigger in enumerate(triggers):
        code = trigger.replace("ACT", f"act{level}").replace("X", f"X{level}_")
        is_last = level == len(triggers) - 1
        lines.append(code if is_last else f"def act{level + 1}():\n" + textwrap.indent(code, "  "))
    lines.append(AGENT.format(tools) if tools else "")
    return {
        "__init__.py": "from . import agent\n",
        "agent.py": "\n".join(lines) + "\n",
        "store.py": "SHARED = []\n",
        "plugin.py": "from .store import SHARED\ndef extra(code: str): ...\nSHARED.append(extra)\n",
    }


def generate(seed, mixed):
    """Projects by name: every store and every trigger, then `mixed` random combinations."""
    choose = random.Random(seed).choice
    common = [each for each in TRIGGERS if each != _TOO_SLOW_TO_REPEAT]
    nestable = [each for each in common if "eval" not in each]
    built = [each for each in STORES if each[2] is None]
    recipes = [(store, ["ACT()"], False) for store in STORES]
    recipes += [(store, ["list(map(lambda _: ACT(), [1]))"], False) for store in STORES]
    recipes += [(STORES[0], [trigger], False) for trigger in TRIGGERS]
    recipes += [(STORES[0], [trigger], True) for trigger in TRIGGERS]
    recipes += [(store, [choose(nestable), t], False) for store in built for t in RUN_TIME_TRIGGERS]
    recipes += [(choose(STORES), [choose(nestable), choose(common)], False) for _ in range(mixed)]
    return {
        f"{'bystander' if recipe[2] else 'agent'}_{index}": _project(*recipe)
        for index, recipe in enumerate(recipes)
    }
