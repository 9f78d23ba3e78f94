"""The default method: the current concept's classifier and a committee, in one weighted vote.

The pool remembers: each concept has a tree and a network, which rest while it is away. The
committee forgets: its members know only the latest labels. The weights are learned by gradient
descent on the vote's own error.

Without labels no weight can move, so three sets are kept ready, each for the voters that still
know something when the labels are in a certain state.
"""

from typing import Any

import cython
import numpy as np
from cython.cimports.agent.engine.native import Doubles, Index, doubles
from cython.cimports.agent.engine.prediction.learner import Inputs, Learner, softmax
from cython.cimports.libc.math import INFINITY, sqrt

from agent.engine.arrays import Array, State
from agent.engine.prediction.neighbours import Neighbours, neighbours_bytes
from agent.engine.prediction.network import Network, network_bytes
from agent.engine.prediction.recent import (
    RecentBayes,
    Successor,
    recent_bayes_bytes,
    successor_bytes,
)
from agent.engine.prediction.tree import HoeffdingTree, least_tree_bytes
from agent.engine.settings import Settings

# From the longest memory to the shortest. The first two are the concept's, the rest the committee.
VOTERS = ("tree", "network", "neighbours", "linear", "bayes", "successor")
OMISSIONS = ("pool", "committee", *VOTERS)

# The sets of weights, and how many of the voters each one hears.
RECALLING = cython.declare(Index, 0)  # few labels since the last change: the concept's alone
UNATTENDED = cython.declare(Index, 1)  # the labels have stopped: the neighbours too
ATTENDED = cython.declare(Index, 2)
HEARD = (2, 3, len(VOTERS))
LABELS_TO_CATCH_UP = cython.declare(Index, 16)
# Labels have stopped when the wait for one is this many times the usual.
OVERDUE = cython.declare(float, 4)

WEIGHT_RATE = cython.declare(float, 0.03)
WEIGHT_EAGERNESS = cython.declare(float, 150)
# Wide streams are told apart well enough by a plane, and a hidden layer would cost the most there.
HIDDEN_UNITS, MOST_COLUMNS_FOR_HIDDEN = 24, 128


def _hidden_units(columns: int) -> int:
    return HIDDEN_UNITS if columns <= MOST_COLUMNS_FOR_HIDDEN else 0


def vote_bytes(settings: Settings) -> int:
    """Return the size of the vote when each tree is one leaf."""
    columns, limit = settings.columns, settings.class_limit
    concept = least_tree_bytes(columns, limit) + network_bytes(
        columns, limit, _hidden_units(columns)
    )
    committee = (
        neighbours_bytes(columns, limit)
        + network_bytes(columns, limit, 0)
        + recent_bayes_bytes(columns, limit)
        + successor_bytes(limit)
    )
    return (settings.pool + 1) * concept + committee + 8 * (2 * limit + 4 * len(VOTERS))


