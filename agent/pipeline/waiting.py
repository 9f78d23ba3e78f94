"""The latest readings of a model, kept for the labels that may still come for them."""

from dataclasses import dataclass

import numpy as np

from agent.engine.arrays import Array
from agent.pipeline.arrays import Stateful

# Nearly three days at one reading a minute. Wide streams keep fewer, to stay near 1 MiB.
MAX_READINGS, LEAST_READINGS, MAX_VALUES = 4096, 64, 128 * 1024
# A time that went through text and back may have lost its last digits.
ROUNDING_SECONDS = 1e-3


def _capacity(features: int) -> int:
    return max(LEAST_READINGS, min(MAX_READINGS, MAX_VALUES // features))


def waiting_bytes(features: int) -> int:
    return _capacity(features) * (8 * (features + 3) + 3 * 4 + 1)


@dataclass(frozen=True, slots=True)
class Waiter:
    seq: int
    values: Array
    concept: int
    predicted: int
    # What the baselines guessed when the prediction was made.
    guesses: list[int]


class Waiting(Stateful):
    """A ring, in which a reading's place follows from its seq."""

    STATE = ("seqs", "times", "values", "concepts", "predicted", "guesses", "unlabelled")

    def __init__(self, features: int) -> None:
        size = _capacity(features)
        self.seqs, self.concepts = np.zeros(size, np.int64), np.zeros(size, np.int64)
        self.times, self.values = np.full(size, np.nan), np.zeros((size, features))
        self.predicted, self.unlabelled = np.zeros(size, np.int32), np.zeros(size, np.bool_)
        self.guesses = np.zeros((size, 2), np.int32)

    def add(self, first_seq: int, **columns: Array) -> None:
        seqs = first_seq + np.arange(len(columns["values"]), dtype=np.int64)
        size = len(self.seqs)
        for name, column in (columns | {"seqs": seqs}).items():
            getattr(self, name)[seqs[-size:] % size] = column[-size:]

    def take(self, seq: float, time: float, now: float) -> Waiter | None:
        """Return the reading with that seq, or else the latest at that time, if it still waits."""
        if np.isnan(seq):
            fits = (self.times <= time + ROUNDING_SECONDS) & (time <= now)
            place = int(np.argmax(np.where(fits, self.seqs, 0)))
        else:
            fits = self.seqs == seq
            place = int(np.argmax(fits))
        if not (fits[place] and self.unlabelled[place]):
            return None
        self.unlabelled[place] = False
        seqs, concepts, predicted = self.seqs, self.concepts, self.predicted
        return Waiter(
            int(seqs[place]),
            self.values[[place]],
            int(concepts[place]),
            int(predicted[place]),
            self.guesses[place].tolist(),
        )
