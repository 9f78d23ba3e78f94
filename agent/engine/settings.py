"""What a model is asked to do. Kept free of numpy, so that checking a configuration is cheap."""

from dataclasses import dataclass, field
from typing import Any, Self

from agent.errors import InputError, did_you_mean

METHODS = ("ecd", "ecd-paper", "dacc", "cdc", "ht")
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
# Time grows with the members. The paper goes up to 30 of them, and to a maturity of 20.
MAX_MEMBERS, MAX_MATURITY = 256, 10_000

# The settings that only some methods have, and those methods.
COMMITTEE_KEYS = {
    "members": ("dacc", "cdc"),
    "maturity": ("dacc", "cdc"),
    "deletion_size": ("dacc",),
    "deletion_threshold": ("dacc", "cdc"),
}


@dataclass(frozen=True)
class Committee:
    """N, tau, k and theta of Jaber et al. A deletion size of 0 leaves it to the threshold."""

    members: int = 20
    maturity: int = 20
    deletion_size: int = 0
    deletion_threshold: float = 0.7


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
    members: int | None = None
    maturity: int | None = None
    deletion_size: int | None = None
    deletion_threshold: float | None = None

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
        self._check_committee()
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

    @property
    def committee(self) -> Committee:
        """Return the settings of dacc or cdc, with the paper's where none are given."""
        given = {key: value for key in COMMITTEE_KEYS if (value := getattr(self, key)) is not None}
        if self.method == "dacc" and self.deletion_threshold is None:
            given.setdefault("deletion_size", max(1, (self.members or Committee.members) // 2))
        return Committee(**given)

    def _check_committee(self) -> None:
        for key, methods in COMMITTEE_KEYS.items():
            if getattr(self, key) is not None and self.method not in methods:
                raise InputError(
                    f'{key} does not apply to the method "{self.method}". '
                    f"Leave it out, or choose {' or '.join(methods)}."
                )
        if self.members is not None:
            _check_range("members", self.members, 1, MAX_MEMBERS)
        if self.maturity is not None:
            _check_range("maturity", self.maturity, 1, MAX_MATURITY)
        if self.deletion_size is not None:
            _check_range("deletion_size", self.deletion_size, 1, self.committee.members)
        if (threshold := self.deletion_threshold) is not None:
            if not isinstance(threshold, int | float) or not 0 <= threshold <= 1:
                raise InputError(
                    f"deletion_threshold must be an accuracy from 0 to 1, not {threshold!r}."
                )
            if self.deletion_size is not None:
                raise InputError(
                    "deletion_size and deletion_threshold are two ways to delete. Give only one."
                )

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
