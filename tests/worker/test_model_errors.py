"""The errors of clients that the stand-in does not serve, by the attributes that they carry."""

import pytest

from evalset_lsp.formats.adk.running.advice import after_error, after_skip
from evalset_lsp.worker.model_errors import Asked, failure_of

JUDGE = Asked("judge", "m", "`judge_model`")


def raised(text, name="ClientError", **attributes):
    return type(name, (Exception,), attributes)(text)


@pytest.mark.parametrize(
    ("error", "start", "is_final"),
    [
        (raised("Limit on tokens per day (TPD)", status_code=429), "The model's daily", True),
        (raised("free-models-per-day", status_code=429), "The model's daily", True),
        (raised("'code': 'insufficient_quota'", status_code=429), "The account has no", True),
        (raised("You exceeded your current quota", code=429), "The model's rate limit", False),
        (raised("API key not valid.", code=400), "The key was refused (400)", True),
        (raised("{'message': 'Overloaded'}", code=503), "The server failed (503)", False),
        (raised("Too long, per day", code=400), "The request was refused (400)", False),
        (raised("Not found.", "DefaultCredentialsError"), "There is no Google Cloud login", True),
        (raised("No route to host", "ConnectError"), "There is no connection", False),
    ],
)
def test_the_cause_comes_first(error, start, is_final):
    failure = failure_of(error)
    text = failure.text(JUDGE)
    assert (text[: len(start)], failure.is_final, "{" in text) == (start, is_final, False)


@pytest.mark.parametrize(
    ("provider", "way_out"),
    [("groq", "GROQ_API_KEY"), ("ollama_chat", "OLLAMA_API_KEY"), ("vertex_ai", "gcloud")],
)
def test_a_refused_key_is_its_providers_and_is_not_quoted(provider, way_out):
    error = raised("Incorrect key sk-abc***xyz", status_code=401, llm_provider=provider)
    text = failure_of(error).text(JUDGE)
    assert (way_out in text, "sk-abc" in text) == (True, False)


def test_a_bug_in_a_models_class_is_no_refusal():
    assert failure_of(KeyError("choices")) is None
    assert failure_of(raised("It exited.", code=1)) is None


def test_advice_names_the_key_or_the_setting_that_the_error_is_about():
    assert "TAVILY_API_KEY" in after_error("ValueError: No API key. Set TAVILY_API_KEY.")
    assert "GOOGLE" not in after_error("ValueError: The weather API key is missing.")
    assert "`judge_model`" in after_skip("ValueError: Model gpt5 not found.")
