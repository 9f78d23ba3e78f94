"""A log of any length in a fixed number of bins, and the axis that they are drawn along.

A position is a reading's time, or its seq in a log without times. Only bins that hold readings
exist, so an outage or one stray timestamp costs the rest of the log no detail.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from agent.engine.arrays import Array

# A pause of this many ordinary steps from bin to bin is a gap.
GAP_STEPS = 4
# However long a gap is, it takes no more of the axis than this share of what has readings.
WIDEST_GAP = 0.08


class Bins:
    """Bins double in width whenever there are too many.

    Each column names the ufunc that merges its values. With None, the latest value stands.
    """

    def __init__(self, capacity: int, **merges: np.ufunc | None) -> None:
        self.width = 2.0**-10
        self._capacity = capacity
        self._merges = merges | {"start": np.minimum, "end": np.maximum}
        self._columns: dict[str, Array] = {}

    def __len__(self) -> int:
        return len(self._columns.get("start", ()))

    def __getitem__(self, name: str) -> Array:
        return self._columns[name]

    def add(self, positions: Array, **columns: Array) -> None:
        """Rows whose position is NaN are left out."""
        columns |= {"start": positions, "end": positions}
        if (unplaced := np.isnan(positions)).any():
            columns = {name: column[~unplaced] for name, column in columns.items()}
        if not len(columns["start"]):
            return
        if self._columns:
            columns = {name: np.concatenate([self[name], new]) for name, new in columns.items()}
        order = np.argsort(columns["start"], kind="stable")
        starts = columns["start"][order]
        while len(cuts := np.flatnonzero(np.diff(np.floor(starts / self.width)))) >= self._capacity:
            self.width *= 2
        for name, merge in self._merges.items():
            column = columns[name][order]
            self._columns[name] = (
                merge.reduceat(column, np.append(0, cuts + 1))
                if merge
                else column[np.append(cuts, -1)]
            )

    def spans(self) -> tuple[Array, Array]:
        """Return where each bin starts and ends. It reaches up to the next, but not over a gap."""
        if not self:
            return np.empty(0), np.empty(0)
        starts, ends = self["start"], self["end"]
        steps = np.sort(np.diff(starts))
        step = steps[(len(steps) - 1) // 2] if len(steps) else 1.0
        following = np.append(starts[1:], np.inf)
        return starts, np.where(
            following - ends > GAP_STEPS * step, np.maximum(ends, starts + step), following
        )


class Axis:
    """Maps positions to the range from 0 to 1, evenly but for long gaps, which it shortens."""

    def __init__(self, models: Iterable[Bins]) -> None:
        spans = [bins.spans() for bins in models if bins] or [(np.zeros(1), np.ones(1))]
        starts, ends = map(np.concatenate, zip(*spans, strict=True))
        order = np.argsort(starts)
        starts, ends = starts[order], np.maximum.accumulate(ends[order])
        gaps = np.flatnonzero(starts[1:] > ends[:-1])
        # The start and end of each part that has readings.
        self.parts = np.column_stack([starts[np.append(0, gaps + 1)], ends[np.append(gaps, -1)]])
        lengths = np.diff(self.parts.ravel())
        self.covered = float(lengths[::2].sum())
        self.is_shortened = bool((lengths[1::2] > WIDEST_GAP * self.covered).any())
        lengths[1::2] = np.minimum(lengths[1::2], WIDEST_GAP * self.covered)
        self._places = np.append(0, np.cumsum(lengths)) / lengths.sum()

    def __call__(self, positions: Array) -> Array:
        return np.asarray(np.interp(positions, self.parts.ravel(), self._places))

    def runs(self, bins: Bins, column: str) -> Iterator[tuple[float, float, int]]:
        """Yield the left and right end and the value of each unbroken run of equal bins."""
        if not bins:
            return
        (starts, ends), values = bins.spans(), bins[column]
        cuts = np.flatnonzero((np.diff(values) != 0) | (starts[1:] > ends[:-1]))
        first, last = np.append(0, cuts + 1), np.append(cuts, -1)
        columns = self(starts[first]), self(ends[last]), values[first]
        yield from zip(*(column.tolist() for column in columns), strict=True)
