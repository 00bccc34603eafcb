"""What is made again, what is kept, and how two results differ."""

import random
from dataclasses import replace
from pathlib import Path

import pytest

from evalset_lsp.core import cache
from evalset_lsp.core.difference import Detail, difference
from evalset_lsp.core.files import Files, tracked
from evalset_lsp.core.location import Location
from evalset_lsp.formats.adk.agent.facts import Agent, Parameter, Tool

PLACE = Location(Path("tools.py"), 3)


def agent(**changes):
    tool = replace(Tool("find", parameters=(Parameter("city", True),), location=PLACE), **changes)
    root = Agent("root", "llm", tools=[tool])
    root.sub_agents.append(Agent("helper", "llm", sub_agents=[root]))
    return root


@pytest.mark.parametrize(
    ("changes", "least"),
    [
        ({}, None),
        ({"doc": "Finds."}, Detail.PROSE),
        ({"doc": "Finds.", "location": replace(PLACE, line=4)}, Detail.POSITIONS),
        ({"location": Location(Path("other.py"), 3)}, Detail.FACTS),
        ({"parameters": (Parameter("city", False),), "doc": "Finds."}, Detail.FACTS),
        ({"parameters": None}, Detail.FACTS),
    ],
)
def test_the_least_detail_in_which_two_agents_differ(changes, least):
    assert difference(agent(), agent(**changes)) is least


def test_one_agent_in_two_places_differs_from_two_that_are_alike():
    shared = agent()
    assert difference([shared, shared], [agent(), agent()]) is Detail.FACTS


@tracked
def length(files, path):
    return len(files.read(path))


def test_an_equal_result_stops_a_change_and_an_error_does_not(tmp_path):
    files, path, made = Files(), tmp_path / "a", []

    def doubled():
        made.append(path)
        try:
            return 2 * length(files, path)
        except OSError:
            return None

    for text, expected, count in [("a", 2, 1), ("b", 2, 1), (None, None, 2), ("c", 2, 3)]:
        files.set_buffer(path, text)
        assert (files.cached("doubled", doubled), len(made)) == (expected, count)


def test_what_a_held_result_was_made_from_is_kept_past_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "MAX_LOOSE_RESULTS", 4)
    files, paths = Files(), [tmp_path / str(number) for number in range(20)]
    for path in paths:
        path.write_text("a")

    def made_for_total():
        before = files.cache.computed
        files.refresh(changed=True)
        files.cache.hold("total", "of all", lambda: sum(length(files, path) for path in paths))
        return files.cache.computed - before

    assert [made_for_total(), made_for_total()] == [21, 0]
    paths[7].write_text("longer")
    assert made_for_total() == 2
    files.cache.release("total")
    assert made_for_total() == 21


def test_a_slow_result_that_only_hasty_work_wants_is_caught_up_with(monkeypatch):
    monkeypatch.setattr(cache, "_SLOW_INPUTS", 0)
    files, path = Files(), Path("a")

    def in_haste(text):
        files.set_buffer(path, text)
        with files.cache.paced(hasty=True, on_pause=None):
            return length(files, path)

    assert [in_haste("a"), in_haste("ab")] == [1, 1]
    files.cache.catch_up()
    assert in_haste("ab") == 2


def test_what_was_made_from_two_states_of_a_file_is_not_kept_for_the_first(tmp_path):
    files, path, edits = Files(), tmp_path / "a", ["typed"]
    path.write_text("saved")

    def twice():
        first = files.read(path)
        if edits:
            files.set_buffer(path, edits.pop())
        return first, files.read(path)

    assert files.cached("twice", twice) == ("saved", "typed")
    files.set_buffer(path, None)
    assert files.cached("twice", twice) == ("saved", "saved")


@pytest.mark.parametrize("seed", range(20))
def test_no_interruption_leaves_a_wrong_result_behind(seed, monkeypatch):
    monkeypatch.setattr(cache, "_UNINTERRUPTED_SECONDS", 0)
    monkeypatch.setattr(cache, "_SLOW_INPUTS", 2)
    chance, files, texts = random.Random(seed), Files(), {}
    parts = [chance.sample(range(node), min(node, chance.randint(0, 3))) for node in range(8)]

    def edit(node):
        texts[node] = "x" * chance.randrange(3)
        files.set_buffer(Path(str(node)), texts[node])

    def value(node):
        return files.cached(
            node, lambda: (length(files, Path(str(node))) + sum(map(value, parts[node]))) % 3
        )

    def expected(node):
        return (len(texts[node]) + sum(map(expected, parts[node]))) % 3

    def interrupt():
        if chance.random() < 0.3:
            edit(chance.randrange(8))
        cache.if_ready(lambda: value(chance.randrange(8)))

    for node in range(8):
        edit(node)
    for _ in range(30):
        with files.cache.paced(hasty=False, on_pause=interrupt):
            value(chance.randrange(8))
        asked = chance.randrange(8)
        assert value(asked) == expected(asked)
        edit(chance.randrange(8))
