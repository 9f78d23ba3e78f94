"""Nearest neighbours among the latest labelled readings."""

import cython
import numpy as np
from cython.cimports.agent.engine.native import Doubles, Floats, Index, Ints, doubles, floats, ints
from cython.cimports.agent.engine.prediction.learner import Inputs, Learner, normalise
from cython.cimports.libc.math import INFINITY, isnan, sqrt

from agent.engine.arrays import Array, State

# The readings kept: several of each of dozens of classes, but fewer where they are wide.
MOST_READINGS, MOST_VALUES = 400, 50_000
NEAREST = cython.declare(Index, 6)
# Spread evenly over the classes. The nearest reading's vote weighs 1.
DOUBT = cython.declare(float, 0.3)


def _size(columns: int) -> int:
    return max(NEAREST, min(MOST_READINGS, MOST_VALUES // columns))


def neighbours_bytes(columns: int, class_limit: int) -> int:
    return 4 * (_size(columns) * (columns + 2) + NEAREST + 1) + 8 * (columns + class_limit)


@cython.final
@cython.cclass
class Neighbours(Learner):
    """Each column's values lie side by side, in 32 bits and less the column's recent mean."""

    arrays: dict[str, Array]
    scratch: tuple[Array, Array]
    size: Index
    learned: cython.longlong
    origin: Doubles
    values: Floats
    labels: Ints
    distances: Floats
    nearest: Ints

    def __init__(self, inputs: Inputs) -> None:
        super().__init__(inputs)
        self.size = _size(inputs.columns)
        self.arrays = {
            "origin": np.zeros(inputs.columns),
            "values": np.zeros((inputs.columns, self.size), np.float32),
            "labels": np.zeros(self.size, np.int32),
        }
        self.origin, self.values = doubles(self.arrays["origin"]), floats(self.arrays["values"])
        self.labels = ints(self.arrays["labels"])
        self.scratch = np.zeros(self.size, np.float32), np.zeros(NEAREST + 1, np.int32)
        self.distances, self.nearest = floats(self.scratch[0]), ints(self.scratch[1])

    @cython.cfunc
    @cython.exceptval(check=False)
    def predict(self, reading: Doubles) -> cython.void:
        held: Index = min(self.learned, self.size)
        self._measure(reading, held)
        found, classes = self._find_nearest(held), self.inputs.classes
        for label in range(classes):
            self.belief[label] = DOUBT / classes
        for place in range(found):
            row, least = self.nearest[place], self.distances[self.nearest[0]]
            self.belief[self.labels[row]] += (least + 1e-9) / (self.distances[row] + 1e-9)
        normalise(self.belief, classes)

    @cython.cfunc
    def learn(self, reading: Doubles, label: Index) -> cython.void:
        place, mean = self.learned % self.size, self.inputs.mean
        for column in range(self.inputs.columns):
            values = self.values + column * self.size
            if place == 0:
                for row in range(self.size):
                    values[row] += self.origin[column] - mean[column]
                self.origin[column] = mean[column]
            value = mean[column] if isnan(reading[column]) else reading[column]
            values[place] = value - self.origin[column]
        self.labels[place] = label
        self.learned += 1

    def state(self) -> State:
        return {"learned": self.learned, **self.arrays}

    def restore(self, state: State) -> None:
        self.learned = state["learned"]
        for name, array in self.arrays.items():
            array[...] = state[name]

    @cython.cfunc
    @cython.exceptval(check=False)
    def _measure(self, reading: Doubles, held: Index) -> cython.void:
        """Leave each reading's squared distance, in deviations, in `distances`."""
        distances, variance = self.distances, self.inputs.variance
        for row in range(held):
            distances[row] = 0
        for column in range(self.inputs.columns):
            if variance[column] > 0 and not isnan(reading[column]):
                value: cython.float = reading[column] - self.origin[column]
                scale: cython.float = 1 / sqrt(variance[column])
                values = self.values + column * self.size
                for row in range(held):
                    gap: cython.float = (values[row] - value) * scale
                    distances[row] += gap * gap

    @cython.cfunc
    @cython.exceptval(check=False)
    def _find_nearest(self, held: Index) -> Index:
        """Leave the rows in `nearest`, the closest first, and return how many there are."""
        distances, nearest = self.distances, self.nearest
        found: Index = 0
        limit: cython.float = INFINITY
        for row in range(held):
            if distances[row] < limit:
                place = found
                while place > 0 and distances[nearest[place - 1]] > distances[row]:
                    nearest[place] = nearest[place - 1]
                    place -= 1
                nearest[place] = row
                found = min(found + 1, NEAREST)
                if found == NEAREST:
                    limit = distances[nearest[found - 1]]
        return found
