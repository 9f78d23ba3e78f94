"""A model's limits and its expectation, under the owner's settings and marks.

A member is what an incident keeps of one trouble: its name and side, and of an unusual one how
far it went and, if it was accepted, when that was and what had been learned before.
"""

import math
from collections.abc import Iterable, Iterator
from datetime import datetime, tzinfo
from functools import cached_property, lru_cache

import numpy as np

from agent.engine.arrays import Array, State
from agent.engine.columns import column_keys
from agent.engine.incidents import troubles
from agent.engine.incidents.budget import Budget
from agent.engine.incidents.case import LIKENESS, Case, latest_mark_last
from agent.engine.incidents.expectation import Expectation
from agent.engine.incidents.limits import Limits
from agent.engine.incidents.scanner import Scanner
from agent.engine.incidents.timeline import Timeline
from agent.engine.incidents.troubles import Trouble, cause_of
from agent.engine.parts import Shared
from agent.engine.settings import Settings, made_once
from agent.events import Deviation
from agent.payloads import Mark
from agent.text import DAY, HOUR
from agent.units import zone

# What was accepted is tolerated for so long, until the expectation has learned it.
LEARNING_SECONDS = 14 * DAY
# The views of a feature take hours to forget a value at which it was stuck.
RETURN_SECONDS = 12 * HOUR
# The min_change of a nominal value's share of the readings. A timetable has no noise to go by.
LEAST_SHARE = 0.25
SIDES = {"both": (-1, 1), "low": (-1,), "high": (1,), "neither": ()}


@lru_cache(maxsize=64)
def slot_of(hour: float, where: tzinfo) -> int:
    try:
        local = datetime.fromtimestamp((hour - 0.5) * HOUR, where)
    except (ValueError, OverflowError):  # in the first or last hours that a date can have
        return 0
    return local.hour + 24 * (local.weekday() >= 5)


def _sides(settings: Settings, feature: str) -> tuple[int, ...]:
    if math.isinf(settings.incident_every):
        return ()
    return SIDES[settings.alert_on.get(feature, "both")]


@made_once
def _limit_rules(settings: Settings) -> Array:
    below, above, stay = settings.alert_below, settings.alert_above, settings.alert_for
    names = (name for name, _, _ in column_keys(settings.kinds))
    rules = [(below.get(n, -math.inf), above.get(n, math.inf), stay.get(n, 0)) for n in names]
    return np.array(rules, np.float64)


@made_once
def _wishes(settings: Settings) -> Array:
    least = dict.fromkeys(settings.nominal, LEAST_SHARE) | settings.min_change
    sides = [(name, _sides(settings, name)) for name, _, _ in column_keys(settings.kinds)]
    return np.array([(least.get(name, 0), -1 in own, 1 in own) for name, own in sides], np.float64)


