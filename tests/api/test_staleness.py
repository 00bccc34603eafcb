"""A result is stale when something that its run read has changed, and only then."""

import contextlib
import shutil
import sqlite3

import pytest

from evalset_lsp.api.accepting import why_not
from evalset_lsp.api.history import PastRuns
from evalset_lsp.engine.freshness import turn_pairs
from evalset_lsp.engine.planning import Selection
from evalset_lsp.reports.export import to_junit
from evalset_lsp.results.compare import compare
from tests.api.harness import CONFIG, SET, Desk, eval_set, opened, tool, turn
from tests.support.programs import adk_python
from tests.support.projects import write
from tests.support.stand_in import MODEL, protocol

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
    "made if missing": (
        f"try: open('{HOURS}', 'x')\nexcept OSError: open('{HOURS}')",
        HOURS,
        f"{HOURS} changed",
    ),
    "named like a draft": (
        "with tempfile.TemporaryDirectory() as d: Path(d, 'pyproject.toml').touch()\n"
        "open('pyproject.toml')",
        "pyproject.toml",
        "pyproject.toml changed",
    ),
    "size": (f"os.path.getsize('{HOURS}')", HOURS, f"{HOURS} changed"),
    "stat": (f"Path('{HOURS}').stat().st_size", HOURS, f"{HOURS} changed"),
    "attached": (
        "sqlite3.connect(':memory:').execute('ATTACH ? AS shop', [':memory:'])",
        HOURS,
        f"{HOURS} changed (the run used SQLite's ATTACH",
    ),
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


def connected(path):
    return contextlib.closing(sqlite3.connect(path, isolation_level=None))


@pytest.mark.parametrize("journal", ["DELETE", "WAL"])
def test_a_databases_rows_count_while_another_program_holds_it(desk, journal):
    desk.write({"app/tools.py": tool("sqlite3.connect('shop.db').execute('SELECT * FROM hours')")})
    with connected(desk.root / "shop.db") as db:
        db.executescript(f"PRAGMA journal_mode = {journal}; CREATE TABLE hours (hour)")
        desk.run_green()
        db.execute("INSERT INTO hours VALUES (9)")
        assert desk.changes() == ["shop.db changed"]
        desk.run_green()
    assert desk.changes() == []  # though closing has moved the log's rows into the file


def in_database(*statements):
    executed = "; ".join(f"cursor = db.execute({each!r})" for each in statements)
    return f"with sqlite3.connect('shop.db') as db: {executed}\n"


STOCK = "CREATE TABLE stock (count); INSERT INTO stock VALUES (1); CREATE TABLE sold (id UNIQUE)"
# Each passes once, and then finds what it has left behind.
USED_UP = {
    "file": ("found = Path('left').read_text(); Path('left').write_text('shut')", "left"),
    "in place": ("with open('left', 'r+') as f: found = f.read(); f.write('ly not')", "left"),
    "a+": ("with open('left', 'a+') as f: f.seek(0); found = f.read(); f.write('ly not')", "left"),
    "added to first": (
        "with open('left', 'a') as f: f.write('.')\nassert Path('left').read_text() == 'open.'",
        "left",
    ),
    "replaced": (
        "found = open('left').read(); Path('new').write_text('shut'); os.replace('new', 'left')",
        "left",
    ),
    "moved": ("os.rename('left', 'taken'); found = open('taken').read()", "left"),
    "marker": ("assert not Path('done').exists(); Path('done').touch()", "done"),
    "touched": (
        "Path('new').touch(); assert not open('new').read(); open('new', 'a').write('.')",
        "new",
    ),
    "set up once": (
        "if not os.path.isdir('made'): os.mkdir('made'); Path('made/a').write_text('open')\n"
        "found = Path('made/a').read_text(); Path('made/a').write_text('shut')",
        "made",
    ),
    "folder": (
        "tempfile.mkstemp(dir='orders'); assert len(os.listdir('orders')) == 2",
        "orders",
    ),
    "database": (
        in_database("UPDATE stock SET count = count - 1", "SELECT count FROM stock")
        + "assert cursor.fetchone() == (0,)",
        "shop.db",
    ),
    "row number": (
        in_database("INSERT INTO stock VALUES (1)") + "assert cursor.lastrowid == 2",
        "shop.db",
    ),
    "unique key": (in_database("INSERT INTO sold VALUES (1)"), "shop.db"),
}


