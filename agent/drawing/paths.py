"""Values as the outlines of SVG paths, in a box that the page stretches to fit. NaN is no value."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

WIDTH, HEIGHT = 2000, 100
MARGIN = 6
# The scale leaves out the extremes of this share of the bins, or one spike would flatten the rest.
CLIPPED = 0.02
SHARES = {"top": "100%", "bottom": "0%"}
# A short incident in a long span is drawn this wide, so that it shows.
NARROWEST_SHADE = 6
# The style sheet has this many colours for concepts.
COLOURS = 8
# A pause of this many ordinary steps from value to value breaks a line.
BREAK_STEPS = 3

Numbers = Sequence[float]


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
class Places:
    """Each bin's x, and whether a gap comes before it."""

    xs: Numbers
    after_gap: Sequence[bool]

    def line(self, ys: Numbers) -> str:
        return "".join(self._through((row, ys[row]) for row in rows) for rows in self._pieces(ys))

    def area(self, lower: Numbers, upper: Numbers) -> str:
        pieces = self._pieces([one + other for one, other in zip(lower, upper, strict=True)])
        return "".join(
            self._through([(r, upper[r]) for r in rows] + [(r, lower[r]) for r in rows[::-1]])
            for rows in pieces
        )

    def _pieces(self, ys: Numbers) -> list[list[int]]:
        """Return the rows of each unbroken piece. A sparse sensor still gets a line."""
        rows = [row for row, y in enumerate(ys) if y == y]
        usual = median([after - before for before, after in pairwise(rows)])
        pieces = [rows[:1]] if rows else []
        for before, row in pairwise(rows):
            if row - before > BREAK_STEPS * usual or any(self.after_gap[before + 1 : row + 1]):
                pieces.append([])
            pieces[-1].append(row)
        return pieces

    def _through(self, heights: Iterable[tuple[int, float]]) -> str:
        """Whole, relative steps take few bytes. The first has no length, so a point shows."""
        points = [(round(self.xs[row]), round(y)) for row, y in heights]
        steps = "".join([f" {x - x0} {y - y0}" for (x0, y0), (x, y) in pairwise(points)])
        return f"M{points[0][0]} {points[0][1]}l0 0{steps.replace(' -', '-')}"


@dataclass(frozen=True)
class Course:
    """A column's mean and its expected band at each place."""

    places: Places
    mean: Numbers
    low: Numbers
    high: Numbers

    def scale(self, least: Numbers, most: Numbers) -> tuple[float, float]:
        """Return ends that hold every mean, and most of the band and of these further values."""
        lows, highs = sorted(known([*least, *self.low])), sorted(known([*most, *self.high]))
        bottom = lows[math.floor(CLIPPED * (len(lows) - 1))]
        top = highs[math.ceil((1 - CLIPPED) * (len(highs) - 1))]
        return min([bottom, *known(self.mean)]), max([top, *known(self.mean)])

    def paths(self, bottom: float, top: float) -> dict[str, str]:
        mean, low, high = (heights(each, bottom, top) for each in (self.mean, self.low, self.high))
        band = self.places.area(low, high)
        return ({"band": band} if band else {}) | {"line": self.places.line(mean)}


def limit_lines(limits: Iterable[float | None], bottom: float, top: float) -> dict[str, str]:
    shown = [each for each in limits if each is not None and bottom <= each <= top]
    path = "".join(f"M0 {height:.0f}H{WIDTH}" for height in heights(shown, bottom, top))
    return {"limit": path} if path else {}


def boxes(spans: Iterable[tuple[float, float]], least: int = 1) -> str:
    ends = ((round(left * WIDTH), round(right * WIDTH)) for left, right in spans)
    return "".join(f"M{left} 0v{HEIGHT}h{max(right - left, least)}V0z" for left, right in ends)


def boxes_by_style(spans: Iterable[tuple[float, float, str]], least: int = 1) -> dict[str, str]:
    """Return a path for each style, from the left end, the right end and the style of each box."""
    by_style = defaultdict(list)
    for left, right, style in spans:
        by_style[style].append((left, right))
    return {style: boxes(own, least) for style, own in by_style.items()}


def shade_style(severity: str, features: Collection[str], feature: str | None) -> str:
    """On the chart of a feature, an incident of other features alone is faint."""
    return f"{severity} faint" if feature and features and feature not in features else severity


def heights(values: Iterable[float], bottom: float, top: float) -> list[float]:
    middle, scale = (bottom + top) / 2, (HEIGHT - 2 * MARGIN) / (top - bottom or math.inf)
    ys = [HEIGHT / 2 - (value - middle) * scale for value in values]
    return [0 if y < 0 else HEIGHT if y > HEIGHT else y for y in ys]


def known(values: Iterable[float]) -> list[float]:
    return [value for value in values if value == value]


def median(values: Numbers) -> float:
    return sorted(values)[len(values) // 2] if values else 0
