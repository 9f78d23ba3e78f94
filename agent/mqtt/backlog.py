"""Tells the messages that waited in a resumed session from the broker's retained copies.

aedes leaves the retain flag on a message that it has queued. But a retained copy answers a
SUBSCRIBE, so that is put off until the queue is through. An UNSUBSCRIBE that changes nothing
shows how far the broker has got.
"""

import time

from agent.mqtt.packets import Delivery
from agent.mqtt.wire import Client

# Live traffic may never pause, and an answer may be lost. So the wait also ends after this long
# without a flag, or if so many messages come before the first.
UNFLAGGED_SECONDS, UNFLAGGED_MESSAGES = 2.0, 500


class Backlog:
    def __init__(self, client: Client, unused_filter: str) -> None:
        self._client, self._unused_filter = client, unused_filter
        self._flagged_at = time.monotonic()
        self._has_ended = self._has_flags = False
        self._heard = 0
        self._mark()

    @property
    def is_through(self) -> bool:
        return self._has_ended or time.monotonic() - self._flagged_at > UNFLAGGED_SECONDS

    def is_retained_copy(self, delivery: Delivery) -> bool:
        self._heard += 1
        self._has_flags |= delivery.retained
        self._has_ended |= not self._has_flags and self._heard >= UNFLAGGED_MESSAGES
        # The last connection was cut short, and the copies that it had asked for may follow.
        self._has_ended |= delivery.is_resent
        if not delivery.retained:
            return False
        # aedes queues nothing at QoS 0, so this is a broker that sends its copies unasked.
        self._has_ended |= not delivery.qos
        self._flagged_at = time.monotonic()
        return self._has_ended

    def hear_answer(self, packet_id: int) -> None:
        if packet_id != self._marker:
            return
        if self._heard > self._heard_at_mark:
            self._mark()
        else:
            self._has_ended = True

    def _mark(self) -> None:
        self._heard_at_mark = self._heard
        _, self._marker = self._client.unsubscribe(self._unused_filter)
