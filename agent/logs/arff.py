"""Weka's ARFF as named columns. Rows that do not fit the attributes are counted and skipped."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain

from agent.errors import InputError
from agent.ingest.rejects import Reason
from agent.logs.files import LogFile
from agent.logs.table import Columns, blocks_of

SUFFIXES = (".arff", ".arff.gz")
PLAIN_TYPES = ("numeric", "real", "integer", "string", "date")
QUOTES = ("'", '"')

# Quoted text, a comment, a brace, a quote that is never closed, or a word. Commas are as spaces.
TOKEN = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|%.*|[{}'"]|[^\s,{}%]+""")
SPECIAL = re.compile(r"""['"%{}?]""")
ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}

# The letters of Java's date patterns, which a date attribute may state, as strptime has them.
DATE_CODES = {"yyyy": "Y", "yy": "y", "MMMM": "B", "MMM": "b", "EEEE": "A", "M": "m", "y": "Y"}
DATE_CODES |= {"d": "d", "D": "j", "E": "a", "H": "H", "h": "I", "m": "M", "s": "S", "S": "f"}
DATE_CODES |= {"a": "p", "Z": "z", "X": "z"}

# A sparse row is short in the file and wide in memory, so blocks are measured in cells.
BLOCK_CELLS = 2**17


class ArffTable:
    """The rows of one file, a block at a time. `declared` has each nominal attribute's values."""

    def __init__(self, file: LogFile, rejected: Counter[str]) -> None:
        self.name = file.name
        self.names: list[str] = []
        self.declared: dict[str, list[str]] = {}
        self.date_patterns: dict[str, str] = {}
        self._rejected = rejected
        self._lines = chain.from_iterable(piece.split("\n")[:-1] for piece in file.pieces())
        self._read_header()
        twice, count = Counter(self.names).most_common(1)[0]
        if count > 1:
            raise InputError(f'{self.name}: two attributes are named "{twice}". Rename one.')
        # What a sparse row means by leaving an attribute out.
        self._zeros = [self.declared.get(name, ["0"])[0] for name in self.names]

    def __iter__(self) -> Iterator[Columns]:
        return blocks_of(self._rows(), self.names, BLOCK_CELLS)

    def _read_header(self) -> None:
        for number, line in enumerate(self._lines, 1):
            keyword, *rest = _tokens(line) or ["@relation"]
            if keyword.lower() == "@data" and self.names:
                return
            if keyword.lower() == "@attribute" and len(rest) > 1:
                self._declare(_text(rest[0]), rest[1:], number)
            elif keyword.lower() != "@relation":
                raise InputError(
                    f"{self.name}: line {number} is not @attribute with a name and a type. "
                    "An ARFF file declares its attributes, then has @data, then its rows."
                )
        raise InputError(f"{self.name}: there is no @data line. Check that the file is whole.")

    def _declare(self, name: str, kind: list[str], line: int) -> None:
        self.names.append(name)
        if len(kind) > 2 and (kind[0], kind[-1]) == ("{", "}"):
            self.declared[name] = list(map(_text, kind[1:-1]))
        elif kind[0].lower() == "date" and len(kind) > 1:
            self.date_patterns[name] = _for_strptime(" ".join(map(_text, kind[1:])))
        elif kind[0].lower() not in PLAIN_TYPES:
            raise InputError(
                f'{self.name}: line {line}: cannot read the type of "{name}". Use numeric, string, '
                "date or a list such as {a,b}, and quote a name that holds a space."
            )

    def _rows(self) -> Iterator[list[str]]:
        for line in self._lines:
            row = self._cells(line) if SPECIAL.search(line) else line.replace(",", " ").split()
            if row is None or len(row) not in (0, len(self.names)):
                self._rejected[Reason.MALFORMED] += 1
            elif row:
                yield row

    def _cells(self, line: str) -> list[str] | None:
        tokens = _tokens(line)
        has_weight = len(tokens) > 3 and (tokens[-3], tokens[-1]) == ("{", "}")
        tokens = tokens[:-3] if has_weight else tokens
        is_sparse = tokens[:1] + tokens[-1:] == ["{", "}"]
        tokens = tokens[1:-1] if is_sparse else tokens
        if not {"{", "}", *QUOTES}.isdisjoint(tokens):
            return None
        cells = ["" if token == "?" else _text(token) for token in tokens]
        return self._filled(cells) if is_sparse else cells

    def _filled(self, pairs: list[str]) -> list[str] | None:
        row = list(self._zeros)
        try:
            for index, cell in zip(pairs[::2], pairs[1::2], strict=True):
                if not index.isdecimal():
                    return None
                row[int(index)] = cell
        except (IndexError, ValueError):
            return None
        return row


def _for_strptime(pattern: str) -> str:
    def code(match: re.Match[str]) -> str:
        if letter := match["letter"]:
            return "%" + DATE_CODES.get(match[0], DATE_CODES.get(letter, "?"))
        return match[0][1:-1] or "'"

    return re.sub(r"'[^']*'|(?P<letter>[A-Za-z])(?P=letter)*", code, pattern.replace("%", "%%"))


def _tokens(line: str) -> list[str]:
    return [token for token in TOKEN.findall(line) if token[0] != "%"]


def _text(token: str) -> str:
    if not token.startswith(QUOTES):
        return token
    return re.sub(r"\\(.)", lambda match: ESCAPES.get(match[1], match[1]), token[1:-1])
