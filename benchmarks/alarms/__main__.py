"""Print the alarm table as Markdown. The exit status is 1 if the default method misses a target."""

import argparse
import math
import os
import sys
from importlib.util import find_spec
from pathlib import Path

from benchmarks.alarms import recorded, synthetic
from benchmarks.alarms.detectors import adwin, ecd, ecd_paper
from benchmarks.alarms.scoring import Figure, Row

COLUMNS = {"Stream": 31, "Figure": 33, "Target": 9, "ecd": 6, "": 4, "ecd-paper": 9, "ADWIN": 7}
FAULT_DAYS = 4


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.alarms", description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="of the streams and the faults' days")
    parser.add_argument("--no-peers", action="store_true", help="measure the default method alone")
    args = parser.parse_args()
    if args.seed < 0:
        parser.error("--seed must be 0 or more.")
    if not args.no_peers and not find_spec("river"):
        parser.error("ADWIN needs River. Run pip install -e '.[bench]', or pass --no-peers.")

    rows = synthetic.rows(args.seed, synthetic.Size())
    if not (data := os.environ.get("ECD_DATA")):
        print("Skipping the recordings: set ECD_DATA to their directory.", file=sys.stderr)
    elif not Path(data).is_dir():
        parser.error(f"ECD_DATA is {data}, which is not a directory.")
    else:
        rows += recorded.rows(Path(data), args.seed, FAULT_DAYS)

    print_line(list(COLUMNS))
    print_line(["-" * width for width in COLUMNS.values()])
    figures = [figure for row in rows for figure in print_row(row, not args.no_peers)]
    met = [figure.is_met for figure in figures if figure.target]
    print(f"\n{sum(met)} of {len(met)} targets met with seed {args.seed}.")
    return int(not all(met))


def print_row(row: Row, with_peers: bool) -> list[Figure]:
    figures = row.measure(ecd)
    absent = [Figure("", math.nan)] * len(figures)
    paper = row.measure(ecd_paper) if with_peers else absent
    river = row.measure(adwin) if with_peers and not row.needs_concepts else absent
    for index, (own, *peers) in enumerate(zip(figures, paper, river, strict=True)):
        result = own.target and ("pass" if own.is_met else "MISS")
        stream = "" if index else row.stream
        print_line([stream, own.name, own.target, spell(own), result, *map(spell, peers)])
    return figures


def spell(figure: Figure) -> str:
    if not math.isfinite(figure.value):
        return "never" if figure.value == math.inf else ""
    return f"{figure.value:,.1f}".removesuffix(".0")


def print_line(cells: list[str]) -> None:
    print("|", " | ".join(map(str.ljust, cells, COLUMNS.values())), "|", flush=True)


if __name__ == "__main__":
    sys.exit(main())