class Watch:
    def __init__(self, shared: Shared, budget: Budget, bins: int) -> None:
        """Without bins of history there is no expectation."""
        self.settings = settings = shared.settings
        self.source, self.columns, self._pool = shared.source, shared.columns, shared.pool
        self.strictness, self._zone = budget.strictness, zone(settings.timezone)
        self.timeline = Timeline(settings.window)
        self.limits = Limits(_limit_rules(settings), settings.window)
        self.expectation: Expectation | None = None
        if bins:
            wishes, features = _wishes(settings), len(settings.features)
            self.expectation = Expectation(
                wishes, features, settings.window, bins, self.timeline, self
            )
        self.latest = np.full(settings.columns, np.nan)
        self.scanner = Scanner(self.timeline, self.limits, self.expectation, self.latest)
        # That of the reading in hand. The detector may be further on.
        self.concept = self._pool.current
        # The features that are stuck. True for one that was in the model's incident when it stuck,
        # and False for one that has an incident of its own as a sensor.
        self.stuck: dict[str, bool] = {}
        # Of those in an incident of their own that move again: until when that still covers them.
        self.covered_until: dict[str, float] = {}

    @property
    def window(self) -> float:
        return self.expectation.records.length if self.expectation else self.settings.window

    def slot(self, hour: float) -> int:
        return slot_of(hour, self._zone)

    def move_from(self, timezone: str) -> None:
        """Keep what was learned in another zone at its hours."""
        if self.expectation and not math.isnan(self.timeline.now):
            hour = self.timeline.now // HOUR
            self.expectation.turn((self.slot(hour) - slot_of(hour, zone(timezone))) % 24)

    def troubles(self) -> list[Trouble]:
        found = [*troubles.of_limits(self.limits, self.columns), *troubles.of_concept(self.concept)]
        if self.expectation:
            found += troubles.of_expectation(self.expectation, self.columns)
        stuck = (name for name, is_ours in self.stuck.items() if is_ours)
        return found + [Trouble("sensor", f"sensor 0 {name}", name) for name in stuck]

    def unstick(self, feature: str) -> None:
        if not self.stuck.pop(feature, True):
            self.covered_until[feature] = self.timeline.elapsed + RETURN_SECONDS

    def end_lingering_episodes(self) -> None:
        """One that is calm when its cover ends was only about the stuck value."""
        if not (self.covered_until and self.expectation):
            return
        for trouble in list(troubles.of_expectation(self.expectation, self.columns)):
            disturbed = self.expectation.get("disturbed", trouble.column)
            if disturbed < self.matters_from(trouble) <= self.timeline.elapsed:
                self.expectation.end(trouble.column)

    def matters_from(self, trouble: Trouble) -> float:
        """Return the elapsed time from which a trouble is to be told, as things stand."""
        if trouble.cause != "unusual":
            return -math.inf
        is_ours = self.stuck.get(trouble.name, True)
        if is_ours and trouble.side in _sides(self.settings, trouble.name):
            return self.covered_until.get(trouble.name, -math.inf)
        return math.inf

    def matters(self, trouble: Trouble) -> bool:
        return self.matters_from(trouble) <= self.timeline.elapsed

    def knows(self, key: str, member: State) -> bool:
        """Return whether the settings still allow a member's trouble."""
        settings, name, side = self.settings, member["name"], member["side"]
        match cause_of(key):
            case "limit":
                return name in (settings.alert_above if side > 0 else settings.alert_below)
            case "unusual":
                return key in self._columns_by_key and side in _sides(self.settings, name)
            case "sensor":
                return name in settings.kinds
        return True

    def describe(self, trouble: Trouble) -> tuple[Deviation | None, str]:
        if trouble.cause == "limit":
            return troubles.tell_limit(trouble, self.limits, self.columns)
        if trouble.cause == "unusual" and self.expectation:
            deviation, phrase = troubles.tell_unusual(trouble, self.expectation, self.columns)
            return deviation, phrase + ", and stuck" * (trouble.name in self.stuck)
        if trouble.cause == "sensor":
            return Deviation(trouble.name, None), f"{trouble.name} is stuck"
        return None, f"in {trouble.name}, which is marked as a fault"

    def excess(self, told: list[Trouble]) -> float | None:
        columns = [trouble.column for trouble in told if trouble.cause == "unusual"]
        if self.expectation is None or not columns:
            return None
        return max(self.expectation.get("excess", column) for column in columns)

    def correlation(self, trouble: Trouble, key: str) -> float:
        """Return how closely its errors go with those of the member with this key."""
        if key.split(" ", 2)[-1] == trouble.name:
            return 1
        if self.expectation is None or (other := self._columns_by_key.get(key)) is None:
            return 0
        return self.expectation.outlook.peers.kinship(trouble.column, other)

    def measure(self, key: str, member: State) -> None:
        if self.expectation and (column := self._columns_by_key.get(key)) is not None:
            member |= {name: self.expectation.get(name, column) for name in ("extent", "peak")}

    def faults_like(self, trouble: Trouble, cases: Iterable[Case]) -> list[State]:
        members = (case.members.get(trouble.key) for case in cases if case.mark == "fault")
        return [member for member in members if member and member["side"] == trouble.side]

    def is_suspect(self, trouble: Trouble, cases: Iterable[Case]) -> bool:
        """Return whether there is other evidence that an unusual trouble is no new normal."""
        assert self.expectation
        extent = self.expectation.get("extent", trouble.column)
        return (
            trouble.name in self.stuck
            or self.concept.is_fault
            or bool(self.limits.get("side", trouble.column))
            or any(
                LIKENESS * extent >= m.get("extent", math.inf)
                for m in self.faults_like(trouble, cases)
            )
        )

    def accept(self, trouble: Trouble, member: State | None) -> None:
        assert self.expectation
        if member:
            before = self.expectation.learned(trouble.column)
            member |= {"accepted": self.timeline.elapsed, "before": before}
        self.expectation.accept(trouble.column)

    def mark(self, case: Case, mark: Mark) -> None:
        for key, member in case.members.items():
            cause, number, *_ = key.split(" ")
            if cause == "concept" and (concept := self._pool.follow(int(number))):
                concept.is_fault = mark == "fault"
            column = self._columns_by_key.get(key)
            if mark == "fault" and "before" in member and self.expectation and column is not None:
                self.expectation.unlearn(column, member.pop("before"))

    def tolerate(self, cases: Iterable[Case]) -> None:
        if self.expectation:
            amounts = np.zeros((self.settings.columns, 2))
            for case, column, member in self._unusual_members(latest_mark_last(cases)):
                place, extent = (column, int(member["side"] > 0)), member.get("extent", 0)
                since_accepted = self.timeline.elapsed - member.get("accepted", -math.inf)
                if case.mark == "fault" and extent:
                    amounts[place] = min(amounts[place], extent / LIKENESS)
                elif case.mark == "normal" or since_accepted < LEARNING_SECONDS:
                    amounts[place] = max(amounts[place], LIKENESS * extent)
            self.expectation.tolerate(amounts)

    def _unusual_members(self, cases: Iterable[Case]) -> Iterator[tuple[Case, int, State]]:
        for case in cases:
            for key, member in case.members.items():
                if (column := self._columns_by_key.get(key)) is not None:
                    yield case, column, member

    @cached_property
    def _columns_by_key(self) -> dict[str, int]:
        columns = range(self.settings.columns if self.expectation else 0)
        return {troubles.unusual_key(self.columns, column): column for column in columns}
