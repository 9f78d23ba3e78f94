"""A concept's signature, made ready for readings to be compared with it."""

from dataclasses import dataclass

import numpy as np

from agent.engine.arrays import Array
from agent.engine.detection.divergence import Thresholds
from agent.engine.detection.kdq import KdqTrees
from agent.engine.detection.lens import Lens
from agent.engine.detection.sample import REACH_IN_DEVIATIONS, Sample
from agent.engine.detection.views import Views

# Blur by this share of a concept's own standard deviation costs 1% of a shift's divergence, and
# smooths the steps of a quantised sensor.
OWN_BLUR = 0.1


@dataclass(frozen=True)
class Comparison:
    """Some readings against a reference, view by view."""

    divergences: Array
    thresholds: Array

    @property
    def view(self) -> int:
        return int((self.divergences / self.thresholds).argmax())

    @property
    def worst(self) -> tuple[float, float]:
        """Return the divergence and the threshold of the view that decides."""
        view = self.view
        return self.divergences.item(view), self.thresholds.item(view)

    @property
    def ratio(self) -> float:
        divergence, threshold = self.worst
        return divergence / threshold


class Reference:
    def __init__(
        self, views: Views, signature: Sample, lens: Lens, own_blur: float = OWN_BLUR
    ) -> None:
        self.views = views
        self.offered = signature.offered
        readings = signature.readings
        median, centre, reach = signature.outline
        # Even a constant needs a blur that its 32 bits can feel, or it has no cells around it.
        least = np.fmax(1e-6 * np.abs(median), 1e-30)
        self.blur = np.fmax(lens.blur, np.fmax(own_blur * reach / REACH_IN_DEVIATIONS, least))
        low, high = lens.stretched(np.array([centre - reach, centre + reach]))
        own = (high - low) / (2 * REACH_IN_DEVIATIONS)
        self.deviation = np.fmax(np.hypot(own, self.blur), self.blur)
        self.trees = KdqTrees(
            views,
            readings,
            Lens(self.blur, lens.low, lens.high, lens.stretch),
            centre=np.where(views.is_nominal, 0.5, (low + high) / 2),
            reach=REACH_IN_DEVIATIONS * self.deviation,
        )
        self.sizes, self.shares = self.trees.fitted()

    def compare(self, readings: Array, first: int, thresholds: Thresholds) -> Comparison:
        counts = self.trees.count(readings, first)[0]
        return Comparison(*thresholds.compare(self.shares, counts, self.views.first_cell))
