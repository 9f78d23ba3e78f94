"""A few rows, or a tick, can fill a long stretch of the grid. Cut up, they take bounded memory."""

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from agent.ingest.values import EVERY_DEVICE
from agent.pipeline.rows import Rows
from agent.pipeline.stream import Stream

# About so many readings come of one piece, beside those of the gap before its first row.
PIECE_READINGS = 2**16


def pieces_of(rows: Rows, stream: Stream) -> Iterator[Rows]:
    most = stream.rules.most_filled(stream.settings.features)
    names = rows.devices or [None] * len(rows)
    takers = len(stream.devices) if EVERY_DEVICE in names else 1
    if most * len(rows) * takers <= PIECE_READINGS or (times := rows.known_times) is None:
        yield rows
        return
    numbers = {name: number for number, name in enumerate(dict.fromkeys(names))}
    owners = np.array([numbers[name] for name in names])
    order = owners.argsort(kind="stable")
    earlier = np.append(math.nan, times[order][:-1])
    earlier[np.diff(owners[order], prepend=-1) > 0] = [
        stream.devices[name].clock.time if name in stream.devices else math.nan for name in numbers
    ]
    filled = np.empty(len(rows))
    filled[order] = np.fmin(abs(times[order] - earlier) / (stream.rules.every or 0), most)
    filled[owners == numbers.get(EVERY_DEVICE, -1)] *= takers
    cuts = np.flatnonzero(np.diff(filled.cumsum() // PIECE_READINGS)) + 1
    yield from (rows[start:end] for start, end in pairwise([0, *cuts.tolist(), len(rows)]))


def ticks_between(start: float, end: float, stream: Stream) -> Iterator[float]:
    """Yield the ticks that lead from the last row at `start` to one at `end`."""
    if (every := stream.rules.every) and math.isfinite(start):
        stride = every * PIECE_READINGS / max(len(stream.devices), 1)
        filled_until = start + every * stream.rules.most_filled(stream.settings.features)
        yield from np.arange(start + stride, min(end, filled_until), stride).tolist()
    yield end
