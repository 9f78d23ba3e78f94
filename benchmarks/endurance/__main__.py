"""Run every endurance benchmark in turn. The exit status is 1 if one fails or misses a target."""

import argparse
import sys
from pathlib import Path

from benchmarks.__main__ import run_in_turn


def main() -> int:
    argparse.ArgumentParser(prog="python -m benchmarks.endurance", description=__doc__).parse_args()
    modules = sorted(Path(__file__).parent.glob("[a-z]*.py"))
    # The other modules are parts that the benchmarks share.
    runnable = [path for path in modules if '__name__ == "__main__"' in path.read_text("utf-8")]
    return run_in_turn([f"endurance.{path.stem}" for path in runnable])


if __name__ == "__main__":
    sys.exit(main())
