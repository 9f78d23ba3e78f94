"""Values as the outlines of SVG paths, in a box that the page stretches to fit."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from agent.engine.arrays import Array
from agent.wording import value

WIDTH, HEIGHT = 2000, 100
MARGIN = 6
# The scale leaves out the extremes of this share of the bins, or one spike would flatten the rest.
CLIPPED = 0.02
SHARES = {"top": "100%", "bottom": "0%"}
# A short incident in a long span is drawn this wide, so that it shows.
NARROWEST_SHADE = 6
# The style sheet has this many colours for concepts.
COLOURS = 8


@dataclass(frozen=True)
class Chart:
    """`paths` go by their CSS class. `levels` label the scale: top, middle and bottom."""

    title: str
    paths: dict[str, str] = field(default_factory=dict)
    levels: dict[str, str] = field(default_factory=dict)
    note: str = ""
    # Without one, it is drawn over the concepts and not over the incidents.
    feature: str | None = None


@dataclass(frozen=True)
class Course:
    """A column's mean and its expected band at each x."""

    xs: Array
    after_gap: Array
    mean: Array
    low: Array
    high: Array

    def scale(self, least: Array, most: Array) -> tuple[float, float]:
        """Return ends that hold every mean, and most of the band and of these further values."""
        lows, highs = np.r_[least, self.low], np.r_[most, self.high]
        bottom = min(np.nanquantile(lows, CLIPPED, method="lower"), np.nanmin(self.mean))
        top = max(np.nanquantile(highs, 1 - CLIPPED, method="higher"), np.nanmax(self.mean))
        return float(bottom), float(top)

    def paths(self, bottom: float, top: float) -> dict[str, str]:
        mean, low, high = (heights(each, bottom, top) for each in (self.mean, self.low, self.high))
        band = area(self.xs, self.after_gap, low, high)
        return ({"band": band} if band else {}) | {"line": polylines(self.xs, mean, self.after_gap)}


def levels(bottom: float, top: float) -> dict[str, str]:
    return {"top": value(top), "bottom": value(bottom)} if top > bottom else {"middle": value(top)}


def limit_lines(limits: Iterable[float | None], bottom: float, top: float) -> dict[str, str]:
    shown = np.array([each for each in limits if each is not None and bottom <= each <= top])
    path = "".join(f"M0 {height:.0f}H{WIDTH}" for height in heights(shown, bottom, top))
    return {"limit": path} if path else {}


def boxes(spans: Iterable[tuple[float, float]], least: int = 1) -> str:
    ends = ((round(left * WIDTH), round(right * WIDTH)) for left, right in spans)
    return "".join(f"M{left} 0v{HEIGHT}h{max(right - left, least)}V0z" for left, right in ends)


def heights(values: Array, low: float, high: float) -> Array:
    shares = (values - low) / (high - low) if high > low else values * 0 + 0.5
    return np.asarray(np.clip(HEIGHT - MARGIN - shares * (HEIGHT - 2 * MARGIN), 0, HEIGHT))


def polylines(xs: Array, ys: Array, after_gap: Array) -> str:
    return "".join(_through(xs[rows], ys[rows]) for rows in _pieces(ys, after_gap))


def area(xs: Array, after_gap: Array, lower: Array, upper: Array) -> str:
    return "".join(
        _through(np.append(xs[rows], xs[rows[::-1]]), np.append(upper[rows], lower[rows[::-1]]))
        for rows in _pieces(lower + upper, after_gap)
    )


def _pieces(ys: Array, after_gap: Array) -> list[Array]:
    """Return the rows of each unbroken piece. A sensor that reports seldom still gets a line."""
    rows = np.flatnonzero(~np.isnan(ys))
    if len(rows) < 2:
        return [rows] * len(rows)
    steps = np.diff(rows)
    is_broken = (np.diff(np.cumsum(after_gap)[rows]) > 0) | (steps > 3 * np.median(steps))
    return np.split(rows, np.flatnonzero(is_broken) + 1)


def _through(xs: Array, ys: Array) -> str:
    """Whole, relative steps take a few bytes each. The first has no length, so a point shows."""
    points = np.column_stack([xs, ys]).round().astype(int)
    steps = " ".join(map(str, np.diff(points, axis=0, prepend=points[:1]).ravel().tolist()))
    return f"M{points[0, 0]} {points[0, 1]}l{steps.replace(' -', '-')}"
