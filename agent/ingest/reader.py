"""One stream's messages to its readings."""

import math
import reprlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any, TypeVar

from agent.config.fields import LabelConfig
from agent.config.stream import StreamConfig
from agent.engine.labels import label_text
from agent.ingest.duplicates import RecentMessages
from agent.ingest.payloads import decode
from agent.ingest.records import Record, look_up
from agent.ingest.rejects import Reason, Reject
from agent.ingest.routes import Route, find_route
from agent.ingest.values import EVERY_DEVICE, to_device, to_number, to_seq, to_text, to_time
from agent.mqtt.message import Message

Value = TypeVar("Value")

REMEMBERED_TOPICS = 1024


@dataclass(slots=True)
class Row:
    """`values` follows the stream's features: text for a nominal one, NaN for a missing one.

    They are as the device sent them: ranges, sentinels, counters and holds are still to apply.
    A label that comes by itself has only NaN beside it.
    """

    values: list[float | str]
    label: str | None
    time: float
    device: str | None = None
    # The earlier reading that a late label is for.
    label_seq: int | None = None
    label_time: float | None = None


class Reader:
    def __init__(self, stream: StreamConfig, state: dict[str, Any] | None = None) -> None:
        self.stream = stream
        self.recent = RecentMessages(state["recent"] if state else ())
        self._route = lru_cache(REMEMBERED_TOPICS)(partial(find_route, stream))
        self._where = {path: set(map(label_text, values)) for path, values in stream.where.items()}
        self._zone = stream.zone
        self._missing: list[float | str] = [math.nan] * len(stream.features)

    def read(self, message: Message) -> list[Row | Reject]:
        """Return the message's readings, and a Reject for it or for each part that gave none.

        The list is empty if the message is not the stream's, by its topic or by `where`.
        """
        route = self._route(message.topic)
        if route is None:
            return []
        records = decode(message.payload, route.columns)
        if self._where and route.filtered:
            records = [r for r in records if isinstance(r, Reject) or self._wants(r)]
        if records and message.retained:
            return [Reject(Reason.RETAINED, "the broker's stored copy is not new evidence")]
        readings: list[Row] = []
        rejects: list[Reject] = []
        timed = False
        for record in records:
            try:
                if isinstance(record, Reject):
                    raise record
                timed |= self._add(readings, record, route, message.arrival)
            except Reject as reject:
                rejects.append(reject)
        if not readings:
            return [*rejects] or [_emptiness(record, route) for record in records[:1]]
        # Equal values are normal for a sensor, so without a time a repeat is dropped on request.
        within = math.inf if timed else self.stream.drop_repeats
        if within and not self.recent.add(message.topic, message.payload, message.arrival, within):
            what = "topic, time and payload all" if timed else "topic and payload"
            return [Reject(Reason.DUPLICATE, f"its {what} repeat")]
        return [*(readings if route.columns else _joined(readings)), *rejects]

    def state(self) -> dict[str, Any]:
        return {"recent": self.recent.state()}

    def _wants(self, record: Record) -> bool:
        return all(
            label_text(look_up(record.document, path)) in wanted
            for path, wanted in self._where.items()
        )

    def _add(self, readings: list[Row], record: Record, route: Route, arrival: float) -> bool:
        """Add what the record gives, and return whether that has a time of its own."""
        values, label = self._missing.copy(), route.label
        text = (_fill_from_bare if record.is_bare else _fill)(values, record.document, route)
        has_values = _has_values(values)
        if not has_values and not (text and label and (label.topic or label.hold)):
            return False
        path = self.stream.time
        time = _at(record, path, self._to_time) if path else None
        time = record.time if time is None else time
        reading = Row(
            values,
            text,
            arrival + record.offset if time is None else time,
            self._device(record, route),
        )
        if text and label and (label.seq or label.time):
            readings += self._with_late_label(reading, record, label)
        else:
            readings.append(reading)
        return time is not None

    def _with_late_label(self, reading: Row, record: Record, label: LabelConfig) -> list[Row]:
        """Part the label from the values, if the record names an earlier reading for it."""
        seq = _at(record, label.seq, to_seq) if label.seq else None
        moment = _at(record, label.time, self._to_time) if label.time else None
        if seq is None and moment is None:
            if not _has_values(reading.values):
                raise Reject(Reason.BAD_LABEL, f"{label.seq or label.time}: it names no reading")
            return [reading]
        late = replace(reading, values=self._missing.copy(), label_seq=seq, label_time=moment)
        return [replace(reading, label=None), late] if _has_values(reading.values) else [late]

    def _device(self, record: Record, route: Route) -> str | None:
        device = self.stream.device
        if device is None or route.device == EVERY_DEVICE:
            return route.device
        return _at(record, device.path, to_device) if device.path else to_device(route.device)

    def _to_time(self, value: object) -> float | None:
        return to_time(value, self._zone)


