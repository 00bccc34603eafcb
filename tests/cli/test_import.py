"""`case import`, with files as spreadsheets and people really write them."""

import csv
import datetime
import io
import json

import openpyxl
import pytest

import evalset_lsp
from tests.api import harness as desk
from tests.ci import harness as ci
from tests.formats.uipath.manage.harness import answer, cli, errors, refusal, snapshot
from tests.support.lsp import Client, ResponseError
from tests.support.projects import copy_example, write
from tests.support.stand_in import StandIn

SET, DATASET = "app/faq.evalset.json", "tests/eval/datasets/basic-dataset.json"
HEADER = ["ID", "Question", "Answer"]
ROWS = [
    ["hours", "When do you open?", "At 9, on weekdays; not on Sundays."],
    ["quote", 'What does "RMA" mean?', "Two things:\n- a form\n- a number"],
    ["営業", "営業時間は何時ですか。", "9時からです。"],
    ["count", "How many?", "12"],
]


@pytest.fixture
def project(tmp_path):
    agent = 'from google.adk.agents import Agent\nroot_agent = Agent(name="app")\n'
    write(tmp_path, {"pyproject.toml": "", "app/__init__.py": "", "app/agent.py": agent})
    answer(tmp_path, "set", "add", "faq")
    return tmp_path


def separated(rows, **dialect):
    csv.writer(text := io.StringIO(), **dialect).writerows(rows)
    return text.getvalue().encode()


def workbook(*sheets, formats=None):
    book = openpyxl.Workbook()
    for number, rows in enumerate(sheets):
        sheet = book.create_sheet() if number else book.active
        for row in rows:
            sheet.append(row)
    for cell, form in (formats or {}).items():
        book.active[cell].number_format = form
    book.save(data := io.BytesIO())
    return data.getvalue()


def json_lines(rows):
    lines = (json.dumps(dict(zip(HEADER, row, strict=True)), ensure_ascii=False) for row in rows)
    return "\r\n\r\n".join(lines).replace('"12"', "12").encode()


def imported(project, name, data, *flags, into="faq"):
    (project / name).write_bytes(data)
    return answer(project, "case", "import", name, "--set", into, *flags)


def rows_of(project):
    def text(content):
        return content and content["parts"][0]["text"]

    cases = json.loads((project / SET).read_text())["eval_cases"]
    turns = ((case["eval_id"], case["conversation"][0]) for case in cases)
    return [[name, text(t["user_content"]), text(t.get("final_response"))] for name, t in turns]


TITLED = [["Questions", "", ""], [], ["From support, May"], HEADER]
SPACED = [HEADER, [], ROWS[0], ["", " ", ""], *ROWS[1:], HEADER, []]
SAME = {
    "plain.csv": separated([HEADER, *ROWS]),
    "semicolons.csv": separated([HEADER, *ROWS], delimiter=";"),
    "hinted.csv": b"sep=;\r\n" + separated([HEADER, *ROWS], delimiter=";"),
    "bars.csv": separated([HEADER, *ROWS], delimiter="|"),
    "tabs.tsv": separated([HEADER, *ROWS], delimiter="\t"),
    "tabs.CSV": separated([HEADER, *ROWS], delimiter="\t"),
    "bom.csv": b"\xef\xbb\xbf" + separated([HEADER, *ROWS], quoting=csv.QUOTE_ALL),
    "windows.csv": separated([HEADER, *ROWS], lineterminator="\n").replace(b"\n", b"\r\n"),
    "title.csv": separated([*TITLED, *ROWS]),
    "title-semicolons.csv": separated([*TITLED, *ROWS], delimiter=";"),
    "blanks.csv": separated(SPACED),
    "case.csv": separated([["id ", "QUESTION", " Expected answer"], *ROWS]),
    "japanese.csv": separated([["ＩＤ", "質問", "回答"], *ROWS]),
    "reordered.csv": separated([[r[2], "Note", r[0], r[1]] for r in (HEADER, *ROWS)]),
    "book.xlsx": workbook([*TITLED, *SPACED[1:-3], ["count", "How many?", 12.0]]),
    "second-sheet.xlsx": workbook([["Read me"]], [[None, *row] for row in (HEADER, *ROWS)]),
    "lines.jsonl": b"\xef\xbb\xbf" + json_lines(ROWS),
}


@pytest.mark.parametrize("name", SAME)
def test_each_way_to_save_a_sheet_gives_the_same_cases(project, name):
    assert imported(project, name, SAME[name])["message"] == "Imported 4 cases: 4 added."
    assert rows_of(project) == ROWS and errors(project) == []


