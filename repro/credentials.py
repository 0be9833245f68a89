"""Keeps the secrets in URLs out of everything that is shown or stored."""

import re

# The first form is a password with a bare slash, which a port followed by a path must not be taken for.
_USER = re.compile(r"(?<=://)(?:[^\s/:\[]*:(?!\d+/)[^\s@]*@)?(?:[^\s/]*@)?")
_CONDA_TOKEN = re.compile(r"(://[^\s/]+/t/)[\w-]{16,}(?=/)")
_URL_QUERY = re.compile(r"(://[^\s?]*)(\?\S+)")
_SECRET_PARAMETER = re.compile(
    r"([?&][\w.-]*(?:token|key|secret|passw(?:or)?d|sig|signature|credential|auth)=)[^\s&#'\"`)>]+",
    re.IGNORECASE,
)


def redact(text: str) -> str:
    """Remove user names, passwords and tokens from every URL in the text."""
    text = _CONDA_TOKEN.sub(r"\1***", _USER.sub("", text))
    return _URL_QUERY.sub(lambda url: url[1] + _SECRET_PARAMETER.sub(r"\1***", url[2]), text)
