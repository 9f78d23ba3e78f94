"""The pool's concepts as people see them."""

from dataclasses import dataclass

import numpy as np

from agent.engine.alarms import round_to
from agent.engine.columns import Columns
from agent.engine.detection.detector import Detector
from agent.engine.detection.explanation import describe
from agent.engine.detection.pool import Entry
from agent.engine.detection.window import absolute
from agent.events import format_time

Typical = dict[str, float | str | None]

# More than these do not fit a line.
TYPICAL_VALUES_SHOWN = 6


@dataclass(frozen=True)
class Concept:
    id: int
    name: str | None
    visits: int
    readings: int
    last_seen: str | None
    typical: Typical


def list_concepts(detector: Detector, columns: Columns) -> list[Concept]:
    return [
        Concept(
            entry.id,
            entry.name,
            entry.visits,
            entry.readings,
            format_time(entry.last_time),
            _typical(entry, detector, columns),
        )
        for entry in sorted(detector.pool.entries, key=lambda entry: entry.id)
    ]


def describe_typical(typical: Typical) -> str:
    known = [
        f"{name} {value}" if isinstance(value, str) else f"{name} {value:.4g}"
        for name, value in typical.items()
        if value is not None
    ]
    more = ", ..." if len(known) > TYPICAL_VALUES_SHOWN else ""
    return ", ".join(known[:TYPICAL_VALUES_SHOWN]) + more


def _typical(entry: Entry, detector: Detector, columns: Columns) -> Typical:
    watched = columns.watched.tolist()
    typical: Typical = dict.fromkeys(map(columns.name, watched))
    if entry.signature.offered:
        levels, spreads = describe(entry.signature.readings, detector.layout.views.is_nominal)
        levels = absolute(levels, detector.window.origin)[: len(watched)]
        # In rising order, so that a nominal feature's commonest value is written last.
        for index in np.argsort(levels)[: np.count_nonzero(~np.isnan(levels))]:
            column = watched[index]
            typical[columns.name(column)] = (
                columns.nominal_value(column)
                if columns.is_nominal[column]
                else round_to(float(levels[index]), float(spreads[index]))
            )
    return typical
