"""The detector as Sun et al. give it, with the one repair that it needs in order to run.

The paper calls a concept known when its divergence is 0, which no two samples ever have. Here it
is known when its divergence is within the same bound that announces a change.
"""

from agent.engine.detection.detector import MONITORING, Detector, Finding
from agent.engine.detection.divergence import Thresholds
from agent.engine.detection.lens import Lens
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
        comparisons = [
            self._reference_to(entry.signature).compare(fresh, self.since, self.thresholds)
            for entry in self.pool.entries
        ]
        slot = min(range(len(comparisons)), key=lambda s: comparisons[s].ratio)
        known = slot if comparisons[slot].ratio <= 1 else None
        verdict = self._settle(known, fresh, comparisons[self.pool.slot])
        self._take_reference()
        return verdict

    def _take_reference(self) -> None:
        """Algorithm 1 clears both windows: the reference is the one that has just ended."""
        self.pool.current.signature = self._new_signature()
        self.pool.current.signature.offer(self._latest(self.layout.window))
        self.phase, self.since = MONITORING, self.window.count
        self._aim()

    def _aim(self) -> None:
        self.reference = self._reference_to(self.pool.current.signature)
        self._recount(self.since)

    def _reference_to(self, signature: Sample) -> Reference:
        return Reference(self.layout.views, signature, Lens.clear(self.layout.columns), own_blur=0)
