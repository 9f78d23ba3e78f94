"""Memory sizes as people write them."""

import math
import re

from agent.errors import InputError

UNITS = {"b": 1, "kb": 10**3, "mb": 10**6, "gb": 10**9, "kib": 2**10, "mib": 2**20, "gib": 2**30}

DEFAULT_MEMORY = "16MiB"
DEFAULT_MAX_DEVICES = 64


def parse_size(size: int | str) -> int:
    """Return the bytes in a size such as "16MiB". A bare number counts bytes."""
    match = re.fullmatch(r"(\d{1,15}(?:\.\d+)?) *([kmg]i?b|b)?", str(size).strip().lower())
    if match is None:
        raise InputError(f'"{size}" is not a size. Write it like "16MiB" or "500kB".')
    return int(float(match[1]) * UNITS[match[2] or "b"])


def format_size(count: int) -> str:
    """Round up, so that a size quoted as needed is enough when it is typed back in."""
    if count >= 2**20:
        return f"{math.ceil(count * 10 / 2**20) / 10:.10g}MiB"
    return f"{math.ceil(count / 2**10)}KiB" if count >= 2**10 else f"{count}B"
