"""What the agent says. Each class is one JSON payload, field for field."""

import json
import math
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Literal, Self

EventType = Literal["change", "new_concept", "recurring_concept"]
SensorEventType = Literal["sensor_silent", "sensor_stuck", "sensor_recovered"]

# In UTC, but without the zone, which doubles the cost of spelling a time.
EPOCH = datetime(1970, 1, 1)


@dataclass(frozen=True, slots=True)
class Prediction:
    """The label expected for one reading, made before that reading's label was learned."""

    seq: int
    time: str | None
    stream: str | None
    device: str | None
    concept: int
    prediction: str | None
    confidence: float | None


@dataclass(frozen=True, slots=True)
class FeatureChange:
    """One feature's typical value before and after a change."""

    feature: str
    before: float | str
    after: float | str


@dataclass(frozen=True, slots=True)
class Alarm:
    """A `change`, or the verdict that follows it and names it in `change_id`."""

    id: str
    change_id: str
    event_type: EventType
    seq: int
    time: str | None
    stream: str | None
    device: str | None
    concept: int | None
    concept_name: str | None
    previous: int
    previous_name: str | None
    divergence: float
    threshold: float
    changes: tuple[FeatureChange, ...]
    summary: str

    @classmethod
    def from_dict(cls, payload: dict[str, Any]) -> Self:
        """Build an alarm from its decoded JSON, ignoring fields that a later release adds."""
        known = _known_fields(cls, payload)
        changes = [_known_fields(FeatureChange, change) for change in known["changes"]]
        known["changes"] = tuple(FeatureChange(**change) for change in changes)
        return cls(**known)


@dataclass(frozen=True, slots=True)
class SensorAlarm:
    """A sensor fault, or the recovery that names it in `change_id`. No feature means the device."""

    id: str
    change_id: str
    event_type: SensorEventType
    seq: int
    time: str | None
    stream: str | None
    device: str | None
    feature: str | None
    summary: str

    @classmethod
    def from_dict(cls, payload: dict[str, Any]) -> Self:
        """Build an alarm from its decoded JSON, ignoring fields that a later release adds."""
        return cls(**_known_fields(cls, payload))


def read_alarm(payload: bytes | bytearray | str) -> Alarm | SensorAlarm:
    """Return what a message on an alarm topic says."""
    fields = json.loads(payload)
    return (SensorAlarm if fields["event_type"].startswith("sensor_") else Alarm).from_dict(fields)


def _known_fields(kind: Any, payload: dict[str, Any]) -> dict[str, Any]:
    return {name: payload[name] for name in kind.__dataclass_fields__ if name in payload}


def concept_title(number: int, name: str | None) -> str:
    return f'concept {number} "{name}"' if name else f"concept {number}"


def format_time(seconds: float) -> str | None:
    """Return Unix time as RFC 3339 in UTC. NaN stands for a reading that has no time."""
    if math.isnan(seconds):
        return None
    return (EPOCH + timedelta(0, seconds)).isoformat() + "Z"
