"""The HTML report in real Chromium."""

import re

import pytest
from playwright.sync_api import expect

from evalset_lsp.reports import report
from evalset_lsp.results.gate import judge
from evalset_lsp.results.model import RubricVerdict
from tests.editors.vscode import chromium
from tests.reports.samples import booking, on_day, week
from tests.support.results import case, metric

HOSTILE = '"></pre></title><script>document.title="ran"</script><img src="x.png">{{ 7*7 }}'


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def show(browser, tmp_path):
    path, requests = tmp_path / "report.html", []
    with browser.new_context() as context:
        page = context.new_page()
        page.on("request", lambda request: requests.append(request.url))

        def show(run, **options):
            path.write_text(report("html", run, **options), encoding="utf-8")
            page.goto(path.as_uri())
            return page

        yield show
    assert requests == [path.as_uri()]


def test_500_cases_are_filtered_and_opened_by_keyboard(show):
    page = show(on_day(0, *(booking(f"c{n}", 2 if n % 100 else 3) for n in range(500))))
    shown = page.locator(".case:visible")
    expect(shown).to_have_count(500)

    for key in ("Tab", "ArrowRight"):
        page.keyboard.press(key)
    expect(shown).to_have_count(5)
    second = shown.nth(1)
    expect(second.locator(".more")).to_be_hidden()
    for key in ("Tab", "Tab", "Tab", "Enter", "Tab", "Enter"):
        page.keyboard.press(key)

    expected, actual = second.locator(".beside pre").all()
    assert ("seats=2" in expected.inner_text(), "seats=3" in actual.inner_text()) == (True, True)
    assert expected.bounding_box()["y"] == actual.bounding_box()["y"]
    expect(second.get_by_text("travel says: I booked 3 seats")).to_be_visible()
    expect(second.locator(".said")).to_contain_text("a seat that nobody asked for")


def test_a_comparison_shows_what_changed_in_either_theme(show):
    *_, before, after = week()
    page = show(after, before=before, is_comparison=True)

    page.get_by_label("Changed (1)").check()

    expect(page.locator("h1")).to_have_text("book_seats regressed.")
    expect(page.locator(".case:visible h4")).to_have_text(["Expected", "Before", "Now"])
    expect(page.locator(".case:visible mark")).to_have_text(["2", "2", "2", "2", "3", "3"])
    expect(page.locator(".case:visible .score").first).to_have_text("1.00 → ✗ 0.00")
    expect(page.locator("main .tag")).to_have_text(["regressed", "flaky", "stale"])
    for scheme, colour in {"light": "rgb(255, 255, 255)", "dark": "rgb(20, 23, 28)"}.items():
        page.emulate_media(color_scheme=scheme)
        expect(page.locator("html")).to_have_css("background-color", colour)


@pytest.mark.parametrize("width", [390, 720])
@pytest.mark.parametrize("is_gate", [False, True])
def test_a_narrow_screen_opens_on_the_regression_and_does_not_scroll_sideways(show, width, is_gate):
    *_, before, after = week()
    after.cases.reverse()
    after.cases.append(booking("a_long_name_" * 12, reply="x" * 400))
    after.gate = judge(before, after) if is_gate else None
    page = show(after, before=before, is_comparison=not is_gate)
    page.set_viewport_size({"width": width, "height": 660})

    first = page.locator(".lead li").first
    expect(first).to_contain_text(re.compile('book_seats.*"seats" of "book_flight" was 3'))
    expect(first).to_be_in_viewport(ratio=1)
    page.evaluate("document.querySelectorAll('details').forEach((each) => (each.open = true))")
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_hostile_text_stays_text_with_or_without_turns(show):
    rubric = RubricVerdict(id=HOSTILE, rationale=HOSTILE, score=0)
    judged = metric(HOSTILE, 0.1, reason=HOSTILE, rubrics=[rubric])
    outputs = {"expected_output": {"a": 1}, "actual_output": HOSTILE + "\ud800"}
    without_turns = case(HOSTILE, "failed", metrics=[judged], origin="rescore", **outputs)
    talking = booking("b", reply=HOSTILE, file=HOSTILE)
    talking.metrics.append(judged)
    page = show(on_day(0, without_turns, talking, label=HOSTILE, error=HOSTILE))

    assert page.locator("script, img, a").count() == 0
    assert page.title() == f"Run {HOSTILE}"
    outputs = page.locator(".beside pre:visible")
    expect(outputs).to_have_text(['{ "a": 1 }', HOSTILE + "\\ud800"])
    expect(page.locator(".tag")).to_have_text("re-scored")
    # Even markup that got in could not run.
    page.evaluate("""document.body.append(
        Object.assign(document.createElement('script'), {text: 'document.title = "ran"'}))""")
    assert page.title() != "ran"
