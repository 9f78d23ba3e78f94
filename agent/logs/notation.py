"""Decimal commas and thousands marks, settled by a table's first rows and then taken out."""

import re
from collections.abc import Callable, Mapping, Sequence

Rewrite = Callable[[Sequence[str]], Sequence[str]]

SPACES = " \u00a0\u202f'\u2019"
MINUS = "\u2212"

# A number as each convention writes it. "1,234" and "1.234" fit both.
WITH_POINT = re.compile(
    rf"[-+{MINUS}]?([1-9]\d{{0,2}}([,{SPACES}]\d{{3}})+|\d*)(\.\d+)?([eE].\d*)?"
)
WITH_COMMA = re.compile(rf"[-+{MINUS}]?([1-9]\d{{0,2}}([.{SPACES}]\d{{3}})+|\d*)(,\d+)?([eE].\d*)?")
FROM_POINT = str.maketrans(MINUS, "-", f",{SPACES}")
FROM_COMMA = str.maketrans(f",{MINUS}", ".-", f".{SPACES}")
MARK = re.compile(rf",|{MINUS}|\d[{SPACES}]\d{{3}}")


def find_rewrites(sample: Mapping[str, Sequence[str]], delimiter: str) -> dict[str, Rewrite]:
    """Return how to spell each column's numbers plainly. One that may be either stays as it is."""
    signs = {name: _decimal_marks(column) for name, column in sample.items()}
    in_file = set[str]().union(*signs.values())
    # Spreadsheets choose the semicolon where the comma marks decimals.
    usual = in_file or ({","} if delimiter == ";" else set())
    rewrites: dict[str, Rewrite] = {}
    for name, marks in signs.items():
        if "," in (marks or usual):
            points_group = "," in in_file and "." not in (marks or in_file)
            rewrites[name] = _from_commas if points_group else _from_either
        elif "." in (marks or usual):
            rewrites[name] = _from_points
    return rewrites


def has_marks(text: str, delimiter: str) -> bool:
    """Tell quickly whether a piece of a file may need rewriting."""
    if delimiter == ",":
        return '"' in text or not text.isascii() or _has_grouped_digits(text)
    if delimiter == " ":
        return "," in text or not text.isascii()
    return delimiter == ";" or bool(MARK.search(text))


def _has_grouped_digits(text: str) -> bool:
    return "'" in text or (" " in text and bool(re.search(r" \d\d\d", text)))


def _decimal_marks(column: Sequence[str]) -> set[str]:
    marks = set()
    for cell in set(map(str.strip, column)):
        point, comma = WITH_POINT.fullmatch(cell), WITH_COMMA.fullmatch(cell)
        if bool(point) != bool(comma):
            marks.add("." if point else ",")
    return marks


def _from_points(column: Sequence[str]) -> Sequence[str]:
    return _rewritten(column, WITH_POINT, FROM_POINT) if MARK.search("\n".join(column)) else column


def _from_commas(column: Sequence[str]) -> Sequence[str]:
    return _rewritten(column, WITH_COMMA, FROM_COMMA)


def _from_either(column: Sequence[str]) -> Sequence[str]:
    """A comma marks decimals, and so does a point in a cell with no comma."""
    if not MARK.search("\n".join(column)):
        return column
    return [
        new if "," in old else old for old, new in zip(column, _from_commas(column), strict=True)
    ]


def _rewritten(
    column: Sequence[str], number: re.Pattern[str], table: Mapping[int, int | None]
) -> Sequence[str]:
    plain = {cell: cell.translate(table) for cell in set(column) if number.fullmatch(cell.strip())}
    return [plain.get(cell, cell) for cell in column]
