"""Learners that know only the latest labels, and so follow a change at once."""

import cython
import numpy as np
from cython.cimports.agent.engine.native import Doubles, Floats, Index, doubles, floats
from cython.cimports.agent.engine.prediction.bayes import bayes_learn, bayes_predict, table_rows
from cython.cimports.agent.engine.prediction.lanes import (
    add_scaled,
    fill,
    if_above,
    normalise,
    padded,
    vector_count,
    vectors,
)
from cython.cimports.agent.engine.prediction.learner import Inputs, Learner

from agent.engine.arrays import Array, Remap, State
from agent.engine.prediction.bayes import bayes_fields, restore_bayes

# In readings of one class: what its Gaussians remember, and what its share of the labels does.
CLASS_MEMORY = cython.declare(cython.float, 4)
SHARE_MEMORY = cython.declare(cython.float, 10)
# A class that has been away for long keeps this much weight, so that it can be predicted again.
LEAST_WEIGHT = cython.declare(cython.float, 1e-6)
SUCCESSOR_FADE = cython.declare(cython.float, 0.98)


def recent_bayes_bytes(columns: int, class_limit: int) -> int:
    return 8 * (table_rows(columns) + 1) * class_limit


def successor_bytes(class_limit: int) -> int:
    return 4 * (class_limit + 1) * padded(class_limit)


@cython.final
@cython.cclass
class RecentBayes(Learner):
    """Naive Bayes over the last few readings of each class."""

    array: Array
    table: Doubles

    def __init__(self, inputs: Inputs) -> None:
        super().__init__(inputs)
        self.array = np.zeros((table_rows(inputs.columns), inputs.class_limit))
        self.table = doubles(self.array)

    @cython.cfunc
    @cython.exceptval(check=False)
    def predict(self, reading: Doubles) -> cython.void:
        bayes_predict(self.table, self.inputs.class_limit, self.inputs, reading, self.belief)

    @cython.cfunc
    def learn(self, reading: Doubles, label: Index) -> cython.void:
        fade = 1 - 1 / (SHARE_MEMORY * self.inputs.classes)
        for each in range(self.inputs.classes):
            weight = self.table[each]
            self.table[each] = max(weight * fade, min(weight, LEAST_WEIGHT))
        bayes_learn(self.table, self.inputs.class_limit, self.inputs, reading, label, CLASS_MEMORY)

    def size(self) -> int:
        return self.array.nbytes

    def state(self) -> State:
        return bayes_fields(self.array, self.inputs.classes)

    def restore(self, state: State, remap: Remap) -> None:
        restore_bayes(state, self.array, remap)


@cython.final
@cython.cclass
class Successor(Learner):
    """Which label has lately followed the one that came last. It ignores the reading."""

    array: Array
    counts: Floats
    width: Index
    last: Index

    def __init__(self, inputs: Inputs) -> None:
        super().__init__(inputs)
        self.width = padded(inputs.class_limit)
        self.array = np.zeros((inputs.class_limit, self.width), np.float32)
        self.counts = floats(self.array)

    @cython.cfunc
    @cython.exceptval(check=False)
    def predict(self, reading: Doubles) -> cython.void:
        classes = self.inputs.classes
        fill(self.belief, 1.0 / classes, classes)
        add_scaled(self.belief, 1, self.counts + self.last * self.width, classes)
        normalise(self.belief, classes)

    @cython.cfunc
    def learn(self, reading: Doubles, label: Index) -> cython.void:
        counts = self.counts + self.last * self.width
        row = vectors(counts)
        for index in range(vector_count(self.inputs.classes)):
            row[index] = if_above(row[index], LEAST_WEIGHT, row[index] * SUCCESSOR_FADE)
        counts[label] += 1
        self.last = label

    def size(self) -> int:
        return self.array.nbytes

    def state(self) -> State:
        classes = self.inputs.classes
        return {"counts": self.array[:classes, :classes], "last": self.last}

    def restore(self, state: State, remap: Remap) -> None:
        classes = self.inputs.classes
        self.array[:classes, :classes] = state["counts"][:classes, :classes]
        self.last = state["last"] if state["last"] < classes else 0
