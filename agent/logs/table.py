"""Delimited text as named columns. Rows that do not fit the header are counted and skipped."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

from agent.errors import InputError
from agent.ingest.rejects import Reason
from agent.logs.files import LogFile

Columns = dict[str, Sequence[str]]

# Of two that fit equally well, the comma is the likelier to be part of a name or a number.
DELIMITERS = "\t;,"

DECIMAL_COMMA = re.compile(r" *[-+]?\d*,\d+([eE][-+]?\d+)? *")
NUMBER_OR_DATE = re.compile(r"[-+]?[.,]?\d[-+\d.,:/ eETZ]*")


@dataclass(frozen=True)
class Layout:
    """What a file does not say about itself."""

    columns: tuple[str, ...] = ()
    delimiter: str | None = None
    # Where set, a row may stop after this many fields, and the rest are missing.
    fewest_fields: int | None = None
    is_arff: bool = False


FORMATS = {
    "csv": Layout(),
    "arff": Layout(is_arff=True),
    "intel": Layout(
        ("date", "time", "epoch", "moteid", "temperature", "humidity", "light", "voltage"),
        delimiter=" ",
        fewest_fields=4,
    ),
}


class Table:
    """The rows of one file, a few thousand at a time."""

    def __init__(self, file: LogFile, layout: Layout, rejected: Counter[str]) -> None:
        self.name = file.name
        self.declared: dict[str, list[str]] = {}  # only ARFF declares a column's values
        self._rejected = rejected
        self._pieces = file.pieces()
        self._first = next(self._pieces, "").lstrip("\n")
        if not self._first.strip():
            raise InputError(f"{self.name}: the log is empty. It needs at least one row.")
        if "\0" in self._first[:100] or self._first[:100].count("\ufffd") > 20:
            raise InputError(f"{self.name}: this is not UTF-8 text. Save or unpack it as CSV.")
        if re.search(r"(?im)^@attribute\s", self._first):
            raise InputError(f"{self.name}: this looks like ARFF. Pass --format arff.")
        lines = self._first.split("\n", 20)[:-1]
        self.delimiter = layout.delimiter or max(DELIMITERS, key=lambda d: _fit(lines, d))
        self._header = list(layout.columns) or _cells(lines[0], self.delimiter)
        if not layout.columns:
            self._check_header()
        self.names = [name or f"column{n}" for n, name in enumerate(self._header, 1)]
        # A delimiter at the end of the header adds no column that rows must have.
        named = max((n for n, name in enumerate(self._header, 1) if name), default=1)
        self._fewest_fields = layout.fewest_fields or named
        twice, count = Counter(self.names).most_common(1)[0]
        if count > 1:
            raise InputError(f'{self.name}: two columns are named "{twice}". Rename one.')

    def __iter__(self) -> Iterator[Columns]:
        for piece in chain([self._first], self._pieces):
            columns = self._split(piece) or list(zip(*self._rows(piece), strict=True))
            if self.delimiter == ";" and "," in piece:
                columns = [_with_decimal_points(column) for column in columns]
            if columns:
                yield dict(zip(self.names, columns, strict=True))

    def _check_header(self) -> None:
        values = sum(bool(NUMBER_OR_DATE.fullmatch(cell)) for cell in self._header)
        is_dated = any(re.match(r"\d{4}-\d\d-\d\d", cell) for cell in self._header)
        is_numbered = self._header == list(map(str, range(len(self._header))))
        if is_numbered or (2 * values < len(self._header) and not is_dated):
            return
        if len(self._header) == 1 and len(self._header[0].split()) > 2:
            raise InputError(
                f"{self.name}: the first line has no comma, semicolon or tab between its values. "
                "For the Intel lab log, pass --format intel."
            )
        raise InputError(
            f"{self.name}: the first line holds values, not the names of columns. "
            "Name them with --columns a,b,c."
        )

    def _split(self, piece: str) -> list[Sequence[str]] | None:
        """Cut a piece that holds nothing but plain, whole rows, with no list made for each row."""
        width, delimiter = len(self.names), self.delimiter
        may_hold_header = self._header[0] in piece and self._header[-1] in piece
        has_blank_row = f"\n{delimiter * (width - 1)}\n" in f"\n{piece}"
        if '"' in piece or may_hold_header or has_blank_row:
            return None
        # Each line feed becomes a cell. If all rows are whole, those cells form the last column.
        cells = piece.replace("\n", f"{delimiter}\n{delimiter}").split(delimiter)
        if cells[width :: width + 1] != ["\n"] * piece.count("\n"):
            return None
        return [cells[n : -1 : width + 1] for n in range(width)]

    def _rows(self, piece: str) -> Iterator[list[str]]:
        width = len(self.names)
        for row in self._records(piece):
            if not "".join(row).strip() or self._is_header(row):
                continue
            if len(row) == width:
                yield row
            elif len(row) >= self._fewest_fields and not "".join(row[width:]).strip():
                yield (row + [""] * width)[:width]
            else:
                self._rejected[Reason.MALFORMED] += 1

    def _is_header(self, row: list[str]) -> bool:
        """Loggers write the header again at each restart, and joined files keep their BOM."""
        return (
            row[0].strip(' \ufeff"') == self._header[0]
            and [cell.strip() for cell in row[1:]] == self._header[1:]
        )

    def _records(self, piece: str) -> Iterator[list[str]]:
        """Yield each record's cells. A stray quote costs its own line, not those that follow."""
        lines = piece.split("\n")[:-1]
        if '"' not in piece:
            yield from (line.split(self.delimiter) for line in lines)
            return
        start = 0
        while start < len(lines):
            rest = (lines[n] + "\n" for n in range(start, len(lines)))
            reader = csv.reader(rest, delimiter=self.delimiter, skipinitialspace=True, strict=True)
            whole_lines = 0
            try:
                for record in reader:
                    whole_lines = reader.line_num
                    yield record
            except csv.Error:
                self._rejected[Reason.MALFORMED] += 1
            start += whole_lines + 1


def _cells(line: str, delimiter: str) -> list[str]:
    try:
        (row,) = csv.reader([line], delimiter=delimiter, skipinitialspace=True)
    except csv.Error:
        return [""]
    return [cell.strip() for cell in row]


def _with_decimal_points(column: Sequence[str]) -> Sequence[str]:
    """Spreadsheets choose the semicolon where the comma marks decimals."""
    return [cell.replace(",", ".") if DECIMAL_COMMA.fullmatch(cell) else cell for cell in column]


def _fit(lines: list[str], delimiter: str) -> tuple[bool, bool]:
    """Rank a delimiter by whether it cuts the first line, and whether it cuts most lines alike."""
    widths = [len(_cells(line, delimiter)) for line in lines]
    return widths[0] > 1, 2 * widths.count(widths[0]) > len(widths)
