"""The latest readings of a model, kept for the labels that may still come for them."""

from copy import deepcopy

import numpy as np

from agent.engine.arrays import Array
from agent.engine.engine import Engine, Results
from agent.pipeline.arrays import Stateful
from agent.pipeline.rows import Rows

# Nearly three days at one reading a minute. Wide streams keep fewer, to stay near 1 MiB.
MAX_READINGS, LEAST_READINGS, MAX_VALUES = 4096, 64, 128 * 1024
# A time that went through text and back may have lost its last digits.
ROUNDING_SECONDS = 1e-3


def _capacity(features: int) -> int:
    return max(LEAST_READINGS, min(MAX_READINGS, MAX_VALUES // features))


def waiting_bytes(features: int) -> int:
    return _capacity(features) * (8 * (features + 3) + 3 * 4 + 1)


class Waiting(Stateful):
    """A ring, in which a reading's place follows from its seq."""

    STATE = ("seqs", "times", "values", "concepts", "predicted", "guesses", "unlabelled")

    def __init__(self, engine: Engine) -> None:
        self._engine, features = engine, len(engine.settings.features)
        size = _capacity(features)
        self.seqs, self.concepts = np.zeros(size, np.int64), np.zeros(size, np.int64)
        self.times, self.values = np.full(size, np.nan), np.zeros((size, features))
        self.predicted, self.unlabelled = np.zeros(size, np.int32), np.zeros(size, np.bool_)
        # What the baselines guessed when the prediction was made.
        self.guesses = np.zeros((size, 2), np.int32)

    def baseline_guesses(self, readings: Rows) -> Array:
        """Return what the baselines will guess for readings that the model is about to take."""
        engine, unlabelled = self._engine, _unlabelled(readings)
        guesses = np.tile(engine.scores.guesses, (len(readings), 1))
        if readings.labels is not None and not unlabelled[:-1].all() and unlabelled.any():
            scores, labels = (
                deepcopy(engine.scores),
                deepcopy(engine.classes).encode(readings.labels),
            )
            for row in range(len(readings)):
                guesses[row] = scores.guesses
                scores.learn(labels[row : row + 1])
        return guesses

    def add(self, readings: Rows, results: Results, guesses: Array) -> None:
        seqs, size = results.first_seq + np.arange(len(readings), dtype=np.int64), len(self.seqs)
        places = seqs[-size:] % size
        for ring, column in (
            (self.seqs, seqs),
            (self.values, readings.values),
            (self.times, np.full(len(seqs), np.nan) if readings.times is None else readings.times),
            (self.concepts, results.concept),
            (self.predicted, self._engine.classes.encode(results.prediction)),
            (self.guesses, guesses),
            (self.unlabelled, _unlabelled(readings)),
        ):
            ring[places] = column[-size:]

    def learn(self, row: Rows, now: float) -> bool:
        """Score the prediction that a reading got, then learn its label, if the reading waits."""
        label = row.labels[0] if row.labels else None
        seq, time = (np.nan if a is None else a.item(0) for a in (row.label_seqs, row.label_times))
        if label is None or (place := self._find(seq, time, now)) is None:
            return False
        self.unlabelled[place] = False
        engine = self._engine
        guesses = [self.predicted.item(place), *self.guesses[place].tolist()]
        engine.scores.test_late(engine.classes.peek(label), guesses)
        age = engine.readings - self.seqs.item(place)
        engine.learn_late(self.values[[place]], [label], [self.concepts.item(place)], age)
        return True

    def _find(self, seq: float, time: float, now: float) -> int | None:
        """Return the place of the reading with that seq, or else of the latest at that time."""
        if np.isnan(seq):
            fits = (self.times <= time + ROUNDING_SECONDS) & (time <= now)
            place = int(np.argmax(np.where(fits, self.seqs, 0)))
        else:
            fits = self.seqs == seq
            place = int(np.argmax(fits))
        return place if fits[place] and self.unlabelled[place] else None


def _unlabelled(readings: Rows) -> Array:
    labels = [None] * len(readings) if readings.labels is None else readings.labels
    return np.array([label is None for label in labels], np.bool_)
