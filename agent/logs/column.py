"""A column whose cells stay in the text that they came in, so that none needs an object.

The loops here know only the plainest spellings, and hand back the rows that have any other.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import cython
import numpy as np
from cython.cimports.agent.engine.native import Bits, Index, Ints, doubles, ints
from cython.cimports.libc.math import NAN, fabs, isnan

from agent.engine.arrays import Array

# A double holds 15 digits and their power of ten exactly, so one division rounds correctly.
EXACT_DIGITS = cython.declare(cython.int, 15)
# From 1970 to this year, a double holds a time's microseconds exactly.
LAST_YEAR = cython.declare(cython.int, 2199)
# The cells that are known again without a look-up; a power of two.
RECENT_CELLS = cython.declare(cython.int, 256)


class Column(Sequence[str]):
    """Cell n runs from `starts[n]` up to the one character that separates it from `nexts[n]`."""

    def __init__(self, text: str, ascii: bytes, starts: Array, nexts: Array) -> None:
        self._text, self._ascii, self._starts, self._nexts = text, ascii, starts, nexts

    def __len__(self) -> int:
        return len(self._starts)

    def __getitem__(self, rows: Any) -> Any:
        return self._cells[rows]

    def __iter__(self) -> Iterator[str]:
        return iter(self._cells)

    @cached_property
    def _cells(self) -> list[str]:
        text: str = self._text
        starts, nexts, count = ints(self._starts), ints(self._nexts), len(self)
        return [text[starts[row] : nexts[row] - 1] for row in range(count)]

    def beside(self, other: "Column") -> "Column | None":
        """Return both as one, with a space between them, if `other` is the very next column."""
        if other._text is not self._text or other._starts[0] != self._nexts[0]:
            return None
        text = self._text.replace(self._text[self._nexts[0] - 1], " ")
        return Column(text, _ascii(text), self._starts, other._nexts)

    def distinct(self) -> tuple[list[str], Array]:
        """Return the different cells, and each row's place among them."""
        text: str = self._text
        chars: cython.p_uchar = self._ascii
        starts, nexts, count = ints(self._starts), ints(self._nexts), len(self)
        places, recent_rows = np.empty(count, np.int32), np.full(RECENT_CELLS, -1, np.int32)
        place, recent = ints(places), ints(recent_rows)
        known: dict[str, int] = {}
        for row in range(count):
            digest: Bits = 0
            for at in range(starts[row], nexts[row] - 1):
                digest = 31 * digest + chars[at]
            slot: Index = digest & (RECENT_CELLS - 1)
            if recent[slot] >= 0 and _repeats(chars, starts, nexts, row, recent[slot]):
                place[row] = place[recent[slot]]
            else:
                place[row] = known.setdefault(text[starts[row] : nexts[row] - 1], len(known))
                recent[slot] = row
        return list(known), places

    def decimals(self, limit: float) -> tuple[Array, list[int]]:
        """Return the numbers up to ±`limit`, NaN for an empty cell, and the rows that are left."""
        text: str = self._text
        chars: cython.p_uchar = self._ascii
        starts, nexts, count = ints(self._starts), ints(self._nexts), len(self)
        numbers, others = np.empty(count), []
        number = doubles(numbers)
        for row in range(count):
            start, end = starts[row], nexts[row] - 1
            value = _short_decimal(chars, start, end)
            if isnan(value) and _may_be_decimal(chars, start, end):
                value = _long_decimal(text[start:end])
            if start < end and not fabs(value) <= limit:
                others.append(row)
            number[row] = value
        return numbers, others

    def utc_times(self, needs_z: bool) -> Array:
        """Return Unix seconds for times like 2024-03-01T12:00:30.5Z, and NaN for other cells."""
        chars: cython.p_uchar = self._ascii
        starts, nexts, count = ints(self._starts), ints(self._nexts), len(self)
        times = np.full(count, NAN)
        seconds = doubles(times)
        for row in range(count):
            start, end = starts[row], nexts[row] - 1
            has_z: cython.bint = start < end and chars[end - 1] == ord("Z")
            if has_z or not needs_z:
                seconds[row] = _utc_time(chars, start, end - has_z)
        return times


def as_column(cells: Sequence[str]) -> Column:
    if isinstance(cells, Column):
        return cells
    cuts, text = np.zeros(len(cells) + 1, np.int32), "\n".join(cells)
    cut = ints(cuts)
    row: Index
    for row, cell in enumerate(cells):
        cut[row + 1] = cut[row] + len(cell) + 1
    return Column(text, _ascii(text), cuts[: len(cells)], cuts[1:])


