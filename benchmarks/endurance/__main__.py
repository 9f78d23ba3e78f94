"""Run every endurance benchmark in turn. The exit status is 1 if one fails or misses a target."""

import argparse
import sys

from benchmarks.__main__ import run_in_turn

BENCHMARKS = ("kills", "network", "soak", "writes", "year")


def main() -> int:
    argparse.ArgumentParser(prog="python -m benchmarks.endurance", description=__doc__).parse_args()
    return run_in_turn(f"endurance.{name}" for name in BENCHMARKS)


if __name__ == "__main__":
    sys.exit(main())
