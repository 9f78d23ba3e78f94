"""The connection to the broker. It has no thread: `poll` does all its work.

A QoS 1 message is acknowledged only once it has been processed, and the session persists, so
whatever a stopping agent has not processed stays with the broker.
"""

import logging
import select
import socket
import time
from collections import deque
from dataclasses import dataclass
from typing import Any

import paho.mqtt.client as mqtt
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from agent.config import MqttConfig
from agent.ingest.payloads import MAX_PAYLOAD_BYTES
from agent.ingest.reader import Message

log = logging.getLogger(__name__)

# When the inbox is full the socket is not read, and further messages wait at the broker.
INBOX_MESSAGES = 256
INBOX_BYTES = 4 * MAX_PAYLOAD_BYTES
# With more than this in the outbox, the broker is given time to catch up.
CONGESTED_ABOVE = 200
# Mosquitto 2.0.11 sends a whole backlog at once, and its receipts for our messages come behind
# it. The outbox bridges that wait.
OUTBOX_MESSAGES = 50_000
IN_FLIGHT = 20
# Reached only if a broker goes on sending and never confirms.
MAX_UNCONFIRMED = 5000

KEEPALIVE_SECONDS = 30
FIRST_RETRY_SECONDS, LAST_RETRY_SECONDS = 1.0, 30.0
# Well within the 90 seconds that systemd allows, of which the checkpoint needs some.
GOODBYE_SECONDS, GOODBYE_SILENCE_SECONDS = 30.0, 3.0
SESSION_NEVER_EXPIRES = 0xFFFFFFFF


@dataclass(frozen=True, slots=True)
class Outgoing:
    topic: str
    payload: str
    qos: int = 0
    retain: bool = False


