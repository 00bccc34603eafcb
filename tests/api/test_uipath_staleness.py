"""What `uipath eval` reads is observed as an ADK run's is."""

import asyncio

from evalset_lsp.engine.engine import Engine
from tests.api.harness import OTHER_SHELL, opened
from tests.formats.uipath.harness import AGENT, CODED_SET, coded_project, uipath_python
from tests.support.projects import write


def test_a_result_is_stale_when_what_it_read_changes(tmp_path, monkeypatch):
    body = 'import os; dict(os.environ).get("DESK_SHIFT"); '
    body += 'open("calls.log", "a").write("."); return open("team.txt").read()'
    sound = {"team.txt": "billing", ".env": "MODEL=small\n"}
    sound["main.py"] = AGENT["main.py"].replace('return "billing"', body)
    coded_project(tmp_path, beside=AGENT | sound)
    settings = {"python": str(uipath_python()), "threshold": 0.5}

    async def run():
        async with Engine() as engine:
            return await engine.run([opened(tmp_path, CODED_SET, **settings)[0]])

    def changes(files, **other):
        write(tmp_path, sound | files)
        file, results = opened(tmp_path, CODED_SET, **settings | other)
        return results.of(file)[0].changes

    assert [case.status for case in asyncio.run(run()).cases] == ["passed"]
    assert changes({"README.md": "Hello", "calls.log": "", ".env": "# why\nMODEL=small\n"}) == ()
    assert changes({"team.txt": "sales"}) == ("team.txt changed",)
    assert changes({".env": "MODEL=large\n"}) == ("MODEL in .env changed",)
    assert changes({"main.py": AGENT["main.py"]}) == ("main.py changed",)
    assert changes({}, threshold=0.9) == ("the criteria changed",)
    for name, value in (OTHER_SHELL | {"DESK_SHIFT": "night"}).items():
        monkeypatch.setenv(name, value)
    assert changes({}) == ("the variable DESK_SHIFT differs",)
