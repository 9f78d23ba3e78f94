"""A stretch of a model's snapshot as a page draws it: charts, incidents and concepts."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import tzinfo
from typing import Self

import numpy as np

from agent.drawing import paths
from agent.drawing.axis import Axis, ticks
from agent.drawing.paths import WIDTH, Chart, Course, boxes
from agent.events import Incident, parse_time
from agent.payloads import ModelSnapshot, Series
from agent.text import DAY, HOUR
from agent.wording import value

SPANS = {"day": DAY, "week": 7 * DAY, "month": 30 * DAY}
# Around an incident: the same hour of the day before, and enough to see that it stayed over.
BEFORE, AFTER = DAY, 6 * HOUR
# A pause of this many ordinary steps from bin to bin is a gap.
GAP_STEPS = 2.5
# Room after the last reading, as a share of the axis.
TAIL = 0.01


@dataclass(frozen=True)
class Visit:
    """Its place and width are in percent."""

    concept: int
    left: float
    width: float


class Period:
    def __init__(self, snapshot: ModelSnapshot, start: float, end: float, zone: tzinfo) -> None:
        self._snapshot = snapshot
        self.names = {concept.id: concept.name for concept in snapshot.concepts}
        self.units = {series.feature: series.unit for series in snapshot.series}
        # A clock may have been set back.
        order = np.argsort(snapshot.positions, kind="stable")
        ends = np.array(snapshot.positions)[order]
        steps = np.diff(ends, prepend=-math.inf)
        usual = max(snapshot.bin, np.median(steps[1:]) if len(ends) > 1 else 0)
        after_gap = steps > GAP_STEPS * usual
        starts = ends - np.where(after_gap, usual, steps)
        middles = np.maximum(ends - snapshot.bin / 2, (starts + ends) / 2)
        shown = (start <= middles) & (middles <= end)
        self._rows, self._after_gap = order[shown], after_gap[shown]
        self._spans = starts[shown], ends[shown]
        self.is_empty = not shown.any()
        self.is_latest = bool(shown[-1:].any())
        # The axis of a young model is no longer than its history.
        self.start = start if self.is_empty else max(start, float(starts[0]))
        self.is_cut = self.start > start
        self.end = end + TAIL * (end - self.start)
        self._axis = Axis([(np.array([self.start]), np.array([self.end]))])
        self._xs = self._axis(middles[shown]) * WIDTH
        self.ticks = ticks(self._axis, zone if snapshot.has_times else None)

    @classmethod
    def latest(cls, snapshot: ModelSnapshot, seconds: float, now: float, zone: tzinfo) -> Self:
        """It ends now, so that a silence shows, unless that would leave little else."""
        last = max(snapshot.positions, default=now)
        if not snapshot.has_times:
            return cls(snapshot, 0, last, zone)
        end = now if 0 < now - last < seconds / 2 else last
        return cls(snapshot, end - seconds, end, zone)

    @classmethod
    def around(cls, snapshot: ModelSnapshot, event: Incident, now: float, zone: tzinfo) -> Self:
        if not (snapshot.has_times and event.since and event.time):
            return cls.latest(snapshot, math.inf, now, zone)
        last = max(*snapshot.positions[-1:], parse_time(event.time), parse_time(event.since))
        end = now if 0 < now - last < SPANS["week"] else last
        if event.event_type == "closed":
            end = min(end, parse_time(event.time) + AFTER)
        return cls(snapshot, parse_time(event.since) - BEFORE, end, zone)

    def charts(self) -> Iterator[tuple[Chart, str]]:
        """Yield each with what it says of each bin, for a pointer or a key to call up."""
        for series in self._snapshot.series:
            columns = series.mean, series.low, series.high
            mean, low, high = (np.array(each, float)[self._rows] for each in columns)
            course = Course(self._xs, self._after_gap, mean, low, high)
            yield self._chart(series, course), _readouts(series, course)

    def stops(self) -> str:
        """Return each bin's place in percent and its position, to go with the readouts."""
        pairs = zip((100 * self._xs / WIDTH).tolist(), self._spans[1].tolist(), strict=True)
        return ";".join(f"{place:.2f} {position:.0f}" for place, position in pairs)

    def grid(self) -> str:
        return "".join(f"M{place * WIDTH / 100:.0f} 0v{paths.HEIGHT}" for place in self.ticks)

    def shades(self, feature: str | None) -> dict[str, str]:
        """Return a path for each style of incident. Those of other features alone are faint."""
        spans = defaultdict(list)
        for kept in self._snapshot.incidents:
            event = kept.event
            if not (event.since and event.time):
                continue
            until = parse_time(event.time) if event.event_type == "closed" else math.inf
            left, right = self._axis(np.array([parse_time(event.since), until])).tolist()
            if right > 0 and left < 1:
                is_of_others = kept.features and feature not in kept.features
                spans[event.severity + " faint" * bool(is_of_others)].append((left, right))
        return {style: boxes(own, paths.NARROWEST_SHADE) for style, own in spans.items()}

    def visits(self) -> list[Visit]:
        if self.is_empty:
            return []
        runs = self._axis.runs(self._spans, np.array(self._snapshot.visited)[self._rows])
        return [Visit(c, round(100 * a, 2), round(100 * (b - a), 2)) for a, b, c in runs]

    def _chart(self, series: Series, course: Course) -> Chart:
        name = series.feature
        title = name if series.nominal_value is None else f"{name} = {series.nominal_value}"
        if np.isnan(course.mean).all():
            return Chart(title, note="no values in this time")
        if series.nominal_value is not None:
            return Chart(title, course.paths(0, 1), paths.SHARES, "share of readings", name)
        latest = [series.latest] if self.is_latest and series.latest is not None else []
        limits = series.alert_below, series.alert_above
        bottom, top = course.scale(course.mean, course.mean)
        bottom, top = min([bottom, *latest]), max([top, *latest])
        # A limit that is far off would flatten the curve.
        near = [x for x in limits if x is not None and 2 * bottom - top <= x <= 2 * top - bottom]
        bottom, top = min([bottom, *near]), max([top, *near])
        drawn = course.paths(bottom, top) | paths.limit_lines(limits, bottom, top)
        for height in paths.heights(np.array(latest), bottom, top):
            drawn["dot"] = f"M{self._axis(self._spans[1][-1]) * WIDTH:.0f} {height:.0f}h0"
        return Chart(title, drawn, paths.levels(bottom, top), series.unit or "", name)


def _readouts(series: Series, course: Course) -> str:
    spell = value if series.nominal_value is None else "{:.0%}".format
    rows = np.column_stack([course.mean, course.low, course.high]).tolist()
    return ";".join(" ".join(spell(x) if x == x else "" for x in row) for row in rows)
