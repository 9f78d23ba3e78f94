"""What a stream does when nothing happens, learned from the stream itself.

Two things are learned. A view's *memory* is how many readings are worth one independent reading;
it raises the threshold as far as chance requires. A column's *wander*, from 0 to 1, says that it
never comes to rest; it is then blurred and given a least effect, so that only a move which is
large for that column counts.
"""

from dataclasses import dataclass, replace
from typing import Any

import cython
import numpy as np
from cython.cimports.agent.engine.native import Doubles, Index, doubles, ints
from cython.cimports.libc.math import fabs, hypot, sqrt

from agent.engine.arrays import Array, Remap, State
from agent.engine.detection.kdq import Lens
from agent.engine.detection.layout import LONG_RUN_READINGS, Layout
from agent.engine.detection.monitor import Monitor
from agent.engine.detection.reference import Reference
from agent.engine.detection.sample import MIDDLE_80_IN_DEVIATIONS, Sample, quantiles
from agent.engine.detection.thresholds import CalibratedThresholds
from agent.engine.detection.views import several_views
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
SLOWEST_OVER_MEAN = cython.declare(cython.double, 1.75)
# A faint surplus, as of slow noise under quick noise, lies in fewer cells still and counts extra.
FAINT = cython.declare(cython.double, 2.0)
FAINT_OVER_MEAN = cython.declare(cython.double, 1.5)
PAIR_OVER_SINGLE = cython.declare(cython.double, 0.8)
MEMORY_FADE = cython.declare(cython.double, 0.995)