@pytest.mark.parametrize(("body", "name"), USED_UP.values(), ids=USED_UP)
def test_a_run_that_changes_what_it_reads_is_stale_at_once(desk, body, name):
    desk.write({"app/tools.py": tool(body), "left": "open", "orders/first": ""})
    with connected(desk.root / "shop.db") as db:
        db.executescript(STOCK)
    run = desk.run()
    assert run.cases[0].status == "passed"
    assert desk.changes() == [f"the run itself changed {name}, which it also reads"]
    assert any(f"stale at once: {desk.changes()[0]}" in each for each in run.notices)
    assert why_not(desk.latest_results()["shop"]) is None

    (again,) = desk.run(among="outdated").cases
    assert again.status != "passed"
    assert not again.flaky


def test_a_case_whose_inputs_stay_the_same_is_flaky(desk):
    body = "tempfile.tempdir = None; tempfile.NamedTemporaryFile().close()"
    desk.write({"app/tools.py": tool(body)})
    desk.run_green()
    desk.model.agent = lambda request: "No idea."
    assert desk.run().cases[0].flaky


def test_a_run_that_leaves_what_it_found_is_current(desk):
    body = "if not os.path.exists('cache'): Path('cache').write_text('open')\n"
    body += "Path('cache').write_text(found := Path('cache').read_text())\n"
    body += "import shutil; shutil.rmtree('out', True); os.mkdir('out')\n"
    body += "Path('out', str(time.time())).write_text(''); os.listdir('out')\n"
    body += in_database("DROP TABLE IF EXISTS a", "CREATE TABLE a (b)", "SELECT * FROM a")
    desk.write({"app/tools.py": tool(body)})
    desk.run()
    desk.run_green()
    desk.write({"cache": "shut"})
    assert len(desk.changes()) == 1


def test_what_the_run_only_writes_or_never_reads_does_not_count(desk):
    body = """
        if not os.path.exists('logs'): os.makedirs('logs')
        with open('logs/calls', 'a') as log: log.write(topic)
        with open('logs/more', 'a+') as log: log.write(topic)
        is_new = not os.path.exists('calls.csv') or not os.path.getsize('calls.csv')
        os.path.exists('calls.csv') and Path('calls.csv').stat().st_size
        with open('calls.csv', 'a') as log: log.write('topic' if is_new else topic)
        import logging.handlers, shutil
        handler = logging.handlers.RotatingFileHandler('agent.log', maxBytes=1, backupCount=2)
        handler.emit(logging.makeLogRecord({'msg': topic}))
        with sqlite3.connect('audit.db') as db:
            db.execute('CREATE TABLE IF NOT EXISTS calls (id INTEGER PRIMARY KEY, a)')
            db.execute('INSERT INTO calls (a) VALUES (?)', [topic])
        Path('logs', f'{time.time()}.txt').write_text(topic)
        shutil.copy('pyproject.toml', 'work')
        Path('work').write_text(Path('work').read_text() + str(time.time()))
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, 'draft').write_text(topic)
            Path(folder, 'draft').read_text()
            os.listdir(folder)
        scratch = sqlite3.connect(Path(tempfile.mkdtemp(dir='logs'), 'scratch.db'))
        scratch.executescript('CREATE TABLE a (b); SELECT * FROM a')
    """
    desk.write({"app/tools.py": tool(body), SET: eval_set(shop=[turn("shop")], bar=[turn("bar")])})
    desk.run_green()
    desk.run_green()
    desk.run(case_ids=("bar",))
    desk.write({"README.md": "Hello", "app/unused.py": "", "evals/notes.json": {}})
    desk.write({"app/.env": f"# a comment\n\n{desk.model.dotenv}", "app/tools.py": tool(body)})
    assert desk.changes() == []


def test_files_outside_the_project_count_in_hidden_folders_too(desk, tmp_path):
    files = {".config/shop.ini": "", ".lib/rates.py": "", "script.py": "open('helper.log', 'a')"}
    write(tmp_path, files | {"helper.log": ""})
    body = f"""
        home = Path({str(tmp_path)!r})
        (home / '.config/shop.ini').read_text()
        sys.path.append(str(home / '.lib')); import rates
        subprocess.run([sys.executable, '-S', 'script.py'], cwd=home)
    """
    desk.write({"app/tools.py": tool(body)})
    desk.run_green()
    write(tmp_path, dict.fromkeys(files, "# edited"))
    assert desk.changes() == [f"{(tmp_path / name).as_posix()} changed" for name in files]


