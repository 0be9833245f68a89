import json

import pytest

from repro.credentials import Secrets

LONG = "sk-0123456789abcdefghijklmnopqrstuvwxyz"


@pytest.mark.parametrize(
    "name",
    [
        "WANDB_API_KEY",
        "HF_TOKEN",
        "AWS_SECRET_ACCESS_KEY",
        "PGPASSWORD",
        "MYSQL_PWD",
        "GH_PAT",
        "apiKey",
        "TOKEN_2",
        "HF_TOKEN_PROD",
        "OPENAI_API_KEYS",
    ],
)
def test_a_secret_looking_variable_is_masked(name):
    assert Secrets(variables={name: "made-up-1"}).mask("it is made-up-1.") == "it is ***."


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("TOKENIZERS_PARALLELISM", "anything"),
        ("MAX_TOKENS", "unbounded"),
        ("PWD", "somewhere"),
        ("KEYBOARD", "german"),
        ("PYTORCH_PASSES", "fusion"),
        ("USE_AUTH_TOKEN", "true"),
        ("PAD_TOKEN_ID", "50256"),
        ("GOOGLE_APPLICATION_CREDENTIALS", __file__),
        ("HF_TOKEN", ""),
        ("LOGIN_TOKEN_URL", "https://host/login"),
    ],
)
def test_an_ordinary_variable_is_not(name, value):
    assert Secrets(variables={name: value}).mask(f"it is {value}") == f"it is {value}"


@pytest.mark.parametrize(
    "words",
    [
        ["--hf-token", "hf_x"],
        ["--hf-token=hf_x"],
        ["+hub.token=hf_x"],
        ["env", "HF_TOKEN=hf_x"],
        ["sh", "-c", "python a.py --lr 1 --api-key 'hf_x' && true"],
        ["--db", "postgres://me:hf_x@db/x"],
        ["--url", "https://host/x?token=hf_x"],
        ["--config", '{"lr": 1, "api_key": "hf_x"}'],
        ["-H", "Authorization: Bearer hf_x"],
    ],
)
def test_a_secret_looking_argument_is_masked_as_a_whole_word(words):
    assert Secrets(words, {}).mask("hf_x, 'hf_x' and hf_xet") == "***, '***' and hf_xet"


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("postgres://me:pw@db/x", "postgres://me:***@db/x"),
        ("'redis://:p@ss@cache:6379'", "'redis://:***@cache:6379'"),
        ("postgres://me:$ecret99@db", "postgres://me:***@db"),
        ("https://me:a/b@host", "https://me:***@host"),
        ("https://ghp_0123456789abcdef@host/a", "https://***@host/a"),
        ("https://host/a?x=1&token=abc", "https://host/a?x=1&token=***"),
        ("ssh://git@host/a", None),
        ("https://host:8080/a@b", None),
        ('{"to":"tcp://host:29500","by":"a@b.org"}', None),
        ('f"postgres://{user}:{password}@db"', None),
    ],
)
def test_a_password_in_any_url_is_masked(text, masked):
    assert Secrets(variables={}).mask(text) == (masked or text)


@pytest.mark.parametrize("text", [LONG, f"{LONG[:14]}", f"{LONG[-14:]}", LONG + LONG[:12]])
def test_a_secret_that_was_cut_short_is_masked(text):
    assert set(Secrets(variables={"API_KEY": LONG}).mask(text)) == {"*"}


@pytest.mark.parametrize("spell", [repr, json.dumps, lambda text: text.splitlines()[1]])
def test_a_secret_is_masked_however_it_is_quoted(spell):
    value = 'a\\b"\u00e9-first-of-its-lines\nsecond-of-its-lines\nthird-of-its-lines'
    assert Secrets(variables={"PRIVATE_KEY": value}).mask(spell(value)).strip("'\"") == "***"


@pytest.mark.parametrize(
    "words",
    [
        ["--sort-key", "loss"],
        ["--pad_token", "<pad>"],
        ["--no-auth", "a.yaml"],
        ["-c", "sorted(x, key=lambda k: k)"],
    ],
)
def test_an_ordinary_argument_is_not_masked(words):
    assert Secrets(words, {}).mask(" ".join(words)) == " ".join(words)
