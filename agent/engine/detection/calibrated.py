"""The default detector: several views and window lengths, calibrated on the stream itself."""

import numpy as np

from agent.engine.arrays import Array, Remap, State
from agent.engine.detection.calibration import Calibration
from agent.engine.detection.detector import MONITORING, WARMING_UP, Detector, Finding, signature_of
from agent.engine.detection.layout import SHORTEST_WINDOW, YOUTH, Layout
from agent.engine.detection.reference import Comparison, Reference
from agent.engine.detection.sample import REACH_IN_DEVIATIONS, Sample, outline
from agent.engine.pool import Concept, Pool

# A change is heard when these shares of a window have followed it, until there is a verdict.
HEARINGS = (1 / 16, 1 / 8, 1 / 4, 1 / 2, 3 / 4, 1)
# Ratios of divergence to threshold. Below MATCH, readings belong to a concept; the gap to 1 keeps
# the next change from firing at once. Above STRANGE for every concept, they are new without doubt.
MATCH, STRANGE = 0.7, 1.5
# A young concept takes in no readings while the latest are this close to an alarm. Where
# columns wander it has to take in more, or it would never cover their range.
SUSPICIOUS, SUSPICIOUS_IN_WANDER = 0.5, 0.8
# Readings whose median is this many deviations from a concept's cannot match it.
OUT_OF_REACH = 2.5
# Where columns wander, a change is a passage. It is judged by where it ends: on the last half
# window, but on no fewer readings than this.
FEWEST_JUDGED = 64


