"""What a sensor sends to what a model takes: codes for texts, and rates for counts."""

from collections.abc import Collection

import numpy as np

from agent.engine.arrays import Array
from agent.engine.engine import Engine
from agent.engine.settings import MAX_MAGNITUDE
from agent.pipeline.arrays import Stateful
from agent.pipeline.rows import Rows


class Measures:
    def __init__(self, engine: Engine, counters: Collection[str]) -> None:
        self._engine, self._features = engine, engine.settings.features
        self.counters = {name: Rate() for name in self._features if name in counters}

    def convert(self, readings: Rows) -> None:
        """Change the values in place."""
        values, features = readings.values, self._features
        for name, texts in readings.nominal.items():
            values[:, features.index(name)] = self._engine.columns.codes(name, texts)
        for name, counter in self.counters.items():
            column = features.index(name)
            values[:, column] = counter.rates(values[:, column], readings.times)


class Rate(Stateful):
    """A count, such as energy or rain so far, whose rate per second is what matters."""

    STATE = ("counts", "times")

    def __init__(self) -> None:
        self.counts, self.times = np.full(2, np.nan), np.full(1, np.nan)

    def rates(self, column: Array, times: Array | None) -> Array:
        """The first count has no rate, nor has one after a reset. Without times, a row is 1 s."""
        rows = np.flatnonzero(~np.isnan(column))
        counts = np.append(self.counts, column[rows])
        self.counts, seconds = counts[-2:].copy(), np.ones(len(rows))
        if times is not None:
            times = np.append(self.times, times[rows])
            self.times, seconds = times[-1:].copy(), np.diff(times)
        earlier, last, now = counts[:-2], counts[1:-1], counts[2:]
        # Some meters report 0 once as they boot. The leap back to the total is no rate either.
        rebounds = (last < earlier) & (now >= earlier)
        valid = (now >= last) & ~rebounds & (now - last < MAX_MAGNITUDE * seconds)
        rates = np.full(len(column), np.nan)
        rates[rows[valid]] = (now - last)[valid] / seconds[valid]
        return rates
