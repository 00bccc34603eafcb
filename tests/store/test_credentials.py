"""What counts as a credential, and what must not."""

import base64
import itertools
import json
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalset_lsp.core.digest import digest
from evalset_lsp.store.inputs import Inputs
from evalset_lsp.store.provenance import exportable
from evalset_lsp.store.secrets import (
    OutputStream,
    find_secrets,
    is_secret,
    lacks_a_secret,
    masked,
    project_secrets,
    unmasked,
)
from evalset_lsp.store.variables import holds_secret
from evalset_lsp.worker.adk.marks import filled
from evalset_lsp.worker.disclosing import DISCLOSURE
from evalset_lsp.worker.redaction import Redactor
from tests.support.projects import write

RANDOM = "k3J9xQ7mZp2LwV8tRb41"
UUID = "9b3f2214-81a5-4b09-9c56-ed6b00def0f2"


def redacted(value):
    return Redactor({}).value(value)


@pytest.mark.parametrize(
    "names",
    [
        "GOOGLE_API_KEY STRIPE_KEY API_KEY_2 API_KEYS SECRET_KEY_BASE OPENAIKEY X-Api-Key apikey",
        "HF_TOKEN TOKEN_GITHUB ACCESS_TOKENS accessToken user:oauth_access_token GITHUB_PAT",
        "PGPASSWORD DB_PASS MYSQL_PWD Authorization Cookie X-Signature X-Auth SENTRY_DSN",
        "SLACK_WEBHOOK_URL GOOGLE_APPLICATION_CREDENTIALS AWS_SECRET_ACCESS_KEY",
        "GH_PAT_RO PAT_GITHUB DB_PASS_RO SENTRY_DSN_STAGING CARD_PIN",
    ],
)
def test_names_of_secrets(names):
    assert [name for name in names.split() if not is_secret(name)] == []


@pytest.mark.parametrize(
    "names",
    [
        "MAX_OUTPUT_TOKENS MAX_TOKENS maxTokens TOKEN_LIMIT THINKING_TOKENS prompt_token_count",
        "next_page_token pageToken sort_key idempotency_key public_key thought_signature",
        "TOKENIZER_NAME TOKEN_URL KEY_FILE PASSWORD_MIN_LENGTH has_password token_type",
        "PWD OLDPWD SSH_AUTH_SOCK AUTHOR KEYBOARD MONKEY boarding_pass PASS_RATE passenger",
    ],
)
def test_names_of_ordinary_things(names):
    assert [name for name in names.split() if is_secret(name)] == []


@pytest.mark.parametrize(
    "value",
    [
        {"next_page_token": RANDOM, "sort_key": RANDOM, "order_id": RANDOM, "tokens": 1200},
        {
            "key": RANDOM,
            "folderKey": UUID,
            "payment_token": "tok_visa",
            "s3_key": "reports/2026/q3-final7.pdf",
        },
        {"token": "Ethereum", "tokens": ["hello", "tokenization"], "secret": "The cake is a lie."},
        {"password": "required", "api_key": "<your key>", "access_token": "${TOKEN}"},
        {"auth_token": "test-token-123", "apiKey": "YOUR_API_KEY", "password": "********"},
        {"password_reset": "completed", "reset_password": "Open the settings and follow the link."},
        {"properties": {"password": {"type": "STRING", "title": "Password", "default": None}}},
        {"password": "must be at least 8 characters", "gym_pass": "Gold member", "ski_pass": 4500},
        {"pin": "Berlin", "led_pin": 13, "pin_code": 560001, "password": {"minLength": 1024}},
        {"required": ["password", "userName"], "text": '["accessToken", "refreshToken"]'},
        {"password": {"$regex": "^[a-z0-9]{16,}$"}, "signature": "Yours, Ann"},
        {"kind": "call", "name": "get_token", "text": '{"user": "someone-else"}'},
        "Password: choose one. Key: features. We use Bearer authentication and Basic reporting.",
        'client = Client(api_key=self.api_key2(), password=os.environ["X"], token=token)',
        "postgres://postgres:postgres@localhost ssh://git@example.com https://a.example:8080/@b",
        "A risk-assessmentframeworkforlargeteams in ASIAPACIFICOPERATION, max_tokens=4096",
    ],
)
def test_ordinary_data_is_left_alone(value):
    assert redacted(value) == value


