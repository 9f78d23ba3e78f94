"""What a sensor sends to what a model takes: codes for texts, and rates for counts."""

from dataclasses import replace

import numpy as np

from agent.config.rules import Rules
from agent.engine.arrays import Array, Remap, State
from agent.engine.settings import MAX_MAGNITUDE, Settings
from agent.ingest.rejects import Reason
from agent.pipeline.outcome import NO_ROW, Events
from agent.pipeline.rows import Rows
from agent.pipeline.stages.ranges import bare_rows, stands_alone
from agent.pipeline.stages.stage import Stage


class Nominals(Stage):
    """The model numbers the texts, since it has to name them again in its alarms."""

    name = "nominals"

    @staticmethod
    def applies(settings: Settings, rules: Rules) -> bool:
        return bool(settings.nominal)

    def step(self, rows: Rows, events: Events) -> tuple[Rows]:
        columns = events.outcome.engine.columns
        for name, texts in rows.nominal.items():
            if name in columns.values:  # or a later stage drops it
                rows.values[:, self.settings.features.index(name)] = columns.codes(name, texts)
        rows.nominal = {}
        return (rows,)


class Counters(Stage):
    name = "counters"

    def __init__(self, settings: Settings, rules: Rules) -> None:
        super().__init__(settings, rules)
        self._counters = {name: Rate() for name in self.reshape(settings, rules).rates}

    @staticmethod
    def applies(settings: Settings, rules: Rules) -> bool:
        return bool(rules.counters)

    @staticmethod
    def reshape(settings: Settings, rules: Rules) -> Settings:
        return replace(settings, rates=tuple(f for f in settings.features if f in rules.counters))

    def step(self, rows: Rows, events: Events) -> tuple[Rows]:
        for name, counter in self._counters.items():
            column = self.settings.features.index(name)
            rows.values[:, column] = counter.rates(rows.values[:, column], rows.times)
        # A count that gives no rate can leave a row with nothing.
        late = rows.late_rows()
        for row in bare_rows(rows.values):
            if rows.numbers[row] != NO_ROW and not stands_alone(rows, row, late, self.rules):
                events.rejected[Reason.NO_FEATURES] += 1
        return (rows,)

    def state(self) -> State:
        return {name: dict(vars(counter)) for name, counter in self._counters.items()}

    def restore(self, state: State, remap: Remap) -> None:
        for name in self._counters.keys() & state.keys():
            counter = self._counters[name]
            counter.counts[:], counter.times[:] = state[name]["counts"], state[name]["times"]


class Rate:
    """A count, such as energy or rain so far, whose rate per second is what matters."""

    def __init__(self) -> None:
        # The last two counts, and the time of the last.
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
