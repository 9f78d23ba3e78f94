"""Events as JSON lines, field for field as the daemon publishes them."""

import json
from dataclasses import asdict
from functools import lru_cache

from agent.events import Alarm, Prediction, SensorAlarm

_encode = json.JSONEncoder(allow_nan=False, ensure_ascii=False).encode
_name = lru_cache(maxsize=1024)(_encode)


def alarm_line(alarm: Alarm | SensorAlarm) -> str:
    return f"{_encode(asdict(alarm))}\n"


def prediction_line(event: Prediction) -> str:
    """There is one for every reading, and this is several times faster than the encoder."""
    return (
        f'{{"seq": {event.seq}, "time": {_encode(event.time) if event.time else "null"}, '
        f'"stream": {_name(event.stream)}, "device": {_name(event.device)}, '
        f'"concept": {event.concept}, "prediction": {_name(event.prediction)}, '
        f'"confidence": {"null" if event.confidence is None else event.confidence}}}\n'
    )
