"""Keeps secrets out of everything that is shown or stored."""

import json
import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from urllib.parse import quote, unquote

MASK = "***"

# Matches a URL's `user:password@`. The first group allows a slash in the password, but not `host:port/path`.
_USER = re.compile(r"(?<=://)(?:[^\s/:\[]*:(?!\d+/)[^\s@]*@)?(?:[^\s/]*@)?")
_CONDA_TOKEN = re.compile(r"(://[^\s/]+/t/)[\w-]{16,}(?=/)")
_URL_QUERY = re.compile(r"(://[^\s?]{0,2000})(\?\S+)")
_SECRET_PARAMETER = re.compile(
    r"([?&][\w.-]*(?:token|key|secret|passw(?:or)?d|sig|signature|credential|auth)=)[^\s&#'\"`)>]+",
    re.IGNORECASE,
)
# Matches a URL's password, or a token given as the user name. Placeholders like `$PASSWORD` are skipped.
_URL_SECRET = re.compile(
    r"""://(?:[^\s/:@\[]{0,200}:(?!\d+[/"']|\$?\{|\$[A-Z_]+@)([^\s"]{1,500}?)@|([\w.~%-]{16,500}):?@)"""
    r"""(?![^\s/"']{0,500}@)"""
)
_SURELY_SECRET = re.compile(
    r"secret|passw(or)?d|passphrase|credential|(api|access|private|auth)[\W_]?(key|token)"
    r"|(^|[\W_])(pass|pat|auth|authorization|cookie|webhook|webhook_url)$|[\W_]pwd$",
    re.IGNORECASE,
)
# These names may be secrets, but training scripts use them too, as in `--sort-key loss`, `--pad_token <pad>`.
_MAYBE_SECRET = re.compile(r"(token|(^|[\W_])key)([\W_]?(\d+|id))?$|[\W_]token[\W_]", re.IGNORECASE)
_PLAIN_WORD = re.compile(r"[a-z]{1,10}|[<\[][\w|/]+[>\]]")
# `--name value`, `name=value` and `"name": "value"`, within one word such as the script of `sh -c`.
_SETTING = re.compile(
    r"""(?<![\w.-])(?:(--?[\w.-]+)\s+(?!-)|([\w.-]+)(?:=|["']?: *(?:Bearer |Basic )?))"""
    r"""(?=("[^"]*"|'[^']*'|\S+))"""
)
_NOT_A_SECRET = re.compile(
    r"(?i:true|false|yes|no|on|off|none|null|auto)|-?\d{0,5}|\d+\.[\d.]+|\$\{?[A-Z_]+\}?|Bearer|Basic"
)
# Below this length a secret could be part of any word, so only a whole word is masked.
_SHORT = 8
# Output may be truncated, so a long secret is also recognised by this many characters at either end.
_END_CHARACTERS = 10


def redact(text: str) -> str:
    """Remove user names, passwords and tokens from every URL in the text."""
    return _without_url_tokens(_USER.sub("", text))


def safe_to_print(message: str) -> str:
    """Returns the message without URLs' logins, and with secret arguments and variables masked."""
    return Secrets(sys.argv).mask(redact(message))


class Secrets:
    """Masks the values of secret-looking variables and arguments, and the passwords in their URLs."""

    def __init__(self, words: Sequence[str] = (), variables: Mapping[str, str] = os.environ) -> None:
        values = {value for name, value in variables.items() if _is_secret(name, value)}
        values |= {
            value for name, value in _settings_in(words) if _is_secret(name, value, may_be_a_word=True)
        }
        for text in (*words, *variables.values()):
            found = [url[1] or url[2] for url in _URL_SECRET.finditer(text)]
            found += [one[0].partition("=")[2] for one in _SECRET_PARAMETER.finditer(text) if "://" in text]
            # A secret of under four characters is masked only inside its URL.
            values |= {one for secret in found for one in (secret, unquote(secret)) if len(one) >= 4}
        self._spellings = {spelling for value in values for spelling in _spellings_of(value)}

    def mask(self, text: str) -> str:
        spans = [url.span(url.lastindex or 0) for url in _URL_SECRET.finditer(text if "@" in text else "")]
        spans += [span for secret in self._spellings for span in _spans_of(secret, text)]
        parts, done = [], 0
        for start, end in sorted(spans):
            if start >= done:
                parts += [text[done:start], MASK]
            done = max(done, end)
        return _without_url_tokens("".join(parts) + text[done:])