@cython.final
@cython.cclass
class Vote(Learner):
    """While a change awaits its verdict, a candidate classifier learns in the pool's stead."""

    classifiers: list[list[Learner]]
    candidate: list[Learner] | None
    committee: list[Learner]
    voters: list[Learner]
    slot: int
    tree_bytes: int
    has_pool: cython.bint
    arrays: tuple[Array, Array, Array]
    weights: Doubles  # a row for each set
    is_heard: Doubles  # likewise, 0 or 1
    other_belief: Doubles
    count: Index
    chosen: Index
    learned: cython.longlong
    learned_at_change: cython.longlong

    def __init__(self, settings: Settings, inputs: Inputs, spare_bytes: int) -> None:
        super().__init__(inputs)
        one_leaf = least_tree_bytes(inputs.columns, inputs.class_limit)
        self.tree_bytes = one_leaf + spare_bytes // (settings.pool + 1)
        self.classifiers, self.candidate, self.slot = [self._new_classifier()], None, 0
        linear = Network(inputs, hidden=0, rate=0.3, eagerness=0, memory=100)
        self.committee = [Neighbours(inputs), linear, RecentBayes(inputs), Successor(inputs)]
        self.count, self.learned_at_change = len(VOTERS), -LABELS_TO_CATCH_UP
        self.has_pool = "pool" not in settings.without
        omitted = {*settings.without, *(VOTERS[2:] if "committee" in settings.without else ())}
        is_heard = (np.arange(self.count) < np.array(HEARD)[:, None]) & ~np.isin(
            VOTERS, list(omitted)
        )
        weights = 4 * is_heard / is_heard.sum(axis=1, keepdims=True)
        self.arrays = weights, is_heard.astype(np.float64), np.zeros(inputs.class_limit)
        self.weights, self.is_heard = doubles(weights), doubles(self.arrays[1])
        self.other_belief = doubles(self.arrays[2])
        self._seat()

    def doubt(self) -> None:
        if self.has_pool:
            self.candidate = self._new_classifier()
            network: Any = self.candidate[1]
            network.start_from(self.classifiers[self.slot][1].state())
            self.learned_at_change = self.learned
            self._seat()

    def enter(self, slot: int, is_new: bool) -> None:
        if self.candidate is not None:
            if is_new:
                self.classifiers[slot : slot + 1] = [self.candidate]
            self.candidate, self.slot = None, slot
            self._seat()

    def learn_late(self, readings: Array, labels: Array, slot: int, age: float = INFINITY) -> None:
        if not self.has_pool or slot == self.slot:
            Learner.learn_late(self, readings, labels, slot, age)
        elif slot >= 0:
            for learner in self.classifiers[slot]:
                learner.rehearse(readings, labels)

    @cython.cfunc
    @cython.exceptval(check=False)
    def predict(self, reading: Doubles) -> cython.void:
        for index in range(self.count):
            cython.cast(Learner, self.voters[index]).predict(reading)
        self.chosen = ATTENDED
        if self.learned - self.learned_at_change < LABELS_TO_CATCH_UP:
            self.chosen = RECALLING
        elif self.inputs.wait >= OVERDUE * self.inputs.usual_wait:
            self.chosen = UNATTENDED
        self._tally(self.chosen, self.belief)

    @cython.cfunc
    def learn(self, reading: Doubles, label: Index) -> cython.void:
        self.learned += 1
        step = WEIGHT_RATE * (1 + WEIGHT_EAGERNESS / sqrt(self.learned))
        for weighing in range(ATTENDED + 1):
            self._tally(weighing, self.other_belief)
            for index in range(self.count):
                if self.is_heard[weighing * self.count + index]:
                    belief = cython.cast(Learner, self.voters[index]).belief
                    gradient = belief[label]
                    for each in range(self.inputs.classes):
                        gradient -= self.other_belief[each] * belief[each]
                    self.weights[weighing * self.count + index] += step * gradient
        for index in range(self.count):
            cython.cast(Learner, self.voters[index]).learn(reading, label)

    def state(self) -> State:
        return {
            "classifiers": [_states(classifier) for classifier in self.classifiers],
            "candidate": self.candidate and _states(self.candidate),
            "committee": _states(self.committee),
            "weights": self.arrays[0],
            "slot": self.slot,
            "learned": self.learned,
            "learned_at_change": self.learned_at_change,
        }

    def with_slots(self, state: State, slots: list[int]) -> State:
        if not self.has_pool:
            return state
        classifiers = [state["classifiers"][slot] for slot in slots]
        return state | {"classifiers": classifiers, "slot": slots.index(state["slot"])}

    def restore(self, state: State) -> None:
        self.classifiers = [_restored(self._new_classifier(), s) for s in state["classifiers"]]
        if state["candidate"]:
            self.candidate = _restored(self._new_classifier(), state["candidate"])
        _restored(self.committee, state["committee"])
        self.arrays[0][...], self.slot = state["weights"], state["slot"]
        self.learned, self.learned_at_change = state["learned"], state["learned_at_change"]
        self._seat()

    @cython.cfunc
    @cython.exceptval(check=False)
    def _tally(self, weighing: Index, result: Doubles) -> cython.void:
        classes = self.inputs.classes
        for label in range(classes):
            result[label] = 0
        for index in range(self.count):
            weight = self.weights[weighing * self.count + index]
            if weight != 0:
                belief = cython.cast(Learner, self.voters[index]).belief
                for label in range(classes):
                    result[label] += weight * belief[label]
        softmax(result, classes)

    def _new_classifier(self) -> list[Learner]:
        hidden = _hidden_units(self.inputs.columns)
        network = Network(self.inputs, hidden, rate=0.01, eagerness=300, memory=10_000)
        return [HoeffdingTree(self.inputs, self.tree_bytes), network]

    def _seat(self) -> None:
        self.voters = (self.candidate or self.classifiers[self.slot]) + self.committee


def _states(learners: list[Learner]) -> list[State]:
    return [learner.state() for learner in learners]


def _restored(learners: list[Learner], states: list[State]) -> list[Learner]:
    for learner, state in zip(learners, states, strict=True):
        learner.restore(state)
    return learners
