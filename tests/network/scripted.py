"""A broker for one client at a time, which does the things that Mosquitto cannot be made to do."""

import contextlib
import socket
import threading
from typing import NamedTuple

CONNECT, PUBLISH, PUBACK, PUBREC, PUBCOMP = 1, 3, 4, 5, 7
SUBSCRIBE, UNSUBSCRIBE, PINGREQ = 8, 10, 12


def length(number):
    low, high = number & 0x7F, number >> 7
    return bytes([low | 0x80]) + length(high) if high else bytes([low])


def packet(first, body):
    return bytes([first]) + length(len(body)) + body


def sized(data):
    return len(data).to_bytes(2) + data


class Publication(NamedTuple):
    topic: str
    payload: str
    qos: int
    retain: bool


class HangUp(Exception):
    """Raised in a hook to end the connection, after these last bytes."""


class ScriptedBroker:
    host = "127.0.0.1"

    def __init__(self):
        # The hooks: what follows CONNACK, and the code of a publication's receipt.
        self.after_connect = lambda: None
        self.before_suback = lambda filters: None
        self.judge = lambda publication: 0
        self.is_resumed, self.granted = False, b""
        self.connections = 0
        self.taken, self.heard, self.unsubscribed = [], [], []
        self._listener = socket.create_server((self.host, 0))
        self.port = self._listener.getsockname()[1]
        self._writing = threading.RLock()
        threading.Thread(target=self._serve, daemon=True).start()

    def stop(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def send(self, *pieces):
        self.stream(pieces)

    def stream(self, pieces):
        with self._writing:
            for piece in pieces:
                self.connection.sendall(piece)

    def message(self, topic, payload, packet_id=0, *, flags=0, properties=b"\0"):
        qos_1 = 2 if packet_id and not flags & 6 else 0
        body = sized(topic) + (packet_id.to_bytes(2) if packet_id else b"")
        return packet(0x30 | qos_1 | flags, body + properties * self.is_version_5 + payload)

    def ids(self, kind):
        return [int.from_bytes(body[:2]) for heard, body in self.heard if heard == kind]

    def payloads(self, topic):
        return [taken.payload for taken in self.taken if taken.topic == topic]

    def _serve(self):
        while True:
            try:
                self.connection, _ = self._listener.accept()
            except OSError:
                return
            self.connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self.connections += 1
            with (
                contextlib.suppress(OSError, IndexError),
                self.connection,
                self.connection.makefile("rb") as incoming,
            ):
                try:
                    while True:
                        self._answer(*_read_packet(incoming))
                except HangUp as last:
                    self.send(*last.args)

    def _answer(self, first, body):
        kind = first >> 4
        self.heard.append((kind, body))
        if kind == CONNECT:
            self.is_version_5 = body[6] == 5
            granted = (length(len(self.granted)) + self.granted) * self.is_version_5
            self.send(packet(0x20, bytes([self.is_resumed, 0]) + granted))
            self.after_connect()
        elif kind == PUBLISH:
            self._take(first, body)
        elif kind == SUBSCRIBE:
            self.before_suback(filters := self._filters(body, options=1))
            self.send(packet(0x90, body[:2] + b"\0" * self.is_version_5 + b"\1" * len(filters)))
        elif kind == UNSUBSCRIBE:
            self.unsubscribed.append(self._filters(body, options=0))
            self.send(packet(0xB0, body[:2] + b"\0\0" * self.is_version_5))
        elif kind == PUBREC:
            self.send(packet(0x62, body[:2]))
        elif kind == PINGREQ and self._writing.acquire(blocking=False):
            self.send(packet(0xD0, b""))
            self._writing.release()

    def _take(self, first, body):
        qos, topic_end = first >> 1 & 3, 2 + int.from_bytes(body[:2])
        payload = body[topic_end + 2 * qos + self.is_version_5 :].decode()
        publication = Publication(body[2:topic_end].decode(), payload, qos, bool(first & 1))
        if not (code := self.judge(publication)):
            self.taken.append(publication)
        if qos:
            self.send(packet(0x40, body[topic_end : topic_end + 2] + bytes([code] if code else [])))

    def _filters(self, body, options):
        filters, at = [], 2 + (1 + body[2]) * self.is_version_5
        while at < len(body):
            end = at + 2 + int.from_bytes(body[at : at + 2])
            filters.append(body[at + 2 : end].decode())
            at = end + options
        return filters


def _read_packet(incoming):
    first, size = incoming.read(1)[0], 0
    for shift in (0, 7, 14, 21):
        size |= ((byte := incoming.read(1)[0]) & 0x7F) << shift
        if byte < 0x80:
            break
    return first, incoming.read(size)
