"""A lasting link to the broker: a sender that also subscribes, into a bounded inbox.

A QoS 1 message is acknowledged only once it has been processed, and the session persists, so
whatever a stopping agent has not processed stays with the broker.
"""

import math
import time

import paho.mqtt.client as mqtt
from paho.mqtt.reasoncodes import ReasonCode

from agent.config.mqtt import MqttConfig
from agent.mqtt.message import Message
from agent.mqtt.sender import Sender
from agent.mqtt.topics import without_overlaps

# When the inbox is full the socket is not read, and further messages wait at the broker.
INBOX_MESSAGES = 256
# A message may hold thousands of readings, and the watchdog waits while they are processed.
INBOX_BYTES = 64 * 1024
# An inbox that is full for less time than this is a burst, and no cause for concern.
OVERLOAD_SECONDS = 10.0
FIRST_RESUBSCRIBE_SECONDS, LAST_RESUBSCRIBE_SECONDS = 1.0, 60.0


class Link(Sender):
    def __init__(
        self, config: MqttConfig, name: str, status_topic: str, filters: list[str], stale: list[str]
    ) -> None:
        """`stale` lists filters of an earlier configuration that the session may still hold."""
        super().__init__(config, name, status_topic)
        self.inbox: list[Message] = []
        self._filters = filters = without_overlaps(filters)
        self._stale = [old for old in stale if old not in filters]
        self._inbox_bytes = 0
        self._unacknowledged: list[int] = []
        self._kept_up_at = time.monotonic()
        self._asked = filters
        self._resubscribe_at = math.inf
        self._resubscribe_seconds = FIRST_RESUBSCRIBE_SECONDS

    @property
    def subscriptions(self) -> list[str]:
        return self._filters + self._stale

    @property
    def full(self) -> bool:
        return len(self.inbox) >= INBOX_MESSAGES or self._inbox_bytes >= INBOX_BYTES

    def poll(self, timeout: float) -> None:
        """Also take what has come into the inbox."""
        super().poll(timeout)
        now = time.monotonic()
        if now >= self._resubscribe_at and (client := self._connection.client):
            self._subscribe(client, self._asked)
        if not self.full:
            self._kept_up_at = now
        elif now - self._kept_up_at > OVERLOAD_SECONDS:
            self._log.warning(
                "messages come faster than they are processed. They wait at the broker, "
                "which drops them once its queue is full."
            )

    def acknowledge(self) -> None:
        """Empty the inbox, and tell the broker that its messages are dealt with."""
        packet_ids, self._unacknowledged = self._unacknowledged, []
        self.inbox, self._inbox_bytes = [], 0
        for packet_id in packet_ids:
            if client := self._connection.client:
                client.ack(packet_id, 1)

    def _can_read(self) -> bool:
        return not self.full

    def _begin(self, client: mqtt.Client) -> None:
        client.on_subscribe, client.on_message = self._on_subscribe, self._on_message
        if self._stale:
            client.unsubscribe(self._stale)
        if self._filters:
            self._subscribe(client, self._filters)
        else:
            self._go_online()

    def _subscribe(self, client: mqtt.Client, filters: list[str]) -> None:
        self._asked, self._resubscribe_at = filters, math.inf
        client.subscribe([(topic_filter, 1) for topic_filter in filters])

    def _on_subscribe(
        self, _client: object, _data: object, _id: int, reasons: list[ReasonCode], _: object
    ) -> None:
        self._stale = []
        answers = dict(zip(self._asked, reasons, strict=False))
        if refused := [topic_filter for topic_filter, r in answers.items() if r.is_failure]:
            self._log.warning(
                f"the broker refuses the subscription to {', '.join(refused)}. "
                "Check its access rules. Still trying."
            )
            self._asked = refused
            self._resubscribe_at = time.monotonic() + self._resubscribe_seconds
            self._resubscribe_seconds = min(2 * self._resubscribe_seconds, LAST_RESUBSCRIBE_SECONDS)
            return
        at_qos_0 = any(reason.value == 0 for reason in reasons)
        caveat = ", at QoS 0 only: the broker keeps nothing for us" if at_qos_0 else ""
        self._go_online(f", reading {', '.join(self._filters)}{caveat}")

    def _on_message(self, _client: object, _data: object, message: mqtt.MQTTMessage) -> None:
        if self._closing:
            return
        payload = bytes(message.payload)
        self.inbox.append(Message(message.topic, payload, time.time(), message.retain))
        self._inbox_bytes += len(payload)
        self._heard += 1
        if message.qos:
            self._unacknowledged.append(message.mid)

    def _on_lost(self) -> None:
        super()._on_lost()
        # Packet ids mean nothing on the next connection.
        self._unacknowledged = []
