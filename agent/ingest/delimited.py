"""A line of cells between tabs, semicolons, commas or spaces."""

import csv
import re
from collections.abc import Sequence

from agent.ingest.records import Record
from agent.ingest.rejects import Reason, Reject

# Each may stand in a cell where an earlier one parts the cells.
DELIMITERS = "\t;,"
QUOTED = re.compile(r'"[^"]*"')
DECIMAL_COMMA = re.compile(r"[+-]?\d+,\d+")


def parse(line: str, columns: Sequence[str]) -> Record:
    """Cells of the same name are joined, so that a date and a time of day make one time."""
    cells = [cell.strip() for cell in _split(line, len(columns))]
    if any(cells[len(columns) :]):
        raise Reject(Reason.MALFORMED, f"a line has {len(cells)} cells for {len(columns)} columns")
    document: dict[str, str] = {}
    for name, cell in zip(columns, cells, strict=False):
        text = cell.replace(",", ".") if DECIMAL_COMMA.fullmatch(cell) else cell
        document[name] = f"{document[name]} {text}" if name in document else text
    return Record(document)


def _split(line: str, columns: int) -> list[str]:
    unquoted = QUOTED.sub("", line)
    delimiter = next((d for d in DELIMITERS if d in unquoted), " ")
    # Further spaces only pad a line that has all its cells. In a short one they mark the gaps.
    padded = delimiter != " " or len(QUOTED.sub("cell", line).split()) >= columns
    try:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=padded, strict=True))
    except csv.Error as error:
        raise Reject(Reason.MALFORMED, f"a line cannot be split into cells: {error}") from None