@pytest.mark.parametrize(
    "text",
    [
        f"AIza{RANDOM}{RANDOM[:15]}",
        f'"one\\nsk-{RANDOM}"',
        f"eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.{RANDOM}",
        f"-----BEGIN RSA PRIVATE KEY-----\n{RANDOM * 3}\n{RANDOM}…",
        f"https://hooks.slack.com/services/T01/B01/{RANDOM}",
        f"https://{RANDOM}@git.example/a.git",
        f"mysql://shop:p@{RANDOM}@db/shop",
        f"Server=db;Password={RANDOM};",
        f"{{'X-Api-Key': '{RANDOM}'}}",
        f"[(b'x-api-key', b'{RANDOM}')]",
        json.dumps(json.dumps([["Authorization", f"Token {RANDOM}"]])),
        f'{{"cookie": "theme=dark; sid={RANDOM}"}}',
        f'{{"a": 1, "password": "{RANDOM}…',
        f"Your **password:** `{RANDOM}`",
    ],
)
def test_a_credential_in_text_is_found_and_only_once(text):
    once = redacted(text)
    assert RANDOM[:8] not in once
    assert redacted(once) == once


@pytest.mark.parametrize(
    "holder",
    [
        {"state": {"user:accessToken": RANDOM}},
        {"credentials": {"github": [RANDOM]}},
        {"kind": "state", "name": "access_token", "value": RANDOM},
        {"kind": "state", "name": "access_token", "text": json.dumps(RANDOM)},
        {"kind": "state", "name": "auth", "text": json.dumps({"github": RANDOM})},
        {"kind": "result", "name": "log_in", "text": json.dumps({"token": RANDOM})},
        {"headers": [{"name": "Authorization", "value": f"Token {RANDOM}"}]},
        {"headers": [("Accept", "text/html"), ("X-Api-Key", RANDOM)]},
        "Basic " + base64.b64encode(f"ann:{RANDOM}".encode()).decode(),
    ],
)
def test_a_value_under_a_secrets_name_is_hidden_in_text_before_and_after(holder):
    redactor = Redactor({})
    assert RANDOM not in json.dumps(redactor.value([f"I got {RANDOM}.", holder]))
    assert RANDOM not in redactor.text(f"Still {RANDOM}.")


def test_a_short_password_is_hidden_only_under_its_name_and_apart_from_another():
    value = [{"password": "admin"}, {"password": "guest"}, "The admin is in."]
    hidden = [{"password": "[redacted password]"}, {"password": "[redacted password~2]"}]
    assert redacted(value) == [*hidden, "The admin is in."]


@pytest.mark.parametrize(
    ("name", "secret"),
    [("password", "correct horse battery staple"), ("password", 80417755), ("card_pin", 4821)],
)
def test_a_passphrase_or_a_number_is_hidden_and_comes_back_from_the_set(name, secret):
    said = [{name: secret}, json.dumps({name: secret})]
    assert not any(str(secret) in json.dumps(redacted(each)) for each in said)
    secrets = Redactor({})
    secrets.learn({name: secret}, lasting=True)
    assert unmasked(masked(said, secrets), secrets) == said


def test_a_replay_takes_the_pin_that_a_tool_gives_today():
    stored = masked({"request": {"pin": 4821}, "responses": [{"pin": 4821}]}, Redactor({}))
    today = {"request": {"pin": 7305}, "responses": [{"pin": 7305}]}
    assert filled(stored, today["request"]) == today


@pytest.mark.parametrize("name", ["account_key", "session_key", "password"])
def test_an_ordinary_word_in_data_is_hidden_only_under_its_name(name):
    reply = "Our customer service opens at 9."
    assert redacted([{name: "customer"}, reply]) == [{name: f"[redacted {name}]"}, reply]


