"""How much memory numpy's arrays hold."""

import tracemalloc
from contextlib import contextmanager

import numpy as np


@contextmanager
def traced_arrays():
    """Yield a function that returns the bytes of the live arrays that were made in the block."""

    def held():
        traces = tracemalloc.take_snapshot().traces
        return sum(trace.size for trace in traces if trace.domain == np.lib.tracemalloc_domain)

    tracemalloc.start()
    try:
        yield held
    finally:
        tracemalloc.stop()
