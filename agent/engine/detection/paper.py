"""The detector as Sun et al. give it, with the one repair that it needs in order to run.

The paper calls a concept known when its divergence is 0, which no two samples ever have. Here it
is known when its divergence is within the same bound that announces a change.
"""

from agent.engine.detection.detector import MONITORING, Detector, Finding, signature_of
from agent.engine.detection.divergence import Thresholds
from agent.engine.detection.kdq import Lens
from agent.engine.detection.reference import Reference
from agent.engine.detection.sample import Sample


class PaperDetector(Detector):
    thresholds = Thresholds()

    def _begin(self) -> None:
        self._take_reference()

    def _review(self) -> None:
        """The paper's detector learns nothing about its stream."""

    def _schedule_hearing(self) -> None:
        self.since, self.due = self.window.count, self.window.count + self.layout.window

    def _judge(self) -> Finding:
        fresh = self._latest(self.layout.window)
        comparisons = {
            concept: self._reference_to(signature).compare(fresh, self.since, self.thresholds)
            for concept in self.pool.concepts
            if (signature := signature_of(concept)).offered
        }
        nearest = min(comparisons, key=lambda concept: comparisons[concept].ratio)
        known = nearest if comparisons[nearest].ratio <= 1 else None
        verdict = self._settle(known, fresh, comparisons[self.pool.current])
        self._take_reference()
        return verdict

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
