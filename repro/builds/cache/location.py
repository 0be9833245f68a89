"""Where the cache is."""

import os
from pathlib import Path

from repro.errors import UsageError


def cache_root() -> Path:
    if chosen := os.environ.get("REPRO_CACHE_DIR"):
        return Path(chosen).expanduser().resolve()
    import platformdirs

    try:
        return platformdirs.user_cache_path("torch-repro").resolve()
    except RuntimeError:
        raise UsageError("this user has no home folder for the cache; set REPRO_CACHE_DIR") from None
