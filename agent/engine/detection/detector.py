"""The cycle of Sun et al., Algorithms 1 and 2, which every detector here follows.

    warming up ──► monitoring ──change──► judging ──verdict──► monitoring

A detector sees the watched columns and nothing else. It acts only at fixed places in the stream,
so the way that readings are batched changes nothing.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from agent.engine.arrays import Array, Remap, State
from agent.engine.detection.divergence import Thresholds
from agent.engine.detection.explanation import Move, find_moves
from agent.engine.detection.layout import YOUTH, Layout
from agent.engine.detection.monitor import Monitor
from agent.engine.detection.reference import Comparison, Reference
from agent.engine.detection.sample import Sample
from agent.engine.detection.window import Window
from agent.engine.pool import Concept, Pool
from agent.events import EventType

WARMING_UP, MONITORING, JUDGING = "warming up", "monitoring", "judging"
# The name of the model's part, under which a concept keeps its signature.
PART = "detector"
NEVER = 2**62


@dataclass(frozen=True)
class Finding:
    event_type: EventType
    divergence: float
    threshold: float
    moves: list[Move]


def signature_of(concept: Concept) -> Sample:
    """It is empty during the warm-up, and where none of its features is watched any more."""
    signature: Sample = concept.kept[PART]
    return signature


class Detector(ABC):
    reference: Reference
    thresholds: Thresholds

    def __init__(self, layout: Layout, pool: Pool) -> None:
        self.layout, self.pool = layout, pool
        self.window = Window(layout.window + layout.block, layout.views.is_nominal)
        self.monitor = Monitor(layout.views, layout.block, layout.lengths)
        self._give_signature(pool.current)
        self.phase = WARMING_UP
        self.since = 0  # no window reaches back past this reading
        self.due = layout.window  # the reading that ends the warm-up, or brings the next hearing
        self.excess = (0.0, 0.0)  # the divergence and threshold of the last change
        self.owes_verdict = False  # on a change from before the present warm-up
        self.is_led = False

    @property
    def signature(self) -> Sample:
        return signature_of(self.pool.current)

    def until_pause(self) -> int:
        """Return the most readings that `scan` will take next."""
        count = self.window.count
        # Taking readings back after a change must not take back the values that set an origin.
        pause = self.layout.half if self.window.has_origin else self.layout.block
        left = pause - count % pause
        return left if self.phase == MONITORING else min(left, self.due - count)

    def scan(self, readings: Array) -> tuple[int, Finding | None]:
        """Take some of the readings, and return how many and what the last of them showed."""
        window, block = self.window, self.layout.block
        start = window.count
        window.extend(readings if len(readings) == 1 else readings[: self.until_pause()])
        if window.count - window.count % block <= start:  # nothing happens within a block
            return window.count - start, None
        finding = self._slide(start - start % block) if self.phase == MONITORING else None
        if window.count % self.layout.half == 0:
            self._review()
        if window.count == self.due and self.phase == WARMING_UP:
            finding = self._end_warm_up()
        elif window.count == self.due and self.phase == JUDGING:
            finding = self._judge()
        return window.count - start, finding

    def lead(self) -> None:
        """Go on learning, but find nothing until `release`: changes and verdicts will be given."""
        self.is_led = True
        if self.phase == JUDGING:
            self.due = NEVER

    def take_change(self, excess: tuple[float, float]) -> None:
        if self.phase == WARMING_UP:
            self.signature.offer(self._latest(min(self.window.count, self.layout.window)))
        self.phase, self.excess = JUDGING, excess
        self._restart()

    def take_verdict(self, number: int) -> None:
        if concept := self.pool.find(number):
            self.pool.visit(concept)
        else:
            fresh = self._latest(min(self.window.count - self.since, self.layout.half))
            self._give_signature(self.pool.add(number)).offer(fresh)
        self.phase, self.owes_verdict = MONITORING, False
        self._restart()

    def release(self) -> None:
        self.is_led = False
        if self.phase == JUDGING:
            self._restart()

    def divergence(self) -> tuple[float, float] | None:
        """Return the divergence and threshold nearest to an alarm, or those of an open change."""
        if self.phase != MONITORING:
            return self.excess if self.phase == JUDGING else None
        usable = (self.window.count - self.since) // self.layout.block
        windows = [self._compare_latest(n) for n in self.layout.lengths if n <= usable]
        return max(windows, key=lambda window: window.ratio).worst if windows else None

    def state(self) -> State:
        return {
            "phase": self.phase,
            "excess": list(self.excess),
            "owes_verdict": self.owes_verdict,
            "window": self.window.state(),
            # The places in the stream are good only for blocks and a window of the same length.
            "lengths": [self.layout.block, self.layout.window],
            "since": self.since,
            "due": self.due,
        }

    def restore(self, state: State, signatures: dict[Concept, State], remap: Remap) -> None:
        inputs = self.layout.columns - self.layout.label_columns
        for concept, stored in signatures.items():
            signature = self._give_signature(concept)
            signature.restore(stored, remap)
            # With nothing left to compare, it would match any readings.
            if not remap.is_same and np.isnan(signature.readings[:, :inputs]).all():
                self._give_signature(concept)
        self.window.restore(state["window"], remap)
        self.phase, self.since, self.due = state["phase"], state["since"], state["due"]
        self.excess, self.owes_verdict = tuple(state["excess"]), state["owes_verdict"]
        is_blind = not self.signature.offered and (self.phase != WARMING_UP or not remap.is_same)
        if is_blind or state["lengths"] != [self.layout.block, self.layout.window]:
            self._restart()
        elif self.phase != WARMING_UP:
            self._aim()

    @abstractmethod
    def _begin(self) -> None:
        """Found the current concept on the window that has just ended."""

    @abstractmethod
    def _review(self) -> None:
        """Do what is due after each half window, in any phase."""

    @abstractmethod
    def _judge(self) -> Finding | None:
        """Give the verdict on the readings since the change, or put it off."""

    @abstractmethod
    def _aim(self) -> None:
        """Make the reference and the thresholds for the current concept."""

    @abstractmethod
    def _schedule_hearing(self) -> None:
        """Say from which reading the change just found is judged, and when."""

    def _give_signature(self, concept: Concept) -> Sample:
        """Give a concept an empty signature, and return that."""
        layout = self.layout
        concept.kept[PART] = Sample(layout.signature, layout.columns, 2 * YOUTH * layout.window)
        return signature_of(concept)

    def _restart(self) -> None:
        """Carry on in the same phase with an empty window, or warm up if there is no signature."""
        length = self.layout.window
        if not self.signature.offered:
            self.owes_verdict |= self.phase == JUDGING
            self.phase, self.since, self.due = WARMING_UP, 0, length
            self.window.restart_at(0)
            return
        # At the start of a window, and past the longest warm-up.
        self.since = (self.window.count // length + 3) * length
        self.window.restart_at(self.since)
        self._aim()
        if self.phase == JUDGING:
            self._schedule_hearing()
            self.due = NEVER if self.is_led else self.due

    def _end_warm_up(self) -> Finding | None:
        verdict = None
        if self.owes_verdict and not self.is_led:
            self._give_signature(self.pool.add())
            verdict, self.owes_verdict = Finding("new_concept", *self.excess, []), False
        self._begin()
        return verdict

    def _latest(self, count: int) -> Array:
        return self.window.between(self.window.count - count, self.window.count)

    def _recount(self, since: int) -> None:
        """Fill the monitor afresh, in the cells of the present reference."""
        block = self.layout.block
        stop = self.window.count // block * block
        start = max(since, stop - self.layout.window)
        if start < stop:
            self.monitor.add(self._count_blocks(start, stop))

    def _count_blocks(self, start: int, stop: int) -> Array:
        blocks = (stop - start) // self.layout.block
        return self.reference.trees.count(self.window.between(start, stop), start, blocks)

    def _slide(self, start: int) -> Finding | None:
        block = self.layout.block
        stop = self.window.count // block * block
        counts, usable = self._count_blocks(start, stop), (start - self.since) // block
        if self.is_led:
            self.monitor.add(counts)
            return None
        taken = self.monitor.scan(counts, usable, self.reference.shares, self.thresholds)
        if not taken:
            return None
        # The readings taken back have overwritten the oldest half of the window, at most.
        self.window.count = start + taken * block
        excess = self._compare_latest(self.monitor.excess_length)
        self.phase = JUDGING
        self._schedule_hearing()
        self.excess = excess.worst
        recent = self._latest(min(self.monitor.excess_length * block, self.layout.half))
        return Finding("change", *self.excess, self._moves(recent, excess.view))

    def _compare_latest(self, blocks: int) -> Comparison:
        return Comparison(*self.monitor.compare(blocks, self.reference.shares, self.thresholds))

    def _moves(self, recent: Array, view: int) -> list[Move]:
        """Explain how these readings differ from the current concept."""
        inputs = self.layout.columns - self.layout.label_columns
        suspects = self.layout.views.columns_of(view)
        return find_moves(
            self.signature.readings[:, :inputs],
            recent[:, :inputs],
            self.reference.blur[:inputs],
            self.window.origin[:inputs],
            self.layout.views.is_nominal[:inputs],
            suspects,
        )

    def _settle(self, known: Concept | None, fresh: Array, departure: Comparison) -> Finding:
        """Move to a known concept, or to a new one, and return the verdict."""
        moves = [] if known is self.pool.current else self._moves(fresh, departure.view)
        self.phase = MONITORING
        if known is None:
            self._give_signature(self.pool.add()).offer(fresh)
            return Finding("new_concept", *self.excess, moves)
        self.pool.visit(known)
        return Finding("recurring_concept", *self.excess, moves)
