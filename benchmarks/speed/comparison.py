"""A row of the table of targets, and how its two figures are taken."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

HEADER = ["What", "Against", "Unit", "Ours", "Theirs", "Ours / theirs", "Target", "Verdict"]
RATE = "readings / CPU s"


@dataclass(frozen=True)
class Comparison:
    """`at_least` or `at_most` bounds the ratio. A row with neither only informs."""

    what: str
    against: str
    unit: str
    ours: float
    theirs: float
    at_least: float | None = None
    at_most: float | None = None

    @property
    def ratio(self) -> float:
        return self.ours / self.theirs

    @property
    def is_miss(self) -> bool:
        return not (self.at_least or -np.inf) <= self.ratio <= (self.at_most or np.inf)

    def row(self) -> list[str]:
        figures = map(spell, (self.ours, self.theirs, self.ratio))
        target = f"≥ {self.at_least}" if self.at_least else self.at_most and f"≤ {self.at_most}"
        verdict = [target, "MISS" if self.is_miss else "pass"] if target else ["", ""]
        return [self.what, self.against, self.unit, *figures, *verdict]


def spell(figure: float) -> str:
    return f"{figure:,.0f}" if figure >= 100 else f"{figure:.3g}"


def medians(repeats: int, *measurements: Callable[[], Any]) -> list[Any]:
    """Take the measurements in turn, so that a busy spell of the machine hits them all alike."""
    return np.median([[measure() for measure in measurements] for _ in range(repeats)], 0).tolist()
