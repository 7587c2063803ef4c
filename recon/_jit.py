"""The one way in which this package compiles and caches a kernel."""

import hashlib
import os
from collections.abc import Callable
from functools import cache
from pathlib import Path
from threading import Lock
from typing import Any

import numba
import platformdirs

# Threads may import modules with kernels at the same time, and numba's settings are global.
_decorating = Lock()


@cache
def _cache_folder() -> str:
    """Name a folder by all sources: numba misses a callee or constant changed in another file."""
    sources = (path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
    digest = hashlib.sha256(b"".join(sources)).hexdigest()
    root = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("spect-sweep")
    return str(Path(root, digest[:16]))


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first use, without bounds checks: only a checking wrapper may call the result."""
    # numba reads its cache folder while it decorates, so other packages keep theirs.
    config: Any = numba.config
    with _decorating:
        others, config.CACHE_DIR = config.CACHE_DIR, _cache_folder()
        try:
            return numba.njit(nogil=True, fastmath=True, error_model="numpy", cache=True)(function)
        finally:
            config.CACHE_DIR = others
