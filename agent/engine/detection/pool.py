"""The capped set of concepts (Sun et al., Algorithm 2). The least frequently used makes room."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from agent.engine.arrays import State
from agent.engine.detection.sample import Sample
from agent.errors import InputError

# Use counts halve after this many visits for each place in the pool. If they never faded, old
# favourites would stay for ever and each newcomer would evict the last.
HALF_LIFE = 2


@dataclass
class Entry:
    id: int
    signature: Sample
    name: str | None = None
    uses: float = 0.0
    visits: int = 0
    readings: int = 0
    last_seq: int = 0
    last_time: float = math.nan


class Pool:
    """Each concept has a slot, and its classifier is filed under the same one."""

    def __init__(self, capacity: int, new_signature: Callable[[], Sample]) -> None:
        self.capacity = capacity
        self._new_signature = new_signature
        self.entries = [Entry(0, new_signature(), uses=1.0, visits=1)]
        self.slot = 0
        self.next_id = 1

    @property
    def current(self) -> Entry:
        return self.entries[self.slot]

    @property
    def ids(self) -> list[int]:
        """Return the concept in each slot."""
        return [entry.id for entry in self.entries]

    def visit(self, slot: int) -> None:
        if slot == self.slot and self.current.visits:
            return
        for entry in self.entries:
            entry.uses *= 0.5 ** (1 / (HALF_LIFE * self.capacity))
        self.slot = slot
        self.current.uses += 1
        self.current.visits += 1

    def add(self) -> None:
        """Make a concept with an empty signature, and visit it."""
        slot = len(self.entries)
        if slot == self.capacity:
            slot = self._least_used()
        self.entries[slot : slot + 1] = [Entry(self.next_id, self._new_signature())]
        self.next_id += 1
        self.visit(slot)

    def shrink(self) -> list[int]:
        """Evict what a larger pool has left behind, and return the former slots of the rest."""
        slots = list(range(len(self.entries)))
        while len(slots) > self.capacity:
            evicted = self._least_used()
            del slots[evicted]
            self.remove(evicted)
        return slots

    def remove(self, slot: int) -> None:
        """Drop a concept other than the current one. Those after it move up a slot."""
        del self.entries[slot]
        self.slot -= slot < self.slot

    def slot_of(self, concept: int) -> int:
        if concept not in self.ids:
            known = ", ".join(map(str, sorted(self.ids)))
            raise InputError(f"there is no concept {concept}. The pool holds {known}.")
        return self.ids.index(concept)

    def _least_used(self) -> int:
        """A named concept goes only if all others are named, and the current one last of all."""
        claims = [(e is self.current, e.name is not None, e.uses) for e in self.entries]
        return claims.index(min(claims))

    def state(self) -> State:
        entries = [vars(entry) | {"signature": entry.signature.state()} for entry in self.entries]
        return {"entries": entries, "slot": self.slot, "next_id": self.next_id}

    def restore(self, state: State) -> None:
        self.slot, self.next_id = state["slot"], state["next_id"]
        self.entries = []
        for stored in state["entries"]:
            signature = self._new_signature()
            signature.restore(stored["signature"])
            self.entries.append(Entry(**stored | {"signature": signature}))