def _fill(values: list[float | str], document: object, route: Route) -> str | None:
    """Put the document's features in their places, and return its label."""
    try:
        for place, path, convert in route.features:
            values[place] = convert(look_up(document, path))
        if route.label is None:
            return None
        path = route.label.path
        return to_text(look_up(document, path), Reason.BAD_LABEL)
    except Reject as reject:
        raise _placed(reject, path) from None


def _fill_from_bare(values: list[float | str], value: object, route: Route) -> str | None:
    if not route.features:
        return to_text(value, Reason.BAD_LABEL)
    if route.takes_bare:
        place, _, convert = route.features[0]
        try:
            values[place] = convert(value)
        except Reject as reject:
            if convert is to_number and reject.reason == Reason.BAD_VALUE:
                raise _unknown_format(value) from None
            raise
    return None


def _at(record: Record, path: str, convert: Callable[[object], Value]) -> Value:
    try:
        return convert(look_up(record.document, path))
    except Reject as reject:
        raise _placed(reject, path) from None


def _placed(reject: Reject, path: str) -> Reject:
    return Reject(reject.reason, f"{path}: {reject}")


def _is_missing(value: float | str) -> bool:
    return value != value


def _has_values(values: list[float | str]) -> bool:
    return not all(map(_is_missing, values))


def _emptiness(record: Record | Reject, route: Route) -> Reject:
    """Say why a record that could be read has nothing for the stream."""
    if isinstance(record, Reject):
        return record
    if not route.features:
        return Reject(Reason.BAD_LABEL, "it has no value for the label")
    if not record.is_bare or route.takes_bare:
        return Reject(Reason.NO_FEATURES, "it has a value for none of the features")
    try:
        to_number(record.document)
    except Reject:
        return _unknown_format(record.document)
    return Reject(Reason.NO_FEATURES, "a bare value needs a topic that only one feature reads")


def _unknown_format(value: object) -> Reject:
    start = reprlib.repr(value)
    return Reject(Reason.MALFORMED, f"{start} is no number, and delimited text needs columns")


def _joined(readings: list[Row]) -> list[Row]:
    """Make one reading of the records that give different features of one device and moment."""
    if len(readings) == 1:
        return readings
    joined: list[Row] = []
    places: dict[tuple[object, ...], int] = {}
    for new in readings:
        key = (new.device, new.time, new.label_seq, new.label_time)
        if key in places and (both := _join(joined[places[key]], new)):
            joined[places[key]] = both
        else:
            places[key] = len(joined)
            joined.append(new)
    return joined


def _join(old: Row, new: Row) -> Row | None:
    pairs = list(zip(old.values, new.values, strict=True))
    if old.label and new.label and old.label != new.label:
        return None
    if not all(_is_missing(a) or _is_missing(b) for a, b in pairs):
        return None
    values = [b if _is_missing(a) else a for a, b in pairs]
    return replace(old, values=values, label=old.label or new.label)
