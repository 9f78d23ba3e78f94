"""One connection to the broker, for a command that a person is waiting on.

Unlike the daemon's connection it blocks, fails at once and leaves nothing at the broker.
"""

import secrets
import time
from contextlib import suppress
from typing import Self

import paho.mqtt.client as mqtt
from paho.mqtt.enums import MQTTErrorCode
from paho.mqtt.reasoncodes import ReasonCode

from agent.config.mqtt import MqttConfig
from agent.errors import InputError
from agent.mqtt.client import new_client, refused, unanswered, unreachable
from agent.mqtt.message import Message

ANSWER_SECONDS = 15.0


class Session:
    def __init__(self, broker: MqttConfig, *filters: str, see: str = "--host and --port") -> None:
        """Connect and subscribe, or raise an InputError. `see` is where the address was set."""
        self._broker = broker
        self._inbox: list[Message] = []
        self._answers: list[ReasonCode] = []
        # Not the agent's own id, which would throw a running daemon off the broker.
        self.client = new_client(broker, f"ecd-command-{secrets.token_hex(4)}")
        # These hold no reference to the session, so that one that fails closes its socket.
        answers, inbox = self._answers, self._inbox
        self.client.on_connect = lambda _client, _data, _flags, reason, _: answers.append(reason)
        self.client.on_subscribe = lambda _client, _data, _id, reasons, _: answers.extend(reasons)
        self.client.on_message = lambda _client, _data, message: _keep(message, inbox)
        try:
            self.client.connect(broker.host, broker.port)
        except (OSError, UnicodeError) as error:
            raise InputError(f"{unreachable(broker, error)} See {see}.") from None
        if (answer := self._await_answers()[0]).is_failure:
            raise InputError(refused(broker, answer))
        if filters:
            self._subscribe(filters)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.client.disconnect()

    def exchange(self, timeout: float = 1.0) -> list[Message]:
        """Wait up to `timeout` for traffic and return what came. Raise if the broker is lost."""
        if not self._inbox and not self._move_packets(timeout) and not self._inbox:
            raise ConnectionAbortedError(f"lost the broker at {self._broker.address}.")
        messages = self._inbox.copy()
        self._inbox.clear()
        return messages

    def _subscribe(self, filters: tuple[str, ...]) -> None:
        self.client.subscribe([(topic_filter, 1) for topic_filter in filters])
        for topic_filter, answer in zip(filters, self._await_answers(), strict=False):
            if answer.is_failure:
                raise InputError(
                    f"the broker at {self._broker.address} refuses the subscription to "
                    f"{topic_filter}. Check its access rules."
                )

    def _await_answers(self) -> list[ReasonCode]:
        self._answers.clear()
        deadline = time.monotonic() + ANSWER_SECONDS
        while not self._answers and time.monotonic() < deadline and self._move_packets(0.1):
            pass
        if not self._answers:
            raise InputError(unanswered(self._broker))
        return self._answers

    def _move_packets(self, timeout: float) -> bool:
        return self.client.loop(timeout) == MQTTErrorCode.MQTT_ERR_SUCCESS


def _keep(message: mqtt.MQTTMessage, inbox: list[Message]) -> None:
    # A topic must be UTF-8, but not every broker sees to that.
    with suppress(UnicodeDecodeError):
        inbox.append(Message(message.topic, bytes(message.payload), time.time(), message.retain))
