"""Several files in a row as one log: batches of readings in time order, in flat memory."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from agent.engine.arrays import Array
from agent.errors import InputError
from agent.logs.files import STDIN, LogFile, Warn
from agent.logs.hints import FormatHints, RoleHints
from agent.logs.order import Block, TimeOrder
from agent.logs.rate import RATE_CELLS, mean_interval
from agent.logs.recorded import Recorded, messages
from agent.logs.roles import Roles
from agent.logs.table_source import TableSource
from agent.logs.tables import MESSAGE_FORMATS, Tables, format_of
from agent.pipeline.rows import COLUMNS, Rows
from agent.text import tallied

if TYPE_CHECKING:
    from agent.config.stream import StreamConfig


class RowSource(Protocol):
    """Batches of readings, each with the times to order it by."""

    roles: Roles
    late: int  # the rows that the source itself has put in order

    def __iter__(self) -> Iterator[tuple[Array | None, Rows]]: ...

    def no_readings(self, reasons: str) -> str: ...


class Log:
    """Every row ends up in a batch or in `rejected`, but for headers, comments and blank rows.

    With a `stream`, a log of messages is read by that configuration, beside the other `streams`.
    """

    def __init__(
        self,
        paths: Sequence[str],
        format_hints: FormatHints,
        hints: RoleHints,
        stream: "StreamConfig | None" = None,
        warn: Warn = lambda _: None,
        streams: "Sequence[StreamConfig]" = (),
    ) -> None:
        if paths.count(STDIN) > 1:
            raise InputError('standard input can be read only once. Give "-" once.')
        self.rejected: Counter[str] = Counter()
        self.out_of_order = 0
        self._files = [LogFile(path, format_hints.encoding, self.rejected, warn) for path in paths]
        self.name = self._files[0].name
        self._source: RowSource
        if stream and format_of(self._files[0], format_hints) in MESSAGE_FORMATS:
            from agent.logs.stream_source import StreamSource

            recorded = chain.from_iterable(
                self._messages(file, format_hints) for file in self._files
            )
            self._source = StreamSource(recorded, stream, hints, self.rejected, streams)
        else:
            tables = Tables(self._files, format_hints, hints, self.rejected)
            if not tables.sample:
                raise InputError(f"{self.name}: {TableSource.no_readings(tallied(self.rejected))}")
            self._source = TableSource(self.name, tables, self.rejected, warn)
        self.roles = self._source.roles
        self._order: TimeOrder | None = None
        self._batches: Iterator[Rows] | None = None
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

    def load(self, on_progress: Callable[[], None] = lambda: None) -> Iterator[Rows]:
        """Put the log in time order, if it has times. Only its last row can tell that it is."""
        if self._batches is not None:
            return self._batches
        if not self.roles.time:
            self._batches = (batch for _, batch in self._source)
            return self._batches
        self._order, like = TimeOrder(), Rows(np.empty(0))
        for keys, like in self._source:
            assert keys is not None
            self._order.add(keys, _to_block(like))
            on_progress()
        self.out_of_order = self._order.late + self._source.late
        self._batches = (_from_block(block, like) for block in self._order)
        return self._batches

    def __iter__(self) -> Iterator[Rows]:
        for batch in self.load():
            self._given += len(batch)
            if len(batch):
                yield batch

    def interval(self) -> float | None:
        """Return the `mean_interval` of the first readings, which are still to be given out."""
        if not self.roles.time:
            return None
        batches, head = self.load(), list[Rows]()
        for batch in batches:
            head.append(batch)
            if sum(batch.values.size for batch in head) >= RATE_CELLS:
                break
        self._batches = chain(head, batches)
        return mean_interval(head)

    def no_readings(self) -> InputError:
        return InputError(f"{self.name}: {self._source.no_readings(tallied(self.rejected))}")

    def _messages(self, file: LogFile, format_hints: FormatHints) -> Iterator[Recorded]:
        if (format := format_of(file, format_hints)) not in MESSAGE_FORMATS:
            raise InputError(
                f"{file.name}: this is a table, and {self.name} holds messages. "
                "Replay them one after the other, with --state-dir."
            )
        return messages(file, format, self.rejected)


def _plain_columns(batch: Rows) -> list[str]:
    return [name for name in COLUMNS if getattr(batch, name) is not None]


def _to_block(batch: Rows) -> Block:
    columns = [*(getattr(batch, name) for name in _plain_columns(batch)), *batch.nominal.values()]
    return [c if isinstance(c, np.ndarray) else np.array(c, object) for c in columns]


def _from_block(block: Block, like: Rows) -> Rows:
    """`like` is any batch of the same log, which tells what the columns are."""
    columns: Iterator[Any] = (
        column.tolist() if column.dtype == object else column for column in block
    )
    plain: dict[str, Any] = dict(zip(_plain_columns(like), columns, strict=False))
    return Rows(**plain, nominal=dict(zip(like.nominal, columns, strict=True)))
