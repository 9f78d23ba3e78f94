"""A connection to the broker that comes back by itself, and never keeps its caller waiting.

Looking up a name, TCP and TLS all block, so each attempt opens a new client in a thread. That
thread hands the client over and ends. All else, callbacks included, happens in `wait`
and `read`.
"""

import random
import select
import socket
import ssl
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from dataclasses import dataclass
from typing import cast

import paho.mqtt.client as mqtt
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from agent.config.mqtt import MqttConfig
from agent.errors import InputError
from agent.mqtt.client import new_client, refused, unanswered, unreachable
from agent.mqtt.quiet_log import QuietLog

KEEPALIVE_SECONDS = 30
# For TCP, and again for TLS. Enough for a poor mobile link.
OPENING_SECONDS = 15.0
FIRST_RETRY_SECONDS, LAST_RETRY_SECONDS = 0.5, 30.0
# Two clients of one name throw each other out, so neither lasts longer than the other's pause.
STEADY_SECONDS = 2 * LAST_RETRY_SECONDS
BRIEF_CONNECTIONS_TO_SUSPECT = 3
SESSION_NEVER_EXPIRES = 0xFFFFFFFF


@dataclass(frozen=True)
class Callbacks:
    accepted: Callable[[mqtt.Client, Properties | None], None]
    receipt: Callable[[int, ReasonCode], None]
    lost: Callable[[], None]


class Connection:
    def __init__(
        self, config: MqttConfig, name: str, status_topic: str, callbacks: Callbacks
    ) -> None:
        """Raise an InputError if the password or a certificate cannot be read."""
        new_client(config)
        self.log = QuietLog()
        self.address = config.address
        # From when the broker accepts it until the connection ends.
        self.client: mqtt.Client | None = None
        self._config = config
        self._name = name
        self._status_topic = status_topic
        self._callbacks = callbacks
        self._opening: Future[mqtt.Client] | None = None
        self._client: mqtt.Client | None = None
        self._accepted_at = 0.0
        self._refusal = ""
        self._next_attempt = time.monotonic()
        self._retry_seconds = FIRST_RETRY_SECONDS
        self._brief_connections = 0

    def wait(self, timeout: float) -> bool:
        """Connect, or write what is left, for up to `timeout`. Return whether there is input."""
        if self._client is None:
            self._connect(timeout)
            return False
        client = self._client
        connection = cast(socket.socket, client.socket())
        # TLS reads ahead, and `select` knows nothing of what it holds.
        held = isinstance(connection, ssl.SSLSocket) and connection.pending() > 0
        to_write = [connection] if client.want_write() else []
        readable, writable, _ = select.select([connection], to_write, [], 0 if held else timeout)
        if writable:
            client.loop_write()
        return bool(readable) or held

    def read(self) -> None:
        """Take a packet, or one for each that awaits a receipt, if they have come."""
        if client := self._client:
            # paho also calls this on writing at QoS 0, with an id that may be an alarm's.
            client.on_publish = self._on_publish
            client.loop_read()
            client.on_publish = None

    @contextmanager
    def burst(self) -> Iterator[None]:
        """Hold packets back until the end, to share TCP segments: each of those is costly."""
        self._cork(True)
        yield
        self._cork(False)

    def keep_alive(self) -> None:
        if self._client:
            self._client.loop_misc()

    def close(self) -> None:
        """End the connection in a way that cancels the last will."""
        if client := self.client:
            client.on_disconnect = None
            client.disconnect()
        self._client = self.client = None

    def _cork(self, on: bool) -> None:
        if self.client and sys.platform == "linux":
            connection = cast(socket.socket, self.client.socket())
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_CORK, on)

    def start_over(self) -> None:
        """Treat the connection as lost: only on a new one may a packet be sent again."""
        if client := self.client:
            self._brief_connections = 0  # this end is our own doing
            self._on_disconnect(client)
            client.disconnect()

    def _connect(self, timeout: float) -> None:
        if self._opening is None:
            if (pause := self._next_attempt - time.monotonic()) > 0:
                select.select([], [], [], min(pause, timeout))
                return
            self._opening = Future()
            threading.Thread(target=self._open, args=[self._opening], daemon=True).start()
        if not wait([self._opening], timeout).done:
            return
        opened, self._opening = self._opening, None
        try:
            client = opened.result()
        except InputError as error:
            self._fail(str(error))
        except (OSError, UnicodeError) as error:
            self._fail(unreachable(self._config, error))
        else:
            self._client, self._refusal = client, ""
            client.on_connect, client.on_disconnect = self._on_connect, self._on_disconnect
            if client.socket() is None:
                self._on_disconnect(client)

    def _open(self, opened: Future[mqtt.Client]) -> None:
        config = self._config
        try:
            client = new_client(config, self._name, persistent=True)
            client.connect_timeout = OPENING_SECONDS
            # The sender has queues of its own, in which alarms go first.
            client.max_inflight_messages_set(0)
            client.will_set(self._status_topic, "offline", qos=1, retain=True)
            if config.protocol == "5":
                # No MaximumPacketSize: Mosquitto 2.0.11 stalls for good on packets above it.
                asked = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
                asked.SessionExpiryInterval = SESSION_NEVER_EXPIRES
                client.connect(
                    config.host, config.port, KEEPALIVE_SECONDS, clean_start=False, properties=asked
                )
            else:
                client.connect(config.host, config.port, KEEPALIVE_SECONDS)
        except Exception as error:
            opened.set_exception(error)
        else:
            opened.set_result(client)

    def _fail(self, complaint: str) -> None:
        self.log.warning(f"{complaint} Still trying.")
        self._brief_connections = 0
        self._back_off()

    def _back_off(self) -> None:
        # At random, so that a fleet does not return all at once.
        self._next_attempt = time.monotonic() + self._retry_seconds * random.uniform(0.5, 1)
        self._retry_seconds = min(2 * self._retry_seconds, LAST_RETRY_SECONDS)

    def _on_connect(
        self,
        client: mqtt.Client,
        _data: object,
        _flags: object,
        reason: ReasonCode,
        granted: Properties | None,
    ) -> None:
        if reason.is_failure:
            self._refusal = refused(self._config, reason)
        else:
            self.client, self._accepted_at = client, time.monotonic()
            self._callbacks.accepted(client, granted)

    def _on_publish(
        self, _client: object, _data: object, packet_id: int, reason: ReasonCode, _: object
    ) -> None:
        self._callbacks.receipt(packet_id, reason)

    def _on_disconnect(self, client: mqtt.Client, *_: object) -> None:
        # paho may report one loss twice.
        client.on_disconnect = None
        accepted, self.client, self._client = self.client, None, None
        if accepted is None:
            self._fail(self._refusal or unanswered(self._config))
            return
        self._callbacks.lost()
        is_brief = time.monotonic() - self._accepted_at < STEADY_SECONDS
        self._brief_connections = self._brief_connections + 1 if is_brief else 0
        if self._brief_connections <= 1:
            self._retry_seconds = FIRST_RETRY_SECONDS
        if self._brief_connections < BRIEF_CONNECTIONS_TO_SUSPECT:
            self.log.warning(f"lost the broker at {self.address}. Reconnecting.")
        else:
            self.log.warning(
                f"the broker at {self.address} keeps ending the connection. Is another client "
                f'named "{self._name}"? Give each its own name. If not, see the broker\'s log.'
            )
        self._back_off()
