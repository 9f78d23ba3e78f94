"""What a stream does when nothing happens, learned from the stream itself.

Two things are learned. A view's *memory* is how many readings are worth one independent reading;
it raises the threshold as far as chance requires. A column's *wander*, from 0 to 1, says that it
never comes to rest; it is then blurred and given a least effect, so that only a move which is
large for that column counts.
"""

from dataclasses import dataclass

import numpy as np

from agent.engine.arrays import Array, State
from agent.engine.detection.layout import LONG_RUN_READINGS, Layout
from agent.engine.detection.monitor import Monitor
from agent.engine.detection.reference import Reference
from agent.engine.detection.sample import MIDDLE_80_IN_DEVIATIONS, Sample, quantiles
from agent.engine.detection.thresholds import CalibratedThresholds
from agent.engine.detection.wander import Wander, unrest


@dataclass(frozen=True)
class Sensitivity:
    surprise: float  # chance passes a threshold less often than exp(-surprise) for each look
    delta: float  # of the Hoeffding bound, which keeps a long window from reporting a tiny change
    coarseness: float  # multiplies the blur of a column that wanders


SENSITIVITIES = {
    "low": Sensitivity(surprise=24, delta=1e-3, coarseness=1.5),
    "normal": Sensitivity(surprise=17, delta=0.5, coarseness=1.0),
    "high": Sensitivity(surprise=12, delta=0.9, coarseness=0.6),
}

# Memory shows as a surplus of chi-square among the parts of a window. Coarse parts see slow noise;
# fine parts measure mild noise precisely, and see cycles that the coarse ones average away.
PARTS = (4, 8, 32)
# That surplus is a mean over the cells, but false alarms come from the slowest of them.
SLOWEST_OVER_MEAN = 1.75
PAIR_OVER_SINGLE = 0.8
MEMORY_FADE = 0.995

# The least divergence for a column that wanders: a shift of about twice the blur.
WANDER_THRESHOLD = 0.35
# Its blur in long-run deviations: a base, and more where it glides rather than jumps.
BASE_BLUR, GLIDE_BLUR = 0.35, 0.9
# A gliding column takes long to show its range. After this many windows, GLIDE_BLUR is doubled.
UNSEEN_RANGE_WINDOWS = 48
# The long-run spread forgets over this many windows.
LONG_RUN_WINDOWS = 2000

# Blurred this way, a shift of `min_change` is far from the divergence's ceiling of 1.
MIN_CHANGE_IN_BLURS = 1.5


class Calibration:
    def __init__(self, layout: Layout, sensitivity: str, min_change: Array) -> None:
        self._layout = layout
        self._sensitivity, self._min_change = SENSITIVITIES[sensitivity], min_change
        self._long_run = Sample(LONG_RUN_READINGS, layout.columns, LONG_RUN_WINDOWS * layout.window)
        # Shares of classes move with the very changes that watching the label is meant to find.
        self._wander = Wander(layout.columns, layout.columns - layout.label_columns)
        self._dispersion = np.zeros((len(PARTS), 2, len(layout.views)))
        self._wander_blur = np.zeros(layout.columns)
        # 8 ln 2 times a divergence times the count is chi-square. This is the tail bound of
        # Laurent and Massart, tightened where there are many views to raise a false alarm.
        freedom = layout.views.cell_counts - 1
        surprise = self._sensitivity.surprise + np.log(max(1, len(layout.views) / 10))
        self._critical = (freedom + 2 * np.sqrt(freedom * surprise) + 2 * surprise) / np.log(256)

    @property
    def wanders(self) -> bool:
        return bool(self._wander.degree.max() > 0.5)

    @property
    def blur(self) -> Array:
        return np.maximum(self._wander_blur, self._min_change / MIN_CHANGE_IN_BLURS)

    def follow(self, readings: Array) -> bool:
        """Take in the next half window, and return whether the blur has changed."""
        self._long_run.offer(readings)
        self._wander.follow(readings)
        return self._update_blur()

    def hear(self, fresh: Array) -> bool:
        """Take in the readings since a change, and return whether the blur has changed."""
        self._wander.note_unsettled(unrest(fresh) > 0)
        return self._update_blur()

    def is_steady(self, readings: Array) -> bool:
        return bool((unrest(readings) <= self.blur).all())

    def _update_blur(self) -> bool:
        degree = self._wander.degree * ~self._layout.views.is_nominal
        if not degree.any() and not self._wander_blur.any():
            return False
        lowest, low, high, highest = quantiles(self._long_run.readings, [0.01, 0.1, 0.9, 0.99])
        # A column that mostly sits on one value, as an idle machine's power does, needs its tails.
        spread = np.where(high > low, high - low, (highest - lowest) / 2) / MIDDLE_80_IN_DEVIATIONS
        unseen = 1 + UNSEEN_RANGE_WINDOWS * self._layout.window / self._long_run.offered
        share = BASE_BLUR + GLIDE_BLUR * unseen * self._wander.smoothness**2
        wanted = np.fmax(0, self._sensitivity.coarseness * degree * share * spread)
        # A new blur means new kdq-trees, so small corrections wait.
        if not (np.abs(wanted - self._wander_blur) > 0.1 * self._wander_blur + 0.01 * spread).any():
            return False
        # Blur hides memory, so what was measured under more of it is no longer true.
        kept = np.fmin(1, (wanted + 1e-300) / (self._wander_blur + 1e-300)) ** 4
        self._dispersion *= self._by_view(np.minimum, kept)
        self._wander_blur = wanted
        return True

    def measure_memory(self, monitor: Monitor, blocks: int) -> None:
        """Learn from the monitor's latest blocks, which belong to one concept."""
        self._dispersion *= MEMORY_FADE
        for level, parts in enumerate(PARTS):
            length = max(1, self._layout.lengths[-1] // parts)
            self._dispersion[level] += monitor.dispersion(length, min(parts, blocks // length))

    def thresholds(self, reference: Reference) -> CalibratedThresholds:
        return CalibratedThresholds(
            critical=self._critical,
            sizes=reference.sizes,
            memory=self._memory(),
            least=WANDER_THRESHOLD * self._by_view(np.maximum, self._wander.degree),
            least_shift=self._by_view(np.hypot, self._min_change / reference.deviation),
            offered=reference.offered,
            window=self._layout.window,
            delta=self._sensitivity.delta,
        )

    def state(self) -> State:
        return {
            "long_run": self._long_run.state(),
            "wander": self._wander.state(),
            "dispersion": self._dispersion,
            "blur": self._wander_blur,
        }

    def restore(self, state: State) -> None:
        self._long_run.restore(state["long_run"])
        self._wander.restore(state["wander"])
        self._dispersion[...] = state["dispersion"]
        self._wander_blur = np.array(state["blur"])

    def _by_view(self, join: np.ufunc, by_column: Array) -> Array:
        views = self._layout.views
        return join.reduceat(by_column[views.columns], views.first_column[:-1])

    def _memory(self) -> Array:
        """A surplus within two standard errors is none; a real one is rounded up by as much."""
        chi_square, freedom = self._dispersion[:, 0], np.maximum(self._dispersion[:, 1], 1)
        doubt = 2 * np.sqrt(2 / freedom)
        surplus = np.maximum(0, chi_square / freedom - 1 - doubt) * (1 + doubt)
        memory = 1 + SLOWEST_OVER_MEAN * surplus.max(axis=0)
        # In a pair's many cells, one slow column is diluted by a quick one.
        return np.asarray(np.maximum(memory, PAIR_OVER_SINGLE * self._by_view(np.maximum, memory)))
