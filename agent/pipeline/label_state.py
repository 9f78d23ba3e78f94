"""A label as a state, such as "occupied", which holds until it changes or expires."""

import math

import numpy as np

from agent.engine.arrays import Array
from agent.pipeline.arrays import Stateful, carry
from agent.pipeline.rows import Texts


class LabelState(Stateful):
    STATE = ("label", "since")

    def __init__(self, hold: float) -> None:
        self._hold = hold
        self.label: str | None = None
        self.since = -math.inf

    def step(self, labels: Texts, moments: Array, rows: Array, times: Array) -> Texts:
        """Take in a batch, and return the label at each time, which comes after so many rows."""
        given = np.array([label is not None for label in labels])
        texts = carry(self.label, np.array(labels, object), given)
        since = carry(self.since, moments, given)
        self.label, self.since = texts[-1], float(since[-1])
        held = texts[rows]
        # Without any time, both are minus infinity, and the label holds.
        with np.errstate(invalid="ignore"):
            held[times - since[rows] >= self._hold] = None
        return list(held)