def test_a_sibling_counts_in_a_checkout_under_a_hidden_folder(desk, tmp_path):
    checkout = tmp_path / ".worktrees/feat"
    other = Desk(checkout / "desk", desk.model)
    other.root.mkdir(parents=True)
    reader = "import json, pkgutil\nHOURS = pkgutil.get_data('hours', 'hours.txt')"
    files = {"shared/hours/__init__.py": reader, "shared/hours/hours.txt": "9"}
    write(checkout, files)
    with contextlib.closing(other.reset()):
        body = "sys.path.append(os.path.abspath('../shared')); import hours"
        other.write({"app/tools.py": tool(body)})
        other.run_green()
        file, results = opened(
            shutil.copytree(checkout, tmp_path / "copy") / "desk", **desk.settings
        )
        assert "the project has moved" in results.of(file)[0].changes[0]
        write(checkout, dict.fromkeys(files, "10"))
        assert other.changes() == [f"{(checkout / name).as_posix()} changed" for name in files]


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
    for number in range(19):
        (packages / f"other{number}-1.0.dist-info").mkdir()
    assert desk.changes() == ["20 packages changed"]


def test_a_package_that_changes_under_its_version_counts(desk, tmp_path):
    packages, record = tmp_path / "site-packages", "large-1.0.dist-info/RECORD"
    built = {record: "large/a.py,sha256=1,1", "large-1.0.dist-info/direct_url.json": {}}
    write(packages, built | {"rates.py": "VAT = 19"})
    desk.write({"app/tools.py": tool(f"sys.path.append({str(packages)!r})\nimport rates")})
    desk.run_green()
    write(packages, {"rates.py": "VAT = 21"})
    assert desk.changes() == ["the package rates changed"]
    write(packages, {"rates.py": "VAT = 19", record: "large/a.py,sha256=2,1"})
    desk.restart()
    assert desk.changes() == ["the package large changed"]


def test_a_run_shows_that_an_alias_has_moved(desk, monkeypatch):
    other, respond = "evals/other.evalset.json", protocol.response
    desk.write({other: eval_set(bar=[turn("bar")]) | {"eval_set_id": "other"}})
    desk.loop.run(desk.engine.run([desk.file(other)]))
    before = desk.run_green()

    monkeypatch.setattr(protocol, "response", lambda *a: respond(*a) | {"modelVersion": "next"})
    desk.model.agent = lambda request: "No idea."
    desk.write({SET: eval_set(shop=[turn("shop")], new=[turn("new")])})
    update = desk.loop.run(desk.engine.run([desk.file()], Selection(among="outdated")))
    assert update.cases[0].status == "incomplete"
    assert f"went stale during this run: the model {MODEL} changed" in update.cases[0].error
    after = desk.run(case_ids=("shop",))

    comparison = compare(before, after)
    assert comparison.inputs_changed == [f"the version of {MODEL} ({MODEL} → next)"]
    assert after.cases[0].status == "failed"
    assert not (after.cases[0].flaky or comparison.cases[0].flaky)
    assert desk.changes() == []
    moved = (f"the model {MODEL} changed from {MODEL} to next",)
    assert desk.latest_results(other)["bar"].changes == moved

    # Old answers show nothing about the alias, however lately they were replayed.
    desk.run(origin="replay", recording=before.run_id, case_ids=("shop",))
    assert desk.changes() == list(moved)
    file, results = opened(desk.root, other, **desk.settings)
    assert (results.of(file)[0].changes, results.of(file)[0].needs) == (moved, "run")


def test_a_replay_does_not_take_a_wrong_date_for_the_passing_of_time(desk):
    body = "import datetime\nday = datetime.date.today() + datetime.timedelta(days={})\n"
    body += "return dict(found=found, delivery=day.isoformat())"
    desk.write({"app/tools.py": tool(body.format(3))})
    desk.run_green()
    desk.write({"app/tools.py": tool(body.format(2))})
    (case,) = desk.run(origin="replay").cases
    assert case.status == "incomplete"
    assert "delivery" in case.error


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
