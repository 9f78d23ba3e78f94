"""A file, a gzip file or standard input, as whole lines of text in pieces of bounded size."""

import gzip
import io
import sys
import zlib
from collections.abc import Iterator
from functools import cached_property
from itertools import chain
from pathlib import Path

from agent.errors import InputError

STDIN = "-"

# Large enough that numpy's cost for each call hardly counts, even for hundreds of columns.
PIECE_CHARACTERS = 2**19

# Room for 10,000 columns of 100 characters.
MAX_LINE_CHARACTERS = 2**20

# A quoted cell may hold line breaks. A quote that is still open after this many is a stray.
MAX_LINES_IN_CELL = 100

# The lines that tell a file's format: room for a long preamble, and rows below it.
FIRST_LINES = 200


class LogFile:
    """One log, which knows how much of itself has been read."""

    def __init__(self, path: str) -> None:
        self.name = "standard input" if path == STDIN else path
        self.position = 0
        self._path = path
        self._rest = self._read()
        try:
            # A pipe has no size, and reports 0.
            self.size = 0 if path == STDIN else Path(path).stat().st_size
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}. Check the path of the log.") from None

    @property
    def first_lines(self) -> list[str]:
        return "".join(self._head).split("\n", FIRST_LINES)[:-1]

    def pieces(self) -> Iterator[str]:
        """Yield the text once, in order. Each piece ends in a line feed, whatever the file uses."""
        return chain(["".join(self._head)], self._rest)

    @cached_property
    def _head(self) -> list[str]:
        head: list[str] = []
        for piece in self._rest:
            head.append(piece)
            lines = sum(piece.count("\n") for piece in head)
            if lines >= FIRST_LINES or sum(map(len, head)) >= MAX_LINE_CHARACTERS:
                break
        start = "".join(head).lstrip()[:100]
        if not start:
            raise InputError(f"{self.name}: the log is empty. It needs at least one row.")
        if start.count("\0") + start.count("\ufffd") > len(start) / 6:
            raise InputError(f"{self.name}: this is not UTF-8 text. Save or unpack it as CSV.")
        return head

    def _read(self) -> Iterator[str]:
        try:
            with sys.stdin.buffer if self._path == STDIN else Path(self._path).open("rb") as raw:
                data = gzip.GzipFile(fileobj=raw) if self._path.lower().endswith(".gz") else raw
                text = io.TextIOWrapper(data, encoding="utf-8-sig", errors="replace")
                while piece := text.read(PIECE_CHARACTERS):
                    piece = self._completed(piece, text)
                    self.position = raw.tell() if self.size else 0
                    yield piece
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise InputError(
                f"{self.name}: the gzip data is damaged ({error}). "
                "Copy the file again, or pipe it through zcat to read what is left of it."
            ) from None
        except OSError as error:
            raise InputError(f"{self.name}: {error.strerror}. Name a readable file.") from None

    def _completed(self, piece: str, text: io.TextIOBase) -> str:
        """Read on to the end of the line, and of a quoted cell that is open there."""
        is_quoted = '"' in piece and piece.count('"') % 2 == 1
        for _ in range(MAX_LINES_IN_CELL):
            rest = text.readline(MAX_LINE_CHARACTERS)
            if len(rest) == MAX_LINE_CHARACTERS:
                raise InputError(
                    f"{self.name}: a line is over {MAX_LINE_CHARACTERS:,} characters long. "
                    "A log needs one row on each line."
                )
            piece += rest
            is_quoted ^= rest.count('"') % 2 == 1
            if not is_quoted:
                break
        return piece if piece.endswith("\n") else piece + "\n"
