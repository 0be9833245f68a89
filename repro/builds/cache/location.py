"""Where the cache is."""

import os
from pathlib import Path


def cache_root() -> Path:
    if chosen := os.environ.get("REPRO_CACHE_DIR"):
        return Path(chosen).expanduser().resolve()
    import platformdirs

    return platformdirs.user_cache_path("torch-repro").resolve()
