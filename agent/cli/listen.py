"""ecd-agent check --listen: what a few live messages become. It publishes and learns nothing."""

import secrets
import time
from collections.abc import Generator, Iterator
from contextlib import closing, suppress

import paho.mqtt.client as mqtt
from paho.mqtt.enums import MQTTErrorCode
from paho.mqtt.reasoncodes import ReasonCode

from agent.cli import printable
from agent.config import Config, FeatureConfig, MqttConfig, StreamConfig
from agent.daemon.topics import Topics, matches, without_overlaps
from agent.errors import InputError
from agent.events import format_time
from agent.ingest.reader import Reader, Reading
from agent.ingest.rejects import Reject
from agent.mqtt.client import new_client, refused, unanswered, unreachable
from agent.mqtt.message import Message

LIVE_MESSAGES = 10
# A broker may hold thousands, and all are rejected alike.
RETAINED_MESSAGES = 3
SHOWN_BYTES = 200
ANSWER_SECONDS = 10.0


def listen(config: Config) -> None:
    readers = [Reader(stream) for stream in config.stream]
    filters = [topic for stream in config.stream for topic in stream.topics]
    own = Topics(config.name)
    live = retained = 0
    with suppress(KeyboardInterrupt), closing(_messages(config.mqtt, filters)) as messages:
        for message in messages:
            if own.is_own(message.topic) or not any(matches(f, message.topic) for f in filters):
                continue
            retained += message.retained
            live += not message.retained
            if not message.retained or retained <= RETAINED_MESSAGES:
                print("", *map(printable, _describe(message, readers)), sep="\n", flush=True)
            if live == LIVE_MESSAGES:
                break


def _messages(broker: MqttConfig, filters: list[str]) -> Generator[Message, None, None]:
    place = f"the broker at {broker.address}"
    filters = without_overlaps(filters)
    inbox: list[mqtt.MQTTMessage] = []
    answers: list[ReasonCode] = []
    # Not the agent's own id, which would throw a running daemon off the broker.
    client = new_client(broker, f"ecd-check-{secrets.token_hex(4)}")
    client.on_connect = lambda _client, _data, _flags, reason, _: answers.append(reason)
    client.on_subscribe = lambda _client, _data, _id, reasons, _: answers.extend(reasons)
    client.on_message = lambda _client, _data, message: inbox.append(message)

    def await_answers(count: int) -> None:
        deadline = time.monotonic() + ANSWER_SECONDS
        while len(answers) < count:
            connected = client.loop(0.1) == MQTTErrorCode.MQTT_ERR_SUCCESS
            if answers and answers[0].is_failure:
                raise InputError(refused(broker, answers[0]))
            for topic_filter, answer in zip(filters, answers[1:], strict=False):
                if answer.is_failure:
                    raise InputError(
                        f"{place} refuses the subscription to {topic_filter}. "
                        "Check its access rules."
                    )
            if not connected or time.monotonic() > deadline:
                raise InputError(unanswered(broker))

    try:
        client.connect(broker.host, broker.port)
    except (OSError, UnicodeError) as error:
        raise InputError(f"{unreachable(broker, error)} See [mqtt].") from None
    try:
        await_answers(1)
        client.subscribe([(topic_filter, 0) for topic_filter in filters])
        await_answers(1 + len(filters))
        print(f"\nListening for {LIVE_MESSAGES} messages. Ctrl-C ends it sooner.", flush=True)
        while inbox or client.loop() == MQTTErrorCode.MQTT_ERR_SUCCESS:
            if inbox:
                message = inbox.pop(0)
                yield Message(message.topic, bytes(message.payload), time.time(), message.retain)
        raise ConnectionError(f"lost {place}.")
    finally:
        client.disconnect()


def _describe(message: Message, readers: list[Reader]) -> Iterator[str]:
    start = message.payload[:SHOWN_BYTES].decode(errors="backslashreplace")
    yield f"{message.topic} {start}{'...' if len(message.payload) > SHOWN_BYTES else ''}"
    for reader in readers:
        stream = reader.stream
        if not any(matches(topic_filter, message.topic) for topic_filter in stream.topics):
            continue
        outcomes = reader.read(message)
        if not outcomes:
            yield f"  {stream.name}: ignored, as it does not match where"
        for outcome in outcomes:
            if isinstance(outcome, Reject):
                yield f"  {stream.name}: rejected ({outcome.reason}): {outcome}"
            else:
                yield f"  {stream.name}: {', '.join(_parts(outcome, stream))}"


def _parts(reading: Reading, stream: StreamConfig) -> Iterator[str]:
    if reading.device is not None:
        yield f'device "{reading.device}"'
    yield f"time {format_time(reading.time)}"
    if any(value == value for value in reading.values):
        for feature, value in zip(stream.features, reading.values, strict=True):
            yield f"{feature.name} {_value(value, feature)}"
    if reading.label is not None:
        yield f'label "{reading.label}"'
    if reading.label_seq is not None:
        yield f"for seq {reading.label_seq}"
    if reading.label_time is not None:
        yield f"for the reading at {format_time(reading.label_time)}"


def _value(value: float | str, feature: FeatureConfig) -> str:
    if isinstance(value, str):
        return f'"{value}"'
    if value != value:
        return "missing"
    if value in feature.missing:
        return f"missing ({value:.10g} is a sentinel)"
    if feature.range and not feature.range[0] <= value <= feature.range[1]:
        return f"missing ({value:.10g} is out of range)"
    return f"{value:.10g}" + (" (a counter)" if feature.kind == "counter" else "")