# The least divergence for a column that wanders: a shift of about twice the blur.
WANDER_THRESHOLD = cython.declare(cython.double, 0.35)
# Its blur in long-run deviations: a base, and more where it glides rather than jumps.
BASE_BLUR = cython.declare(cython.double, 0.35)
GLIDE_BLUR = cython.declare(cython.double, 0.9)
# A gliding column takes long to show its range. After this many windows, GLIDE_BLUR is doubled.
UNSEEN_RANGE_WINDOWS = cython.declare(cython.double, 48)
# That lasts only while its range grows half as fast as a random walk's, or faster.
GROWTH_OF_A_WALK = cython.declare(cython.double, 8)
# Beyond its long-run range and this many deviations more, a gliding column is stretched.
MARGIN = cython.declare(cython.double, 0.3)
STRETCH = cython.declare(cython.double, 3.0)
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
        self._set_lens(Lens.clear(layout.columns))
        # 8 ln 2 times a divergence times the count is chi-square. This is the tail bound of
        # Laurent and Massart, tightened where there are many views to raise a false alarm.
        freedom = layout.views.cell_counts - 1
        surprise = self._sensitivity.surprise + np.log(max(1, len(layout.views) / 10.0))
        self._critical = (freedom + 2 * np.sqrt(freedom * surprise) + 2 * surprise) / np.log(256)

    @property
    def wanders(self) -> bool:
        return self._wander.most > 0.5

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

    def _set_lens(self, learned: Lens) -> None:
        least = self._min_change / MIN_CHANGE_IN_BLURS
        # Stretching a move would lift it past its `min_change`.
        stretch = learned.stretch * (least == 0)
        self._learned, self._is_blurred = learned, learned.blur.any()
        self.lens = replace(learned, blur=np.maximum(learned.blur, least), stretch=stretch)

    def _refocus(self) -> bool:
        wander, old = self._wander, self._learned
        if not wander.most and not self._is_blurred:
            return False
        columns: Index = self._layout.columns
        degrees, table = wander.degree * ~self._layout.views.is_nominal, np.empty((4, columns))
        if not self._is_blurred and not degrees.any():
            return False
        long_run = quantiles(self._long_run.readings, [0.01, 0.1, 0.9, 0.99])
        long_run[np.isnan(long_run)] = 0
        levels, degree = doubles(long_run), doubles(degrees)
        smoothness, growth = doubles(wander.smoothness), doubles(wander.growth)
        old_blur, old_stretch = doubles(old.blur), doubles(old.stretch)
        old_low, old_high = doubles(old.low), doubles(old.high)
        blur = doubles(table)
        low, high, stretch = blur + columns, blur + 2 * columns, blur + 3 * columns
        windows: float = self._long_run.offered / self._layout.window
        coarseness: float = self._sensitivity.coarseness
        middle_80: float = MIDDLE_80_IN_DEVIATIONS
        is_close = True
        for c in range(columns):
            lowest, highest = levels[c], levels[3 * columns + c]
            middle = levels[2 * columns + c] - levels[columns + c]
            # A column that mostly sits on one value, as an idle machine's power does, needs its
            # tails.
            spread = (middle if middle > 0 else (highest - lowest) / 2) / middle_80
            unseen = 1 + UNSEEN_RANGE_WINDOWS * min(1 / windows, GROWTH_OF_A_WALK * growth[c])
            share = BASE_BLUR + GLIDE_BLUR * unseen * smoothness[c] ** 2
            blur[c] = coarseness * degree[c] * share * spread
            low[c], high[c] = lowest - MARGIN * spread, highest + MARGIN * spread
            stretch[c] = STRETCH * degree[c] * smoothness[c] / unseen**2
            is_close &= (
                fabs(blur[c] - old_blur[c]) <= 0.1 * old_blur[c] + 0.01 * spread
                and fabs(stretch[c] - old_stretch[c]) <= 0.1 * STRETCH
                and stretch[c] * hypot(low[c] - old_low[c], high[c] - old_high[c]) <= 0.3 * spread
            )
        # A new lens means new kdq-trees, so small corrections wait.
        if is_close:
            return False
        new, views = Lens(*table), self._layout.views
        starts = views.first_column[: len(views)]
        # Blur hides memory, so what was measured under more of it is no longer true.
        kept = np.minimum(1, (new.blur + 1e-60) / (old.blur + 1e-60)) ** 4
        self._dispersion *= np.minimum.reduceat(kept[views.columns], starts)
        self._set_lens(new)
        return True

    def measure_memory(self, monitor: Monitor, blocks: int) -> None:
        """Learn from the monitor's latest blocks, which belong to one concept."""
        sums = doubles(self._dispersion)
        for parts in PARTS:
            length = max(1, max(self._layout.lengths) // parts)
            dispersion = monitor.dispersion(length, min(parts, blocks // length))
            latest = doubles(dispersion)
            size: Index = dispersion.size
            for index in range(size):
                sums[index] = MEMORY_FADE * sums[index] + latest[index]
            sums += size

    def thresholds(self, reference: Reference) -> CalibratedThresholds:
        views = self._layout.views
        count: Index = len(views)
        memories, leasts, shifts = np.empty((2, count)), np.zeros(count), np.zeros(count)
        memory, least, least_shift = doubles(memories), doubles(leasts), doubles(shifts)
        whole_memory = memory + count
        columns, first_column = ints(views.columns), ints(views.first_column)
        dispersion, degree = doubles(self._dispersion), doubles(self._wander.degree)
        min_change, deviation = doubles(self._min_change), doubles(reference.deviation)
        for view in range(count):
            memory[view], whole_memory[view] = _memory(dispersion + view, count, len(PARTS))
            for place in range(first_column[view], first_column[view + 1]):
                column = columns[place]
                # In a pair's many cells, one slow column is diluted by a quick one. A column's
                # own view has its number, and comes before those that it shares.
                memory[view] = max(memory[view], PAIR_OVER_SINGLE * memory[column])
                whole_memory[view] = max(
                    whole_memory[view], PAIR_OVER_SINGLE * whole_memory[column]
                )
                least[view] = max(least[view], WANDER_THRESHOLD * degree[column])
                least_shift[view] = hypot(least_shift[view], min_change[column] / deviation[column])
        return CalibratedThresholds(
            critical=self._critical,
            sizes=reference.sizes,
            memory=memories,
            least=leasts,
            least_shift=shifts,
            offered=reference.offered,
            window=self._layout.window,
            delta=self._sensitivity.delta,
        )

    def state(self) -> State:
        return {
            "long_run": self._long_run.state(),
            "wander": self._wander.state(),
            "chi_square": self._dispersion[:, 0],
            "freedom": self._dispersion[:, 1],
            "lens": vars(self._learned),
        }

    def restore(self, state: State, remap: Remap) -> None:
        self._long_run.restore(state["long_run"], remap)
        self._wander.restore(state["wander"], remap)
        by_view = (
            remap if remap.is_same else Remap(*map(self._view_keys, (remap.stored, remap.present)))
        )
        by_view.copy(state["chi_square"], self._dispersion[:, 0])
        by_view.copy(state["freedom"], self._dispersion[:, 1])
        lens = Lens.clear(self._layout.columns)
        remap.copy_each(state["lens"], vars(lens))
        self._set_lens(lens)

    def _view_keys(self, columns: list[Any]) -> list[frozenset[Any]]:
        """Return the columns of each view, given what each column stands for."""
        is_nominal = np.array([kind == "nominal" for _, kind, _ in columns])
        views = several_views(is_nominal, self._layout.label_columns)
        return [frozenset([columns[c] for c in views.columns_of(v)]) for v in range(len(views))]


@cython.cfunc
@cython.exceptval(check=False)
def _memory(dispersion: Doubles, views: Index, levels: Index) -> tuple[float, float]:
    """Return a view's memory in a short window, and in a whole one."""
    short = 0.0
    for level in range(1, levels):
        chi_square = dispersion[2 * level * views]
        freedom = max(dispersion[(2 * level + 1) * views], 1.0)
        doubt = 2 * sqrt(2 / freedom)
        # A surplus within two standard errors is none; a real one is rounded up by as much.
        short = max(short, (chi_square / freedom - 1 - doubt) * (1 + doubt))
    # A cycle unsettles short windows and evens out in long ones. Halves are few, so they are
    # believed only where they show far less.
    chi_square, freedom = dispersion[0], max(dispersion[views], 1.0)
    whole = min(short, 2 * chi_square / freedom + short * 8 / freedom)
    return _as_memory(short), _as_memory(whole)


@cython.cfunc
@cython.exceptval(check=False)
def _as_memory(surplus: float) -> float:
    return 1 + SLOWEST_OVER_MEAN * surplus + FAINT_OVER_MEAN * min(surplus, FAINT)
