"""What is wrong with a model at this moment, and the words for it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from agent.engine.columns import Columns
from agent.engine.incidents.expectation import Expectation
from agent.engine.incidents.limits import Limits
from agent.engine.incidents.views import View, views_of
from agent.engine.pool import Concept
from agent.events import Cause, Deviation, concept_title
from agent.text import HOUR, MINUTE, format_duration

# A mean over less time than this is told as the value, and so is that of the last hour.
SHORTEST_MEAN = 10 * MINUTE


@dataclass(frozen=True)
class Trouble:
    cause: Cause
    # The same for as long as it lasts, and in stored state.
    key: str
    # The feature or the concept.
    name: str
    column: int = -1
    side: int = 0
    # In elapsed time: when it was noticed, and when it had begun.
    noticed: float = math.inf
    began: float = math.inf


def cause_of(key: str) -> str:
    return key.partition(" ")[0]


def unusual_key(columns: Columns, column: int) -> str:
    return f"unusual {columns.code[column]} {columns.name(column)}"


def of_limits(limits: Limits, columns: Columns) -> Iterator[Trouble]:
    for column in np.flatnonzero(limits.array("side")).tolist():
        name = columns.name(column)
        side, began = limits.get("side", column), limits.get("began", column)
        yield Trouble("limit", f"limit {side:+.0f} {name}", name, column, int(side), began, began)


def of_concept(concept: Concept) -> Iterator[Trouble]:
    if concept.is_fault:
        yield Trouble("concept", f"concept {concept.id}", concept_title(concept.id, concept.name))


def of_expectation(expectation: Expectation, columns: Columns) -> Iterator[Trouble]:
    """Yield the furthest out first."""
    out = np.flatnonzero(expectation.array("side")).tolist()
    for column in sorted(out, key=lambda column: -expectation.get("excess", column)):
        side, noticed, lead = (expectation.get(f, column) for f in ("side", "began", "lead"))
        key, name = unusual_key(columns, column), columns.name(column)
        yield Trouble("unusual", key, name, column, int(side), noticed, noticed - lead * HOUR)


def tell_limit(trouble: Trouble, limits: Limits, columns: Columns) -> tuple[Deviation, str]:
    value = float(f"{limits.get('value', trouble.column):.6g}")
    low, high = (None if math.isinf(limit) else limit for limit in limits.of(trouble.column))
    beyond = (
        f"above its limit of {high:.12g}" if trouble.side > 0 else f"below its limit of {low:.12g}"
    )
    name, unit = trouble.name, columns.unit_after(trouble.name)
    return Deviation(name, value, None, low, high), f"{name} {value:.12g}{unit}, {beyond}"


def tell_unusual(
    trouble: Trouble, expectation: Expectation, columns: Columns
) -> tuple[Deviation, str]:
    """Go by the shortest view that shows it, and by the hour's if several do."""
    name, views = trouble.name, views_of(expectation, trouble.column)
    if not views:
        return Deviation(name, None), f"{name} is unusual"
    view = min(
        views, key=lambda v: (v.excess <= 1, v.low <= v.value <= v.high, max(v.seconds, HOUR))
    )
    span = f" over {format_duration(view.seconds)}" * (SHORTEST_MEAN <= view.seconds != HOUR)
    if columns.is_nominal[trouble.column]:
        text = columns.nominal_value(trouble.column)
        share, least, most = (f"{min(max(v, 0), 1):.0%}" for v in (view.value, view.low, view.high))
        usually = _usually(least, most, view)
        deviation = Deviation(name, text) if trouble.side > 0 else Deviation(name, None, text)
        return deviation, f"{name} is {text} in {share} of readings{span}, {usually}"
    distance = abs(view.value - view.expected)
    digits = _places(min(max(view.high - view.low, 0), distance) or distance)
    expected, low, high = (_rounded(v, digits) for v in (view.expected, view.low, view.high))
    # A dim light is not off, so a value far below the range gets up to two more places.
    value = _rounded(view.value, min(max(digits, _places(view.value)), digits + 2))
    usually = _usually(f"{low:.12g}", f"{high:.12g}", view)
    said = f"{'averaged ' * bool(span)}{value:.12g}{columns.unit_after(name)}{span}"
    return Deviation(name, value, expected, low, high), f"{name} {said}, {usually}"


def _usually(low: str, high: str, view: View) -> str:
    if low == high:
        return f"usually {low}"
    return f"usually {low} to {high}" + " at this hour" * view.is_by_hour


def _places(number: float) -> int:
    """Return the decimal places that leave it two significant digits."""
    return 1 - math.floor(math.log10(abs(number) or 1))


def _rounded(number: float, places: int) -> float:
    return float(f"{round(number, places) + 0.0:.12g}")
