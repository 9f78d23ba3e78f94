"""What every classifier here has in common, and the loop that drives one.

`learn` always follows `predict` for the same reading, so a learner can score itself and reuse
its work. `predict` alone changes nothing that matters to a later result.
"""

import cython
import numpy as np
from cython.cimports.agent.engine.native import Doubles, Index, doubles, ints
from cython.cimports.libc.math import NAN, isnan

from agent.engine.arrays import Array, State

# The scale of a column follows about this many labelled readings, so an outlier fades in time.
SCALE_MEMORY = cython.declare(float, 10_000)


def inputs_bytes(columns: int) -> int:
    return 48 * columns


@cython.final
@cython.cclass
class Inputs:
    """What a model's learners share: the scale of each column, and the number of classes."""

    def __init__(self, is_nominal: Array, class_limit: Index) -> None:
        self.columns = len(is_nominal)
        self.class_limit = class_limit
        self.classes = 0
        self.nominal_flags = is_nominal.astype(np.int32)
        self.is_nominal = ints(self.nominal_flags)
        self.moments = np.zeros((3, self.columns))
        self.count = doubles(self.moments[0])
        self.mean = doubles(self.moments[1])
        self.variance = doubles(self.moments[2])

    def observe(self, reading: Doubles) -> None:
        for column in range(self.columns):
            if not isnan(reading[column]):
                self.count[column] = min(self.count[column] + 1, SCALE_MEMORY)
                rate = 1 / self.count[column]
                gap = reading[column] - self.mean[column]
                self.mean[column] += rate * gap
                self.variance[column] = (1 - rate) * (self.variance[column] + rate * gap * gap)

    def state(self) -> State:
        return {"classes": self.classes, "moments": self.moments}

    def restore(self, state: State) -> None:
        self.classes = state["classes"]
        self.moments[...] = state["moments"]


@cython.cclass
class Learner:
    def __init__(self, inputs: Inputs) -> None:
        self.inputs = inputs
        self.probabilities = np.zeros(inputs.class_limit)
        self.belief = doubles(self.probabilities)

    def predict(self, reading: Doubles) -> None:
        """Leave the probability of each class in `belief`: all zero if nothing is known yet."""

    def learn(self, reading: Doubles, label: Index) -> None:
        raise NotImplementedError

    def doubt(self) -> None:
        """Hear that a change awaits its verdict."""

    def enter(self, slot: int, is_new: bool) -> None:
        """Hear that the concept in this slot of the pool is now the current one."""

    def state(self) -> State:
        raise NotImplementedError

    def restore(self, state: State) -> None:
        raise NotImplementedError

    def learn_late(self, readings: Array, labels: Array, slot: int) -> None:
        """Learn earlier readings, of the concept in this slot of the pool; -1 if it has gone."""
        unused = np.empty(len(labels), np.int32), np.empty(len(labels))
        self.test_then_train(readings, labels, *unused)

    def test_then_train(
        self, readings: Array, labels: Array, predictions: Array, confidences: Array
    ) -> None:
        """Predict each reading, then learn it if its label is a class. -1 stands for none."""
        rows, label = doubles(readings), ints(labels)
        prediction, confidence = ints(predictions), doubles(confidences)
        inputs = self.inputs
        for row in range(len(labels)):
            reading = rows + row * inputs.columns
            self.predict(reading)
            prediction[row], confidence[row] = -1, NAN
            if inputs.classes:
                prediction[row] = likeliest(self.belief, inputs.classes)
                confidence[row] = max(self.belief[prediction[row]], 1.0 / inputs.classes)
            if 0 <= label[row] < inputs.class_limit:
                inputs.classes = max(inputs.classes, label[row] + 1)
                inputs.observe(reading)
                self.learn(reading, label[row])


def likeliest(weights: Doubles, classes: Index) -> Index:
    best: Index = 0
    for label in range(1, classes):
        if weights[label] > weights[best]:
            best = label
    return best


def normalise(weights: Doubles, classes: Index) -> None:
    total = 0.0
    for label in range(classes):
        total += weights[label]
    if total > 0:
        scale = 1 / total
        for label in range(classes):
            weights[label] *= scale
