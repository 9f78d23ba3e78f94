"""kdq-trees (Dasu et al.): boxes halved along one column after another, where the readings are.

The fullest cell is halved until a view has all its cells. Cells at the edge of the box reach to
infinity. Values pass through a lens before they are placed.
"""

import cython
import numpy as np
from cython.cimports.agent.engine.native import (
    Bits,
    Doubles,
    Floats,
    Index,
    Ints,
    doubles,
    floats,
    ints,
    random_bits,
)
from cython.cimports.libc.math import isnan

from agent.engine.arrays import Array
from agent.engine.detection.lens import Lens
from agent.engine.detection.views import Views

# Keeps the blur of a signature apart from that of any reading.
SIGNATURE_DRAWS = 1 << 48


@cython.final
@cython.cclass
class KdqTrees:
    """One tree for each view. A link of 0 or more names a split; any other is the cell ~link."""

    arrays: list[Array]
    columns: Index
    views: Index
    cells: Index
    blur: Doubles
    low: Doubles
    high: Doubles
    stretch: Doubles
    point: Doubles
    view_columns: Ints
    first_column: Ints
    first_cell: Ints
    axis: Ints
    cut: Doubles
    links: Ints

    def __init__(
        self, views: Views, signature: Array, lens: Lens, centre: Array, reach: Array
    ) -> None:
        """Fit the trees to a signature, whose middle 90% lies within `reach` of `centre`."""
        self.columns, self.views, self.cells = len(centre), len(views), views.cells
        axis, links = np.zeros(self.cells, np.int32), np.zeros(2 * self.cells, np.int32)
        cut, point = np.zeros(self.cells), np.zeros(self.columns)
        self.arrays = [axis, links, cut, point, *vars(lens).values()]
        self.arrays += [views.columns, views.first_column, views.first_cell]
        self.axis, self.links, self.cut = ints(axis), ints(links), doubles(cut)
        self.point, self.blur = doubles(point), doubles(lens.blur)
        self.low, self.high = doubles(lens.low), doubles(lens.high)
        self.stretch = doubles(lens.stretch)
        self.view_columns, self.first_column = ints(views.columns), ints(views.first_column)
        self.first_cell = ints(views.first_cell)

        self._fit(views, signature, centre, reach)

    def _fit(self, views: Views, signature: Array, centre: Array, reach: Array) -> None:
        rows: Index = len(signature)
        first: Bits = SIGNATURE_DRAWS
        blurred, flags = np.empty((rows, self.columns)), views.is_nominal.astype(np.int32)
        values, points = floats(signature), doubles(blurred)
        for row in range(rows):
            self._blur(values + row * self.columns, first + row, points + row * self.columns)
        most = views.cell_counts.max()
        scratch = np.empty(rows, np.int32), np.empty((most, 4), np.int32)
        cell_boxes = np.empty((most, self.columns, 2))
        members, spans, boxes = ints(scratch[0]), ints(scratch[1]), doubles(cell_boxes)
        is_nominal, box = ints(flags), doubles(views.box)
        centres, reaches = doubles(centre), doubles(reach)
        for view in range(self.views):
            columns = self.view_columns + self.first_column[view]
            for place in range(self.first_column[view + 1] - self.first_column[view]):
                boxes[2 * place] = centres[columns[place]]
                boxes[2 * place + 1] = reaches[columns[place]] * box[view]
            self._grow(view, is_nominal[columns[0]], points, rows, members, spans, boxes)

    def count(self, readings: Array, first: Bits, blocks: Index = 1) -> Array:
        """Return the readings in each cell, for each of some equal blocks of readings.

        `first` numbers the first reading; a reading's number decides its blur.
        """
        counts = np.zeros((blocks, self.cells))
        values, block_counts = floats(readings), doubles(counts)
        block_size: Index = len(readings) // blocks
        for row in range(block_size * blocks):
            complete = self._blur(values + row * self.columns, first + row, self.point)
            row_counts = block_counts + row // block_size * self.cells
            for view in range(self.views):
                if complete or self._is_present(view, self.point):
                    link: Index = self.first_cell[view]
                    while link >= 0:
                        link = self.links[2 * link + (self.point[self.axis[link]] > self.cut[link])]
                    row_counts[~link] += 1
        return counts

    @cython.cfunc
    @cython.exceptval(check=False)
    def _blur(self, reading: Floats, number: Bits, point: Doubles) -> cython.bint:
        """Blur a reading into `point`, and return whether it has all its values."""
        total = 0.0
        for column in range(self.columns):
            noise = _noise(number * self.columns + column)
            value: float = reading[column]
            beyond = value - min(max(value, self.low[column]), self.high[column])
            point[column] = value + self.stretch[column] * beyond + self.blur[column] * noise
            total += point[column]
        return not isnan(total)

    @cython.cfunc
    @cython.exceptval(check=False)
    def _is_present(self, view: Index, point: Doubles) -> cython.bint:
        """A reading that lacks a column is left out of the views that need it."""
        for place in range(self.first_column[view], self.first_column[view + 1]):
            if isnan(point[self.view_columns[place]]):
                return False
        return True

    @cython.cfunc
    @cython.exceptval(check=False)
    def _grow(
        self,
        view: Index,
        leads: Index,
        points: Doubles,
        rows: Index,
        members: Ints,
        spans: Ints,
        boxes: Doubles,
    ) -> cython.void:
        """Split one view. `leads` is 1 if its first column is 0 or 1, which one cut settles.

        A cell's span is its start and size in `members`, its depth, and the place of the link to
        it. Its box is a centre and a reach for each of the view's columns.
        """
        first = self.first_cell[view]
        width = self.first_column[view + 1] - self.first_column[view]
        present: Index = 0
        for row in range(rows):
            members[present] = row
            present += self._is_present(view, points + row * self.columns)
        spans[0], spans[1], spans[2], spans[3] = 0, present, 0, -1
        for new in range(1, self.first_cell[view + 1] - first):
            fullest: Index = 0
            for cell in range(1, new):
                if spans[4 * cell + 1] > spans[4 * fullest + 1]:
                    fullest = cell
            low, high = spans + 4 * fullest, spans + 4 * new
            low_box, high_box = boxes + 2 * width * fullest, boxes + 2 * width * new
            split, place = first + new - 1, low[2]
            if place >= width > leads:
                place = leads + (place - leads) % (width - leads)
            place %= width
            column = self.view_columns[self.first_column[view] + place]
            self.axis[split], self.cut[split] = column, low_box[2 * place]
            self.links[2 * split], self.links[2 * split + 1] = ~(first + fullest), ~(first + new)
            if low[3] >= 0:
                self.links[low[3]] = split

            below: Index = low[0]
            for index in range(low[0], low[0] + low[1]):
                member = members[index]
                members[index], members[below] = members[below], member
                below += points[member * self.columns + column] <= self.cut[split]
            high[0], high[1] = below, low[0] + low[1] - below
            low[1] = below - low[0]
            low[2] = high[2] = low[2] + 1
            low[3], high[3] = 2 * split, 2 * split + 1

            low_box[2 * place + 1] /= 2
            for index in range(2 * width):
                high_box[index] = low_box[index]
            low_box[2 * place] -= low_box[2 * place + 1]
            high_box[2 * place] += high_box[2 * place + 1]


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _noise(draw: Bits) -> float:
    """Return a nearly normal number: the sum of four uniform ones, with variance 1."""
    bits = random_bits(draw)
    total = (bits & 0xFFFF) + (bits >> 16 & 0xFFFF) + (bits >> 32 & 0xFFFF) + (bits >> 48)
    return (cython.cast(cython.int, total) - 131070) * (1.7320508075688772 / 65536)
