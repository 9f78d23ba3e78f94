"""What ingest and logs hand to the pipeline."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from itertools import chain
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from agent.config import StreamConfig
from agent.ingest.reader import Reading

Texts = Sequence[str | None]


@dataclass(frozen=True, slots=True)
class Readings:
    """Rows of one stream in the order they came, as their sensors sent them.

    `values` has a column for each feature, with NaN for what a row lacks. A row may hold only
    some features, or only a label.
    """

    values: NDArray[np.float64]
    labels: Texts | None = None
    times: NDArray[np.float64] | None = None
    devices: Texts | None = None
    # The texts of each nominal feature, by name. They take the place of its column in `values`.
    nominal: Mapping[str, Texts] = field(default_factory=dict)
    # The seq or the time of the earlier reading that a row's label is for; NaN where it names none.
    label_seqs: NDArray[np.float64] | None = None
    label_times: NDArray[np.float64] | None = None

    @classmethod
    def of(cls, stream: StreamConfig, rows: Sequence[Reading]) -> Self:
        """Gather what a reader has made of messages."""
        # A text stands in `values` as 0, so that NaN there always means missing.
        numbers = [[0 if isinstance(v, str) else v for v in row.values] for row in rows]
        return cls(
            np.array(numbers, np.float64),
            [row.label for row in rows] if stream.label else None,
            np.array([row.time for row in rows], np.float64),
            [row.device for row in rows] if stream.device else None,
            {
                feature.name: [v if isinstance(v := row.values[i], str) else None for row in rows]
                for i, feature in enumerate(stream.features)
                if feature.kind == "nominal"
            },
            np.array([row.label_seq for row in rows], np.float64),
            np.array([row.label_time for row in rows], np.float64),
        )

    @classmethod
    def join(cls, batches: Sequence[Self]) -> Self:
        def joined(parts: list[Any]) -> Any:
            if isinstance(first := parts[0], Mapping):
                return {name: joined([part[name] for part in parts]) for name in first}
            if isinstance(first, np.ndarray):
                return np.concatenate(parts)
            return None if first is None else list(chain.from_iterable(parts))

        return cls(*(joined([getattr(b, column.name) for b in batches]) for column in fields(cls)))

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: slice | NDArray[np.intp]) -> Self:
        def take(column: Any) -> Any:
            if isinstance(column, Mapping):
                return {name: take(texts) for name, texts in column.items()}
            if column is None:
                return None
            if isinstance(rows, slice) or isinstance(column, np.ndarray):
                return column[rows]
            return [column[row] for row in rows.tolist()]

        return type(self)(*(take(getattr(self, column.name)) for column in fields(self)))
