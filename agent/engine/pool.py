"""The capped set of concepts (Sun et al., Algorithm 2). The least frequently used makes room."""

import math
from dataclasses import dataclass, field
from typing import Any

from agent.engine.arrays import State
from agent.errors import InputError

# Use counts halve after this many visits for each place in the pool. If they never faded, old
# favourites would stay for ever and each newcomer would evict the last.
HALF_LIFE = 2


@dataclass(eq=False)
class Concept:
    id: int
    name: str | None = None
    is_fault: bool = False
    uses: float = 0.0
    visits: int = 0
    readings: int = 0
    last_seq: int = 0
    last_time: float = math.nan
    # What each part of the model keeps for this concept, by the part's name. Each has a `state()`.
    kept: dict[str, Any] = field(default_factory=dict)


class Pool:
    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.current = Concept(0, uses=1.0, visits=1)
        self.concepts = [self.current]
        self.next_id = 1

    @property
    def ids(self) -> list[int]:
        return [concept.id for concept in self.concepts]

    def find(self, number: int) -> Concept | None:
        return next((concept for concept in self.concepts if concept.id == number), None)

    def require(self, number: int) -> Concept:
        if (concept := self.find(number)) is None:
            known = ", ".join(map(str, sorted(self.ids)))
            raise InputError(f"there is no concept {number}. The pool holds {known}.")
        return concept

    def visit(self, concept: Concept) -> None:
        if concept is self.current:
            return
        for each in self.concepts:
            each.uses *= 0.5 ** (1 / (HALF_LIFE * self.capacity))
        self.current = concept
        concept.uses += 1
        concept.visits += 1

    def add(self, number: int | None = None) -> Concept:
        """Make a concept and visit it. It has the next id, unless one was announced for it."""
        concept = Concept(self.next_id if number is None else number)
        self.next_id = max(self.next_id, concept.id + 1)
        if len(self.concepts) < self.capacity:
            self.concepts.append(concept)
        else:
            self.concepts[self.concepts.index(self._least_used())] = concept
        self.visit(concept)
        return concept

    def state(self) -> State:
        concepts = [
            vars(concept) | {"kept": {part: kept.state() for part, kept in concept.kept.items()}}
            for concept in self.concepts
        ]
        return {"concepts": concepts, "current": self.current.id, "next_id": self.next_id}

    def restore(self, state: State) -> dict[Concept, State]:
        """Take as many concepts as there is room for, and return what the parts stored for each."""
        stored = {Concept(**each | {"kept": {}}): each["kept"] for each in state["concepts"]}
        self.concepts, self.next_id = list(stored), state["next_id"]
        self.current = self.require(state["current"])
        while len(self.concepts) > self.capacity:
            self.concepts.remove(self._least_used())
        return {concept: stored[concept] for concept in self.concepts}

    def _least_used(self) -> Concept:
        """One with a name or a mark goes only if all others have one, and the current one last."""
        return min(
            self.concepts,
            key=lambda c: (c is self.current, c.name is not None or c.is_fault, c.uses),
        )
