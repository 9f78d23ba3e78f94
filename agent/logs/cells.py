"""A column of text as numbers, labels or devices, each cell read just as the daemon reads a field.

The common spellings are converted a column at a time. That is only a short cut: anything unusual
goes through `agent.ingest.values`, which alone decides what a cell means.
"""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from agent.engine.settings import MAX_MAGNITUDE
from agent.ingest.rejects import Reason, Reject
from agent.ingest.values import to_device, to_number, to_text

Value = TypeVar("Value")

# Why a cell could not be read, by its row.
Faults = dict[int, Reason]

# What R, spreadsheets and ARFF write for a missing number.
MISSING = frozenset(
    {"NA", "N/A", "n/a", "#N/A", "#DIV/0!", "#VALUE!", "\\N", "?", "-", "--", "---"}
)

_text = lru_cache(maxsize=1024)(to_text)


def numbers(cells: Sequence[str]) -> tuple[NDArray[np.float64], Faults]:
    for short_cut in (_remembered, _plain_decimals):
        if (values := short_cut(cells)) is not None:
            return values, {}
    converted, faults = each(cells, _number, math.nan)
    return np.array(converted, np.float64), faults


def categories(cells: Sequence[str]) -> tuple[list[str | None], Faults]:
    return each(cells, lambda cell: _text(cell, Reason.BAD_VALUE), None)


def labels(cells: Sequence[str]) -> tuple[list[str | None], Faults]:
    return each(cells, lambda cell: _text(cell, Reason.BAD_LABEL), None)


def devices(cells: Sequence[str]) -> tuple[list[str | None], Faults]:
    return each(cells, to_device, None)


@lru_cache(maxsize=2**13)
def _number(cell: str) -> float:
    return math.nan if cell.strip() in MISSING else to_number(cell)


def _remembered(cells: Sequence[str]) -> NDArray[np.float64] | None:
    """A sensor has few distinct values, and looking one up is faster than parsing it."""
    if len(set(first := cells[:256])) > 0.8 * len(first):
        return None
    try:
        return np.fromiter(map(_number, cells), np.float64, len(cells))
    except Reject:
        return None


def _plain_decimals(cells: Sequence[str]) -> NDArray[np.float64] | None:
    empty = cells.count("")
    try:
        spelled = [cell or "nan" for cell in cells] if empty else cells
        values = np.fromiter(map(float, spelled), np.float64, len(cells))
    except ValueError:
        return None
    # float() is laxer than a sensor's decimal in two ways: words such as "inf", and "1_0".
    in_range = np.count_nonzero(np.abs(values) <= MAX_MAGNITUDE)
    return values if in_range + empty == len(cells) and "_" not in "".join(cells) else None


def each(
    cells: Sequence[str], convert: Callable[[str], Value], missing: Value
) -> tuple[list[Value], Faults]:
    """Convert each distinct cell once, since sensors repeat themselves."""
    values: dict[str, Value] = {}
    reasons: dict[str, Reason] = {}
    for cell in set(cells):
        try:
            values[cell] = convert(cell)
        except Reject as reject:
            values[cell], reasons[cell] = missing, reject.reason
    faults = {row: reasons[c] for row, c in enumerate(cells) if c in reasons} if reasons else {}
    return list(map(values.__getitem__, cells)), faults
