"""The incidents of a replay as the page tells them."""

from dataclasses import dataclass

import numpy as np

from agent import wording
from agent.events import Incident, parse_time
from agent.replay.axis import Axis
from agent.replay.summary import Tally
from agent.text import listed


@dataclass(frozen=True)
class Story:
    """One incident. `first` is its opening, unless that came before this log."""

    number: int
    first: Incident
    worsening: Incident | None
    latest: Incident
    # Its ends on the axis, from 0 to 1.
    left: float
    right: float

    @property
    def is_open(self) -> bool:
        return self.latest.event_type != "closed"

    @property
    def devices(self) -> set[str | None]:
        return {name for event in self._events for name in event.devices or [event.device]}

    @property
    def features(self) -> list[str]:
        return list(dict.fromkeys(each.feature for e in self._events for each in e.features))

    @property
    def where(self) -> str:
        return listed(sorted(filter(None, self.devices)) or self.features) or "The whole stream"

    @property
    def outcome(self) -> str:
        return wording.outcome(self.latest)

    @property
    def _events(self) -> list[Incident]:
        return list(filter(None, (self.first, self.worsening, self.latest)))


def stories(tally: Tally, worsenings: dict[str, Incident], axis: Axis) -> list[Story]:
    """Return the latest first. One that stored state has open may have had no event in this log."""
    still_open = (e for name in tally.stream.devices for e in tally.stream.open_incidents(name))
    events = {e.incident_id: (e, e) for e in still_open if e.incident_id not in tally.incidents}
    told = []
    for number, (key, (first, latest)) in enumerate((events | tally.incidents).items(), 1):
        end = _position(latest.time, latest.seq) if latest.event_type == "closed" else np.inf
        left, right = axis(np.array([_position(first.since, first.seq), end])).tolist()
        worsening = None if worsenings.get(key) is first else worsenings.get(key)
        told.append(Story(number, first, worsening, latest, left, right))
    return told[::-1]


def _position(time: str | None, seq: int) -> float:
    return parse_time(time) if time else seq
