"""The options of a benchmark, and its tables: printed, and put in their place in the docs."""

import argparse
import os
import re
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from benchmarks.prediction import peers

DOCS = Path(__file__).parents[1] / "docs"


@dataclass(frozen=True)
class Page:
    path: Path
    is_rewritten: bool = True

    def table(self, name: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        """Print a table, and replace the one under the page's `<!-- name -->`."""
        print(f"\n{name}\n")
        lines = print_table(header, rows)
        if self.is_rewritten:
            place = re.compile(rf"(<!-- {re.escape(name)} -->\n)(\n(\|.*\n)+)?")
            text, found = place.subn(rf"\1\n{''.join(lines)}", self.path.read_text("utf-8"))
            if not found:
                sys.exit(f"{self.path}: there is no <!-- {name} --> to put the table under.")
            self.path.write_text(text, "utf-8")


@dataclass(frozen=True)
class Report:
    page: Path
    data: Path | None
    with_peers: bool
    seed: int = 0

    @property
    def is_whole(self) -> bool:
        """Only a run with every stream, every peer and seed 0 may replace what the docs show."""
        return self.with_peers and self.data is not None and self.seed == 0

    def table(self, name: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        Page(self.page, self.is_whole).table(name, header, rows)


def from_arguments(module: str, description: str | None, page: str) -> Report:
    parser = argparse.ArgumentParser(prog=f"python -m {module}", description=description)
    parser.add_argument("--no-peers", action="store_true", help="leave out River and MOA")
    with_peers = not parser.parse_args().no_peers
    if with_peers and (obstacle := peers.obstacle()):
        parser.error(f"{obstacle}, or pass --no-peers.")
    if with_peers and not find_spec("matplotlib"):
        parser.error("The figures need Matplotlib. Run pip install -e '.[bench]'.")
    return Report(DOCS / page, data_directory(parser), with_peers)


def with_a_seed(
    module: str, description: str | None, page: str, peer: str, seed_help: str
) -> Report:
    """Parse the options of a benchmark that draws lots, and has one peer from River."""
    parser = argparse.ArgumentParser(prog=f"python -m {module}", description=description)
    parser.add_argument("--seed", type=int, default=0, help=seed_help)
    parser.add_argument("--no-peers", action="store_true", help="measure the defaults alone")
    args = parser.parse_args()
    if args.seed < 0:
        parser.error("--seed must be 0 or more.")
    if not args.no_peers and not find_spec("river"):
        parser.error(f"{peer} needs River. Run pip install -e '.[bench]', or pass --no-peers.")
    return Report(DOCS / page, data_directory(parser), not args.no_peers, args.seed)


def data_directory(parser: argparse.ArgumentParser) -> Path | None:
    if not (data := os.environ.get("ECD_DATA")):
        print("Skipping the recordings: set ECD_DATA to their directory.", file=sys.stderr)
    elif not Path(data).is_dir():
        parser.error(f"ECD_DATA is {data}, which is not a directory.")
    return Path(data) if data else None


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> list[str]:
    """Print each row as Markdown as soon as it comes, and return the lines."""
    return [_print_row(header), _print_row(["---"] * len(header)), *map(_print_row, rows)]


def _print_row(cells: Sequence[object]) -> str:
    line = f"| {' | '.join(map(_spell, cells))} |\n"
    print(line, end="", flush=True)
    return line


def _spell(cell: object) -> str:
    if isinstance(cell, float):
        return f"{cell:,.1f}"
    return f"{cell:,}" if isinstance(cell, int) else str(cell)
