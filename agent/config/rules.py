"""How a stream's rows become readings. Kept free of pydantic, which a plain replay does without."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from agent.setting import OnChange, Seconds, Whole, check_settings, setting

DEFAULT_MAX_DEVICES = 64
# Ten times the nodes of a large Zigbee or LoRaWAN site. Memory usually sets a lower limit.
MAX_DEVICES = 10_000
# A finer grid than this would outrun the daemon's timer.
MIN_EVERY_SECONDS = 0.1


@dataclass(frozen=True)
class Rules:
    """Each `setting` here is a key of [[stream]]. Fields go by name, and durations are seconds."""

    by_device: bool = False
    ranges: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    sentinels: Mapping[str, tuple[float, ...]] = field(default_factory=dict)
    counters: tuple[str, ...] = ()
    holds: Mapping[str, float] = field(default_factory=dict)
    label_hold: float | None = None
    late_labels: bool = False

    max_devices: int | None = setting(
        None,
        Whole(1, MAX_DEVICES),
        f"How many devices get a model. Default: {DEFAULT_MAX_DEVICES}, or as many as memory holds",
        OnChange.KEEP,
    )
    every: float | None = setting(
        None,
        Seconds(least=MIN_EVERY_SECONDS),
        'Make readings on a time grid with this step, such as "1m"',
        OnChange.KEEP,
    )
    silent_after: float | None = setting(
        None,
        Seconds(may_be_never=True),
        'How long a sensor may be silent, or "never". Default: by its habits',
        OnChange.KEEP,
    )
    stuck_after: float | None = setting(
        None,
        Seconds(may_be_never=True),
        'How long a value may repeat, or "never". Default: by its habits',
        OnChange.KEEP,
    )

    def __post_init__(self) -> None:
        check_settings(self)

    @property
    def label_lasts(self) -> float:
        """Return for how long a label applies to later readings. On a grid it awaits the next."""
        return max(self.label_hold or 0, self.every or 0)

    @property
    def has_bare_labels(self) -> bool:
        """Return whether a row that has only a label can be of use."""
        return bool(self.label_lasts or self.late_labels)

    @classmethod
    def from_state(cls, stored: dict[str, Any]) -> Self:
        """Undo `asdict` and a checkpoint, which between them turn tuples into lists."""
        tuples: dict[str, Any] = {
            key: {name: tuple(values) for name, values in stored[key].items()}
            for key in ("ranges", "sentinels")
        }
        tuples["counters"] = tuple(stored["counters"])
        return cls(**stored | tuples)
