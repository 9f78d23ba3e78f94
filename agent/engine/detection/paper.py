"""The detector as Sun et al. give it, with the one repair that it needs in order to run.

The paper calls a concept known when its divergence is 0, which no two samples ever have. Here it
is known when its divergence is within the same bound that announces a change.
"""

import numpy as np

from agent.engine.arrays import Array
from agent.engine.detection.detector import MONITORING, Detector, Finding, signature_of
from agent.engine.detection.divergence import Thresholds
from agent.engine.detection.kdq import Lens
from agent.engine.detection.reference import Comparison, Reference
from agent.engine.detection.sample import Sample


class PaperDetector(Detector):
    thresholds = Thresholds()

    def _begin(self) -> None:
        self._take_reference()

    def _review(self) -> None:
        """It learns nothing about its stream. But a reference that lacks a column sees nothing."""
        length = self.layout.window
        if self.phase == MONITORING and self.window.count - self.since >= length:
            unknown = _unknown(self.signature.readings)
            if unknown.any() and (unknown & ~_unknown(self._latest(length))).any():
                self._take_reference()

    def _schedule_hearing(self) -> None:
        self.since, self.due = self.window.count, self.window.count + self.layout.window

    def _judge(self) -> Finding:
        fresh = self._latest(self.layout.window)
        comparisons = {
            concept: self._compare(signature, fresh)
            for concept in self.pool.concepts
            if (signature := signature_of(concept)).offered
        }
        nearest = min(comparisons, key=lambda concept: comparisons[concept].ratio)
        known = nearest if comparisons[nearest].ratio <= 1 else None
        verdict = self._settle(known, fresh, comparisons[self.pool.current])
        self._take_reference()
        return verdict

    def _compare(self, signature: Sample, fresh: Array) -> Comparison:
        """A concept from before a feature was added is recognised by the others."""
        if (added := _unknown(signature.readings) & ~_unknown(fresh)).any():
            known, fresh = np.where(added, 0, signature.readings), np.where(added, 0, fresh)
            signature = Sample(len(known), self.layout.columns, len(known))
            signature.offer(known)
        return self._reference_to(signature).compare(fresh, self.since, self.thresholds)

    def _take_reference(self) -> None:
        """Algorithm 1 clears both windows: the reference is the one that has just ended."""
        self._give_signature(self.pool.current).offer(self._latest(self.layout.window))
        self.phase, self.since = MONITORING, self.window.count
        self._aim()

    def _aim(self) -> None:
        self.reference = self._reference_to(self.signature)
        self._recount(self.since)

    def _reference_to(self, signature: Sample) -> Reference:
        return Reference(self.layout.views, signature, Lens.clear(self.layout.columns), own_blur=0)


def _unknown(readings: Array) -> Array:
    return np.asarray(np.isnan(readings).all(axis=0))
