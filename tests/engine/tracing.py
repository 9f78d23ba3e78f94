"""How much memory numpy's arrays hold."""

import math
import tracemalloc
from contextlib import contextmanager

import numpy as np
import pytest


@contextmanager
def traced_arrays():
    """Yield a function that returns the bytes of the live arrays that were made in the block."""

    def held():
        traces = tracemalloc.take_snapshot().traces
        return sum(trace.size for trace in traces if trace.domain == np.lib.tracemalloc_domain)

    tracemalloc.start()
    try:
        with pytest.MonkeyPatch.context() as patch:
            # A tree in a mapping of its own would go unseen.
            patch.setattr("agent.engine.prediction.tree.LEAST_MAPPED_BYTES", math.inf)
            yield held
    finally:
        tracemalloc.stop()