def _without_url_tokens(text: str) -> str:
    text = _CONDA_TOKEN.sub(rf"\1{MASK}", text)
    if not _SECRET_PARAMETER.search(text):
        return text
    return _URL_QUERY.sub(lambda url: url[1] + _SECRET_PARAMETER.sub(rf"\1{MASK}", url[2]), text)


def _settings_in(words: Sequence[str]) -> Iterator[tuple[str, str]]:
    for word, following in zip(words, [*words[1:], "--"], strict=False):
        if whole := re.fullmatch(r"([\w.+-]+)=(.*)", word, re.DOTALL):
            yield whole[1], whole[2]
        elif re.fullmatch(r"--?[\w.-]+", word) and not following.startswith("--"):
            yield word, following
        for setting in _SETTING.finditer(word):
            yield setting[1] or setting[2], setting[3].strip("\"'")


def _is_secret(name: str, value: str, *, may_be_a_word: bool = False) -> bool:
    """Returns whether a variable or argument with this name and value looks like a secret.

    `true`, `42`, `$TOKEN` and a path in an existing folder are never secrets. With `may_be_a_word`, a plain
    word is not one either if the name only might mean a secret, as in `--sort-key loss`.
    """
    if not _SURELY_SECRET.search(name) and (
        not _MAYBE_SECRET.search(name) or "://" in value or (may_be_a_word and _PLAIN_WORD.fullmatch(value))
    ):
        return False
    is_path = os.path.dirname(value) not in ("", "/") and os.path.isdir(
        os.path.expanduser(os.path.dirname(value))
    )
    return not (is_path or name.startswith("--no-") or _NOT_A_SECRET.fullmatch(value.strip()))


def _spellings_of(value: str) -> set[str]:
    """Returns the ways in which a secret may be spelt in output.

    Those are the plain value, its Python, JSON, URL and shell quotings, and each of its long lines.
    """
    quoted = (repr(value)[1:-1], json.dumps(value)[1:-1], value.replace("'", "'\"'\"'"))
    lines = (line.strip() for line in value.splitlines() if len(line.strip()) >= 2 * _SHORT)
    return {value.strip(), *quoted, quote(os.fsencode(value), safe=""), *lines}


def _spans_of(secret: str, text: str) -> Iterator[tuple[int, int]]:
    if secret[:_END_CHARACTERS] not in text and secret[-_END_CHARACTERS:] not in text:
        return
    # URLs share their first characters, so a secret that holds one must match whole, as must a short one.
    if len(secret) < 2 * _SHORT or "://" in secret:
        pattern = re.escape(secret)
        if len(secret) < _SHORT:
            pattern = rf"(?<![A-Za-z0-9]){pattern}(?![A-Za-z0-9])"
        yield from (found.span() for found in re.finditer(pattern, text))
        return
    for found in re.finditer(re.escape(secret[:_END_CHARACTERS]), text):
        rest = text[found.start() : found.start() + len(secret)]
        yield found.start(), found.start() + _shared_length(secret, rest)
    for found in re.finditer(re.escape(secret[-_END_CHARACTERS:]), text):
        rest = text[max(0, found.end() - len(secret)) : found.end()]
        yield found.end() - _shared_length(secret[::-1], rest[::-1]), found.end()


def _shared_length(one: str, other: str) -> int:
    return len(os.path.commonprefix([one, other]))  # noqa: RUF071
