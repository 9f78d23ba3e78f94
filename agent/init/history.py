"""Logs of any shape as series: the times and values of one sensor each."""

import math
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import tzinfo
from itertools import islice
from pathlib import Path

import numpy as np

from agent.engine.arrays import Array
from agent.errors import InputError, errors_in
from agent.init.descriptions import Descriptions
from agent.init.survey import Field, Survey
from agent.logs import cells, times
from agent.logs.files import LogFile, Warn
from agent.logs.hints import FormatHints, RoleHints
from agent.logs.log import Log
from agent.logs.logger_clock import LoggerClock
from agent.logs.long_form import LongForm, find_long_form
from agent.logs.names import names_a_history
from agent.logs.recorded import Recorded, messages
from agent.logs.table import SAMPLE_ROWS
from agent.logs.tables import MESSAGE_FORMATS, Tables, format_of
from agent.mqtt.message import Message
from agent.text import tallied

# At 16 bytes each. A month of 100 sensors that report every 30 s has under half as many.
MOST_VALUES, MOST_SERIES = 20_000_000, 20_000


@dataclass(frozen=True)
class Column:
    """What a table calls a series."""

    name: str
    # The device that its rows name.
    device: str = ""
    # Of Home Assistant.
    is_entity: bool = False

    def __str__(self) -> str:
        return f"{self.device} {self.name}".strip()


@dataclass(eq=False)
class Series:
    """In time order. NaN is a row that says that the sensor was away."""

    # A log of messages has the very field that the broker has.
    origin: Column | Field
    times: Array
    values: Array
    # The name of its first file, which may be that of its device.
    stem: str
    # Whether a value stands until the next row.
    is_held: bool


class History:
    """The messages in a log also go into the survey, as if they had been heard."""

    def __init__(self, survey: Survey, zone: tzinfo, warn: Warn) -> None:
        self._survey, self._hints, self._warn = survey, RoleHints(zone=zone), warn
        self._pairs: dict[Column | Field, array[float]] = defaultdict(lambda: array("d"))
        self._stems: dict[Column | Field, str] = {}
        self._values = 0
        # The file that is being read, and whether it has given a number.
        self._path, self._has_numbers = "", False

    def read(self, path: str) -> None:
        rejected: Counter[str] = Counter()
        self._path, self._has_numbers = path, False
        file = LogFile(path, FormatHints.encoding, rejected, self._warn)
        if not file.size:
            raise InputError(f"{file.name}: it is empty, or no plain file. Give a log with rows.")
        format = format_of(file, FormatHints())
        if format in MESSAGE_FORMATS and _has_topics(messages(file.again(), format, Counter())):
            self._read_messages(messages(file, format, rejected))
        else:
            tables = Tables([file], FormatHints(), self._hints, rejected)
            with errors_in(file.name):
                form = find_long_form(tables.sample, tables.hints) if tables.sample else None
            if form:
                self._read_long_form(tables, form, rejected)
            else:
                rejected = self._read_wide(path)
        if not self._has_numbers:
            raise InputError(f"{path}: it has no numbers with a time. Give a log that has both.")
        if rejected:
            self._warn(f"{path}: some rows cannot be read: {tallied(rejected)}.")

    def series(self) -> list[Series]:
        found = []
        while self._pairs:
            origin, pairs = self._pairs.popitem()
            seconds, values = np.frombuffer(pairs).reshape(-1, 2).T
            # Exports may overlap.
            seconds, last = np.unique(seconds[::-1], return_index=True)
            if not np.isnan(values).all():
                is_held = isinstance(origin, Column) and origin.is_entity
                stem = self._stems[origin]
                found.append(Series(origin, seconds, values[::-1][last], stem, is_held))
        return found[::-1]

    def _add(self, origin: Column | Field, time: float, value: float) -> None:
        if math.isnan(time):
            return
        if origin not in self._stems:
            self._stems[origin] = Path(self._path).name.partition(".")[0]
        self._pairs[origin].extend((time, value))
        self._values += 1
        self._has_numbers |= value == value
        if self._values > MOST_VALUES or len(self._pairs) > MOST_SERIES:
            raise InputError(
                f"{self._path}: the history has over {MOST_VALUES:,} values or {MOST_SERIES:,} "
                "series. Export fewer days or sensors: a month is enough."
            )

    def _read_long_form(self, tables: Tables, form: LongForm, rejected: Counter[str]) -> None:
        if not form.time:
            return
        clock = LoggerClock(tables.spelling(form.time))
        is_entity = names_a_history(tables.sample)
        for columns in tables:
            names = [name.strip() for name in times.joined([columns[n] for n in form.entity])]
            seconds, faults = clock.seconds(times.joined([columns[n] for n in form.time]), names)
            rejected.update(faults.values())
            values, _ = cells.numbers(columns[form.value])
            origins = {name: Column(name, is_entity=is_entity) for name in set(names)}
            for name, time, value in zip(names, seconds.tolist(), values.tolist(), strict=True):
                self._add(origins[name], time, value)

    def _read_wide(self, path: str) -> Counter[str]:
        log = Log([path], FormatHints(), self._hints)
        if column := log.roles.likely_device:
            log = Log([path], FormatHints(), replace(self._hints, device=column))
        for rows in log if log.roles.time else ():
            assert rows.times is not None
            devices = [name or "" for name in rows.devices or [""] * len(rows)]
            for name, values in zip(log.roles.features, rows.values.T.tolist(), strict=True):
                origins = {device: Column(name, device) for device in set(devices)}
                for device, time, value in zip(devices, rows.times.tolist(), values, strict=True):
                    if value == value and name not in log.roles.nominal:
                        self._add(origins[device], time, value)
        return log.rejected

    def _read_messages(self, recorded: Iterator[Recorded]) -> None:
        clock = LoggerClock(times.Spelling(None, self._hints.zone))
        descriptions = Descriptions(self._survey)
        while block := list(islice(recorded, SAMPLE_ROWS)):
            seconds, _ = clock.seconds([e.stamp for e in block], [e.topic for e in block])
            for each, time in zip(block, seconds.tolist(), strict=True):
                message = Message(each.topic, each.payload, time, each.retained or math.isnan(time))
                if not descriptions.read(message):
                    for field, value in self._survey.hear(message):
                        if not message.retained and value == value:
                            self._add(field, time, value)


def _has_topics(recorded: Iterator[Recorded]) -> bool:
    """Without their topics and arrivals, messages are a table like any other."""
    return any(each.topic and each.stamp for each in islice(recorded, SAMPLE_ROWS))
