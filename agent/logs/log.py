"""Several files in a row as one log, read in batches so that memory stays flat."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, compress

import numpy as np
from numpy.typing import NDArray

from agent.errors import InputError
from agent.ingest.rejects import Reason
from agent.logs import cells
from agent.logs.arff import SUFFIXES, ArffTable
from agent.logs.files import STDIN, LogFile
from agent.logs.roles import Request, assign_roles
from agent.logs.table import Columns, Layout, Table

# The rows that the roles of the columns are chosen by.
SAMPLE_ROWS = 1000


@dataclass(frozen=True)
class Batch:
    """Readings as columns, the features in the order of the log's roles."""

    values: NDArray[np.float64]  # NaN is missing; a nominal feature's value is in `nominal`
    nominal: dict[str, list[str | None]]
    labels: list[str | None] | None
    times: NDArray[np.float64] | None

    def without(self, rows: list[int]) -> "Batch":
        if not rows:
            return self
        keep = np.ones(len(self.values), dtype=bool)
        keep[rows] = False
        return Batch(
            self.values[keep],
            {feature: list(compress(texts, keep)) for feature, texts in self.nominal.items()},
            None if self.labels is None else list(compress(self.labels, keep)),
            None if self.times is None else self.times[keep],
        )


class Log:
    """Every row ends up in a batch or in `rejected`, but for headers and blank rows."""

    def __init__(self, paths: Sequence[str], layout: Layout, request: Request) -> None:
        if paths.count(STDIN) > 1:
            raise InputError('standard input can be read only once. Give "-" once.')
        self.rejected: Counter[str] = Counter()
        self._request = request
        self._layout = layout
        self._files = [LogFile(path) for path in paths]
        self._unopened = list(self._files)
        self._head: list[Columns] = []
        sample = self._sample()
        try:
            self.roles = assign_roles(sample, request, self._declared)
        except InputError as error:
            raise InputError(f"{self.name}: {error}") from None

    @property
    def name(self) -> str:
        return self._files[0].name

    @property
    def size(self) -> int:
        """Return the bytes of all files, or 0 where that is not known."""
        sizes = [file.size for file in self._files]
        return sum(sizes) if all(sizes) else 0

    @property
    def position(self) -> int:
        return sum(file.position for file in self._files)

    def __iter__(self) -> Iterator[Batch]:
        for columns in chain(self._head, self._read_on()):
            batch = self._batch(columns)
            if len(batch.values):
                yield batch

    def no_readings(self) -> InputError:
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in self.rejected.items())
        if not reasons:
            return InputError(f"{self.name}: the log has a header and no rows.")
        return InputError(
            f"{self.name}: no row could be read (rejected: {reasons}). "
            "Check that the rows match the header, or pass --format or --columns."
        )

    def _sample(self) -> Columns:
        """Gather the first rows of the first file that has any."""
        while self._unopened and not self._head:
            table = self._table(self._unopened.pop(0))
            self._current, self._declared = iter(table), table.declared
            for columns in self._current:
                self._head.append(columns)
                if sum(len(next(iter(block.values()))) for block in self._head) >= SAMPLE_ROWS:
                    break
        if not self._head:
            raise self.no_readings()
        return {
            name: [cell for block in self._head for cell in block[name]][:SAMPLE_ROWS]
            for name in self._head[0]
        }

    def _read_on(self) -> Iterator[Columns]:
        yield from self._current
        for file in self._unopened:
            table = self._table(file)
            if absent := [name for name in self.roles.columns if name not in table.names]:
                raise InputError(
                    f'{file.name}: there is no column "{absent[0]}", as there is in {self.name}. '
                    "Give logs with the same columns, or name the shared ones with --features."
                )
            yield from table

    def _table(self, file: LogFile) -> Table | ArffTable:
        if not (self._layout.is_arff or file.name.lower().endswith(SUFFIXES)):
            return Table(file, self._layout, self.rejected)
        if self._layout.columns:
            raise InputError(
                f"{file.name}: ARFF names its own columns. Drop --columns or --format."
            )
        return ArffTable(file, self.rejected)

    def _batch(self, columns: Columns) -> Batch:
        roles, request = self.roles, self._request
        values = np.empty((len(next(iter(columns.values()))), len(roles.features)))
        # A row counts under the first of its faults.
        faults: dict[int, Reason] = {}

        nominal = {}
        for position, (feature, name) in enumerate(roles.features.items()):
            if feature in roles.nominal:
                nominal[feature], found = cells.categories(columns[name])
                values[:, position] = [np.nan if text is None else 0 for text in nominal[feature]]
            else:
                values[:, position], found = cells.numbers(columns[name])
            faults = found | faults
        labels = times = None
        if roles.label:
            labels, found = cells.labels(columns[roles.label])
            faults = found | faults
        if roles.time:
            texts = cells.joined([columns[name] for name in roles.time])
            times, found = cells.times(texts, request.time_format, request.timezone)
            faults = found | faults
        empty = np.flatnonzero(np.isnan(values).all(axis=1)).tolist()
        faults = dict.fromkeys(empty, Reason.NO_FEATURES) | faults
        self.rejected.update(faults.values())
        return Batch(values, nominal, labels, times).without(list(faults))
