"""The health of one device's sensors, as alarms."""

import hashlib
from dataclasses import asdict
from typing import Any

from agent.config.rules import Rules
from agent.engine.engine import Source
from agent.engine.settings import Settings
from agent.events import SensorAlarm, format_time
from agent.pipeline.faults import Fault, Watchers
from agent.text import format_duration


class Sensors:
    def __init__(self, settings: Settings, rules: Rules, source: Source) -> None:
        self._features, self._source = settings.features, source
        holds = [rules.holds.get(name, 0.0) for name in self._features]
        can_stick = [name not in settings.nominal for name in self._features]
        self.watchers = Watchers(holds, can_stick, rules.silent_after or 0, rules.stuck_after or 0)
        # The faults that have not ended.
        self.open: list[SensorAlarm] = []

    def announce(self, fault: Fault, seq: int) -> SensorAlarm:
        feature = None if fault.column is None else self._features[fault.column]
        evidence = f"{self._source} {fault.kind} {fault.is_over} {feature} {fault.time:.3f}"
        alarm_id = hashlib.blake2b(f"{evidence} {seq}".encode(), digest_size=8).hexdigest()
        ended = [a for a in self.open if (a.event_type, a.feature) == (fault.kind, feature)]
        alarm = SensorAlarm(
            id=alarm_id,
            change_id=ended[0].id if ended else alarm_id,
            event_type="sensor_recovered" if fault.is_over else fault.kind,
            seq=seq,
            time=format_time(fault.time),
            stream=self._source.stream,
            device=self._source.device,
            feature=feature,
            summary=_summary(fault, feature),
        )
        self.open = [a for a in self.open if a not in ended] + ([] if fault.is_over else [alarm])
        return alarm

    def state(self) -> dict[str, Any]:
        return {"watchers": self.watchers.state(), "open": [asdict(alarm) for alarm in self.open]}

    def restore(self, state: dict[str, Any]) -> None:
        self.watchers.restore(state["watchers"])
        self.open = [SensorAlarm.from_dict(alarm) for alarm in state["open"]]


def _summary(fault: Fault, feature: str | None) -> str:
    length = format_duration(fault.seconds)
    if fault.kind == "sensor_stuck":
        if fault.is_over:
            return f"{feature} moves again after {length}"
        return f"{feature} has been stuck at {fault.value:.6g} for {length}"
    if fault.is_over:
        return f"{feature} is back after {length}" if feature else f"Readings again after {length}"
    return f"No value of {feature} for {length}" if feature else f"No readings for {length}"
