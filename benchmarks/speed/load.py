"""The one load generator, for the daemon and the echo alike."""

import socket
import sys
import time
from collections.abc import Sequence

import numpy as np
import paho.mqtt.client as mqtt

from benchmarks.datasets import Array
from tests.conftest import PATIENCE, Broker


class Load:
    """Sends messages to one topic, and expects an answer to each on another."""

    def __init__(self, broker: Broker, qos: int, questions: str, answers: str) -> None:
        self._qos, self._questions = qos, questions
        self._answered: list[float] = []
        self._client = client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2)
        subscribed: list[bool] = []
        client.max_inflight_messages_set(0)
        client.on_subscribe = lambda *_: subscribed.append(True)
        client.on_message = lambda *_: self._answered.append(time.perf_counter())
        client.connect(broker.host, broker.port, keepalive=0)
        client.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        client.subscribe(answers, qos)
        while not subscribed:
            self._listen(since=time.perf_counter())

    def exchange(self, payloads: Sequence[str], in_flight: int) -> Array:
        """Keep so many messages unanswered, and return the seconds that each has waited."""
        sent, answered = [], self._answered
        while len(answered) < len(payloads):
            for payload in payloads[len(sent) : len(answered) + in_flight]:
                sent.append(time.perf_counter())
                self._client.publish(self._questions, payload, self._qos)
            self._listen(since=sent[-1])
        self._answered = []
        return np.subtract(answered, sent)

    def close(self) -> None:
        self._client.disconnect()

    def _listen(self, since: float) -> None:
        if self._client.loop(timeout=1) or time.perf_counter() - since > PATIENCE:
            sys.exit(f"Messages on {self._questions} went unanswered.")
