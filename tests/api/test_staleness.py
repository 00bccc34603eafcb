"""A result is stale when something that its run read has changed, and only then."""

import contextlib
import shutil
import sqlite3

import pytest

from evalset_lsp.api.history import PastRuns
from evalset_lsp.engine.freshness import turn_pairs
from evalset_lsp.reports.export import to_junit
from tests.api.harness import CONFIG, SET, eval_set, opened, tool, turn
from tests.support.programs import adk_python

HOURS = "data/hours.txt"
READS = {
    "open": (f"open('{HOURS}').read()", HOURS, f"{HOURS} changed"),
    "pathlib": (f"(Path(__file__).parents[1] / '{HOURS}').read_bytes()", HOURS, f"{HOURS} changed"),
    "touched first": (f"Path('{HOURS}').open('a').close(); open('{HOURS}')", HOURS, HOURS),
    "glob": ("glob.glob('data/*.txt')", "data/new.txt", "data changed"),
    "glob of one name": ("glob.glob('data/new.txt')", "data/new.txt", "data/new.txt was added"),
    "rglob": ("list(Path('data').rglob('*'))", "data/new.txt", "data changed"),
    "made sure of": ("os.makedirs('data', exist_ok=True); os.listdir('data')", "data/b", "data"),
    "resource": (
        "(importlib.resources.files('app') / 'notes').read_text()",
        "app/notes",
        "app/notes changed",
    ),
    "looked for": ("Path('closed').exists()", "closed", "closed was added"),
    "access": ("os.access('closed', os.R_OK)", "closed", "closed was added"),
    "tried": ("try: open('closed')\nexcept OSError: pass", "closed", "closed was added"),
    "optional import": ("try: import local\nexcept ImportError: pass", "local.py", "local.py"),
    "subprocess": (
        "subprocess.run([sys.executable, '-S', '-c', ''])",
        HOURS,
        f"{HOURS} changed (the run started another program",
    ),
}


@pytest.mark.parametrize(("body", "edited", "said"), READS.values(), ids=READS)
def test_what_a_tool_reads_counts(desk, body, edited, said):
    desk.write({"app/tools.py": tool(body), HOURS: "9", "app/notes": "9"})
    desk.run_green()
    desk.write({edited: "10"})
    (change,) = desk.changes()
    assert change.startswith(said)
    assert desk.latest_results()["shop"].needs == "run"


def test_a_database_counts(desk):
    def execute(statement):
        with contextlib.closing(sqlite3.connect(desk.root / "shop.db", isolation_level=None)) as db:
            db.execute(statement)

    execute("CREATE TABLE hours (hour)")
    desk.write({"app/tools.py": tool("sqlite3.connect('shop.db').execute('SELECT * FROM hours')")})
    desk.run_green()
    execute("INSERT INTO hours VALUES (9)")
    assert desk.changes() == ["shop.db changed"]


def test_what_the_run_writes_or_never_reads_does_not_count(desk):
    body = """
        os.makedirs('logs', exist_ok=True)
        with open('logs/calls', 'a') as log: log.write(topic)
        count = Path('count')
        count.write_text((count.read_text() if count.exists() else '') + '.')
        Path('logs', f'{time.time()}.txt').write_text(topic)
        os.listdir('logs')
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, 'draft').write_text(topic)
            Path(folder, 'draft').read_text()
            os.listdir(folder)
    """
    desk.write({"app/tools.py": tool(body), SET: eval_set(shop=[turn("shop")], bar=[turn("bar")])})
    desk.run_green()
    desk.run(case_ids=("bar",))
    desk.write({"README.md": "Hello", "app/unused.py": "", "evals/notes.json": {}})
    desk.write({"app/.env": f"# a comment\n\n{desk.model.dotenv}", "app/tools.py": tool(body)})
    assert desk.changes() == []


def test_the_environment_counts(desk, monkeypatch):
    desk.write({"app/tools.py": tool("os.getenv('SHOP_REGION')")})
    desk.run_green()
    desk.write({"app/.env": f"{desk.model.dotenv}MODEL=other\n"})
    assert desk.changes() == ["MODEL in app/.env changed"]
    desk.write({"app/.env": desk.model.dotenv})
    monkeypatch.setenv("SHOP_REGION", "north")
    desk.restart()
    assert desk.changes() == ["the variable SHOP_REGION differs"]
    monkeypatch.undo()
    desk.restart()
    desk.settings["python"] = str(adk_python("1.20.0", cold=True))
    assert desk.changes() == ["the interpreter changed"]


def test_an_upgraded_package_counts(desk, tmp_path):
    packages = tmp_path / "site-packages"
    (installed := packages / "rates-1.0.dist-info").mkdir(parents=True)
    desk.write({"app/tools.py": tool(f"sys.path.append({str(packages)!r})")})
    desk.run_green()
    installed.rename(packages / "rates-2.0.dist-info")
    assert desk.changes() == ["the package rates changed"]


def test_a_moved_or_linked_project_stays_current(desk, tmp_path):
    desk.write({"app/tools.py": tool(f"open('{HOURS}')"), HOURS: "9"})
    desk.run_green()
    (tmp_path / "link").symlink_to(desk.root)
    moved = shutil.copytree(desk.root, tmp_path / "deeper" / "moved")

    def changes(root):
        file, results = opened(root, **desk.settings)
        return results.of(file)[0].changes

    assert changes(tmp_path / "link") == ()
    desk.root.parent.rename(away := desk.root.parent.with_name("away"))
    try:
        assert changes(moved) == ()
    finally:
        away.rename(desk.root.parent)
    (moved / HOURS).write_text("10")
    assert changes(moved) == (f"{HOURS} changed",)


def test_edits_say_whether_scoring_again_will_do(desk):
    desk.run_green()
    desk.write({SET: eval_set(shop=[turn("shop", "shut")])})
    assert desk.changes() == ["what the case expects changed"]
    assert desk.latest_results()["shop"].needs == "rescore"
    desk.write({SET: eval_set(shop=[turn("shop")]), CONFIG: {"criteria": {"safety_v1": 1}}})
    assert desk.changes() == ["the criteria changed"]
    desk.write({SET: eval_set(shop=[turn("bar"), turn("shop")])})
    latest = desk.latest_results()["shop"]
    assert (latest.changes[0], latest.needs) == ("the case changed", "run")
    assert turn_pairs(desk.file(), 0, latest) == {1: 0}
    assert "the case changed" in PastRuns(desk.root).shown(None).cases[0].changes


def test_a_run_that_times_out_is_kept_and_leaves_nothing_green(desk):
    desk.write({SET: eval_set(shop=[turn("shop")], bar=[turn("bar")])})
    desk.run_green()
    desk.settings["timeout"] = 1.5
    with desk.model.hang():
        run = desk.run()
    kept = PastRuns(desk.root).shown(None)
    assert (kept.run_id, kept.state) == (run.run_id, "timed_out")
    assert "shop" in kept.error
    assert "bar" in kept.error
    assert to_junit(kept).count("<failure") == 2
    desk.restart()
    assert [each.is_green for each in desk.latest_results().values()] == [False, False]
