"""Print the alarm table as Markdown. The exit status is 1 if the default method misses a target."""

import argparse
import math
import sys
from collections.abc import Iterator
from importlib.util import find_spec

from benchmarks.alarms import recorded, synthetic
from benchmarks.alarms.detectors import adwin, ecd, ecd_paper
from benchmarks.alarms.scoring import Figure, Row
from benchmarks.report import DOCS, Report, data_directory

COLUMNS = ("Stream", "Figure", "Target", "ecd", "", "ecd-paper", "ADWIN")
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

    data, with_peers = data_directory(parser), not args.no_peers
    rows = synthetic.rows(args.seed, synthetic.Size())
    rows += recorded.rows(data, args.seed, FAULT_DAYS) if data else []
    figures: list[Figure] = []
    # The docs show seed 0.
    report = Report(DOCS / "benchmarks.md", data, with_peers and args.seed == 0)
    lines = (line for row in rows for line in measure(row, with_peers, figures))
    report.table("Alarms", COLUMNS, lines)
    met = [figure.is_met for figure in figures if figure.target]
    print(f"\n{sum(met)} of {len(met)} targets met with seed {args.seed}.")
    return int(not all(met))


def measure(row: Row, with_peers: bool, measured: list[Figure]) -> Iterator[list[str]]:
    """Yield the table's lines, and add the default method's figures to `measured`."""
    figures = row.measure(ecd)
    measured += figures
    absent = [Figure("", math.nan)] * len(figures)
    paper = row.measure(ecd_paper) if with_peers else absent
    river = row.measure(adwin) if with_peers and not row.needs_concepts else absent
    for index, (own, *peers) in enumerate(zip(figures, paper, river, strict=True)):
        result = own.target and ("pass" if own.is_met else "MISS")
        stream = "" if index else row.stream
        yield [stream, own.name, own.target, spell(own), result, *map(spell, peers)]


def spell(figure: Figure) -> str:
    if not math.isfinite(figure.value):
        return "never" if figure.value == math.inf else ""
    return f"{figure.value:,.1f}".removesuffix(".0")


if __name__ == "__main__":
    sys.exit(main())
