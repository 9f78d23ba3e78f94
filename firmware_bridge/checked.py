"""The checked line, `@SEQ BODY*CRC`, which docs/bridge.md specifies."""

import re
from binascii import crc_hqx

MARK = b"@"
SEQUENCE_NUMBERS = 65536
LINE = re.compile(rb"@((\d{1,5}) (.*))\*([0-9A-F]{4})", re.DOTALL)


def seal(seq: int, body: bytes) -> bytes:
    content = b"%d %s" % (seq % SEQUENCE_NUMBERS, body)
    return b"@%s*%04X\n" % (content, crc_hqx(content, 0xFFFF))


def unseal(line: bytes) -> tuple[int, bytes] | None:
    """Return a line's number and body, or None if it is damaged.

    A device's first line may follow boot noise with no line end in between, so each mark is tried.
    """
    for mark in re.finditer(MARK + rb"\d", line):
        match = LINE.fullmatch(line, mark.start())
        if match and crc_hqx(match[1], 0xFFFF) == int(match[4], 16):
            return int(match[2]), match[3]
    return None


def lines_between(last: int, seq: int) -> int:
    """Return how many numbers were skipped. A number that goes back means a restart, not a loss."""
    skipped = (seq - last - 1) % SEQUENCE_NUMBERS
    return skipped if seq > last or skipped < 256 else seq
