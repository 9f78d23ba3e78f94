"""What a column's first cells say about it."""

import math
import re
from collections.abc import Sequence

import numpy as np

from agent.ingest.values import DECIMAL
from agent.logs import cells, times

NUMBER_WITH_COMMA = re.compile(r"[-+]?\d[\d.]*(,\d+)+(\.\d+)?")


def is_text(column: Sequence[str]) -> bool:
    """Words such as "on" and "off" are numbers, unless a third word joins them."""
    unreadable = len(cells.numbers(column)[1])
    return unreadable > 0 and unreadable > sum(bool(DECIMAL.fullmatch(c.strip())) for c in column)


def has_commas(column: Sequence[str]) -> bool:
    marked = sum("," in cell and bool(NUMBER_WITH_COMMA.fullmatch(cell.strip())) for cell in column)
    return marked > len(column) / 20


def is_dated(column: Sequence[str]) -> bool:
    filled = present(column[:50])
    dated = sum(bool(times.DATE.match(cell)) for cell in filled)
    return 2 * dated > len(filled) and is_text(filled)


def is_clock(column: Sequence[str]) -> bool:
    return mostly(times.CLOCK, column) and is_text(column[:50])


def mostly(pattern: re.Pattern[str], column: Sequence[str]) -> bool:
    filled = present(column[:50])
    return 2 * sum(bool(pattern.fullmatch(cell)) for cell in filled) > len(filled)


def present(column: Sequence[str]) -> list[str]:
    values, faults = cells.numbers(column)
    missing = np.isnan(values).tolist()
    return [cell.strip() for row, cell in enumerate(column) if row in faults or not missing[row]]


def finite_numbers(column: Sequence[str]) -> list[float]:
    return list(filter(math.isfinite, cells.numbers(column)[0].tolist()))


def median(numbers: list[float]) -> float:
    return sorted(numbers)[len(numbers) // 2] if numbers else math.nan
