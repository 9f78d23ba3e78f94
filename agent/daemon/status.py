"""The retained payloads: how each model and the agent as a whole are doing."""

import json
from collections import Counter
from dataclasses import asdict, dataclass
from typing import Any

from agent.engine.engine import Engine
from agent.events import SensorAlarm, format_time
from agent.pipeline import Pipeline


@dataclass
class Vitals:
    """What the daemon has seen since it started."""

    started: float
    messages: int = 0
    ignored: int = 0
    dropped: int = 0
    last_checkpoint: float | None = None
    checkpoint_error: str | None = None


def to_json(payload: dict[str, Any]) -> str:
    return json.dumps(payload, allow_nan=False, ensure_ascii=False)


def model_state(engine: Engine, faults: list[SensorAlarm]) -> dict[str, Any]:
    return {
        "stream": engine.source.stream,
        "device": engine.source.device,
        "readings": engine.readings,
        "warm_up": engine.warm_up_progress,
        "concept": engine.concept,
        "pool_size": len(engine.concepts()),
        **engine.score.payload(),
        "last_alarm": asdict(engine.last_alarm) if engine.last_alarm else None,
        "faults": [asdict(fault) for fault in faults],
    }


def health(pipeline: Pipeline, vitals: Vitals, now: float) -> dict[str, Any]:
    engines = pipeline.engines()
    rejects = sum(pipeline.rejected.values(), Counter())
    saved = vitals.last_checkpoint
    return {
        "time": format_time(now),
        "started": format_time(vitals.started),
        "messages": vitals.messages,
        "ignored": vitals.ignored,
        "dropped": vitals.dropped,
        "readings": sum(engine.readings for engine in engines),
        "rejected": rejects.total(),
        "rejects": dict(rejects),
        "surplus_labels": sum(engine.surplus_labels for engine in engines),
        "alarms": sum(sum(engine.alarm_counts.values()) for engine in engines),
        "devices": {
            name: {"count": len(stream.devices), "room": stream.room}
            for name, stream in pipeline.streams.items()
            if stream.rules.by_device
        },
        "faults": sum(len(device.sensors.open) for device in pipeline.devices()),
        "model_bytes": pipeline.model_bytes,
        "memory": pipeline.memory,
        "last_checkpoint": None if saved is None else format_time(saved),
        "checkpoint_error": vitals.checkpoint_error,
    }
