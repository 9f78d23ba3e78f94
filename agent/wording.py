"""Numbers and times as the terminal and the pages all spell them."""

from collections.abc import Mapping
from datetime import datetime, tzinfo

from agent.events import ENDINGS, Alarm, Incident, SensorAlarm
from agent.payloads import ConceptSummary


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def minute(time: str, zone: tzinfo) -> str:
    return f"{datetime.fromisoformat(time).astimezone(zone):%Y-%m-%d %H:%M}"


def when(alarm: Alarm | SensorAlarm | Incident, zone: tzinfo) -> str:
    return minute(alarm.time, zone) if alarm.time else f"reading {alarm.seq:,}"


def outcome(latest: Incident) -> str:
    """Say how an incident stands, without the names that its first event has."""
    if latest.event_type != "closed":
        return "Still open"
    words = ENDINGS[str(latest.reason)].format("")
    _, found, length = latest.summary.rpartition(words)
    return f"{words}{length}".capitalize() if found else "Closed"


def without_place(event: Incident) -> str:
    return event.summary.removeprefix(f"{event.device or event.stream}: ")


def value(typical: float | str | None) -> str:
    if isinstance(typical, float):
        return f"{typical:.0f}" if 1e3 <= abs(typical) < 1e9 else f"{typical:.4g}"
    return "-" if typical is None else str(typical)


def share(part: float) -> str:
    return "<1%" if 0 < part < 0.005 else f"{part:.0%}"


def describe_baselines(baselines: Mapping[str, float]) -> str:
    majority, last = baselines["majority"], baselines["last_label"]
    return f"{majority:.1%} by the majority class, {last:.1%} by the last label"


def title(concept: ConceptSummary) -> str:
    return f"{concept.id} {concept.name}" if concept.name else str(concept.id)
