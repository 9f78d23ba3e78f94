"""What a replay came to, as data. Counts cover this run, the pool everything learned so far."""

from collections import Counter, deque
from dataclasses import asdict
from typing import Any

import numpy as np

from agent.events import Alarm, format_time
from agent.logs.log import Log
from agent.pipeline import Events, Pipeline

LAST_ALARMS = 5


class Tally:
    """Follows a replay in constant memory."""

    def __init__(self, log: Log, pipeline: Pipeline, stream: str) -> None:
        self.log = log
        self.pipeline = pipeline
        self.engine = engine = pipeline.engine(stream)
        self.readings = 0
        self.earlier_readings = engine.readings
        self.last_verdicts: deque[Alarm] = deque(maxlen=LAST_ALARMS)
        self._earlier_score, self._earlier_surplus = engine.score, engine.surplus_labels
        self._alarms: Counter[str] = Counter()
        self._first_time = self._last_time = np.nan

    def add(self, events: Events) -> None:
        self.readings += len(events.readings)
        self._alarms.update(alarm.event_type for alarm in events.alarms)
        self.last_verdicts.extend(a for a in events.alarms if a.event_type != "change")
        if (times := events.readings.times) is not None:
            self._first_time = np.fmin.reduce(times, initial=self._first_time)
            self._last_time = np.fmax.reduce(times, initial=self._last_time)

    def summary(self, seconds: float) -> dict[str, Any]:
        engine, roles = self.engine, self.log.roles
        concepts = engine.concepts()
        return {
            "readings": self.readings,
            "rejected": self.log.rejected.total(),
            "rejected_by_reason": dict(self.log.rejected.most_common()),
            **engine.score.since(self._earlier_score).payload(),
            "surplus_labels": engine.surplus_labels - self._earlier_surplus,
            "changes": self._alarms["change"],
            "new_concepts": self._alarms["new_concept"],
            "recurring_concepts": self._alarms["recurring_concept"],
            "pool_size": len(concepts),
            "model_bytes": self.pipeline.model_bytes,
            "features": list(roles.features),
            "first_time": format_time(float(self._first_time)),
            "last_time": format_time(float(self._last_time)),
            "concepts": [asdict(concept) for concept in concepts],
            "seconds": {"total": round(seconds, 3)},
        }
