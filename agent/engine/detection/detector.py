"""The cycle of Sun et al., Algorithms 1 and 2, which every detector here follows.

    warming up ──► monitoring ──change──► judging ──verdict──► monitoring

A detector sees the watched columns and nothing else. It acts only at fixed places in the stream,
so the way that readings are batched changes nothing.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from agent.engine.arrays import Array, State
from agent.engine.detection.divergence import Thresholds
from agent.engine.detection.explanation import Move, find_moves
from agent.engine.detection.layout import YOUTH, Layout
from agent.engine.detection.monitor import Monitor
from agent.engine.detection.pool import Pool
from agent.engine.detection.reference import Comparison, Reference
from agent.engine.detection.sample import Sample
from agent.engine.detection.window import Window
from agent.events import EventType

WARMING_UP, MONITORING, JUDGING = "warming up", "monitoring", "judging"


@dataclass(frozen=True)
class Finding:
    event_type: EventType
    divergence: float
    threshold: float
    moves: list[Move]


class Detector(ABC):
    reference: Reference
    thresholds: Thresholds

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.window = Window(layout.window + layout.block, layout.views.is_nominal)
        self.monitor = Monitor(layout.views, layout.block, layout.lengths)
        self.pool = Pool(layout.pool, self._new_signature)
        self.phase = WARMING_UP
        self.since = 0  # no window reaches back past this reading
        self.due = layout.window  # the reading that ends the warm-up, or brings the next hearing
        self.excess = (0.0, 0.0)  # the divergence and threshold of the last change

    def scan(self, readings: Array) -> tuple[int, Finding | None]:
        """Take some of the readings, and return how many and what the last of them showed."""
        window, block = self.window, self.layout.block
        start = window.count
        # Taking readings back after a change must not take back the values that set an origin.
        pause = self.layout.half if window.has_origin else block
        stop = start - start % pause + pause
        if self.phase != MONITORING:
            stop = min(stop, self.due)
        window.extend(readings[: stop - start])
        if window.count - window.count % block <= start:  # nothing happens within a block
            return window.count - start, None
        finding = self._slide(start - start % block) if self.phase == MONITORING else None
        if window.count % self.layout.half == 0:
            self._review()
        if window.count == self.due and self.phase == WARMING_UP:
            self._begin()
        elif window.count == self.due and self.phase == JUDGING:
            finding = self._judge()
        return window.count - start, finding

    def divergence(self) -> tuple[float, float] | None:
        """Return the divergence and threshold nearest to an alarm, or those of an open change."""
        if self.phase != MONITORING:
            return self.excess if self.phase == JUDGING else None
        usable = (self.window.count - self.since) // self.layout.block
        windows = [self._compare_latest(n) for n in self.layout.lengths if n <= usable]
        return max(windows, key=lambda window: window.ratio).worst if windows else None

    def state(self) -> State:
        return {
            "window": self.window.state(),
            "pool": self.pool.state(),
            "phase": self.phase,
            "since": self.since,
            "due": self.due,
            "excess": list(self.excess),
        }

    def restore(self, state: State) -> None:
        self.window.restore(state["window"])
        self.pool.restore(state["pool"])
        self.phase, self.since, self.due = state["phase"], state["since"], state["due"]
        self.excess = tuple(state["excess"])
        if self.phase != WARMING_UP:
            self._aim()

    @abstractmethod
    def _begin(self) -> None:
        """Found the first concept on the first window."""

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

    def _new_signature(self) -> Sample:
        return Sample(self.layout.signature, self.layout.columns, 2 * YOUTH * self.layout.window)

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
            self.pool.current.signature.readings[:, :inputs],
            recent[:, :inputs],
            self.reference.blur[:inputs],
            self.window.origin[:inputs],
            self.layout.views.is_nominal[:inputs],
            suspects,
        )

    def _settle(self, slot: int | None, fresh: Array, departure: Comparison) -> Finding:
        """Move to the concept in this slot, or to a new one, and return the verdict."""
        moves = [] if slot == self.pool.slot else self._moves(fresh, departure.view)
        self.phase = MONITORING
        if slot is None:
            self.pool.add()
            self.pool.current.signature.offer(fresh)
            return Finding("new_concept", *self.excess, moves)
        self.pool.visit(slot)
        return Finding("recurring_concept", *self.excess, moves)
