"""What the parts that work on whole columns share."""

from typing import Any

import numpy as np

from agent.engine.arrays import Array


def carry(before: Any, values: Array, chosen: Array) -> Array:
    """Return `before`, then for each row the latest chosen value so far. Columns go separately."""
    stacked = np.empty((len(values) + 1, *chosen.shape[1:]), values.dtype)
    stacked[0], stacked[1:] = before, values
    if np.count_nonzero(chosen) == chosen.size:
        return stacked
    if len(values) == 1:  # as for most live messages
        np.copyto(stacked[1:], stacked[:1], where=~chosen)
        return stacked
    latest = np.zeros(stacked.shape, np.intp)
    latest[1:] = (chosen.T * np.arange(1, len(stacked))).T
    return np.take_along_axis(stacked, np.maximum.accumulate(latest), axis=0)


class Stateful:
    """A part whose attributes named in `STATE` go into a checkpoint."""

    STATE: tuple[str, ...] = ()

    def state(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.STATE}

    def restore(self, state: dict[str, Any]) -> None:
        for name in self.STATE:
            setattr(self, name, state[name])
