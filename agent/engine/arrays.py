"""Names for the arrays and the stored state that the engine's parts hand to each other."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]

# Nested dicts and lists of scalars and arrays: what a checkpoint holds.
State = dict[str, Any]


def array_bytes(state: object) -> int:
    """Return the size of all the arrays in a state."""
    if isinstance(state, dict):
        state = list(state.values())
    return sum(map(array_bytes, state)) if isinstance(state, list) else getattr(state, "nbytes", 0)
