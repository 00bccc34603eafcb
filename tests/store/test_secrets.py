from hypothesis import given
from hypothesis import strategies as st

from evalset_lsp.results.model import TurnResult
from evalset_lsp.store.secrets import OutputStream, env_files, find_secrets, redact_result
from evalset_lsp.worker.redaction import Redactor
from tests.support.results import call, case

REDACTOR = Redactor({"sécret-value": "KEY"})


def streamed(*chunks):
    emitted = []
    stream = OutputStream(REDACTOR, emitted.append)
    for chunk in chunks:
        stream.feed(chunk)
    stream.flush()
    return "".join(emitted)


def test_env_files_and_secret_names_count_but_flags_do_not(tmp_path, monkeypatch):
    (tmp_path / ".env").write_text('PROJECT=my-project\nFLAG=TRUE\nPEM="first line\nsecond line"\n')
    monkeypatch.setenv("DB_PASSWORD", "abcd")
    monkeypatch.setenv("TOKENIZER_NAME", "wordpiece")

    redactor = find_secrets(env_files(tmp_path / "app"))

    assert redactor.text("my-project TRUE second line abcd wordpiece") == (
        "[redacted PROJECT] TRUE [redacted PEM] [redacted DB_PASSWORD] wordpiece"
    )


@given(st.integers(0, 20), st.sampled_from([0, 63_995, 70_000]))
def test_a_secret_split_between_reads_is_still_found(cut, lead):
    data = ("x" * lead + "a sécret-value b").encode()

    assert streamed(data[: lead + cut], data[lead + cut :]) == "x" * lead + "a [redacted KEY] b"


def test_windows_line_ends_become_plain_ones_even_between_reads():
    assert streamed(b"a\r\nb\r", b"\r\n50%\r100%\n") == "a\nb\n50%\r100%\n"


def test_a_flood_of_output_is_cut_off():
    text = streamed(*[b"x" * 9999 + b"\n"] * 500)

    assert len(text) < 1_100_000
    assert text.endswith("is not shown.]\n")


def test_a_result_loses_its_secrets_and_keeps_its_identity():
    turn = TurnResult(actual_calls=[call("f", id="sécret-value")], actual_response="half \ud83d")

    result = redact_result(case("sécret-value", turns=[turn], error="sécret-value!"), REDACTOR)

    assert (result.id, result.error) == ("sécret-value", "[redacted KEY]!")
    assert result.turns[0].actual_calls[0].args == {"id": "[redacted KEY]"}
    assert "half ?" in result.model_dump_json()
