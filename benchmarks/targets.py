"""A measured figure, its target, and the verdict on a benchmark's figures."""

import math
from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    """A measured value and the range that it should lie in. NaN stands for "does not apply"."""

    name: str
    value: float
    least: float = -math.inf
    most: float = math.inf

    @property
    def is_met(self) -> bool:
        return self.least <= self.value <= self.most

    @property
    def target(self) -> str:
        if self.least == -math.inf:
            return {math.inf: "", 0: "0"}.get(self.most, f"≤ {self.most:,g}")
        if self.most == math.inf:
            return f"≥ {self.least:,g}"
        return f"{self.least:,g} to {self.most:,g}"

    @property
    def verdict(self) -> str:
        return self.target and ("pass" if self.is_met else "MISS")


def spell(figure: Figure) -> str:
    if not math.isfinite(figure.value):
        return "never" if figure.value == math.inf else ""
    return f"{figure.value:,.1f}".removesuffix(".0")


def conclude(figures: Iterable[Figure], seed: int) -> int:
    """Say how many targets are met, and return the exit status."""
    met = [figure.is_met for figure in figures if figure.target]
    print(f"\n{sum(met)} of {len(met)} targets met with seed {seed}.")
    return int(not all(met))
