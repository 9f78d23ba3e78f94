"""How a stream's rows become readings. Unlike settings, rules may change and keep the model."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Rules:
    """Features go by name, and durations are in seconds."""

    by_device: bool = False
    # None stands for as many as the memory holds, up to the usual number.
    max_devices: int | None = None
    ranges: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    sentinels: Mapping[str, tuple[float, ...]] = field(default_factory=dict)
    counters: tuple[str, ...] = ()
    every: float | None = None
    holds: Mapping[str, float] = field(default_factory=dict)
    label_hold: float | None = None
    late_labels: bool = False
    # None leaves a limit to the sensor's own habits, and infinity turns the alarm off.
    silent_after: float | None = None
    stuck_after: float | None = None
