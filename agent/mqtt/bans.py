"""The like of what has ended the connection, so that the next state or prediction does not."""

import math
import time
from collections import Counter

from agent.mqtt.message import Outgoing

# Then the broker is tried again, as its rules may have been mended.
BAN_SECONDS = 600.0
# So many in a row show a rule for all of a kind, whose devices may be thousands.
TOPICS_TO_BAN_A_KIND = 10


class Bans:
    def __init__(self) -> None:
        # The cause may be the topic or the size, so only what is no smaller is banned.
        self._least_sizes: dict[str, int] = {}
        self._in_a_row: Counter[str] = Counter()
        self._ends_at = -math.inf

    def add(self, message: Outgoing) -> None:
        self._expire()
        self._ends_at = time.monotonic() + BAN_SECONDS
        self._in_a_row[message.kind] += 1
        self._least_sizes[message.topic] = message.size
        if self._in_a_row[message.kind] >= TOPICS_TO_BAN_A_KIND:
            self._least_sizes[message.kind] = message.size

    def note_accepted(self, message: Outgoing) -> None:
        if self._in_a_row:
            del self._in_a_row[message.kind]

    def has_precedent(self, message: Outgoing) -> bool:
        self._expire()
        return message.kind in self._in_a_row

    def __contains__(self, message: Outgoing) -> bool:
        if not self._least_sizes:
            return False
        self._expire()
        sizes = (self._least_sizes.get(key, math.inf) for key in (message.topic, message.kind))
        return message.size >= min(sizes)

    def _expire(self) -> None:
        if time.monotonic() >= self._ends_at:
            self._least_sizes.clear()
            self._in_a_row.clear()
