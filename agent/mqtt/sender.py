"""Publishing through outages, in bounded memory. `poll` does all the waiting.

Three queues go out in this order: alarms, the latest payload of each retained topic, and bulk.
paho has no bound of its own, so it is handed a message only once it has written the last.
"""

import time
from collections import deque
from itertools import count
from typing import NamedTuple

import paho.mqtt.client as mqtt
from paho.mqtt.enums import MQTTErrorCode
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from agent.config.mqtt import MqttConfig
from agent.mqtt.connection import Callbacks, Connection

# Years of alarms for one model, and about 4 MiB.
MAX_UNCONFIRMED = 5000
# Mosquitto 2.0.11 sends a whole backlog at once, and its receipts for our messages come behind
# it. The outbox bridges that wait, for about 50,000 predictions.
OUTBOX_BYTES = 16 * 1024 * 1024
# What Python needs for a message, beside its text.
OVERHEAD_BYTES = 170
# With more messages than this in the outbox, the broker is given time to catch up.
CONGESTED_ABOVE = 200
# Bulk leaves room, so that an alarm need not wait for a receipt.
IN_FLIGHT, BULK_IN_FLIGHT = 200, 20
# A broker whose queue for us is full may drop its receipts too.
RECEIPT_SECONDS = 30.0
# In one poll, so that a long exchange leaves the caller its turn.
MAX_READS = 400
# Well within the 90 seconds that systemd allows, of which the checkpoint needs some.
GOODBYE_SECONDS, GOODBYE_SILENCE_SECONDS = 30.0, 3.0


class Outgoing(NamedTuple):
    topic: str
    payload: str
    qos: int = 0
    retain: bool = False

    @property
    def size(self) -> int:
        return len(self.topic) + len(self.payload) + OVERHEAD_BYTES