@pytest.mark.parametrize(
    ("name", "data", "expected"),
    [
        ("one.csv", "Questions\nQuestion\nHello, you\n", ["Hello, you", None]),
        ("typed.csv", 'Question, Answer\nHi, "Well, hello"\n', ["Hi", "Well, hello"]),
        ("title.csv", '"Acme" FAQ\nQuestion,Answer\nHi,Yo\n', ["Hi", "Yo"]),
        ("typed.tsv", 'Question\tAnswer\n"Hi" he said\tYes\n', ['"Hi" he said', "Yes"]),
    ],
)
def test_typed_files(project, name, data, expected):
    imported(project, name, data.encode())
    assert [row[1:] for row in rows_of(project)] == [expected]


def test_cells_read_as_the_sheet_shows_them(project):
    cells = [0.15, datetime.datetime(2027, 1, 5), datetime.time(9, 30), True, 0.1 + 0.2, 9.5]
    rows = [HEADER, *([n, f"Q{n}", cell] for n, cell in enumerate(cells))]
    imported(project, "a.xlsx", workbook(rows, formats={"C2": "0%", "A2": "000", "C7": "0.00"}))
    assert [row[2] for row in rows_of(project)] == [
        "15%",
        "2027-01-05",
        "09:30",
        "TRUE",
        "0.3",
        "9.50",
    ]
    assert rows_of(project)[0][0] == "000"


@pytest.mark.parametrize(
    ("value", "form", "text"),
    [
        (1400.5, '"$"#,##0.00', "$1,400.50"),
        (1400, "[$¥-411]#,##0", "¥1,400"),
        (9, "0.00\\ [$€-407];[Red]-0.00", "9.00 €"),
        (0.125, "0%", "13%"),
        (-2.5, "0", "-3"),
    ],
)
def test_a_number_keeps_its_format(project, value, form, text):
    imported(project, "a.xlsx", workbook([HEADER, ["a", "Price?", value]], formats={"C2": form}))
    assert rows_of(project)[0][2] == text


