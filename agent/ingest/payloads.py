"""Bytes to a document, and paths into it."""

import json
from typing import Any

import msgpack  # type: ignore[import-untyped, unused-ignore]

from agent.ingest.rejects import Reason, Reject

# A Zigbee2MQTT device list, the largest payload seen in practice, stays well below this.
MAX_PAYLOAD_BYTES = 256 * 1024

# The first bytes of msgpack's maps and arrays. No JSON text starts with one.
MSGPACK_OPENERS = frozenset([*range(0x80, 0xA0), *range(0xDC, 0xE0)])


def decode(payload: bytes) -> Any:
    """Return the JSON or msgpack document in a payload."""
    if len(payload) > MAX_PAYLOAD_BYTES:
        raise Reject(Reason.TOO_LARGE, f"the payload is over {MAX_PAYLOAD_BYTES // 1024}KiB")
    try:
        if payload and payload[0] in MSGPACK_OPENERS:
            return msgpack.unpackb(payload, strict_map_key=False, timestamp=1)
        return json.loads(payload)
    except (ValueError, TypeError, OverflowError, RecursionError):
        raise Reject(Reason.MALFORMED, "the payload is neither JSON nor msgpack") from None


def look_up(document: Any, path: str) -> Any:
    """Return the value at a dotted path, or None. Keys may hold dots themselves, as in "pm2.5"."""
    if isinstance(document, list):
        index, dot, rest = path.partition(".")
        if not index.isdecimal() or int(index) >= len(document):
            return None
        return look_up(document[int(index)], rest) if dot else document[int(index)]
    if not isinstance(document, dict):
        return None
    if path in document:
        return document[path]
    dot_at = path.find(".")
    while dot_at >= 0:
        value = look_up(document.get(path[:dot_at]), path[dot_at + 1 :])
        if value is not None:
            return value
        dot_at = path.find(".", dot_at + 1)
    return None
