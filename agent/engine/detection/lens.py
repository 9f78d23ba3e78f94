"""How values are distorted before they are counted."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from agent.engine.arrays import Array


@dataclass(frozen=True)
class Lens:
    """Each array has a value for each column.

    Noise of deviation `blur` hides small differences. So that it hides no value the like of which
    was never seen, what lies below `low` or above `high` is first moved `stretch` times further.
    """

    blur: Array
    low: Array
    high: Array
    stretch: Array

    @classmethod
    def clear(cls, columns: int) -> Self:
        return cls(*np.zeros((4, columns)))
