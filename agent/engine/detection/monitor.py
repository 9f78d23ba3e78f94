"""Slides windows of several lengths over the cell counts, and compares each with a reference.

Readings arrive in equal blocks. The running total of each cell is kept for the last blocks, so
the counts of any window are one subtraction. Totals wrap at 16 bits, which no window fills.
"""

import cython
import numpy as np
from cython.cimports.agent.engine.detection.divergence import (
    Thresholds,
    jensen_shannon,
    jensen_shannon_ceiling,
)
from cython.cimports.agent.engine.native import Doubles, Index, Ints, Shorts, doubles, ints, shorts

from agent.engine.arrays import Array
from agent.engine.detection.views import Views


@cython.final
@cython.cclass
class Monitor:
    # After an excess: the length, in blocks, of the window that exceeded its threshold the most.
    excess_length = cython.declare(Index, visibility="readonly")
    arrays: list[Array]
    views: Index
    cells: Index
    slots: Index
    newest: Index
    length_count: Index
    lengths: Ints
    first_cell: Ints
    totals: Shorts
    counts: Doubles

    def __init__(self, views: Views, lengths: list[int]) -> None:
        self.views, self.cells, self.slots = len(views), views.cells, max(lengths) + 1
        self.length_count = len(lengths)
        totals, counts = np.zeros((self.slots, self.cells), np.uint16), np.zeros(self.cells)
        self.arrays = [totals, counts, np.array(lengths, np.int32), views.first_cell]
        self.totals, self.counts = shorts(totals), doubles(counts)
        self.lengths, self.first_cell = ints(self.arrays[2]), ints(views.first_cell)

    def add(self, block_counts: Array) -> None:
        counts = doubles(block_counts)
        for block in range(len(block_counts)):
            self._add(counts + block * self.cells)

    def scan(self, block_counts: Array, usable: Index, shares: Array, limits: Thresholds) -> Index:
        """Add blocks until a window exceeds its threshold, and return how many that took, or 0.

        Only the last `usable` of the blocks added earlier may be part of a window.
        """
        counts, reference = doubles(block_counts), doubles(shares)
        for block in range(len(block_counts)):
            self._add(counts + block * self.cells)
            worst = 1.0
            for index in range(self.length_count):
                if self.lengths[index] <= usable + block + 1:
                    ratio = self._excess(self.lengths[index], reference, limits)
                    if ratio > worst:
                        worst, self.excess_length = ratio, self.lengths[index]
            if worst > 1:
                return block + 1
        return 0

    def compare(self, length: Index, shares: Array, limits: Thresholds) -> tuple[Array, Array]:
        """Return each view's divergence and threshold over the latest blocks."""
        _, counts, _, first_cell = self.arrays
        self._window(0, length, self.counts)
        return limits.compare(shares, counts, first_cell)

    def dispersion(self, length: Index, parts: Index) -> Array:
        """Cut the latest blocks into parts of this length, and return two rows: each view's
        chi-square for the parts being alike, and its degrees of freedom."""
        result, pooled = np.zeros((2, self.views)), np.zeros(self.cells)
        chi_square, freedom, whole = doubles(result[0]), doubles(result[1]), doubles(pooled)
        self._window(0, length * parts, whole)
        for part in range(parts):
            self._window(part * length, length, self.counts)
            for view in range(self.views):
                total, part_total = self._sum(whole, view), self._sum(self.counts, view)
                if part_total > 0:
                    for cell in range(self.first_cell[view], self.first_cell[view + 1]):
                        expected = whole[cell] * part_total / total
                        if expected > 0:
                            gap = self.counts[cell] - expected
                            chi_square[view] += gap * gap / expected
                            freedom[view] += 1 - part_total / total
                    freedom[view] -= 1 - part_total / total
        return result

    @cython.cfunc
    @cython.exceptval(check=False)
    def _add(self, counts: Doubles) -> cython.void:
        last = self.totals + self.newest * self.cells
        self.newest = (self.newest + 1) % self.slots
        totals = self.totals + self.newest * self.cells
        for cell in range(self.cells):
            totals[cell] = (last[cell] + cython.cast(cython.int, counts[cell])) & 0xFFFF

    @cython.cfunc
    @cython.exceptval(check=False)
    def _window(self, age: Index, length: Index, counts: Doubles) -> cython.void:
        end = self.totals + (self.newest + self.slots - age) % self.slots * self.cells
        start = self.totals + (self.newest + self.slots - age - length) % self.slots * self.cells
        for cell in range(self.cells):
            counts[cell] = (end[cell] - start[cell]) & 0xFFFF

    @cython.cfunc
    @cython.exceptval(check=False)
    def _sum(self, counts: Doubles, view: Index) -> float:
        total = 0.0
        for cell in range(self.first_cell[view], self.first_cell[view + 1]):
            total += counts[cell]
        return total

    @cython.cfunc
    @cython.exceptval(check=False)
    def _excess(self, length: Index, reference: Doubles, limits: Thresholds) -> float:
        """Return the largest ratio of divergence to threshold, if it is above 1."""
        self._window(0, length, self.counts)
        worst = 0.0
        for view in range(self.views):
            total, first = self._sum(self.counts, view), self.first_cell[view]
            if total > 0:
                shares, counts = reference + first, self.counts + first
                cells, threshold = self.first_cell[view + 1] - first, limits.at(view, total)
                ceiling = jensen_shannon_ceiling(shares, counts, total, cells)
                if ceiling > threshold and self._sum(reference, view) > 0:
                    worst = max(worst, jensen_shannon(shares, counts, total, cells) / threshold)
        return worst
