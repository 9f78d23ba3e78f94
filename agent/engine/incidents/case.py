"""What is kept of an incident, while it is open and for as long as it can be marked."""

import math
from collections.abc import Iterable
from copy import deepcopy
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self, TypeVar

from agent.engine.arrays import State
from agent.events import Incident, IncidentEventType, event_id, format_time
from agent.payloads import Mark
from agent.text import DAY

# A closed incident is kept this long, and for good once it is marked. Both have a cap, which a
# model reaches only at several incidents a day.
KEPT_SECONDS = 35 * DAY
MOST_RECENT, MOST_MARKED = 200, 50
# What was marked or accepted as normal covers whatever goes up to this many times as far.
LIKENESS = 1.5
# A payload has room for so many features.
MOST_LISTED = 10


@dataclass
class Case:
    """Its times are those that have elapsed for its model."""

    # The latest.
    event: Incident
    opened: float
    told: float
    mark: Mark | None = None
    # Whatever has been out in it, by a key of its own.
    members: dict[str, Any] = field(default_factory=dict)
    # Higher for a later mark, which outweighs an earlier one.
    mark_rank: int = field(default=0, kw_only=True)
    # Once it has closed: the event before, which says what was wrong.
    trouble: Incident | None = field(default=None, kw_only=True)

    @property
    def is_open(self) -> bool:
        return self.event.event_type != "closed"

    def set_mark(self, mark: Mark, among: Iterable["Case"]) -> None:
        self.mark, self.mark_rank = mark, 1 + max(case.mark_rank for case in among)

    def stamp(self, kind: IncidentEventType, seq: int, time: float, text: str) -> Incident:
        """Make `event` the next one, and return it."""
        event = self.event
        if kind == "closed":
            self.trouble = replace(event, reason=None)
            event = replace(event, excess=None, features=())
        self.event = replace(
            event,
            id=event.id if kind == "opened" else event_id(f"{event.id} {kind} {seq}"),
            event_type=kind,
            seq=seq,
            time=format_time(time),
            summary=f"{place}: {text}" if (place := event.device or event.stream) else text,
        )
        return self.event

    def state(self) -> State:
        return asdict(self)

    @classmethod
    def from_state(cls, state: State) -> Self:
        keys = (key for key in ("event", "trouble") if state.get(key))
        events: State = {key: Incident.from_dict(state[key]) for key in keys}
        return cls(**deepcopy(state) | events)


def abandoned(stored: Iterable[State]) -> list[Incident]:
    """Close those of these stored cases that are open, as their state will not be taken over."""
    closings = []
    for event in (Incident.from_dict(case["event"]) for case in stored):
        if event.event_type != "closed":
            case = Case(replace(event, reason="retired"), 0, 0)
            closing = case.stamp("closed", event.seq, math.nan, "no longer watched")
            closings.append(replace(closing, time=event.time))
    return closings


AnyCase = TypeVar("AnyCase", bound=Case)


def latest_mark_last(cases: Iterable[AnyCase]) -> list[AnyCase]:
    return sorted(cases, key=lambda case: case.mark_rank)


def still_kept(cases: list[AnyCase], now: float, most: int = MOST_RECENT) -> list[AnyCase]:
    recent = [case for case in cases if now - case.told < KEPT_SECONDS][-most:]
    marked = latest_mark_last(case for case in cases if case.mark)[-MOST_MARKED:]
    kept = set(map(id, recent + marked))
    return [case for case in cases if case.is_open or id(case) in kept]
