"""Whatever happened before, a case that is shown current and green passes a fresh run."""

import asyncio
import contextlib
from dataclasses import replace
from random import Random

import pytest

from evalset_lsp.core.errors import RunError
from evalset_lsp.core.settings import Settings
from evalset_lsp.formats.interface.job import RunOptions
from tests.api.harness import CONFIG, LOCAL, SET, eval_set, tool, turn

READS = "found = 'shut' if os.getenv('SHUT') or os.path.exists('closed') else open('hours').read()"
SOUND = eval_set(shop=[turn("shop")], bar=[turn("bar")], late=[turn("late", "shut")])
REWORDED = turn("shop") | {"user_content": turn("pub")["user_content"]}
LENIENT = {"criteria": {"tool_trajectory_avg_score": 1.0}}
START = {"app/tools.py": tool(READS), "hours": "open", "closed": None, SET: SOUND, CONFIG: LENIENT}
EDITS = [
    {SET: eval_set(shop=[turn("shop", "shut")], bar=[turn("bar")], late=[turn("late")])},
    {SET: eval_set(shop=[REWORDED], bar=[turn("bar"), turn("pub", "shut")])},
    {CONFIG: LENIENT},
    {"hours": "shut"},
    {"closed": ""},
    {"app/tools.py": tool("found = 'shut'")},
    {"README.md": "Unrelated."},
]


class Story:
    def __init__(self, desk):
        self.desk, self.files, self.verdicts, self.greens = desk, {}, {}, 0
        self.start = START | {CONFIG: {"criteria": LOCAL}, "app/.env": desk.model.dotenv}
        self.edit(self.start)

    def edit(self, files):
        self.files |= files
        self.desk.write({name: text for name, text in files.items() if text is not None})
        if self.files["closed"] is None:
            (self.desk.root / "closed").unlink(missing_ok=True)
        self.check()

    def run(self, **selection):
        with contextlib.suppress(RunError):
            self.desk.run(**selection)

    def draft(self):
        self.desk.loop.run(self.desk.engine.draft(self.desk.file(), ()))

    def interrupt(self, *, by_timeout):
        desk = self.desk
        file = desk.file()
        limits = Settings(timeout=0.5 if by_timeout else 60)
        session = desk.engine.session([replace(file.running.job(RunOptions()), settings=limits)])

        async def execute(hung):
            task = asyncio.create_task(desk.engine.execute(session))
            if not by_timeout:
                await asyncio.to_thread(hung.wait)
                session.cancel()
            await task

        with desk.model.hang(when=lambda request: request.message == "bar") as hung:
            desk.loop.run(execute(hung))

    def check(self):
        green = {name for name, latest in self.desk.latest_results().items() if latest.is_green}
        self.greens += len(green)
        assert not green or green <= self.passing(), self.files

    def passing(self):
        """By a run that is stored nowhere. The model is the same, so once for each state."""
        if (state := repr(self.files)) not in self.verdicts:
            job = self.desk.file().running.job(RunOptions())
            fresh = self.desk.engine.session([job], instead_of_storing=lambda *_: None)
            cases = self.desk.loop.run(fresh.execute()).cases
            self.verdicts[state] = {case.id for case in cases if case.status == "passed"}
        return self.verdicts[state]


@pytest.mark.parametrize("seed", [1, 2])
def test_a_current_green_passes_a_fresh_run(desk, seed):
    random, story = Random(seed), Story(desk)
    actions = [
        story.run,
        lambda: story.run(case_ids=("bar",)),
        lambda: story.run(among="outdated"),
        lambda: story.run(origin="rescore"),
        story.draft,
        lambda: story.interrupt(by_timeout=False),
        lambda: story.interrupt(by_timeout=True),
        desk.restart,
    ]
    story.run()
    for edit, action in zip(
        random.sample(EDITS * 2, 14), random.sample(actions * 2, 14), strict=True
    ):
        story.edit(edit)
        action()
        story.check()
        if random.random() < 0.7:
            story.edit(story.start)
            story.run(among="outdated")
            # Undone at once, because each run under another `.env` costs a new worker.
            story.edit({"app/.env": f"{desk.model.dotenv}SHUT=1\n"})
            story.edit(story.start)
    assert story.greens > 20
