"""Several files in a row as one log: batches of readings in time order, in flat memory."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import fields
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from agent.config import StreamConfig
from agent.errors import InputError
from agent.logs.files import STDIN, LogFile
from agent.logs.order import Rows, TimeOrder
from agent.logs.recorded import Recorded, messages
from agent.logs.roles import Request
from agent.logs.stream_source import StreamSource
from agent.logs.table import Layout
from agent.logs.table_source import TableSource
from agent.logs.tables import MESSAGE_FORMATS, Tables, format_of
from agent.pipeline import Readings

# The log's rate is that of its first so many values.
RATE_CELLS = 2**19
# A gap this many times the longest of the ordinary ones is an outage, and no part of the rate.
OUTAGE = 10
# Long gaps that come more often than this are the log's rhythm, as between bursts of readings.
MOST_OUTAGES = 100


class Log:
    """Every row ends up in a batch or in `rejected`, but for headers, comments and blank rows.

    With a `stream`, a log of messages is read by that configuration.
    """

    def __init__(
        self,
        paths: Sequence[str],
        layout: Layout,
        request: Request,
        stream: StreamConfig | None = None,
    ) -> None:
        if paths.count(STDIN) > 1:
            raise InputError('standard input can be read only once. Give "-" once.')
        self.rejected: Counter[str] = Counter()
        self.out_of_order = 0
        self._files = [LogFile(path) for path in paths]
        self.name = self._files[0].name
        self._source: StreamSource | TableSource
        if stream and format_of(self._files[0], layout) in MESSAGE_FORMATS:
            recorded = chain.from_iterable(self._messages(file, layout) for file in self._files)
            self._source = StreamSource(recorded, stream, request, self.rejected)
        else:
            tables = Tables(self._files, layout, request, self.rejected)
            if not tables.sample:
                raise self.no_readings()
            self._source = TableSource(self.name, tables, request, self.rejected)
        self.roles = self._source.roles
        self._order: TimeOrder | None = None
        self._batches: Iterator[Readings] | None = None
        self._given = 0

    @property
    def progress(self) -> float | None:
        """Return the share of the work that is done. A log with times is gone through twice."""
        sizes = [file.size for file in self._files]
        given = self._given / max(1, self._order.rows) if self._order else 0
        if not all(sizes):
            return given or None
        read = sum(file.position for file in self._files) / sum(sizes)
        return (read + given) / 2 if self.roles.time else read

    def load(self, on_progress: Callable[[], None] = lambda: None) -> Iterator[Readings]:
        """Put the log in time order, if it has times. Only its last row can tell that it is."""
        if self._batches is not None:
            return self._batches
        source = self._source
        keyed: Iterable[tuple[Any, Readings]] = (
            source if isinstance(source, StreamSource) else ((b.times, b) for b in source)
        )
        if not self.roles.time:
            self._batches = (batch for _, batch in keyed)
            return self._batches
        self._order, like = TimeOrder(), Readings(np.empty(0))
        for keys, like in keyed:
            self._order.add(keys, _to_rows(like))
            on_progress()
        self.out_of_order = self._order.late + (
            source.late if isinstance(source, TableSource) else 0
        )
        self._batches = (_from_rows(rows, like) for rows in self._order)
        return self._batches

    def __iter__(self) -> Iterator[Readings]:
        for batch in self.load():
            self._given += len(batch)
            if len(batch):
                yield batch

    def interval(self) -> float | None:
        """Return the mean seconds from one reading of a model to its next, outages aside."""
        if not self.roles.time:
            return None
        batches, head = self.load(), list[Readings]()
        for batch in batches:
            head.append(batch)
            if sum(batch.values.size for batch in head) >= RATE_CELLS:
                break
        self._batches = chain(head, batches)
        gaps = _gaps(head)
        if not (gaps > 0).any():
            return None
        pauses = np.sort(gaps[gaps > 0])
        ordinary = pauses[max(int(0.95 * (len(pauses) - 1)), len(pauses) - 1 - MOST_OUTAGES)]
        return float(gaps[gaps <= OUTAGE * ordinary].mean())

    def no_readings(self) -> InputError:
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in self.rejected.items())
        source = getattr(self, "_source", None)
        if isinstance(source, StreamSource):
            return InputError(
                f"{self.name}: no message gave a reading (not the stream's: {source.ignored:,}; "
                f"rejected: {reasons or 'none'}). Check the stream's topic, where and paths."
            )
        if not reasons:
            return InputError(f"{self.name}: the log has a header and no rows to read.")
        return InputError(
            f"{self.name}: no row could be read (rejected: {reasons}). "
            "Check that the rows match the header, or pass --format or --columns."
        )

    def _messages(self, file: LogFile, layout: Layout) -> Iterator[Recorded]:
        if (format := format_of(file, layout)) not in MESSAGE_FORMATS:
            raise InputError(
                f"{file.name}: this is a table, and {self.name} holds messages. "
                "Replay them one after the other, with --state-dir."
            )
        return messages(file, format, self.rejected)


def _gaps(batches: Sequence[Readings]) -> NDArray[np.float64]:
    times: dict[str | None, list[float]] = {}
    for batch in batches:
        assert batch.times is not None
        is_reading = ~np.isnan(batch.values).all(axis=1) & ~np.isnan(batch.times)
        for row in np.flatnonzero(is_reading).tolist():
            device = None if batch.devices is None else batch.devices[row]
            times.setdefault(device, []).append(float(batch.times[row]))
    return np.concatenate([[], *(np.diff(np.sort(of_one)) for of_one in times.values())])


def _plain_columns(batch: Readings) -> list[str]:
    names = (column.name for column in fields(batch) if column.name != "nominal")
    return [name for name in names if getattr(batch, name) is not None]


def _to_rows(batch: Readings) -> Rows:
    columns = [*(getattr(batch, name) for name in _plain_columns(batch)), *batch.nominal.values()]
    return [c if isinstance(c, np.ndarray) else np.array(c, object) for c in columns]


def _from_rows(rows: Rows, like: Readings) -> Readings:
    columns: Iterator[Any] = (
        column.tolist() if column.dtype == object else column for column in rows
    )
    plain: dict[str, Any] = dict(zip(_plain_columns(like), columns, strict=False))
    return Readings(**plain, nominal=dict(zip(like.nominal, columns, strict=True)))
