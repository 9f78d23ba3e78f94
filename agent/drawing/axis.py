"""The axis that bins are drawn along. A position is a time, or a seq where there are no times."""

import math
from collections.abc import Iterable, Iterator
from datetime import datetime, tzinfo

import numpy as np

from agent.engine.arrays import Array
from agent.text import DAY

# However long a gap is, it takes no more of the axis than this share of what has readings.
WIDEST_GAP = 0.08
MOST_TICKS = 7
TICK_SECONDS = (1, 5, 15, 60, 300, 900, 3600, 10800, 21600, 43200)
TICK_DAYS = (1, 2, 3, 7, 14, 30, 61, 122, 365, 730, 1826, 3652, 36524)

# Where each bin starts, and where it ends.
Spans = tuple[Array, Array]


class Axis:
    """Maps positions to the range from 0 to 1, evenly but for long gaps, which it shortens."""

    def __init__(self, models: Iterable[Spans]) -> None:
        spans = [each for each in models if len(each[0])] or [(np.zeros(1), np.ones(1))]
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

    def runs(self, spans: Spans, values: Array) -> Iterator[tuple[float, float, int]]:
        """Yield the left and right end and the value of each unbroken run of equal bins."""
        starts, ends = spans
        cuts = np.flatnonzero((np.diff(values) != 0) | (starts[1:] > ends[:-1]))
        first, last = np.append(0, cuts + 1), np.append(cuts, -1)
        columns = self(starts[first]), self(ends[last]), values[first]
        yield from zip(*(column.tolist() for column in columns), strict=True)


def ticks(axis: Axis, zone: tzinfo | None) -> dict[float, str]:
    """Return round times, or without a zone round seqs, by their place in percent."""
    steps: Iterable[int] = (digit * 10**power for power in range(16) for digit in (1, 2, 5))
    if zone:
        steps = (*TICK_SECONDS, *(DAY * days for days in TICK_DAYS))
    step = next((step for step in steps if axis.covered / step <= MOST_TICKS), axis.covered)
    patterns = (60, "%H:%M:%S"), (DAY, "%H:%M"), (61 * DAY, "%-d %b"), (math.inf, "%b %Y")
    pattern = next(pattern for below, pattern in patterns if step < below)
    labels, previous = {}, -1.0
    parts = axis.parts if axis.is_shortened else axis.parts.ravel()[None, [0, -1]]
    for start, end in parts.tolist():
        for multiple in range(math.floor(start / step) - 1, math.floor(end / step) + 1):
            position, label = multiple * step, f"{multiple * step:,}"
            if zone:
                local = datetime.fromtimestamp(position, zone)
                position = _on_the_clock(local, step)
                local = datetime.fromtimestamp(position, zone)
                is_midnight = step < DAY and f"{local:%H%M%S}" == "000000"
                label = f"{local:{'%-d %b' if is_midnight else pattern}}"
            if start <= position <= end:
                place = float(axis(np.array(position)))
                if place - previous > 0.9 / MOST_TICKS and 0.03 < place < 0.96:
                    labels[round(100 * place, 1)], previous = label, place
    return labels


def _on_the_clock(local: datetime, step: float) -> float:
    """Move a time that is round in UTC to one that is round where the log was made."""
    offset = local.utcoffset()
    return local.timestamp() + -(offset.total_seconds() if offset else 0) % min(step, DAY)
