"""ecd-agent demo: the daemon at work on a simulated lab."""

import argparse
import os
import signal

from agent.demo.show import show_demo


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--stay",
        action=argparse.BooleanOptionalAction,
        default=os.isatty(0) and os.isatty(1),
        help="keep the lab and its page running until Ctrl-C (default: in a terminal)",
    )


def run(args: argparse.Namespace) -> int:
    # Unwind on SIGTERM as on Ctrl-C, so that the daemon is never left behind.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    show_demo(args.stay)
    return 0
