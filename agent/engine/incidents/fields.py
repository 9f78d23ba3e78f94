"""Named arrays with a row for each column, which is how they follow a feature through storage."""

import numpy as np
from cython.cimports.agent.engine.native import Doubles, Floats, Index, doubles, floats

from agent.engine.arrays import Array, Remap, State


class Fields:
    def __init__(self, columns: Index) -> None:
        self.columns = columns
        self.arrays: State = {}
        self.scratches: list[Array] = []

    def field(self, name: str, start: float, width: Index) -> Doubles:
        self.arrays[name] = np.full((self.columns, width), start)
        return doubles(self.arrays[name])

    def narrow_field(self, name: str, start: float, width: Index) -> Floats:
        """For differences and ratios, which need neither the range nor the digits of a double."""
        self.arrays[name] = np.full((self.columns, width), start, np.float32)
        return floats(self.arrays[name])

    def scratch(self, count: Index) -> Doubles:
        """Return room to work in, which is no part of the state."""
        self.scratches.append(array := np.zeros(count))
        return doubles(array)

    def get(self, name: str, column: Index) -> float:
        value: float = self.arrays[name].item(column)
        return value

    def pieces(self) -> dict[str, "Fields"]:
        """Return those of its attributes that have fields of their own."""
        return {}

    def size(self) -> int:
        own: int = sum([array.nbytes for array in (*self.arrays.values(), *self.scratches)])
        return own + sum([piece.size() for piece in self.pieces().values()])

    def state(self) -> State:
        return self.arrays | {name: piece.state() for name, piece in self.pieces().items()}

    def restore(self, state: State, remap: Remap) -> None:
        remap.copy_each(state, self.arrays, axis=0)
        for name, piece in self.pieces().items():
            piece.restore(state[name], remap)
