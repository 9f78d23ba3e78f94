"""Thresholds for readings that are neither independent nor ever quite at rest."""

import cython
from cython.cimports.agent.engine.detection.divergence import Thresholds, hoeffding_bound
from cython.cimports.agent.engine.native import Doubles, Index, doubles
from cython.cimports.libc.math import exp, sqrt

from agent.engine.arrays import Array

# However long a view's memory, a whole window this far from its concept has changed. If chance
# alone could do that, the column would count as wandering, and its cap follows its least threshold.
MOST = cython.declare(cython.float, 0.36)
MOST_OVER_LEAST = cython.declare(cython.float, 1.7)
# A shift is measured with an error, so one just below `min_change` needs this many to be safe.
SHIFT_ERRORS = cython.declare(cython.float, 3.5)


@cython.final
@cython.cclass
class CalibratedThresholds(Thresholds):
    """The arrays have a value for each view.

    critical: a divergence that chance all but never exceeds, times the count of readings.
    sizes: the readings in the signature, which were drawn from `offered` readings.
    memory: two rows, of how many readings are worth one independent one in a short window and
        in a whole one.
    least: the least threshold for a whole window.
    least_shift: a shift, in deviations, that is to stay below the threshold; or 0.
    """

    arrays: list[Array]
    critical: Doubles
    sizes: Doubles
    memory: Doubles
    whole_memory: Doubles
    least: Doubles
    least_shift: Doubles
    offered: float
    window: float
    delta: float

    def __init__(
        self,
        critical: Array,
        sizes: Array,
        memory: Array,
        least: Array,
        least_shift: Array,
        offered: float,
        window: float,
        delta: float,
    ) -> None:
        self.arrays = [critical, sizes, memory, least, least_shift]
        self.critical, self.sizes, self.memory = doubles(critical), doubles(sizes), doubles(memory)
        self.whole_memory = self.memory + len(sizes)
        self.least, self.least_shift = doubles(least), doubles(least_shift)
        self.offered, self.window, self.delta = offered, window, delta

    @cython.cfunc
    @cython.exceptval(check=False)
    def at(self, view: Index, count: float) -> float:
        # Each noise is one over an effective count of readings.
        independent_noise = 1 / count + 1 / self.sizes[view]
        memory = self.whole_memory[view] if count > 0.75 * self.window else self.memory[view]
        noise = independent_noise + (memory - 1) * (1 / count + 1 / self.offered)
        by_chance = max(self.critical[view] * noise, hoeffding_bound(1 / noise, self.delta))
        # A short window may report only a larger change: a passing one is not worth an alarm.
        haste = sqrt(sqrt(self.window / count))
        least = self.least[view] * haste
        most = max(MOST * haste * haste, MOST_OVER_LEAST * least)
        threshold = max(self.critical[view] * independent_noise, least, min(by_chance, most))
        if self.least_shift[view] > 0:
            shift = self.least_shift[view] + SHIFT_ERRORS * sqrt(independent_noise)
            # Two normal distributions this far apart diverge by no more.
            threshold = max(threshold, 1 - exp(-shift * shift / 5.545))
        return threshold
