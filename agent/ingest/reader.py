"""One stream's messages to its readings."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from agent.config import StreamConfig
from agent.ingest.duplicates import RecentMessages
from agent.ingest.payloads import decode, look_up
from agent.ingest.rejects import Reason, Reject
from agent.ingest.values import to_number, to_text, to_time

Value = TypeVar("Value")


@dataclass(frozen=True, slots=True)
class Message:
    topic: str
    payload: bytes
    arrival: float
    retained: bool = False


@dataclass(frozen=True, slots=True)
class Reading:
    """`values` follows the stream's features: text for a nominal one, NaN for a missing one."""

    values: list[float | str]
    label: str | None
    time: float


def _to_nominal(value: object) -> float | str:
    return to_text(value, Reason.BAD_VALUE) or math.nan


class Reader:
    def __init__(self, stream: StreamConfig, state: dict[str, Any] | None = None) -> None:
        self.stream = stream
        self._recent = RecentMessages(state["recent"] if state else b"")
        self._features: list[tuple[str, Callable[[object], float | str]]] = [
            (feature.path, _to_nominal if feature.kind == "nominal" else to_number)
            for feature in stream.features
        ]
        self._to_label = partial(to_text, reason=Reason.BAD_LABEL)
        self._to_time = partial(to_time, zone=stream.zone)

    def read(self, message: Message) -> Reading:
        """Return the message's reading, or raise a Reject."""
        if message.retained:
            raise Reject(Reason.RETAINED, "the broker's stored copy is not new evidence")
        stream, document = self.stream, decode(message.payload)
        values = [_field(document, path, convert) for path, convert in self._features]
        if all(isinstance(value, float) and math.isnan(value) for value in values):
            raise Reject(Reason.NO_FEATURES, "it has a value for none of the features")
        label = _field(document, stream.label.path, self._to_label) if stream.label else None
        time = _field(document, stream.time, self._to_time) if stream.time else None
        if time is None:
            # Equal values are normal for a sensor, so without a time nothing is a duplicate.
            return Reading(values, label, message.arrival)
        if not self._recent.add(message.topic, message.payload):
            raise Reject(Reason.DUPLICATE, "its topic, time and payload all repeat")
        return Reading(values, label, time)

    def state(self) -> dict[str, Any]:
        return {"recent": self._recent.state()}


def _field(document: Any, path: str, convert: Callable[[object], Value]) -> Value:
    try:
        return convert(look_up(document, path))
    except Reject as reject:
        raise Reject(reject.reason, f"{path}: {reject}") from None
