"""Softmax regression by gradient descent, with a small hidden layer beside the inputs if asked."""

import cython
import numpy as np
from cython.cimports.agent.engine.native import Doubles, Index, doubles, random_bits
from cython.cimports.agent.engine.prediction.learner import Inputs, Learner, follow_moments, softmax
from cython.cimports.libc.math import fabs, isnan, sqrt

from agent.engine.arrays import Array, State

# Standardised values are cut off here, so that an outlier cannot undo what was learned.
FARTHEST = cython.declare(float, 4)
# A class whose probability is this close to the truth is not worth an update.
NEGLIGIBLE = cython.declare(float, 1e-3)
# A network copied for another concept learns as fast again as it did after this many labels.
REJUVENATED = 200


def _parameter_count(columns: int, class_limit: int, hidden: int) -> int:
    return 1 + 4 * columns + (1 + columns) * hidden + (1 + columns + hidden) * class_limit


def network_bytes(columns: int, class_limit: int, hidden: int) -> int:
    scratch = 2 * (1 + columns + hidden) + class_limit
    return 8 * (_parameter_count(columns, class_limit, hidden) + scratch)


@cython.final
@cython.cclass
class Network(Learner):
    """Its units are a constant, the standardised columns, and the hidden layer's rectifiers.

    It standardises by its own last `memory` labelled readings, so it still fits after an absence.
    After n of those, its steps have the size `rate * (1 + eagerness / sqrt(n))`.
    """

    parameters: Array
    scratch: Array
    columns: Index
    hidden: Index
    units: Index
    rate: float
    eagerness: float
    memory: float
    learned: Doubles
    moments: Doubles
    scale: Doubles
    first_layer: Doubles  # for the constant and each column, a weight to each hidden unit
    second_layer: Doubles  # for each class, a weight from each unit
    activity: Doubles
    blame: Doubles

    def __init__(
        self, inputs: Inputs, hidden: Index, rate: float, eagerness: float, memory: float
    ) -> None:
        super().__init__(inputs)
        self.columns = columns = inputs.columns
        self.hidden, self.units = hidden, 1 + columns + hidden
        self.rate, self.eagerness, self.memory = rate, eagerness, memory
        self.parameters = np.zeros(_parameter_count(columns, inputs.class_limit, hidden))
        self.learned = doubles(self.parameters)
        self.moments = self.learned + 1
        self.scale = self.moments + 3 * columns
        self.first_layer = self.scale + columns
        self.second_layer = self.first_layer + (1 + columns) * hidden
        self.scratch = np.zeros((2, self.units))
        self.activity, self.blame = doubles(self.scratch[0]), doubles(self.scratch[1])
        for index in range((1 + columns) * hidden):
            uniform = (random_bits(index) >> 11) / 2.0**52 - 1
            self.first_layer[index] = uniform * sqrt(3.0 / (1 + columns))

    def start_from(self, state: State) -> None:
        self.restore(state)
        counts = self.parameters[: 1 + self.columns]
        np.minimum(counts, REJUVENATED, out=counts)

    @cython.cfunc
    @cython.exceptval(check=False)
    def predict(self, reading: Doubles) -> cython.void:
        activity, mean, count = self.activity, self.moments + self.columns, self.hidden
        activity[0] = 1
        for column in range(self.columns):
            value = (reading[column] - mean[column]) * self.scale[column]
            activity[1 + column] = 0 if isnan(value) else max(-FARTHEST, min(FARTHEST, value))
        hidden = activity + 1 + self.columns
        for unit in range(count):
            hidden[unit] = 0
        for source in range(1 + self.columns):
            _add(hidden, activity[source], self.first_layer + source * count, count)
        for unit in range(count):
            hidden[unit] = max(0.0, hidden[unit])
        for label in range(self.inputs.classes):
            self.belief[label] = _dot(self.second_layer + label * self.units, activity, self.units)
        softmax(self.belief, self.inputs.classes)

    @cython.cfunc
    def learn(self, reading: Doubles, label: Index) -> cython.void:
        activity, count, units = self.activity, self.hidden, self.units
        self.learned[0] = min(self.learned[0] + 1, self.memory)
        step = self.rate * (1 + self.eagerness / sqrt(self.learned[0]))
        step /= sqrt(_dot(activity, activity, units))
        for unit in range(count):
            self.blame[unit] = 0
        for each in range(self.inputs.classes):
            error = (each == label) - self.belief[each]
            if fabs(error) > NEGLIGIBLE:
                weights = self.second_layer + each * units
                _add(self.blame, error, weights + (units - count), count)
                _add(weights, step * error, activity, units)
        for unit in range(count):
            self.blame[unit] *= step if activity[units - count + unit] > 0 else 0
        for source in range(1 + self.columns):
            _add(self.first_layer + source * count, activity[source], self.blame, count)
        follow_moments(self.moments, self.columns, reading, self.memory)
        variance = self.moments + 2 * self.columns
        for column in range(self.columns):
            self.scale[column] = 1 / sqrt(variance[column]) if variance[column] > 0 else 0

    def state(self) -> State:
        return {"parameters": self.parameters}

    def restore(self, state: State) -> None:
        self.parameters[:] = state["parameters"]


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _add(target: Doubles, factor: float, source: Doubles, count: Index) -> cython.void:
    for index in range(count):
        target[index] += factor * source[index]


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _dot(left: Doubles, right: Doubles, count: Index) -> float:
    """Four sums run side by side, since the compiler may not reorder a single one."""
    first = second = third = fourth = 0.0
    for quad in range(count // 4):
        a, b = left + 4 * quad, right + 4 * quad
        first += a[0] * b[0]
        second += a[1] * b[1]
        third += a[2] * b[2]
        fourth += a[3] * b[3]
    for index in range(count // 4 * 4, count):
        first += left[index] * right[index]
    return first + second + third + fourth