def test_a_word_from_a_variable_is_hidden_everywhere_but_inside_another():
    variables = {"DB_PASSWORD": "test", "db": "mysql://shop:sunshine@db", "SIM_PIN": "4821"}
    secrets = find_secrets((), variables.items())
    assert secrets.text("latest tests 948210") == "latest tests 948210"
    for text in ("a test.", "a\\ntest", "shop%3Atest%40db", "是test的", "sunshine", "x4821"):
        assert "[redacted " in secrets.text(text)


def test_a_mark_holds_four_digits_and_an_earlier_releases_still_opens():
    secrets, whole = Redactor({"hunter22": "PGPASSWORD"}), digest(["PGPASSWORD", "hunter22"])
    assert masked("hunter22", secrets) == f"[redacted PGPASSWORD#{whole[:4]}]"
    assert unmasked(f"[redacted PGPASSWORD#{whole[:8]}]", secrets) == "hunter22"


def test_secrets_with_the_same_digest_are_never_taken_for_each_other():
    seen = {}
    for second in (f"hunter-{number:04}" for number in itertools.count()):
        if (first := seen.setdefault(digest(["KEY", second])[:4], second)) != second:
            break
    both = Redactor({first: "KEY", second: "KEY~2"})
    assert unmasked(masked([first, second], both), both) == [first, second]
    for stored, known in [
        (masked(first, both), Redactor({second: "KEY"})),
        (masked(first, Redactor({first: "KEY"})), both),
    ]:
        assert unmasked(stored, known) == stored


def test_what_is_left_of_a_shortened_secret_is_hidden():
    redactor = Redactor({RANDOM * 2: "KEY"})
    assert redactor.text(f"input_value='{RANDOM[:11]}...{RANDOM[-9:]}' and so on…") == (
        "input_value='[redacted KEY]...[redacted KEY]' and so on…"
    )


@given(st.text("aZ9+/= &\"'é\\%", min_size=3, max_size=8), st.text("ab ", max_size=4))
def test_each_spelling_of_a_variable_is_hidden_and_comes_back_as_it_was(middle, lead):
    secret = f"k3J9x{middle}Q7mZp"
    secrets = find_secrets((), [("SHOP_KEY", secret)])
    encoded = base64.b64encode(f"{lead}{secret}{lead}".encode()).decode()
    said = [secret, quote(secret, safe=""), json.dumps(secret), encoded]

    stored = masked(said, secrets)

    assert all("[redacted SHOP_KEY#" in each and "k3J9" not in each for each in stored)
    assert not lacks_a_secret(stored)
    assert unmasked(stored, find_secrets((), [("SHOP_KEY", secret)])) == said


def test_a_secret_that_a_run_met_leaves_nothing_to_test_a_guess_against():
    stored = [masked({"password": each}, Redactor({})) for each in ("hunter22", "swordfish")]
    assert stored[0] == stored[1]
    assert lacks_a_secret(stored)


def test_other_env_files_keep_their_plain_settings_in_view(tmp_path):
    files = {"config/prod.env": f"TEAM=technical\nLINK={RANDOM}", ".env.example": "A_KEY=sk-yours"}
    secrets = project_secrets(write(tmp_path, files), tmp_path / "app")
    assert secrets.text(f"technical {RANDOM} sk-yours") == "technical [redacted LINK] sk-yours"


@given(st.integers(0, 90))
def test_what_a_process_discloses_is_hidden_and_not_shown_itself(cut):
    data = f"a{DISCLOSURE}{json.dumps(['token', RANDOM, 0])}\nb {RANDOM}\n{DISCLOSURE}[".encode()
    emitted = []
    stream = OutputStream(Redactor({}), emitted.append)
    stream.feed(data[:cut])
    stream.feed(data[cut:])
    stream.flush()
    assert "".join(emitted) == "ab [redacted token]\n"


def test_no_digest_of_a_variable_with_a_password_is_exported():
    assert holds_secret("DATABASE_URL", "postgres://shop:hunter22@db/shop")
    assert not holds_secret("MAX_OUTPUT_TOKENS", "2048")
    inputs = Inputs(secret_variables={"DATABASE_URL": "1"}, variables={"MAX_OUTPUT_TOKENS": "2"})
    assert exportable(inputs) == {"the variable MAX_OUTPUT_TOKENS": "2"}
