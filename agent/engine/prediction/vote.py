"""The default method: the current concept's classifier and a committee, in one weighted vote.

The pool remembers: each concept has a tree and a network, which rest while it is away. The
committee forgets: its members know only the latest labels. The weights are learned by gradient
descent on the vote's own error.

Without labels no weight can move, so three sets are kept ready, each for the voters that still
know something when the labels are in a certain state.
"""

import cython
import numpy as np
from cython.cimports.agent.engine.native import (
    Doubles,
    FloatRows,
    Floats,
    Index,
    Ints,
    float_rows,
    floats,
    ints,
)
from cython.cimports.agent.engine.prediction.lanes import (
    HIDDEN,
    Lanes,
    dot,
    softmax,
    spread,
    vector_count,
    vectors,
)
from cython.cimports.agent.engine.prediction.learner import Inputs, Learner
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
OVERDUE = cython.declare(cython.float, 4)

WEIGHT_RATE = cython.declare(cython.float, 0.03)
WEIGHT_EAGERNESS = cython.declare(cython.float, 150)
# Wide streams are told apart well enough by a plane, and a hidden layer would cost the most there.
MOST_COLUMNS_FOR_HIDDEN = 128


def _hidden_units(columns: int) -> int:
    return HIDDEN if columns <= MOST_COLUMNS_FOR_HIDDEN else 0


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
    seats: list[int]
    weight_array: Array
    scratch: tuple[Array, Array, Array]
    weights: Floats  # a row for each set
    heard: Ints  # how many voters each set hears
    beliefs: FloatRows  # each voter's
    other_belief: Floats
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
        self.has_pool, self.learned_at_change = "pool" not in settings.without, -LABELS_TO_CATCH_UP
        omitted = {*settings.without, *(VOTERS[2:] if "committee" in settings.without else ())}
        self.seats = [seat for seat, name in enumerate(VOTERS) if name not in omitted]
        self.count = len(self.seats)
        is_heard = np.array(self.seats) < np.array(HEARD)[:, None]
        heard = is_heard.sum(axis=1, dtype=np.int32)
        self.weight_array = (4 * is_heard / heard[:, None]).astype(np.float32)
        self.weights, self.heard = floats(self.weight_array), ints(heard)
        self.scratch = heard, np.zeros_like(self.probabilities), np.zeros(self.count, np.uintp)
        self.other_belief, self.beliefs = floats(self.scratch[1]), float_rows(self.scratch[2])
        self._seat()

    def doubt(self) -> None:
        if self.has_pool:
            self.candidate = self._new_classifier(self.classifiers[self.slot][1].state())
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
        step: cython.float = WEIGHT_RATE * (1 + WEIGHT_EAGERNESS / sqrt(self.learned))
        for weighing in range(ATTENDED + 1):
            vote, weights = self.belief, self.weights + weighing * self.count
            if weighing != self.chosen:
                vote = self.other_belief
                self._tally(weighing, vote)
            for index in range(self.heard[weighing]):
                belief = self.beliefs[index]
                weights[index] += step * (belief[label] - dot(vote, belief, self.inputs.classes))
        for index in range(self.count):
            cython.cast(Learner, self.voters[index]).learn(reading, label)

    def state(self) -> State:
        return {
            "classifiers": [_states(classifier) for classifier in self.classifiers],
            "candidate": self.candidate and _states(self.candidate),
            "committee": _states(self.committee),
            "weights": self.weight_array,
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
        self.weight_array[...], self.slot = state["weights"], state["slot"]
        self.learned, self.learned_at_change = state["learned"], state["learned_at_change"]
        self._seat()

    @cython.cfunc
    @cython.exceptval(check=False)
    def _tally(self, weighing: Index, result: Floats) -> cython.void:
        classes, weights = self.inputs.classes, self.weights + weighing * self.count
        for place in range(vector_count(classes)):
            total: Lanes = spread(0)
            for index in range(self.heard[weighing]):
                total += vectors(self.beliefs[index])[place] * weights[index]
            vectors(result)[place] = total
        softmax(result, classes)

    def _new_classifier(self, network_state: State | None = None) -> list[Learner]:
        hidden = _hidden_units(self.inputs.columns)
        network = Network(self.inputs, hidden, rate=0.01, eagerness=300, memory=10_000)
        if network_state:
            network.restore(network_state)
            network.rejuvenate()
        return [HoeffdingTree(self.inputs, self.tree_bytes), network]

    def _seat(self) -> None:
        voters = (self.candidate or self.classifiers[self.slot]) + self.committee
        self.voters = [voters[seat] for seat in self.seats]
        for index in range(self.count):
            self.beliefs[index] = cython.cast(Learner, self.voters[index]).belief


def _states(learners: list[Learner]) -> list[State]:
    return [learner.state() for learner in learners]


def _restored(learners: list[Learner], states: list[State]) -> list[Learner]:
    for learner, state in zip(learners, states, strict=True):
        learner.restore(state)
    return learners
