"""How a stream's rows become readings. Unlike settings, most rules can change under a model."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self

if TYPE_CHECKING:
    from agent.config.agent import Config
    from agent.config.stream import StreamConfig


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

    @property
    def has_bare_labels(self) -> bool:
        """Return whether a row that has only a label can be of use."""
        return bool(self.every or self.label_hold or self.late_labels)

    @classmethod
    def of(cls, stream: "StreamConfig") -> Self:
        features, label = stream.features, stream.label
        is_late = bool(label and (label.seq or label.time))
        is_state = label and label.topic and not is_late
        return cls(
            by_device=stream.device is not None,
            max_devices=stream.max_devices if "max_devices" in stream.model_fields_set else None,
            ranges={f.name: f.range for f in features if f.range},
            sentinels={f.name: tuple(f.missing) for f in features if f.missing},
            counters=tuple(f.name for f in features if f.kind == "counter"),
            every=stream.every,
            holds={f.name: f.hold for f in features if f.hold},
            label_hold=(label.hold if label else None) or (math.inf if is_state else None),
            late_labels=is_late,
            silent_after=stream.silent_after,
            stuck_after=stream.stuck_after,
        )

    @classmethod
    def from_state(cls, stored: dict[str, Any]) -> Self:
        """Undo `asdict` and a checkpoint, which between them turn tuples into lists."""
        tuples: dict[str, Any] = {
            key: {name: tuple(values) for name, values in stored[key].items()}
            for key in ("ranges", "sentinels")
        }
        tuples["counters"] = tuple(stored["counters"])
        return cls(**stored | tuples)


def rules_of(config: "Config") -> dict[str, Rules]:
    """Return each stream's rules by its name."""
    return {stream.name: Rules.of(stream) for stream in config.stream}
