"""Recorded messages to readings by a stream's configuration, just as the daemon reads them."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice

import numpy as np
from numpy.typing import NDArray

from agent.config.fields import DeviceConfig
from agent.config.stream import StreamConfig
from agent.errors import InputError
from agent.ingest.payloads import decode
from agent.ingest.reader import Reader, Row
from agent.ingest.records import Record, look_up
from agent.ingest.rejects import Reject
from agent.ingest.routes import ANY_TOPIC
from agent.logs.fields import FieldTable
from agent.logs.hints import RoleHints
from agent.logs.logger_clock import LoggerClock
from agent.logs.names import RECEIVED, TOPIC
from agent.logs.recorded import Recorded
from agent.logs.roles import Roles
from agent.logs.table import SAMPLE_ROWS
from agent.logs.time_columns import find_time
from agent.logs.times import Spelling, day_comes_first, doubtful, joined, own_zone
from agent.mqtt.message import Message
from agent.pipeline import Rows


class StreamSource:
    """Messages that are not the stream's, by their topic or by `where`, are ignored."""

    def __init__(
        self,
        messages: Iterator[Recorded],
        stream: StreamConfig,
        hints: RoleHints,
        rejected: Counter[str],
        streams: Sequence[StreamConfig],
    ) -> None:
        self.late = self._ignored = 0
        self._reader, self._rejected = Reader(stream, None, streams), rejected
        head = list(islice(messages, SAMPLE_ROWS))
        self._messages = chain(head, messages)
        self._is_stamped = any(message.stamp for message in head)
        # Where a log did not stamp its messages, a time within them stands for their arrival.
        sample = next(iter(FieldTable(head, Counter())), {})
        self._arrival = find_time(sample, RoleHints(time_format=hints.time_format), set())
        texts = joined([sample[name] for name in self._arrival] or [[]])
        day_first = day_comes_first(texts)
        if day_first is None and not hints.time_format and (example := doubtful(texts)):
            raise InputError(
                f"{example} could start with the day or the month. Pass --time-format."
            )
        spelling = Spelling(hints.time_format, stream.zone, day_first is not False)
        self._clock = LoggerClock(spelling)
        self.roles = Roles(
            features={feature.name: feature.path for feature in stream.features},
            nominal=stream.features_of_kind("nominal"),
            label=stream.label.name if stream.label else None,
            time=(stream.time,) if stream.time else self._arrival,
            device=_device_role(stream.device) if stream.device else None,
            zone=own_zone((), texts, stream.zone),
        )

    def __iter__(self) -> Iterator[tuple[NDArray[np.float64], Rows]]:
        """Yield readings with the times to order them by: the daemon takes them as they arrive."""
        while block := list(islice(self._messages, SAMPLE_ROWS)):
            stamps = list(map(self._stamp, block))
            arrivals, faults = self._clock.seconds(stamps, [each.topic for each in block])
            keys, readings = [], []
            for row, (recorded, arrival) in enumerate(zip(block, arrivals.tolist(), strict=True)):
                topic = recorded.topic or ANY_TOPIC
                message = Message(topic, recorded.payload, arrival, recorded.retained)
                outcomes = self._reader.read(message)
                self._ignored += not outcomes
                for outcome in outcomes:
                    if isinstance(outcome, Reject):
                        self._rejected[outcome.reason] += 1
                    else:
                        # Its clock had restarted, and the log has no other to go by.
                        if math.isnan(arrival) and stamps[row].strip() and row not in faults:
                            outcome.own_time = math.nan
                        keys.append(arrival if recorded.stamp else outcome.time)
                        readings.append(outcome)
            if readings:
                yield np.array(keys), self._batch(readings)

    def no_readings(self, reasons: str) -> str:
        return (
            f"no message gave a reading (not the stream's: {self._ignored:,}; "
            f"rejected: {reasons or 'none'}). Check the stream's topic, where and paths."
        )

    def _stamp(self, message: Recorded) -> str:
        if message.stamp or self._arrival in ((), (RECEIVED,)):
            return message.stamp
        records = (record for record in decode(message.payload) if isinstance(record, Record))
        document = next(records, Record(None)).document
        return " ".join(str(look_up(document, path) or "") for path in self._arrival)

    def _batch(self, readings: Sequence[Row]) -> Rows:
        batch, label = Rows.of(self._reader.stream, readings), self._reader.stream.label
        # Unlike live messages, a log may have no times. What it lacks is not worth sorting either.
        times = batch.times if self._is_stamped else batch.known_times
        return replace(
            batch,
            times=times if self.roles.time else None,
            arrivals=batch.arrivals if self._is_stamped else None,
            label_seqs=batch.label_seqs if label and label.seq else None,
            label_times=batch.label_times if label and label.time else None,
        )


def _device_role(device: DeviceConfig) -> str:
    return device.path or (TOPIC if device.topic else f"topic level {device.level}")
