"""No fix, refactor or command drops a value that the user wrote, unless its title says so."""

import json
import re
from collections import Counter

import pytest

from evalset_lsp.analysis.formats import rules_by_section
from evalset_lsp.analysis.managing import Catalogue
from evalset_lsp.core.findings import NewFile
from evalset_lsp.document.edits import edits_for
from evalset_lsp.document.reading import parse
from evalset_lsp.document.ref import Ref
from evalset_lsp.document.text import apply_edits
from evalset_lsp.formats.interface.plan import ManageError, NewCase, NewEvaluator, NewSet
from tests.formats.adk.samples import SAMPLES
from tests.support.checking import Checked, workspace
from tests.support.mutations import mutations, places
from tests.support.programs import EXAMPLES
from tests.support.projects import copy_example, write

RULES = [rule for section in rules_by_section().values() for rule in section if rule.example]
EXAMPLE_FILES = sorted(
    path.relative_to(EXAMPLES).as_posix()
    for path in EXAMPLES.rglob("*.json")
    if "eval" in path.relative_to(EXAMPLES).as_posix() and "/." not in path.as_posix()
)
LEGACY_TURN = {
    "query": "Fly me to London",
    "expected_tool_use": [{"tool_name": "search_flights", "tool_input": {"destination": "LHR"}}],
    "expected_intermediate_agent_responses": [{"author": "planner", "text": "Searching"}],
    "reference": "There are two flights",
}
ADK_SAMPLES = {
    "rich.evalset.json": SAMPLES["evalset"],
    "test_config.json": SAMPLES["config"],
    "flat.test.json": [LEGACY_TURN],
    "named.evalset.json": [
        {"name": "trip", "data": [LEGACY_TURN], "initial_session": {"state": {"home": "SFO"}}}
    ],
}
DROPS_ANYTHING = re.compile(r"\b(remove|delete|replac|drop)", re.I)
CHANGES_ONE_VALUE = re.compile(r"Change |Match calls |Set the type to ")


def written(value):
    """Each scalar that says something, as text, so that 2 and "2" are the same."""
    if isinstance(value, dict | list):
        return sum(map(written, value.values() if isinstance(value, dict) else value), Counter())
    return Counter() if value in (None, "") else Counter([str(value).lower()])


def lost(before, after):
    gained = written(after) - written(before)
    gone = written(before) - written(after)
    return [each for each in gone if not any(each in text for text in gained)]


def unsaid(title, before, after):
    gone = lost(before, after)
    is_said = DROPS_ANYTHING.search(title) or (CHANGES_ONE_VALUE.match(title) and len(gone) == 1)
    return [] if is_said else gone


def offered(checked):
    file = checked.file
    for diagnostic in checked.diagnostics:
        yield from ((fix, diagnostic.base) for fix in diagnostic.finding.fixes)
    seen = []
    for path in [(), *(each for each in places(file.document.value()) if len(each) <= 3)]:
        for fix in file.editing.refactors(file.place(path)):
            if (key := (fix.title, [getattr(c, "path", c) for c in fix.changes])) not in seen:
                seen.append(key)
                yield fix, ()


def plans(within, file):
    """Each command that accepts the file, with the part of it that it is meant to remove."""
    catalogue = Catalogue(within, file.path, lambda p: file if p == file.path else within.open(p))
    manager = catalogue.manager_of(file)
    commands = [
        (lambda: manager.add_case(file, NewCase(draft=True)), None),
        (lambda: manager.add_set(NewSet(draft=True)), None),
        (lambda: manager.add_evaluator(NewEvaluator(draft=True), file), None),
    ]
    if file.cases and file.cases[0].id:
        commands.append((lambda: manager.remove_case(file, file.cases[0].id), file.case(0).value))
    for evaluator in getattr(file, "evaluators", ())[:1]:
        own = [
            [each.name, each.value]
            for path in places(file.document.value())
            if (each := Ref(file.document.value()).at(path)).name == evaluator.id
            or each.value in (evaluator.id, evaluator.path.name)
        ]
        commands.append((lambda path=evaluator.path: manager.remove_evaluator(path), own))
    for command, meant in commands:
        try:
            yield command(), meant
        except ManageError:
            continue


def losses(path, text, within):
    """Yields, for every edit on offer, its title and what it drops without saying so."""
    checked = Checked(path, text, within)
    document = checked.file.document
    before = document.value()
    for fix, base in offered(checked):
        after = parse(path, apply_edits(document.text, edits_for(document, fix.changes, base)))
        created = [each for each in fix.elsewhere if isinstance(each, NewFile)]
        yield fix.title, [each.path for each in created if each.path.exists()]
        yield fix.title, unsaid(fix.title, before, after.value())
    for plan, meant in plans(within, checked.file) if checked.file.is_runnable else ():
        yield plan.message, [each.path for each in plan.created if each.path.exists()]
        if path in plan.texts:
            yield plan.message, lost(before, [json.loads(plan.texts[path]), meant])


def assert_nothing_lost(path, within, count):
    texts = {"as it is": path.read_text()}
    if (document := parse(path, texts["as it is"])).is_valid():
        changed = mutations(document.value(), count, seed=path.name + str(count))
        texts |= {change: json.dumps(value, indent=2) for change, value in changed}
    found = [
        (change, title, gone)
        for change, text in texts.items()
        for title, gone in losses(path, text, within)
    ]
    dropped = [f"{change}: {title} drops {gone}" for change, title, gone in found if gone]
    assert not dropped, "\n".join(dropped)
    return len(found)


def test_the_oracle_tells_a_kept_value_from_a_dropped_one():
    assert unsaid("Use a list", {"a": "AF007"}, {"a": []}) == ["af007"]
    assert unsaid("Change to 0", {"a": [1, 2], "b": 0}, {"a": 0, "b": 0}) == ["1", "2"]
    assert unsaid("Use a list", {"a": "AF007", "b": "2"}, {"a": ["AF007"], "b": 2}) == []


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule.code)
def test_in_each_rules_example(tmp_path, rule):
    write(tmp_path, rule.example.files)
    within = workspace(tmp_path, **rule.example.settings)
    assert_nothing_lost(tmp_path / next(iter(rule.example.files)), within, 12)


@pytest.mark.parametrize("name", EXAMPLE_FILES)
def test_in_the_example_projects(tmp_path, name):
    root = copy_example(name.split("/")[0], tmp_path)
    assert assert_nothing_lost(tmp_path / name, workspace(root), 50)


@pytest.mark.parametrize("name", ADK_SAMPLES)
def test_in_adks_other_forms(tmp_path, name):
    root = write(copy_example("adk-travel", tmp_path), {f"app/{name}": ADK_SAMPLES[name]})
    assert assert_nothing_lost(root / "app" / name, workspace(root), 50)
