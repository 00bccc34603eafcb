"""Session state that does not suit the agent, or that one case passes to another."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from evalset_lsp.core.findings import Finding, Fix, Rule, fix
from evalset_lsp.core.markup import as_json, quoted
from evalset_lsp.document.edits import Put, Rename
from evalset_lsp.document.nodes import JsonPath
from evalset_lsp.document.ref import Ref, empty_value, kind_of, kind_phrase
from evalset_lsp.document.retyping import retyped
from evalset_lsp.document.spelling import nearest
from evalset_lsp.expectations.check_lines import FOR_THE_RUN, Check
from evalset_lsp.formats.adk.agent.facts import Placeholder, StateKey
from evalset_lsp.formats.adk.conversation import CaseView
from evalset_lsp.formats.adk.project import Project
from evalset_lsp.formats.adk.rules.examples import case, evalset_example, turn
from evalset_lsp.formats.interface.evalfile import Case, EvalFile

_NUMBERS = {"integer", "number"}

STATE_TYPE_MISMATCH = Rule(
    "state-type-mismatch",
    "warning",
    what="A value in `session_input.state` is not of the type that the agent initialises or uses. "
    "It is an error when that use must raise.",
    why="The evalset's value takes the place of the agent's own, and the case crashes or misleads.",
    remedy="Use a value of the agent's type, or leave the key out.",
    example=evalset_example(
        case(turn({"name": "rate", "args": {}}), state={"feedback": ""}),
        agent="""
            def initialize(callback_context):
                if "feedback" not in callback_context.state:
                    callback_context.state["feedback"] = []

            def rate(tool_context) -> None:
                tool_context.state["feedback"].append("good")

            root_agent = Agent(name="travel", tools=[rate], before_agent_callback=initialize)
        """,
    ),
)


def state_type_mismatch(view: CaseView, project: Project) -> Iterator[Finding]:
    for value in view.state.members():
        key = project.agent.state.get(value.name) if project.agent else None
        if key is None or key.overwritten_first:
            continue
        kind = kind_of(value.value)
        failing = sorted(
            (u for u in key.uses if not _suits(kind, u.kinds)), key=lambda u: not u.certain
        )
        initial = key.initial_kind if key.initial_kind != "null" else None
        if initial and _suits(kind, {initial}):
            continue  # the agent starts from this type itself
        if kind == "null" and key.expects_null and not (failing and failing[0].certain):
            continue
        is_given = f"{quoted(value.name)} is {kind_phrase(kind)} here"
        if failing:
            use = failing[0]
            outcome = "raises" if use.certain else "may raise"
            yield STATE_TYPE_MISMATCH.finding(
                value.path,
                f"{is_given}, but the agent uses {use.operation} on it, which {outcome}. "
                f"It needs {kind_phrase(expected_kind(key) or 'string')}.",
                _type_fix(value, key),
                severity="error" if use.certain else None,
                related=[(use.location, "Used here"), (key.initial_location, "Initialised here")],
            )
        elif initial:
            yield STATE_TYPE_MISMATCH.finding(
                value.path,
                f"{is_given}, but the agent starts it as {kind_phrase(initial)}. "
                "This value takes the place of the agent's.",
                _type_fix(value, key),
                related=[(key.initial_location, "Initialised here")],
            )


def _suits(kind: str, kinds: frozenset[str] | set[str]) -> bool:
    return kind in kinds or (kind in _NUMBERS and not _NUMBERS.isdisjoint(kinds))


def expected_kind(key: StateKey) -> str | None:
    if key.initial_kind and key.initial_kind != "null":
        return key.initial_kind
    preferred = ("array", "object", "string", "integer", "number", "boolean")
    suiting = (k for k in preferred if key.uses and all(k in use.kinds for use in key.uses))
    return next(suiting, None)


def _type_fix(value: Ref, key: StateKey) -> Fix | None:
    if (kind := expected_kind(key)) is None:
        return None
    blank = empty_value(kind)
    is_empty = value.value in (None, "", [], {})
    kept = blank if is_empty else retyped(value.value, lambda each: _suits(kind_of(each), {kind}))
    if kept is None:
        return fix(f"Replace the value with {as_json(blank)}", Put(value.path, blank))
    return fix(f"Use {kind_phrase(kind)}: {as_json(kept)}", Put(value.path, kept))


UNSET_PLACEHOLDER = Rule(
    "unset-placeholder",
    "warning",
    what="The root agent's instruction has a `{key}` or `{artifact.name}` that nothing sets "
    "before the first model call.",
    why="ADK raises `KeyError`, and the case fails without a score.",
    remedy="Add the key to `session_input.state`, set it in a `before_agent_callback`, or write "
    "`{key?}`. A dataset of agents-cli has only the last two ways.",
    example=evalset_example(
        case(turn()), agent='root_agent = Agent(name="travel", instruction="Help {traveller}.")'
    ),
)


def _needed_placeholders(project: Project) -> dict[str, Placeholder]:
    root = project.agent.root if project.agent else None
    spared = project.version.has("spares dollar placeholders")
    return {
        p.key: p for p in (root.placeholders if root else ()) if not (p.after_dollar and spared)
    }


def unfilled_placeholders(project: Project) -> dict[str, Placeholder]:
    """Those of the root's instruction that the agent's own code is known not to set in time."""
    facts = project.agent
    if not (facts and facts.all_early_state_known):
        return {}
    return {
        name: placeholder
        for name, placeholder in _needed_placeholders(project).items()
        if not (name in facts.state and facts.state[name].set_before_model)
    }


def unset_placeholder(view: CaseView, project: Project) -> Iterator[Finding]:
    facts = project.agent
    if not (facts and view.starts_fresh):
        return
    needed = _needed_placeholders(project)
    for name, placeholder in unfilled_placeholders(project).items():
        key, temporary = facts.state.get(name), name.startswith("temp:")
        if name.startswith("artifact."):
            yield UNSET_PLACEHOLDER.finding(
                view.id.path,
                f"The instruction needs {{{name}}}, but an eval starts with no artifacts, so this "
                f"case crashes. Save it in a before_agent_callback, or write {{{name}?}}.",
                related=[(placeholder.location, "The placeholder is here")],
            )
            continue
        if view.state.key(name).present and not temporary:
            continue
        unused = [m.name for m in view.state.members() if m.name not in (*needed, *facts.state)]
        slip = nearest(name, unused, cutoff=0.85)
        if temporary:
            advice, mend = (
                'ADK drops "temp:" keys from the initial state; set it in a callback.',
                None,
            )
        elif slip:
            advice = f"Is {quoted(slip)} meant to be it?"
            mend = fix(f"Rename to {quoted(name)}", Rename(view.state.key(slip).path, name))
        else:
            value = empty_value((expected_kind(key) if key else None) or "string")
            advice = "Add it to the session's state."
            mend = fix(f"Add {quoted(name)} to the state", _put_state(view, project, name, value))
        yield UNSET_PLACEHOLDER.finding(
            view.state.path if view.state.present else view.id.path,
            f"The instruction needs {{{name}}}, which nothing sets before the first model call, "
            f"so this case crashes. {advice}",
            mend,
            related=[(placeholder.location, "The placeholder is here")],
        )


def _put_state(view: CaseView, project: Project, name: str, value: Any) -> Put:
    if view.session is None or view.session.value is not None or project.agent is None:
        return Put((*view.state.path, name), value)
    return Put(
        view.session.path, view.new_session(project.agent.folder.name, "user", {name: value})
    )


UNFILLED_PLACEHOLDER = Rule(
    "unfilled-placeholder",
    "warning",
    what="An instruction is a function and returns a `{key}` that a case's state or the agent's "
    "code sets.",
    why="ADK fills in placeholders only where the instruction is a string. The model gets the "
    "braces, and never the value.",
    remedy="Read the key from the function's context, or pass the text through "
    "`inject_session_state`.",
    example=evalset_example(
        case(turn(), state={"traveller": "Kim"}),
        agent="""
            def instruction(context):
                return "Help {traveller}."

            root_agent = Agent(name="travel", instruction=instruction)
        """,
    ),
)


def _unfilled(project: Project, *, set_by_agent: bool) -> dict[str, Placeholder]:
    state = project.agent.state if project.agent else {}
    return {
        each.key: each
        for agent in project.all_agents
        for each in agent.unfilled_placeholders
        if set_by_agent == (each.key in state and state[each.key].written)
    }


def _never_shown(path: JsonPath, placeholder: Placeholder) -> Finding:
    return UNFILLED_PLACEHOLDER.finding(
        path,
        f"ADK does not fill in {{{placeholder.key}}} when the instruction is a function, so this "
        "state never reaches the model through it. In the function, read context.state or await "
        "inject_session_state.",
        part="key",
        related=[(placeholder.location, "The placeholder is here")],
    )


def state_never_shown(view: CaseView, project: Project) -> Iterator[Finding]:
    for name, placeholder in _unfilled(project, set_by_agent=False).items():
        if (given := view.state.key(name)).present:
            yield _never_shown(given.path, placeholder)


def own_state_never_shown(anchor: JsonPath, project: Project) -> Iterator[Finding]:
    for placeholder in _unfilled(project, set_by_agent=True).values():
        yield _never_shown(anchor, placeholder)


STATE_SCHEMA = Rule(
    "state-schema",
    "error",
    what="The root agent has a `state_schema`, and a model is called under it.",
    why="Before each model call, ADK's eval writes its own key `__llm_request_key__` to the state. "
    "The schema refuses it, and the case fails without a score.",
    remedy="Leave `state_schema` out while evaluating.",
    example=evalset_example(
        case(turn()),
        agent="""
            from google.adk import Workflow
            from pydantic import BaseModel

            class Trip(BaseModel):
                seats: int = 1

            travel = Agent(name="travel", instruction="Help.")
            root_agent = Workflow(name="trip", state_schema=Trip, edges=[("START", travel)])
        """,
    ),
)


def state_schema(anchor: JsonPath, project: Project) -> Iterator[Finding]:
    root = next(iter(project.agents), None)
    if not (root and root.state_schema and project.version.has("state schemas")):
        return
    if any(agent.kind == "llm" for agent in project.agents):
        yield STATE_SCHEMA.finding(
            anchor,
            "ADK's eval writes its own key __llm_request_key__ to the state, which the agent's "
            "state_schema refuses, so a case crashes at its first model call. Leave the schema out "
            "while evaluating.",
            part="key",
            related=[(root.state_schema, "The schema")],
        )


STATE_LEAK = Rule(
    "state-leak",
    "warning",
    what="A case sets `user:` state, and another case of the same app and user does not set the "
    "same value.",
    why="Within one run they share that state, so a case can pass with the set and fail alone.",
    remedy="Give each case a `user_id` of its own.",
    example=evalset_example(
        case(turn(), state={"user:tier": "gold"}),
        case(turn(), eval_id="other", state={"seats": 1}),
    ),
)


class CaseFacts(NamedTuple):
    """Whose session a case runs in, what it stores for that user, and what it tells the run."""

    app_name: str | None
    user_id: str | None
    user_state: dict[str, tuple[JsonPath, Any]]
    lines_for_the_run: tuple[Check, ...]

    @classmethod
    def of(cls, view: CaseView) -> "CaseFacts":
        user = view.session.field("user_id").text if view.session else None
        stored = {
            m.name: (m.path, m.value) for m in view.state.members() if m.name.startswith("user:")
        }
        checks = (line.check for line in view.check_lines if line.check)
        lines = tuple(check for check in checks if check.kind in FOR_THE_RUN)
        return cls(view.app_name.text, user, stored, lines)


def case_facts(cases: Sequence[Case]) -> list[CaseFacts]:
    """What `Case.facts` holds for an ADK case."""
    return [case.facts for case in cases]


def state_leak(file: EvalFile) -> Iterator[Finding]:
    identities = case_facts(file.cases)
    sharing: dict[tuple[str | None, str | None], list[int]] = {
        each[:2]: [] for each in identities if each.user_state and each.user_id is not None
    }
    for index, identity in enumerate(identities if sharing else ()):
        sharing.get(identity[:2], []).append(index)
    for group in sharing.values():
        first_setter = {name: i for i in reversed(group) for name in identities[i].user_state}
        for name, setter in first_setter.items():
            path, value = identities[setter].user_state[name]
            differs = (i for i in group if identities[i].user_state.get(name, ())[1:] != (value,))
            if (other := next(differs, None)) is not None:
                yield STATE_LEAK.finding(
                    file.case_path(setter) + path,
                    f"{quoted(name)} also reaches case {quoted(file.cases[other].id or '')}, which "
                    "has the same user, when they run together. Give each its own user_id.",
                    part="key",
                )