class Link:
    def __init__(
        self, config: MqttConfig, name: str, status_topic: str, filters: list[str], stale: list[str]
    ) -> None:
        """`stale` lists filters of an earlier configuration that the session may still hold."""
        self.online = False
        self.connections = 0
        self.inbox: list[Message] = []
        self.unconfirmed: dict[int, Outgoing] = {}
        self._config = config
        self._name = name
        self._address = f"{config.host}:{config.port}"
        self._status_topic = status_topic
        self._filters = filters
        self._stale = [old for old in stale if old not in filters]
        self._inbox_bytes = 0
        self._outbox: deque[Outgoing] = deque()
        self._unacknowledged: list[int] = []
        self._last_attempt = self._next_attempt = time.monotonic()
        self._retry_seconds = FIRST_RETRY_SECONDS
        self._last_complaint = ""
        self._closing = False
        self._client = self._new_client()

    @property
    def subscriptions(self) -> list[str]:
        return self._filters + self._stale

    @property
    def full(self) -> bool:
        return len(self.inbox) >= INBOX_MESSAGES or self._inbox_bytes >= INBOX_BYTES

    @property
    def congested(self) -> bool:
        return self._client.want_write() or len(self._outbox) > CONGESTED_ABOVE

    def poll(self, timeout: float) -> None:
        """Connect if need be, wait up to `timeout` for traffic, and take in what has come."""
        if self._client.socket() is None:
            if time.monotonic() < self._next_attempt:
                time.sleep(timeout)
                return
            self._connect()
        for _ in range(2 * INBOX_MESSAGES):
            if self.full or not self._exchange(timeout):
                break
            timeout = 0
        self._client.loop_misc()

    def acknowledge(self) -> None:
        """Empty the inbox, and tell the broker that its messages are dealt with."""
        packet_ids, self._unacknowledged = self._unacknowledged, []
        self.inbox, self._inbox_bytes = [], 0
        for packet_id in packet_ids:
            if self._client.is_connected():
                self._client.ack(packet_id, 1)

    def publish(self, message: Outgoing) -> bool:
        """Return False if the message is dropped. At QoS 1 it outlasts a lost connection."""
        sent = self._client.publish(message.topic, message.payload, message.qos, message.retain)
        if message.qos == 0:
            return sent.rc == MQTTErrorCode.MQTT_ERR_SUCCESS
        if sent.rc == MQTTErrorCode.MQTT_ERR_QUEUE_SIZE:
            return False
        self.unconfirmed[sent.mid] = message
        return True

    def enqueue(self, message: Outgoing) -> bool:
        """Publish when the broker has room, so that bulk never holds up what `publish` sends.

        Return False if the message is dropped.
        """
        if len(self._outbox) >= OUTBOX_MESSAGES:
            return False
        self._outbox.append(message)
        self._send_from_outbox()
        return True

    def close(self) -> None:
        """Go offline. The broker's receipt for that shows that it has every acknowledgement."""
        self._closing = True
        self._outbox.append(Outgoing(self._status_topic, "offline", qos=1, retain=True))
        began = last_heard = time.monotonic()
        while self._client.is_connected():
            if not self._outbox and not self.unconfirmed:
                self._client.disconnect()
                return
            now = time.monotonic()
            if now - last_heard > GOODBYE_SILENCE_SECONDS or now - began > GOODBYE_SECONDS:
                # The connection just ends, and the last will says "offline".
                return
            if self._exchange(0.1):
                last_heard = now

    def _new_client(self) -> mqtt.Client:
        version_5 = self._config.protocol == "5"
        client = mqtt.Client(
            CallbackAPIVersion.VERSION2,
            client_id=self._name,
            protocol=mqtt.MQTTv5 if version_5 else mqtt.MQTTv311,
            clean_session=None if version_5 else False,
            manual_ack=True,
        )
        client.max_inflight_messages_set(IN_FLIGHT)
        client.max_queued_messages_set(MAX_UNCONFIRMED)
        client.will_set(self._status_topic, "offline", qos=1, retain=True)
        client.on_socket_open = self._on_socket_open
        client.on_connect = self._on_connect
        client.on_subscribe = self._on_subscribe
        client.on_message = self._on_message
        client.on_publish = self._on_publish
        client.on_disconnect = self._on_disconnect
        return client

    def _connect(self) -> None:
        self._last_attempt = time.monotonic()
        options: dict[str, Any] = {}
        if self._config.protocol == "5":
            properties = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
            properties.SessionExpiryInterval = SESSION_NEVER_EXPIRES
            options = {"clean_start": False, "properties": properties}
        try:
            self._client.connect(self._config.host, self._config.port, KEEPALIVE_SECONDS, **options)
        except (OSError, UnicodeError) as error:
            self._complain(f"cannot reach the broker at {self._address}: {error}. Still trying.")
            self._back_off()

    def _exchange(self, timeout: float) -> bool:
        """Move packets both ways, and return whether any came."""
        self._send_from_outbox()
        connection = self._client.socket()
        if connection is None:
            return False
        to_write = [connection] if self._client.want_write() else []
        readable, writable, _ = select.select([connection], to_write, [], timeout)
        if writable:
            self._client.loop_write()
        if readable:
            self._client.loop_read()
        return bool(readable)

    def _send_from_outbox(self) -> None:
        while self._outbox and self._client.is_connected() and not self._client.want_write():
            if self._outbox[0].qos and len(self.unconfirmed) >= IN_FLIGHT:
                break
            self.publish(self._outbox.popleft())

    def _back_off(self) -> None:
        self._next_attempt = time.monotonic() + self._retry_seconds
        self._retry_seconds = min(2 * self._retry_seconds, LAST_RETRY_SECONDS)

    def _complain(self, complaint: str) -> None:
        if complaint != self._last_complaint:
            log.warning(complaint)
        self._last_complaint = complaint

    def _on_socket_open(self, _client: object, _data: object, connection: Any) -> None:
        # Without this, the second of two messages in a row waits 40 ms.
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def _on_connect(
        self, client: mqtt.Client, _data: object, _flags: object, reason: ReasonCode, _: object
    ) -> None:
        if reason.is_failure:
            self._complain(f"the broker at {self._address} refuses us: {reason}. Still trying.")
            return
        if self._stale:
            client.unsubscribe(self._stale)
        client.subscribe([(topic_filter, 1) for topic_filter in self._filters])

    def _on_subscribe(
        self, _client: object, _data: object, _id: int, reasons: list[ReasonCode], _: object
    ) -> None:
        self._stale = []
        for topic_filter, reason in zip(self._filters, reasons, strict=False):
            if reason.is_failure:
                self._complain(f'the broker refuses to let us read "{topic_filter}": {reason}.')
                return
        if not self._closing:
            self.online = True
            self.connections += 1
            self._last_complaint = ""
            self.publish(Outgoing(self._status_topic, "online", qos=1, retain=True))
            log.info("online at %s, reading %s", self._address, ", ".join(self._filters))

    def _on_message(self, _client: object, _data: object, message: mqtt.MQTTMessage) -> None:
        if self._closing:
            return
        self.inbox.append(
            Message(message.topic, bytes(message.payload), time.time(), message.retain)
        )
        self._inbox_bytes += len(message.payload)
        if message.qos:
            self._unacknowledged.append(message.mid)

    def _on_publish(self, _client: object, _data: object, packet_id: int, *_: object) -> None:
        self.unconfirmed.pop(packet_id, None)

    def _on_disconnect(self, *_: object) -> None:
        was_online, self.online = self.online, False
        # Packet ids mean nothing on the next connection.
        self._unacknowledged = []
        if self._closing:
            return
        if time.monotonic() - self._last_attempt > LAST_RETRY_SECONDS:
            self._retry_seconds = FIRST_RETRY_SECONDS
        if was_online:
            self._complain(
                f"lost the broker at {self._address}. If this repeats, "
                f'check that no other client is named "{self._name}".'
            )
        elif not self._last_complaint:
            self._complain(f"{self._address} ends the connection. Is it an MQTT broker?")
        self._back_off()
