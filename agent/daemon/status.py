"""The retained payloads: how each model and the agent as a whole are doing."""

from collections import Counter
from dataclasses import asdict, dataclass, replace
from typing import Any

from agent.events import Alarm, Incident, SensorAlarm, format_time
from agent.pipeline import Pipeline
from agent.pipeline.stream import Stream


@dataclass
class Vitals:
    """What the daemon has seen since it started."""

    started: float
    messages: int = 0
    ignored: int = 0
    dropped: int = 0
    last_checkpoint: float | None = None
    checkpoint_error: str | None = None


@dataclass(frozen=True, slots=True)
class Baselines:
    majority: float
    last_label: float


@dataclass(frozen=True, slots=True)
class ModelState:
    """The payload of a `state` topic, field for field."""

    stream: str | None
    device: str | None
    readings: int
    warm_up: float
    concept: int
    concept_name: str | None
    pool_size: int
    labelled: int
    accuracy: float | None
    baselines: Baselines | None
    wants_label: bool
    last_alarm: Alarm | None
    faults: list[SensorAlarm]
    incidents: list[Incident]


@dataclass(frozen=True, slots=True)
class DeviceCount:
    count: int
    room: int


@dataclass(frozen=True, slots=True)
class Health:
    """The payload of the `health` topic, field for field."""

    time: str | None
    started: str | None
    messages: int
    ignored: int
    dropped: int
    readings: int
    rejected: int
    rejects: dict[str, int]
    surplus_labels: int
    alarms: int
    devices: dict[str, DeviceCount]
    retired: int
    faults: int
    incidents: int
    model_bytes: int
    memory: int
    memory_lacking: int
    last_checkpoint: str | None
    checkpoint_error: str | None


def linked(event: Incident, web_url: str | None) -> Incident:
    return replace(event, url=web_url and f"{web_url}/incident/{event.incident_id}")


def model_state(stream: Stream, name: str | None) -> ModelState:
    device = stream.devices[name]
    engine = device.engine
    score = engine.score.payload()
    return ModelState(
        stream=engine.source.stream,
        device=engine.source.device,
        readings=engine.readings,
        warm_up=engine.warm_up_progress,
        concept=engine.concept,
        concept_name=engine.concept_name,
        pool_size=engine.pool_size,
        labelled=score["labelled"],
        accuracy=score["accuracy"],
        baselines=score["baselines"] and Baselines(**score["baselines"]),
        wants_label=device.wants_label,
        last_alarm=engine.last_alarm,
        faults=list(device.faults),
        incidents=stream.open_incidents(name),
    )


def health(pipeline: Pipeline, vitals: Vitals, now: float) -> dict[str, Any]:
    engines = pipeline.engines()
    rejects = sum(pipeline.rejected.values(), Counter())
    saved = vitals.last_checkpoint
    report = Health(
        time=format_time(now),
        started=format_time(vitals.started),
        messages=vitals.messages,
        ignored=vitals.ignored,
        dropped=vitals.dropped,
        readings=sum(engine.readings for engine in engines),
        rejected=rejects.total(),
        rejects=dict(rejects),
        surplus_labels=sum(engine.surplus_labels for engine in engines),
        alarms=sum(sum(engine.alarm_counts.values()) for engine in engines),
        devices={
            name: DeviceCount(len(stream.devices), stream.room)
            for name, stream in pipeline.streams.items()
            if stream.rules.by_device
        },
        retired=sum(stream.retired for stream in pipeline.streams.values()),
        faults=sum(len(device.faults) for device in pipeline.devices()),
        incidents=len(
            {
                i.incident_id
                for s in pipeline.streams.values()
                for d in s.devices
                for i in s.open_incidents(d)
            }
        ),
        model_bytes=pipeline.model_bytes,
        memory=pipeline.memory,
        memory_lacking=pipeline.memory_lacking,
        last_checkpoint=None if saved is None else format_time(saved),
        checkpoint_error=vitals.checkpoint_error,
    )
    return asdict(report)
