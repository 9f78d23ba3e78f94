"""A column of text as numbers, labels or devices, each cell read just as the daemon reads a field.

The common spellings are converted a column at a time. That is only a short cut: anything unusual
goes through `agent.ingest.values`, which alone decides what a cell means.
"""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from agent.engine.arrays import Array
from agent.engine.settings import MAX_MAGNITUDE
from agent.ingest.rejects import Reason, Reject
from agent.ingest.values import to_device, to_number, to_text
from agent.logs.column import as_column

# Why a cell could not be read, by its row.
Faults = dict[int, Reason]

# What R, spreadsheets and ARFF write for a missing number.
MISSING = frozenset(
    {"NA", "N/A", "n/a", "#N/A", "#DIV/0!", "#VALUE!", "\\N", "?", "-", "--", "---"}
)

_text = lru_cache(maxsize=1024)(to_text)


def numbers(cells: Sequence[str]) -> tuple[NDArray[np.float64], Faults]:
    values, others = as_column(cells).decimals(MAX_MAGNITUDE)
    return values, fill_in(values, others, cells, _number)


def categories(cells: Sequence[str]) -> tuple[list[str | None], Faults]:
    return _texts(cells, lambda cell: _text(cell, Reason.BAD_VALUE))


def labels(cells: Sequence[str]) -> tuple[list[str | None], Faults]:
    return _texts(cells, lambda cell: _text(cell, Reason.BAD_LABEL))


def devices(cells: Sequence[str]) -> tuple[list[str | None], Faults]:
    return _texts(cells, to_device)


def fill_in(
    values: Array, rows: list[int], cells: Sequence[str], convert: Callable[[str], float]
) -> Faults:
    """Convert the cells of the rows that a short cut has left."""
    if not rows:
        return {}
    values[rows], faults = _each(list(map(list(cells).__getitem__, rows)), convert, math.nan)
    return {rows[n]: reason for n, reason in faults.items()}


def _number(cell: str) -> float:
    return math.nan if cell.strip() in MISSING else to_number(cell)


def _texts(
    cells: Sequence[str], convert: Callable[[str], str | None]
) -> tuple[list[str | None], Faults]:
    texts, faults = _each(cells, convert, None)
    return texts.tolist(), faults


def _each(
    cells: Sequence[str], convert: Callable[[str], object], missing: object
) -> tuple[Array, Faults]:
    """Convert each distinct cell once, since sensors repeat themselves."""
    distinct, places = as_column(cells).distinct()
    values = np.full(len(distinct), missing)
    reasons: dict[int, Reason] = {}
    for place, cell in enumerate(distinct):
        try:
            values[place] = convert(cell)
        except Reject as reject:
            reasons[place] = reject.reason
    rows = enumerate(places.tolist() if reasons else ())
    return values.take(places), {row: reasons[place] for row, place in rows if place in reasons}
