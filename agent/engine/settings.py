"""What a model is asked to do. Kept free of numpy, so that checking a configuration is cheap."""

from dataclasses import dataclass, field
from typing import Any, Self

from agent.errors import InputError, did_you_mean

METHODS = ("ecd", "ecd-paper", "ht")
SENSITIVITIES = ("low", "normal", "high")

# Squares of values up to this size, summed over a year of readings, stay finite.
MAX_MAGNITUDE = 1e30
# Five times the widest stream in the literature that the methods come from.
MAX_FEATURES = 5000
# Fewer readings than this say nothing about a distribution; more overflow the 16-bit counts.
MIN_WINDOW, MAX_WINDOW = 16, 50_000
MAX_POOL = 256
MAX_CLASSES = 1024
# A nominal feature takes one column for each value. Further values all count as "other".
NOMINAL_VALUES = 16


@dataclass(frozen=True)
class Settings:
    features: tuple[str, ...]
    watch: tuple[str, ...] = ()
    nominal: tuple[str, ...] = ()
    window: int = 1000
    pool: int = 15
    method: str = "ecd"
    max_classes: int | None = None
    labelled: bool = True
    watch_label: bool = False
    # Voters that the default method goes without, so that a benchmark can tell what each is worth.
    without: tuple[str, ...] = ()
    sensitivity: str = "normal"
    min_change: dict[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        _check_range("the number of features", len(self.features), 1, MAX_FEATURES)
        _check_range("window", self.window, MIN_WINDOW, MAX_WINDOW)
        _check_range("pool", self.pool, 1, MAX_POOL)
        if self.max_classes is not None:
            _check_range("max_classes", self.max_classes, 2, MAX_CLASSES)
        if len(set(self.features)) < len(self.features):
            twice = next(name for name in self.features if self.features.count(name) > 1)
            raise InputError(f'features names "{twice}" twice.')
        self._check_features("watch", self.watch)
        self._check_features("nominal", self.nominal)
        _check_choice("method", self.method, METHODS)
        _check_choice("sensitivity", self.sensitivity, SENSITIVITIES)
        if self.watch_label and not self.labelled:
            raise InputError("the label is to be watched, but there is none. Name a label.")
        self._check_features("min_change", tuple(self.min_change))
        for name, least in self.min_change.items():
            if name in self.nominal:
                raise InputError(f'"{name}" is nominal, so it cannot have a min_change.')
            if not isinstance(least, int | float) or not 0 <= least <= MAX_MAGNITUDE:
                raise InputError(f'min_change of "{name}" must be 0 or more, not {least!r}.')

    @classmethod
    def from_state(cls, stored: dict[str, Any]) -> Self:
        """Undo `asdict` and a checkpoint, which between them turn tuples into lists."""
        fields: dict[str, Any] = {
            k: tuple(v) if isinstance(v, list) else v for k, v in stored.items()
        }
        return cls(**fields)

    @property
    def detects(self) -> bool:
        return self.method in ("ecd", "ecd-paper")

    @property
    def warm_up(self) -> int:
        """Return how many readings pass before the first alarm can fire."""
        return {"ecd": self.window, "ecd-paper": 2 * self.window}.get(self.method, 0)

    @property
    def columns(self) -> int:
        return len(self.features) + (NOMINAL_VALUES - 1) * len(set(self.nominal))

    @property
    def class_limit(self) -> int:
        """A leaf costs columns times classes, so wide streams get fewer classes by default."""
        return self.max_classes or max(4, min(64, 4096 // self.columns))

    def _check_features(self, key: str, names: tuple[str, ...]) -> None:
        known = set(self.features)
        for name in names:
            if name not in known:
                hint = did_you_mean(name, self.features)
                raise InputError(f'{key} names "{name}", which is not a feature.{hint}')


def _check_range(key: str, value: int, least: int, most: int) -> None:
    if not isinstance(value, int) or not least <= value <= most:
        raise InputError(f"{key} must be a whole number from {least} to {most}, not {value!r}.")


def _check_choice(key: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise InputError(f'{key} must be one of {", ".join(choices)}, not "{value}".')
