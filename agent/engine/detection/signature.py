"""What the detector keeps of a concept."""

import numpy as np

from agent.engine.arrays import Remap, State
from agent.engine.detection.layout import RUN_CELLS, Layout
from agent.engine.detection.sample import Sample
from agent.engine.pool import Concept

# The name of the model's part, under which a concept keeps its signatures.
PART = "detector"
# A signature forgets over so many of the windows that it takes in, and so follows the seasons.
MEMORY = 16


class Signature(Sample):
    """A sample of a concept's readings, and the lengths of its runs."""

    def __init__(self, layout: Layout) -> None:
        super().__init__(layout.signature, layout.columns, MEMORY * layout.window)
        self.runs = np.zeros((layout.rhythm_columns, RUN_CELLS), np.float32)
        # For each column: a value is low below the first of these, and high above the second.
        self.band = np.full((layout.rhythm_columns, 2), np.nan, np.float32)

    def state(self) -> State:
        return super().state() | {"runs": self.runs, "band": self.band}


class Signatures(list[Signature]):
    """One for each of the concept's places in the pool, that of the latest visit first.

    A concept has several once others that are unlike it have been merged into it by hand.
    """

    def absorb(self, other: "Signatures", is_current: bool) -> None:
        self[:] = [*other, *self] if is_current else [*self, *other]

    def state(self) -> State:
        return {"signatures": [signature.state() for signature in self]}


def signatures_of(concept: Concept) -> Signatures:
    signatures: Signatures = concept.kept[PART]
    return signatures


def signature_of(concept: Concept) -> Signature:
    """It is empty during the warm-up, and where none of its features is watched any more."""
    return signatures_of(concept)[0]


def restored(stored: State, layout: Layout, remap: Remap, runs_remap: Remap | None) -> Signature:
    """Without a `runs_remap`, the stored runs were counted in other cells."""
    signature = Signature(layout)
    signature.restore(stored, remap)
    inputs = signature.readings[:, : layout.columns - layout.label_columns]
    if not remap.is_same and np.isnan(inputs).all():
        return Signature(layout)  # With nothing left to compare, it would match any readings.
    if runs_remap and "runs" in stored:
        runs_remap.copy_each(stored, {"runs": signature.runs, "band": signature.band}, axis=0)
    return signature
