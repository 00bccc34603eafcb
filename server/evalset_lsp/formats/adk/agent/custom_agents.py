"""Whether an agent with code of its own can make calls that the agents it holds cannot."""

import ast
import builtins
from collections.abc import Iterator
from dataclasses import dataclass, field

from evalset_lsp.formats.adk.agent.constructs import (
    LEADS_TO_AGENTS,
    agent_kind,
    own_methods,
    setting,
)
from evalset_lsp.python.syntax import dotted_name
from evalset_lsp.python.values import (
    Class,
    Const,
    Either,
    Entries,
    External,
    Function,
    Instance,
    Items,
    Text,
    Value,
    is_bounded,
    reachable,
)

_RUN = "_run_async_impl"
_OTHER_WAYS_IN = ("run", "_run_impl", "_llm_flow", "canonical_tools", "run_async")
_BASES = ("BaseAgent", "Agent", "LlmAgent", "SequentialAgent", "ParallelAgent", "LoopAgent")
_MESSAGES = ("Event", "Content", "ModelContent", "UserContent", "Part", "from_text")
_CAN_HOLD_A_CALL = ("content", "message", "parts", "function_call", None)
# With these, a workflow's function can run a node that is not in the graph, or make up a call.
_OWN_CALLS = ("run_node", "run_async", "FunctionCall", "function_call")


def relays_only(agent: Instance, children: list[Instance]) -> bool:
    """Whether each of its events is a child's, its base class's, or made without a call."""
    if agent.escaped or agent.open or any(name in _OTHER_WAYS_IN for name in own_methods(agent)):
        return False
    if agent.adk_type == "Workflow":
        return not own_methods(agent) and _holds_only_agents(setting(agent, "edges"), nodes=True)
    events = _Events(agent, children)
    return agent.adk_type in _BASES and (_RUN not in own_methods(agent) or events.of_method(_RUN))


def _holds_only_agents(value: Value, *, nodes: bool = False) -> bool:
    def is_known(each: Value) -> bool:
        match each:
            case Items() | Entries():
                return is_bounded(each)
            case Function() if nodes:
                return not any(word in each.scope.source.text for word in _OWN_CALLS)
            case External() if nodes:
                return each.is_adk and each.last in ("START", "DEFAULT_ROUTE")
            case Instance() if nodes and each.adk_type in ("Edge", "JoinNode", "FunctionNode"):
                return not (each.open or each.escaped or own_methods(each))
        return isinstance(each, Text | Const | Either) or agent_kind(each) is not None

    return all(map(is_known, reachable([value], stop=lambda each: agent_kind(each) is not None)))


@dataclass
class _Events:
    """Traces what a method yields back to where it came from."""

    agent: Instance
    children: list[Instance]
    seen: set[object] = field(default_factory=set)

    def _is_new(self, key: object) -> bool:
        is_new = key not in self.seen
        self.seen.add(key)
        return is_new

    def of_method(self, name: str) -> bool:
        lineage = self.agent.type.lineage if isinstance(self.agent.type, Class) else []
        # Every definition counts, as one may call the next through `super()`.
        methods = [each.scope.names[name] for each in lineage if name in each.scope.names]
        return bool(methods) and all(map(self._of_function, methods))

    def _of_function(self, function: Value) -> bool:
        if not isinstance(function, Function) or isinstance(function.node, ast.Lambda):
            return False
        given = _given(function) if self._is_new(function) else ()
        return all(self._is_plain(function, each) for each in given)

    def _is_plain(self, method: Function, node: ast.expr) -> bool:
        match node:
            case ast.Constant() | ast.JoinedStr():
                return True
            case ast.List():
                return all(self._is_plain(method, each) for each in node.elts)
            case ast.Await():
                return self._is_plain(method, node.value)
            case ast.IfExp():
                return self._is_plain(method, node.body) and self._is_plain(method, node.orelse)
            case ast.Name() if node.id not in _parameters(method):
                sources = list(_sources(method, node.id))
                return bool(sources) and all(
                    self._is_plain(method, each) for each in sources if self._is_new(each)
                )
            case ast.Call():
                return self._is_plain_call(method, node)
        return False

    def _is_plain_call(self, method: Function, node: ast.Call) -> bool:
        match node.func:
            case ast.Attribute(value=ast.Call(func=ast.Name(id="super")), attr=name):
                return name == _RUN or self.of_method(name)
            case ast.Attribute(value=ast.Name(id="self"), attr=name):
                return self.of_method(name)
            case ast.Attribute(value=receiver, attr="run_async"):
                return self._is_child(method, receiver)
            case ast.Name(id=name) if (
                name not in method.scope.source.summary(method.node).own_names
            ):
                helper = method.scope.holder(name).names.get(name)
                if isinstance(helper, Function):
                    return "self" not in _parameters(helper) and self._of_function(helper)
        name = "".join(dotted_name(node.func)[-1:])
        given = [
            *node.args,
            *(each.value for each in node.keywords if each.arg in _CAN_HOLD_A_CALL),
        ]
        is_known = name in _MESSAGES or name.lower() == "aclosing"
        return is_known and all(self._is_plain(method, each) for each in given)

    def _is_child(self, method: Function, node: ast.expr) -> bool:
        """Whether the only agents that `node` can be worked out from are the children."""
        summary = method.scope.source.summary
        for name, *attributes in (use.path for use in summary(node).uses):
            if name == "self" and attributes:
                is_child = self._is_own_field(attributes[0])
            elif name not in _parameters(method) and (sources := list(_sources(method, name))):
                is_child = all(self._is_child(method, e) for e in sources if self._is_new((e,)))
            elif name in summary(method.node).own_names:
                is_child = "state" in attributes  # of the context, so no agent
            elif (value := method.scope.holder(name).names.get(name)) is not None:
                is_child = isinstance(value, Text | Const) or value in self.children
            else:
                is_child = hasattr(builtins, name)
            if not is_child:
                return False
        return True

    def _is_own_field(self, name: str) -> bool:
        if name in LEADS_TO_AGENTS:
            return name.startswith("find_")
        is_set = name in self.agent.attributes
        return is_set and _holds_only_agents(setting(self.agent, name))


def _parameters(function: Function) -> set[str]:
    return {each.arg for each in ast.walk(function.node.args) if isinstance(each, ast.arg)}


def _given(method: Function) -> Iterator[ast.expr]:
    for node in ast.walk(method.node):
        if isinstance(node, ast.Yield | ast.YieldFrom | ast.Return) and node.value:
            yield node.value


def _sources(method: Function, name: str) -> Iterator[ast.expr]:
    """Each expression that the local `name`, or a part of it, gets its value from."""
    for node in ast.walk(method.node):
        targets: list[ast.expr] = []
        match node:
            case ast.Assign():
                targets, values = node.targets, [node.value]
            case ast.AnnAssign(value=ast.expr() as value) | ast.NamedExpr(value=value):
                targets, values = [node.target], [value]
            case ast.AugAssign():
                targets, values = [node.target], [node.value]
            case ast.For() | ast.AsyncFor() | ast.comprehension():
                targets, values = [node.target], [node.iter]
            case ast.withitem(optional_vars=ast.expr() as target):
                targets, values = [target], [node.context_expr]
            case ast.Call(func=ast.Attribute(value=target, attr="append" | "extend" | "insert")):
                targets, values = [target], node.args
        names = (each for target in targets for each in ast.walk(target))
        if any(isinstance(each, ast.Name) and each.id == name for each in names):
            yield from values