class Sender:
    def __init__(self, config: MqttConfig, name: str, status_topic: str) -> None:
        self.online = False
        # When this grows, the broker may have forgotten what was retained.
        self.connections = 0
        self.dropped = 0
        # QoS 1 messages that await a receipt, sent or not, oldest first, by a serial number.
        self.unconfirmed: dict[int, Outgoing] = {}
        self._status_topic = status_topic
        self._serials = count()
        self._unsent: deque[int] = deque()
        # For each packet id, the message's serial number and when it was sent.
        self._in_flight: dict[int, tuple[int, float]] = {}
        self._window = IN_FLIGHT
        self._retained: dict[str, Outgoing] = {}
        self._outbox: deque[Outgoing] = deque()
        self._outbox_bytes = 0
        self._closing = False
        # Receipts and messages so far. paho does not say whether a read brought anything.
        self._heard = 0
        callbacks = Callbacks(self._on_accepted, self._on_receipt, self._on_lost)
        self._connection = Connection(config, name, status_topic, callbacks)
        self._log = self._connection.log
        self.burst = self._connection.burst

    @property
    def waiting(self) -> int:
        return len(self._outbox) + len(self.unconfirmed)

    @property
    def congested(self) -> bool:
        """Whether output is piling up on a connection, so that a pause would help."""
        client = self._connection.client
        return client is not None and (client.want_write() or len(self._outbox) > CONGESTED_ABOVE)

    def poll(self, timeout: float) -> None:
        """Connect if need be, wait up to `timeout` for traffic, and send what there is room for."""
        if self._can_read() and self._connection.wait(timeout):
            self._read()
        self._send()
        self._connection.keep_alive()
        if self._in_flight and self._has_lost_a_receipt():
            self._log.warning("the broker does not confirm what we publish. Sending it again.")
            self._connection.start_over()

    def publish(self, message: Outgoing) -> bool:
        """Send ahead of bulk, and return False if the message is dropped.

        At QoS 1 it is kept until the broker confirms it. At QoS 0 it gives way to a later one
        for the same topic.
        """
        if not message.qos:
            self._retained[message.topic] = message
        elif len(self.unconfirmed) < MAX_UNCONFIRMED:
            self._retained.pop(message.topic, None)  # or the older payload would arrive last
            self._keep(message)
        else:
            return self._drop(f"{MAX_UNCONFIRMED:,} alarms wait for the broker: dropping more.")
        self._send()
        return True

    def enqueue(self, message: Outgoing) -> bool:
        """Send in order when the broker has room, and return False if the message is dropped."""
        if self._outbox_bytes + message.size > OUTBOX_BYTES:
            return self._drop("the broker is not taking our output: dropping all but alarms.")
        self._add_to_outbox(message)
        self._send()
        return True

    def close(self) -> None:
        """Go offline. The broker's receipt for that shows that it has all that came before."""
        self._closing = True
        self._add_to_outbox(self._status("offline"))
        self._send()
        began = last_heard = time.monotonic()
        while self._connection.client:
            if not self._outbox and not self.unconfirmed:
                self._connection.close()
                return
            now = time.monotonic()
            if now - last_heard > GOODBYE_SILENCE_SECONDS or now - began > GOODBYE_SECONDS:
                # The connection just ends, and the last will says "offline".
                return
            waiting = len(self._outbox)
            if has_input := self._connection.wait(0.1):
                self._connection.read()
            self._send()
            if has_input or len(self._outbox) < waiting:
                last_heard = now

    def _can_read(self) -> bool:
        return True

    def _begin(self, client: mqtt.Client) -> None:
        """Do what a new connection needs before it counts as online."""
        self._go_online()

    def _go_online(self, detail: str = "") -> None:
        if not self._closing:
            self.online = True
            self.connections += 1
            self._keep(self._status("online"))
            self._log.info(f"online at {self._connection.address}{detail}")

    def _status(self, status: str) -> Outgoing:
        return Outgoing(self._status_topic, status, qos=1, retain=True)

    def _keep(self, message: Outgoing) -> None:
        serial = next(self._serials)
        self.unconfirmed[serial] = message
        self._unsent.append(serial)

    def _add_to_outbox(self, message: Outgoing) -> None:
        self._outbox.append(message)
        self._outbox_bytes += message.size

    def _drop(self, complaint: str) -> bool:
        self.dropped += 1
        self._log.warning(complaint)
        return False

    def _read(self) -> None:
        """Read what has come, and fill the room that receipts make."""
        for _ in range(MAX_READS):
            heard = self._heard
            self._connection.read()
            if self._outbox:
                with self.burst():
                    self._send()
            if self._heard == heard or not self._can_read():
                return

    def _send(self) -> None:
        while (client := self._connection.client) and not client.want_write():
            if self._unsent and len(self._in_flight) < self._window:
                self._send_unconfirmed(client)
            elif self._retained:
                _write(client, self._retained.pop(next(iter(self._retained))))
            elif self._outbox and self._has_room_for(self._outbox[0]):
                message = self._outbox.popleft()
                self._outbox_bytes -= message.size
                if message.qos:
                    self._keep(message)
                else:
                    _write(client, message)
            else:
                return

    def _has_lost_a_receipt(self) -> bool:
        """One that is late may only be behind a backlog, but no alarm can wait for that."""
        _, sent_at = next(iter(self._in_flight.values()))
        is_late = time.monotonic() - sent_at > RECEIPT_SECONDS
        return is_late and (self._can_read() or len(self._in_flight) >= self._window)

    def _has_room_for(self, bulk: Outgoing) -> bool:
        return not bulk.qos or len(self._in_flight) < min(BULK_IN_FLIGHT, self._window / 2)

    def _send_unconfirmed(self, client: mqtt.Client) -> None:
        sent = _write(client, self.unconfirmed[self._unsent[0]])
        # Writing may reveal a lost connection. QUEUE_SIZE means a packet id that is still in use.
        if self._connection.client and sent.rc != MQTTErrorCode.MQTT_ERR_QUEUE_SIZE:
            self._in_flight[sent.mid] = self._unsent.popleft(), time.monotonic()

    def _on_accepted(self, client: mqtt.Client, granted: Properties | None) -> None:
        self._window = min(IN_FLIGHT, getattr(granted, "ReceiveMaximum", IN_FLIGHT))
        self._begin(client)

    def _on_receipt(self, packet_id: int, reason: ReasonCode) -> None:
        self._heard += 1
        if packet_id not in self._in_flight:
            return
        serial, _ = self._in_flight.pop(packet_id)
        message = self.unconfirmed.pop(serial)
        if reason.is_failure:
            # Without the stream and the device, of which there may be thousands.
            topics = "/".join(message.topic.split("/")[:3])
            self._drop(
                f'the broker refuses what we publish under "{topics}": {reason}. '
                "Check its access rules."
            )

    def _on_lost(self) -> None:
        self.online = False
        self._in_flight.clear()
        for serial, message in list(self.unconfirmed.items()):
            if message.topic == self._status_topic:
                del self.unconfirmed[serial]
        self._unsent = deque(self.unconfirmed)


def _write(client: mqtt.Client, message: Outgoing) -> mqtt.MQTTMessageInfo:
    return client.publish(message.topic, message.payload, message.qos, message.retain)
