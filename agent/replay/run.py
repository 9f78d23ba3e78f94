"""A log through the daemon's pipeline. The log's own times stand in for the daemon's timer."""

import math
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise

import numpy as np

from agent.logs.log import Log
from agent.pipeline import Events, Pipeline, Rows
from agent.pipeline.device import Teacher
from agent.replay.labelling import Labelling

# A few rows can fill a long stretch of the grid, so a batch spans no more steps than this.
MAX_STEPS = 8192
# Each device costs some time in each batch, so batches that many share are large.
SHARED_BATCH_VALUES = 2**18
# The last tick comes this long after the last row, to close a grid point at that very time.
INSTANT_SECONDS = 1e-3


def replay(
    log: Log,
    pipeline: Pipeline,
    stream: str,
    label_every: int = 1,
    label_delay: int = 0,
    around: Callable[[Teacher], Teacher] | None = None,
) -> Iterator[Events]:
    """Step one stream's models through the log, and yield what they make of each batch.

    `around` wraps each step of a model, to look on.
    """
    labelling = Labelling(label_every, label_delay)
    teacher = around(labelling) if around else labelling
    pipeline.streams[stream].prepare_devices(lambda device: setattr(device, "teacher", teacher))
    # Where times disagree, as between devices' own clocks, one tells nothing about another.
    latest, in_order, events = -math.inf, True, Events()
    rules = pipeline.streams[stream].rules
    for batch in _in_spans(_gathered(log) if rules.by_device else log, rules.every):
        if batch.times is not None and len(times := batch.times[~np.isnan(batch.times)]):
            in_order = in_order and bool((np.diff(times, prepend=latest) >= 0).all())
            latest = float(times[-1])
            if in_order:
                events.extend(pipeline.tick(stream, float(times[0])))
        # A batch and the time up to the next go together, so that their events are in order.
        yield events
        events = pipeline.step(stream, batch)
    if in_order:
        events.extend(pipeline.tick(stream, latest + INSTANT_SECONDS))
    events.extend(pipeline.streams[stream].finish())
    yield events
    labelling.finish()
    for reason, count in log.rejected.items():
        pipeline.reject(stream, reason, count)


def _gathered(batches: Iterable[Rows]) -> Iterator[Rows]:
    gathered: list[Rows] = []
    values = 0
    for batch in batches:
        gathered.append(batch)
        if (values := values + batch.values.size) >= SHARED_BATCH_VALUES:
            yield Rows.join(gathered)
            gathered, values = [], 0
    if gathered:
        yield Rows.join(gathered)


def _in_spans(batches: Iterable[Rows], every: float | None) -> Iterator[Rows]:
    for batch in batches:
        if every is None or batch.times is None:
            yield batch
            continue
        cuts = np.flatnonzero(np.diff(batch.times // (every * MAX_STEPS)) > 0) + 1
        yield from (batch[start:end] for start, end in pairwise([0, *cuts.tolist(), len(batch)]))
