"""What a stream does when nothing happens, learned from the stream itself.

Two things are learned. A view's *memory* is how many readings are worth one independent reading;
it raises the threshold as far as chance requires. A column's *wander*, from 0 to 1, says that it
never comes to rest; it is then blurred and given a least effect, so that only a move which is
large for that column counts.
"""

from dataclasses import dataclass, replace

import numpy as np

from agent.engine.arrays import Array, State
from agent.engine.detection.layout import LONG_RUN_READINGS, Layout
from agent.engine.detection.lens import Lens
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
PARTS = (2, 4, 8, 32)
# That surplus is a mean over the cells, but false alarms come from the slowest of them.
SLOWEST_OVER_MEAN = 1.75
# A faint surplus, as of slow noise under quick noise, lies in fewer cells still and counts extra.
FAINT, FAINT_OVER_MEAN = 2.0, 1.5
PAIR_OVER_SINGLE = 0.8
MEMORY_FADE = 0.995

# The least divergence for a column that wanders: a shift of about twice the blur.
WANDER_THRESHOLD = 0.35
# Its blur in long-run deviations: a base, and more where it glides rather than jumps.
BASE_BLUR, GLIDE_BLUR = 0.35, 0.9
# A gliding column takes long to show its range. After this many windows, GLIDE_BLUR is doubled.
UNSEEN_RANGE_WINDOWS = 48
# That lasts only while its range grows half as fast as a random walk's, or faster.
GROWTH_OF_A_WALK = 8
# Beyond its long-run range and this many deviations more, a gliding column is stretched.
MARGIN, STRETCH = 0.3, 3.0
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
        self._lens = Lens.clear(layout.columns)
        # 8 ln 2 times a divergence times the count is chi-square. This is the tail bound of
        # Laurent and Massart, tightened where there are many views to raise a false alarm.
        freedom = layout.views.cell_counts - 1
        surprise = self._sensitivity.surprise + np.log(max(1, len(layout.views) / 10))
        self._critical = (freedom + 2 * np.sqrt(freedom * surprise) + 2 * surprise) / np.log(256)

    @property
    def wanders(self) -> bool:
        return bool(self._wander.degree.max() > 0.5)

    @property
    def lens(self) -> Lens:
        least = self._min_change / MIN_CHANGE_IN_BLURS
        # Stretching a move would lift it past its `min_change`.
        stretch = self._lens.stretch * (least == 0)
        return replace(self._lens, blur=np.maximum(self._lens.blur, least), stretch=stretch)

    def follow(self, readings: Array) -> bool:
        """Take in the next half window, and return whether the lens has changed."""
        self._long_run.offer(readings)
        self._wander.follow(readings)
        return self._refocus()

    def hear(self, fresh: Array) -> bool:
        """Take in the readings since a change, and return whether the lens has changed."""
        self._wander.note_unsettled(unrest(fresh) > 0)
        return self._refocus()

    def is_steady(self, readings: Array) -> bool:
        return bool((unrest(readings) <= self.lens.blur).all())

    def _refocus(self) -> bool:
        wander, old = self._wander, self._lens
        degree = wander.degree * ~self._layout.views.is_nominal
        if not degree.any() and not old.blur.any():
            return False
        levels = quantiles(self._long_run.readings, [0.01, 0.1, 0.9, 0.99])
        lowest, low, high, highest = np.where(np.isnan(levels), 0, levels)
        # A column that mostly sits on one value, as an idle machine's power does, needs its tails.
        spread = np.where(high > low, high - low, (highest - lowest) / 2) / MIDDLE_80_IN_DEVIATIONS
        windows = self._long_run.offered / self._layout.window
        unseen = 1 + UNSEEN_RANGE_WINDOWS * np.minimum(
            1 / windows, GROWTH_OF_A_WALK * wander.growth
        )
        share = BASE_BLUR + GLIDE_BLUR * unseen * wander.smoothness**2
        new = Lens(
            blur=self._sensitivity.coarseness * degree * share * spread,
            low=lowest - MARGIN * spread,
            high=highest + MARGIN * spread,
            stretch=STRETCH * degree * wander.smoothness / unseen**2,
        )
        # A new lens means new kdq-trees, so small corrections wait.
        if (
            (np.abs(new.blur - old.blur) <= 0.1 * old.blur + 0.01 * spread)
            & (np.abs(new.stretch - old.stretch) <= 0.1 * STRETCH)
            & (new.stretch * np.hypot(new.low - old.low, new.high - old.high) <= 0.3 * spread)
        ).all():
            return False
        # Blur hides memory, so what was measured under more of it is no longer true.
        kept = np.minimum(1, (new.blur + 1e-60) / (old.blur + 1e-60)) ** 4
        self._dispersion *= self._by_view(np.minimum, kept)
        self._lens = new
        return True

    def measure_memory(self, monitor: Monitor, blocks: int) -> None:
        """Learn from the monitor's latest blocks, which belong to one concept."""
        self._dispersion *= MEMORY_FADE
        for level, parts in enumerate(PARTS):
            length = max(1, self._layout.lengths[-1] // parts)
            self._dispersion[level] += monitor.dispersion(length, min(parts, blocks // length))

    def thresholds(self, reference: Reference) -> CalibratedThresholds:
        memory, whole_memory = self._memory()
        return CalibratedThresholds(
            critical=self._critical,
            sizes=reference.sizes,
            memory=memory,
            whole_memory=whole_memory,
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
            "lens": vars(self._lens),
        }

    def restore(self, state: State) -> None:
        self._long_run.restore(state["long_run"])
        self._wander.restore(state["wander"])
        self._dispersion[...] = state["dispersion"]
        self._lens = Lens(**{name: np.array(row) for name, row in state["lens"].items()})

    def _by_view(self, join: np.ufunc, by_column: Array) -> Array:
        views = self._layout.views
        return join.reduceat(by_column[views.columns], views.first_column[:-1])

    def _memory(self) -> tuple[Array, Array]:
        """Return each view's memory in a short window, and in a whole one."""
        chi_square, freedom = self._dispersion[:, 0], np.maximum(self._dispersion[:, 1], 1)
        doubt = 2 * np.sqrt(2 / freedom)
        # A surplus within two standard errors is none; a real one is rounded up by as much.
        surplus = np.maximum(0, chi_square / freedom - 1 - doubt) * (1 + doubt)
        short = surplus[1:].max(axis=0)
        # A cycle unsettles short windows and evens out in long ones. Halves are few, so they are
        # believed only where they show far less.
        whole = np.minimum(short, 2 * chi_square[0] / freedom[0] + short * doubt[0] ** 2)
        return self._as_memory(short), self._as_memory(whole)

    def _as_memory(self, surplus: Array) -> Array:
        memory = 1 + SLOWEST_OVER_MEAN * surplus + FAINT_OVER_MEAN * np.minimum(surplus, FAINT)
        # In a pair's many cells, one slow column is diluted by a quick one.
        return np.asarray(np.maximum(memory, PAIR_OVER_SINGLE * self._by_view(np.maximum, memory)))
