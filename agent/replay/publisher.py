"""An MQTT client that sends at a steady rate and returns only once the broker has everything."""

import socket
import time
from typing import Any, Self

import paho.mqtt.client as mqtt
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode
from paho.mqtt.reasoncodes import ReasonCode

from agent.config import MqttConfig
from agent.errors import InputError

# Enough to hide the round trip. It also bounds what is held in memory.
MAX_UNACKNOWLEDGED = 20

PATIENCE_SECONDS = 30


class Publisher:
    """Publishes at QoS 1. It never reconnects, since that could deliver a reading twice."""

    def __init__(self, broker: MqttConfig, rate: float) -> None:
        self.acknowledged = 0
        self._sent = 0
        self._broker = broker
        self._interval = 1 / rate if rate else 0.0
        self._place = f"{broker.host}:{broker.port}"
        self._answer: ReasonCode | None = None
        protocol = mqtt.MQTTv5 if broker.protocol == "5" else mqtt.MQTTv311
        self._client = mqtt.Client(CallbackAPIVersion.VERSION2, protocol=protocol)
        self._client.on_connect = self._on_connect
        self._client.on_publish = self._on_publish
        self._client.on_socket_open = _send_without_delay

    def __enter__(self) -> Self:
        try:
            self._client.connect(self._broker.host, self._broker.port)
            deadline = time.monotonic() + PATIENCE_SECONDS
            while self._answer is None:
                self._exchange(deadline)
        except OSError as error:
            cause = self._answer or error.strerror or "no MQTT broker answers"
            raise InputError(
                f"{self._place}: cannot connect: {cause}. Check the broker, --host and --port."
            ) from None
        self._due = time.monotonic()
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None:
            self._wait_for(self._sent)
        self._client.disconnect()

    def publish(self, topic: str, payload: str) -> None:
        while (early := self._due - time.monotonic()) > 0:
            self._exchange(timeout=min(early, 1.0))
        # After a stall, carry on at the rate rather than catch up in one burst.
        self._due = max(self._due, time.monotonic() - 0.1) + self._interval
        self._wait_for(self._sent - MAX_UNACKNOWLEDGED + 1)
        self._client.publish(topic, payload, qos=1)
        self._sent += 1

    def _wait_for(self, acknowledged: int) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while self.acknowledged < acknowledged:
            self._exchange(deadline)
        if self._answer is not None and self._answer.is_failure:
            raise InputError(
                f"{self._place}: the broker refused a reading: {self._answer}. "
                "Check its access rules."
            )

    def _exchange(self, deadline: float = float("inf"), timeout: float = 1.0) -> None:
        status = self._client.loop(timeout)
        if status != MQTTErrorCode.MQTT_ERR_SUCCESS or time.monotonic() > deadline:
            raise ConnectionError(
                f"{self._place}: lost the broker after {self.acknowledged:,} readings."
            )

    def _on_connect(self, _client: Any, _data: Any, _flags: Any, code: ReasonCode, _: Any) -> None:
        self._answer = code

    def _on_publish(self, _client: Any, _data: Any, _id: int, code: ReasonCode, _: Any) -> None:
        self.acknowledged += 1
        if code.is_failure:
            self._answer = code


def _send_without_delay(_client: Any, _data: Any, link: Any) -> None:
    link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