def cut_columns(text: str, delimiter: str, width: Index) -> list[Column] | None:
    """Cut lines that each have `width` cells, not all blank. Return None if any has not."""
    ascii = _ascii(text)
    chars: cython.p_uchar = ascii
    mark: cython.int = ord(delimiter)
    cuts = np.empty(len(text) + 2, np.int32)
    cut = ints(cuts)
    cells: Index = 0
    cut[0] = 0
    for at in range(len(text)):
        char = chars[at]
        # Writing at every step spares a branch that the processor could not foresee.
        cut[cells + 1] = at + 1
        cells += (char == mark) | (char == ord("\n"))
    lines = cells // width
    if not lines or cells != lines * width:
        return None
    by_column = np.empty((width + 1, lines), np.int32)
    start = ints(by_column)
    for row in range(lines):
        first, following = cut[row * width], cut[(row + 1) * width]
        at = first
        while at < following and (chars[at] == mark or chars[at] <= ord(" ")):
            at += 1
        if at == following:
            return None
        start[row] = first
        for n in range(1, width + 1):
            start[n * lines + row] = cut[row * width + n]
            if (chars[cut[row * width + n] - 1] == ord("\n")) != (n == width):
                return None
    return [Column(text, ascii, by_column[n], by_column[n + 1]) for n in range(width)]


def _ascii(text: str) -> bytes:
    """Return one byte for each character, so that both have the same positions."""
    return text.encode("ascii", "replace")


@cython.cfunc
@cython.exceptval(check=False)
def _repeats(
    chars: cython.p_uchar, starts: Ints, nexts: Ints, row: Index, other: Index
) -> cython.bint:
    """A "?" may stand for any character beyond ASCII, so it equals nothing."""
    if nexts[row] - starts[row] != nexts[other] - starts[other]:
        return False
    for at in range(starts[row], nexts[row] - 1):
        if chars[at] != chars[at - starts[row] + starts[other]] or chars[at] == ord("?"):
            return False
    return True


@cython.cfunc
@cython.exceptval(check=False)
def _short_decimal(chars: cython.p_uchar, start: Index, end: Index) -> float:
    while start < end and chars[start] == ord(" "):
        start += 1
    is_negative: cython.bint = start < end and chars[start] == ord("-")
    digits: Bits = 0
    point: Index = -1
    for at in range(start + is_negative, end):
        if ord("0") <= chars[at] <= ord("9"):
            digits = 10 * digits + chars[at] - ord("0")
        elif chars[at] == ord(".") and point < 0:
            point = at
        else:
            return NAN
    if not 0 < end - start - is_negative - (point >= 0) <= EXACT_DIGITS:
        return NAN
    size = cython.cast(cython.longlong, digits) / _ten_to(0 if point < 0 else end - 1 - point)
    return -size if is_negative else size


@cython.cfunc
@cython.exceptval(check=False)
def _may_be_decimal(chars: cython.p_uchar, start: Index, end: Index) -> cython.bint:
    """float() is laxer than a sensor's decimal: it takes words such as "inf", and "1_0"."""
    at = start
    while at < end and chars[at] in b"0123456789.+-eE ":
        at += 1
    return start < at == end


@cython.cfunc
def _long_decimal(cell: str) -> float:
    try:
        return float(cell)
    except ValueError:
        return NAN


@cython.cfunc
@cython.exceptval(check=False)
def _utc_time(chars: cython.p_uchar, start: Index, end: Index) -> float:
    length = end - start
    if not (length in (16, 19) or 21 <= length <= 26):
        return NAN
    shape: cython.p_uchar = b"0000-00-00T00:00:00.000000"
    for at in range(length):
        char = chars[start + at]
        is_digit: cython.bint = ord("0") <= char <= ord("9")
        if shape[at] != (ord("0") if is_digit else ord("T") if char == ord(" ") else char):
            return NAN
    year, month = _whole(chars, start, 4), _whole(chars, start + 5, 2)
    day, hour = _whole(chars, start + 8, 2), _whole(chars, start + 11, 2)
    minute = _whole(chars, start + 14, 2)
    second = _whole(chars, start + 17, 2) if length > 16 else 0
    if not (1970 <= year <= LAST_YEAR and 1 <= month <= 12 and day > 0):
        return NAN
    days = _days_before(year, month) + day - 1
    if days >= _days_before(year, month + 1) or hour > 23 or minute > 59 or second > 59:
        return NAN
    fraction = _whole(chars, start + 20, length - 20) * _ten_to(26 - length)
    return ((86400.0 * days + 3600 * hour + 60 * minute + second) * 1e6 + fraction) / 1e6


@cython.cfunc
@cython.exceptval(check=False)
def _days_before(year: Index, month: Index) -> Index:
    """Count from 1970, in years that start in March, so that a leap day comes last."""
    if month < 3:
        year, month = year - 1, month + 12
    return 365 * year + year // 4 - year // 100 + year // 400 + (153 * month - 457) // 5 - 719468


@cython.cfunc
@cython.exceptval(check=False)
def _whole(chars: cython.p_uchar, start: Index, digits: Index) -> Index:
    number: Index = 0
    for at in range(start, start + digits):
        number = 10 * number + chars[at] - ord("0")
    return number


@cython.cfunc
@cython.exceptval(check=False)
def _ten_to(exponent: Index) -> float:
    power = 1.0
    for _ in range(exponent):
        power *= 10
    return power
