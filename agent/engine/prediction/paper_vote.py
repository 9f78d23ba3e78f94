"""The weighted vote of Sun et al., Eq. 7: all concepts' trees vote; the current one learns."""

import cython
import numpy as np
from cython.cimports.agent.engine.native import Doubles, Floats, Index, Ints, doubles, floats, ints
from cython.cimports.agent.engine.prediction.lanes import add_scaled, fill, normalise
from cython.cimports.agent.engine.prediction.learner import Inputs, Learner

from agent.engine.arrays import Array, State
from agent.engine.prediction.tree import HoeffdingTree

BY_SLOT = ("errors", "error_sums", "scored")


def paper_vote_bytes(pool: int, window: int, class_limit: int) -> int:
    """Return the size of the vote without its trees."""
    return 4 * window * (pool + 1) + 16 * (pool + class_limit)


@cython.final
@cython.cclass
class PaperVote(Learner):
    trees: list[Learner]
    tree_bytes: int
    pool: Index
    window: Index
    current: Index
    learned: cython.longlong
    arrays: dict[str, Array]
    errors: Floats  # each tree's squared error on each of the last `window` labels
    labels: Ints
    error_sums: Doubles
    scored: Doubles  # how many of those labels each tree has been scored on
    class_counts: Doubles

    def __init__(self, inputs: Inputs, pool: int, window: int, tree_bytes: int) -> None:
        super().__init__(inputs)
        self.pool, self.window, self.tree_bytes = pool, window, tree_bytes
        self.trees = [HoeffdingTree(inputs, tree_bytes)]
        self.arrays = {
            "errors": np.zeros((pool, window), np.float32),
            "labels": np.zeros(window, np.int32),
            "error_sums": np.zeros(pool),
            "scored": np.zeros(pool),
            "class_counts": np.zeros(inputs.class_limit),
        }
        self.errors, self.labels = floats(self.arrays["errors"]), ints(self.arrays["labels"])
        self.error_sums = doubles(self.arrays["error_sums"])
        self.scored = doubles(self.arrays["scored"])
        self.class_counts = doubles(self.arrays["class_counts"])

    def enter(self, slot: int, is_new: bool) -> None:
        self.current = slot
        if is_new:
            self.trees[slot : slot + 1] = [HoeffdingTree(self.inputs, self.tree_bytes)]
            for name in BY_SLOT:
                self.arrays[name][slot] = 0

    def weights(self) -> list[float]:
        return [self._weight(slot, self._random_error()) for slot in range(len(self.trees))]

    @cython.cfunc
    @cython.exceptval(check=False)
    def predict(self, reading: Doubles) -> cython.void:
        tree: Learner
        classes, random_error = self.inputs.classes, self._random_error()
        fill(self.belief, 0, classes)
        for slot in range(len(self.trees)):
            tree = self.trees[slot]
            tree.predict(reading)
            # Where no tree beats chance, the current one decides.
            weight = self._weight(slot, random_error) + (1e-9 if slot == self.current else 0)
            add_scaled(self.belief, weight, tree.belief, classes)
        normalise(self.belief, classes)

    @cython.cfunc
    def learn(self, reading: Doubles, label: Index) -> cython.void:
        tree: Learner
        place = self.learned % self.window
        if self.learned >= self.window:
            self.class_counts[self.labels[place]] -= 1
        self.labels[place] = label
        self.class_counts[label] += 1
        self.learned += 1
        for slot in range(len(self.trees)):
            tree = self.trees[slot]
            error = self.errors + slot * self.window + place
            self.error_sums[slot] -= error[0]
            error[0] = (1 - tree.belief[label]) * (1 - tree.belief[label])
            self.error_sums[slot] += error[0]
            self.scored[slot] = min(self.scored[slot] + 1, self.window)
        tree = self.trees[self.current]
        tree.learn(reading, label)

    def state(self) -> State:
        trees = [tree.state() for tree in self.trees]
        return {"trees": trees, "current": self.current, "learned": self.learned, **self.arrays}

    def with_slots(self, state: State, slots: list[int]) -> State:
        trees = [state["trees"][slot] for slot in slots]
        kept = {name: state[name][slots] for name in BY_SLOT}
        return state | kept | {"trees": trees, "current": slots.index(state["current"])}

    def restore(self, state: State) -> None:
        self.trees = [HoeffdingTree(self.inputs, self.tree_bytes) for _ in state["trees"]]
        for tree, stored in zip(self.trees, state["trees"], strict=True):
            tree.restore(stored)
        self.current, self.learned = state["current"], state["learned"]
        for name, array in self.arrays.items():
            array[: len(state[name])] = state[name]

    @cython.cfunc
    @cython.exceptval(check=False)
    def _random_error(self) -> float:
        """Return MSE_r, the error of guessing by the window's class shares."""
        error = 0.0
        for label in range(self.inputs.classes):
            share = self.class_counts[label] / min(self.learned, self.window)
            error += share * (1 - share) * (1 - share)
        return error

    @cython.cfunc
    @cython.exceptval(check=False)
    def _weight(self, slot: Index, random_error: float) -> float:
        if self.scored[slot] == 0:
            return 0
        return max(0.0, random_error - self.error_sums[slot] / self.scored[slot])
