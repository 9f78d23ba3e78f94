"""A bounded memory of recent messages, to notice one that comes twice."""

from collections import deque
from hashlib import blake2b

# Far more than the 20 messages that a broker has in flight and may deliver again.
REMEMBERED = 1024
DIGEST_BYTES = 8


class RecentMessages:
    def __init__(self, state: bytes = b"") -> None:
        starts = range(0, len(state), DIGEST_BYTES)
        self._order = deque(state[start : start + DIGEST_BYTES] for start in starts)
        self._digests = set(self._order)

    def add(self, topic: str, payload: bytes) -> bool:
        """Remember a message, and return whether it is new."""
        digest = blake2b(topic.encode() + b"\0" + payload, digest_size=DIGEST_BYTES).digest()
        if digest in self._digests:
            return False
        self._order.append(digest)
        self._digests.add(digest)
        if len(self._order) > REMEMBERED:
            self._digests.discard(self._order.popleft())
        return True

    def state(self) -> bytes:
        return b"".join(self._order)