JAPANESE = "質問,回答\n何時ですか,9時です\n"
REFUSED = {
    "cp932.csv": (JAPANESE.encode("cp932"), "is not UTF-8", "--encoding"),
    "utf16.csv": (JAPANESE.encode("utf-16"), "is not UTF-8", "--encoding"),
    "no-mark.csv": ("Question\nHi".encode("utf-16-le"), "is not UTF-8"),
    "unknown.csv": (b"Ask,Say\nHi,Hello", '"Ask", "Say"', "--column message=HEADER"),
    "no-header.csv": (b"Hi,Hello\nBye,Bye", "--column message=HEADER"),
    "no-reply.csv": (b"Question,Ideal\nHi,Hello", '"Ideal"', "--column reply=HEADER"),
    "two.csv": (b"Question,Answer,Expected\na,b,c", '"Answer" or "Expected"', "--column reply="),
    "actual.csv": (b"Input,Desired output,Output\na,b,c", '"Desired output" or "Output"'),
    "mixed.tsv": (b'Question\tAnswer\nA\t"One\ntwo"\nB\t"Oui" is yes', "a quote"),
    "twice.csv": (b"Question,question\na,b", "Rename one"),
    "comma.csv": (b"Question,Answer\nHi,Well, hello", "line 2 has more cells"),
    "quote.csv": (b'Question,Answer\nHi,"Well\nBye,Bye', "line 2: a quote"),
    "same-id.csv": (b"id,Question\na,Hi\na,Bye", 'line 3 has the same id "a" as line 2'),
    "same-message.csv": (b"Question,Answer\nHi,a\nHi,b", "line 3 has the same message"),
    "no-message.csv": (b"Question,Answer\nHi,a\n,b", "line 3 has a reply and no message"),
    "colon.csv": (b"id,Question\na:b,Hi", '"a:b"'),
    "empty.csv": (b"\n\n", "is empty"),
    "header.csv": (b"Question,Answer\n", "no message below"),
    "long.csv": (b"Question\n" + b"".join(b"%d\n" % n for n in range(10_002)), "10,000 rows"),
    "broken.jsonl": (b'{"question": "a"}\n{"question"', "line 2 is not JSON"),
    "list.jsonl": (b"[1]", "no object"),
    "nested.jsonl": (b'{"question": {"text": "a"}}', "line 1 has a list or an object"),
    "half.jsonl": (b'{"question": "\\ud800"}', "not Unicode"),
    "text.xlsx": (b"Question,Answer", "cannot be read as XLSX"),
    "formula.xlsx": (workbook([HEADER, ["a", "Hi", "=B2"]]), "row 2 has a formula"),
    "old.xls": (b"", "XLSX"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_what_is_unclear_is_refused_by_its_cause(project, name):
    data, *words = REFUSED[name]
    (project / name).write_bytes(data)
    message = refusal(project, "case", "import", name, "--set", "faq")
    assert all(each in message for each in words), message


def test_the_flags_settle_it(project):
    imported(project, "a.csv", JAPANESE.encode("cp932"), "--encoding", "cp932")
    columns = ("--column", "message=ask", "--column", "reply=Question", "--column", "id=No.")
    imported(project, "b.csv", b"No.,Ask,Question,Answer\n1,Hi,Hello,x", *columns)
    imported(project, "c.csv", b"Question,Ideal\nBye,x", "--column", "reply=")
    assert [row[1:] for row in rows_of(project)] == [
        ["何時ですか", "9時です"],
        ["Hi", "Hello"],
        ["Bye", None],
    ]
    for wrong in ("message", "colour=Question", "message=Absent"):
        refusal(project, "case", "import", "c.csv", "--set", "faq", "--column", wrong)


def test_importing_again_updates_by_id_and_keeps_what_was_added(project):
    imported(project, "a.csv", SAME["plain.csv"])
    written = json.loads((project / SET).read_text())
    hours = written["eval_cases"][0]
    hours["session_input"] = {"app_name": "app", "user_id": "u", "state": {"city": "Oslo"}}
    hours["conversation"][0]["intermediate_data"] = {"tool_uses": []}
    hours["conversation"][0]["user_content"]["parts"].append({"file_data": {"file_uri": "a"}})
    hours["conversation"].append(desk.turn("and then"))
    written["eval_cases"].insert(1, {"eval_id": "mine", "conversation": [desk.turn("mine")]})
    write(project, {SET: written})
    before = snapshot(project)
    assert imported(project, "a.csv", SAME["plain.csv"])["message"].endswith("4 unchanged.")
    assert snapshot(project) == before

    rows = [HEADER, ["new", "Why?", "Because."], ["hours", "When?", "At 8."], [*ROWS[3][:2], ""]]
    assert (
        "1 added, 1 updated, 1 unchanged" in imported(project, "a.csv", separated(rows))["message"]
    )
    hours["conversation"][0]["user_content"]["parts"][0]["text"] = "When?"
    hours["conversation"][0]["final_response"]["parts"][0]["text"] = "At 8."
    assert json.loads((project / SET).read_text())["eval_cases"][:-1] == written["eval_cases"]


def test_without_ids_a_case_is_known_by_its_message(project):
    imported(project, "a.csv", b"Question,Answer\nHi,a\nBye,b\nHi,a")
    imported(project, "a.csv", b"Question,Answer\nNew,c\nBye,changed\nHi,a")
    assert [row[1:] for row in rows_of(project)] == [["Hi", "a"], ["Bye", "changed"], ["New", "c"]]


def test_a_secret_is_left_out(project):
    data = b"Question,Answer\nHi,a\nKey?,It is ghp_" + b"a1B2" * 9
    assert "line 3 holds" in imported(project, "a.csv", data)["notes"][0]
    assert len(rows_of(project)) == 1


def test_a_dataset_is_imported_into_and_uipath_is_not(tmp_path):
    project = copy_example("agents-cli-library", tmp_path)
    old = json.loads((project / DATASET).read_text())["eval_cases"]
    rows = [HEADER, ROWS[1], ["remembers_the_title", "May I?", "No."]]
    imported(project, "a.csv", separated(rows), into="basic-dataset")
    first, second, new = json.loads((project / DATASET).read_text())["eval_cases"]
    old[1]["agent_data"]["turns"][1]["events"][0]["content"]["parts"][0]["text"] = "May I?"
    old[1]["reference"]["response"]["parts"][0]["text"] = "No."
    assert [first, second] == old and errors(project) == []
    assert new["reference"]["response"]["parts"] == [{"text": ROWS[1][2]}]
    other = write(copy_example("uipath-coded", tmp_path), {"a.csv": "Question\nHi"})
    assert "none is imported" in refusal(other, "case", "import", "a.csv", "--set", "smoke")


def test_a_wrong_answer_in_the_sheet_fails_a_real_run(tmp_path):
    with StandIn(desk.desk_agent) as model:
        project = ci.front_desk(tmp_path, model)
        (project / desk.CONFIG).write_text('{"criteria": {}}')
        write(
            project, {"a.csv": "id,Question,Answer\nright,shop,shop open\nwrong,bank,never again"}
        )
        ids = evalset_lsp.import_cases(project / "a.csv", "desk", path=project)
        _, run = ci.as_json(project, "run")
    assert {each["id"]: each["status"] for each in run["cases"]} == {
        "right": "passed",
        "wrong": "failed",
    }
    assert ids == ["right", "wrong"]
    with pytest.raises(evalset_lsp.UsageError, match="no column"):
        evalset_lsp.import_cases(project / "a.csv", "desk", path=project, columns={"id": "x"})


def test_an_editor_asks_which_column_is_meant(project):
    write(project, {"a.csv": "Ask,Say\nHi,Hello"})
    with Client(project) as client:
        client.open(SET)
        with pytest.raises(ResponseError, match="no column"):
            client.command("importCases", uri=client.uri(SET), path="a.csv")
        client.choose = lambda question: question["actions"][0]
        client.command("importCases", uri=client.uri(SET), path="a.csv")
        client.save(SET)
    assert [row[1:] for row in rows_of(project)] == [["Hi", "Hello"]]
    assert cli(project, "check").exit_code == 0