class CalibratedDetector(Detector):
    def __init__(self, layout: Layout, pool: Pool, sensitivity: str, min_change: Array) -> None:
        super().__init__(layout, pool)
        self.calibration = Calibration(layout, sensitivity, min_change)
        counts = (round(layout.lengths[-1] * share) * layout.block for share in HEARINGS)
        self.hearings = [count for count in counts if count >= SHORTEST_WINDOW]

    def state(self) -> State:
        return super().state() | {"calibration": self.calibration.state()}

    def restore(self, state: State, signatures: dict[Concept, State], remap: Remap) -> None:
        self.calibration.restore(state["calibration"], remap)
        super().restore(state, signatures, remap)

    def _begin(self) -> None:
        self.signature.offer(self._latest(self.layout.window))
        self.phase = MONITORING
        self._enter(self.layout.window, is_new=True)

    def _review(self) -> None:
        layout = self.layout
        is_stale = self.calibration.follow(self._latest(layout.half))
        if self.phase == WARMING_UP:
            return
        stay = min(self.window.count - self.since, layout.window)
        if self.phase == MONITORING and stay == layout.window and self._takes_in_more():
            self.signature.offer(self._latest(layout.window)[: layout.half])
            is_stale = True
        if is_stale:
            self._aim()
        if self.phase == MONITORING:
            self.calibration.measure_memory(self.monitor, stay // layout.block)
        self.thresholds = self.calibration.thresholds(self.reference)

    def _takes_in_more(self) -> bool:
        """A concept does while it is young, or has hardly seen a sensor that reports by now."""
        layout, signature = self.layout, self.signature
        if signature.offered >= YOUTH * layout.window:
            sizes = self.reference.sizes[: layout.columns]
            if min(sizes.tolist()) > 0.25 * len(signature.readings):
                return False
            known = sizes / len(signature.readings)
            if (known >= 0.25 * np.mean(~np.isnan(self._latest(layout.half)), axis=0)).all():
                return False
        limit = SUSPICIOUS_IN_WANDER if self.calibration.wanders else SUSPICIOUS
        return all(self._compare_latest(blocks).ratio < limit for blocks in layout.lengths[-2:])

    def _schedule_hearing(self) -> None:
        """The later half of the window that fired is surely from after the change."""
        blocks = min(self.monitor.excess_length // 2, self.layout.lengths[-1] // 8)
        self.since = self.window.count - blocks * self.layout.block
        self._adjourn()

    def _adjourn(self) -> None:
        waited = self.window.count - self.since
        self.due = self.since + next(count for count in self.hearings if count > waited)

    def _judge(self) -> Finding | None:
        layout, current = self.layout, self.pool.current
        waited = self.window.count - self.since
        if waited >= layout.half and self.calibration.hear(self._latest(waited)):
            self._aim()
        fresh, is_last = self._evidence(waited), waited == layout.window
        departure = self._compare(self.reference, fresh)
        ratios = {current: departure.ratio}
        # Too few readings match anything, so other concepts are heard once this one is ruled out.
        is_open = is_last or departure.ratio > 1
        for concept in self._within_reach(fresh) if is_open else ():
            reference = self._reference_to(signature_of(concept))
            ratios[concept] = self._compare(reference, fresh).ratio
        nearest = min(ratios, key=ratios.__getitem__)
        # The change has passed if it would show by now, had it lasted.
        has_passed = sum(departure.worst) < self.excess[0]
        is_known = ratios[nearest] < MATCH and (is_open or has_passed)
        is_far = ratios[nearest] > STRANGE and waited >= layout.half
        is_strange = is_far and self.calibration.is_steady(fresh)
        if not (is_known or is_strange or is_last):
            self._adjourn()
            return None
        verdict = self._settle(nearest if is_known else None, fresh, departure)
        self._enter(len(fresh), is_new=not is_known)
        return verdict

    def _evidence(self, waited: int) -> Array:
        """Return the readings to judge: where columns wander, only where the passage ends."""
        if not self.calibration.wanders:
            return self._latest(waited)
        block = self.layout.block
        fresh = self._latest(min(waited, max(self.layout.half, FEWEST_JUDGED // block * block)))
        later = len(fresh) // (2 * block) * block
        if (
            waited == self.layout.window
            and later >= SHORTEST_WINDOW
            and not self.calibration.is_steady(fresh)
        ):
            return fresh[-later:]
        return fresh

    def _within_reach(self, fresh: Array) -> list[Concept]:
        """Return the other concepts that are worth the cost of a comparison."""
        median, _, reach = outline(fresh)
        concepts = [concept for concept in self.pool.concepts if signature_of(concept).offered]
        outlines = np.array([signature_of(concept).outline for concept in concepts])
        deviation = np.maximum(outlines[:, 2], reach) / REACH_IN_DEVIATIONS
        scale = np.hypot(deviation, self.calibration.lens.blur) + 1e-6 * np.abs(median)
        apart = np.abs(outlines[:, 0] - median) > OUT_OF_REACH * scale
        # The median of two equally common values leaps from one to the other, but stays in range.
        apart &= np.abs(outlines[:, 1] - median) > 1.001 * outlines[:, 2]
        near = np.flatnonzero(~apart.any(axis=1)).tolist()
        return [concepts[place] for place in near if concepts[place] is not self.pool.current]

    def _enter(self, judged: int, is_new: bool) -> None:
        """Monitor the current concept, which the last `judged` readings belong to."""
        self.since = self.window.count - judged
        self._aim()
        if judged >= self.layout.half:
            self.calibration.measure_memory(self.monitor, judged // self.layout.block)
            self.thresholds = self.calibration.thresholds(self.reference)
        if is_new:  # those readings are its signature, and no evidence for it
            self.since = self.window.count

    def _aim(self) -> None:
        self.reference = self._reference_to(self.signature)
        self.thresholds = self.calibration.thresholds(self.reference)
        if self.phase == MONITORING:
            self._recount(self.since)

    def _reference_to(self, signature: Sample) -> Reference:
        return Reference(self.layout.views, signature, self.calibration.lens)

    def _compare(self, reference: Reference, fresh: Array) -> Comparison:
        thresholds = self.calibration.thresholds(reference)
        return reference.compare(fresh, self.window.count - len(fresh), thresholds)
