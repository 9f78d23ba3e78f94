"""What is slow to fetch or to measure is kept from one run to the next."""

import hashlib
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.datasets import Array

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ecd-agent"


def cached(key: Iterable[str | Array], measure: Callable[[], dict[str, Any]]) -> dict[str, Array]:
    """Return what was measured under this key, now or in an earlier run."""
    parts = (part.encode() if isinstance(part, str) else part.tobytes() for part in key)
    path = CACHE / f"{hashlib.sha256(b''.join(parts)).hexdigest()[:24]}.npz"
    if not path.exists():
        result = measure()
        CACHE.mkdir(parents=True, exist_ok=True)
        np.savez_compressed(partial := path.with_suffix(".partial.npz"), **result)
        partial.replace(path)
    with np.load(path) as stored:
        return dict(stored)
