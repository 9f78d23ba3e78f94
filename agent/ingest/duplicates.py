"""A bounded memory of recent messages, to notice one that comes twice."""

from collections import OrderedDict
from collections.abc import Iterable
from hashlib import blake2b

# Far more than the 20 messages that a broker has in flight and may deliver again.
REMEMBERED = 1024
DIGEST_BYTES = 8


class RecentMessages:
    def __init__(self, state: Iterable[tuple[bytes, float]] = ()) -> None:
        self._arrivals = OrderedDict(state)

    def add(self, topic: str, payload: bytes, arrival: float, within: float) -> bool:
        """Remember a message and return True, unless it also came within so many seconds."""
        spelled = topic.encode(errors="replace") + b"\0" + payload
        digest = blake2b(spelled, digest_size=DIGEST_BYTES).digest()
        # A log may have no arrival times. They are NaN then, and nothing is known to lie apart.
        if digest in self._arrivals and not abs(arrival - self._arrivals[digest]) > within:
            return False
        self._arrivals[digest] = arrival
        self._arrivals.move_to_end(digest)
        if len(self._arrivals) > REMEMBERED:
            self._arrivals.popitem(last=False)
        return True

    def state(self) -> list[tuple[bytes, float]]:
        return list(self._arrivals.items())
