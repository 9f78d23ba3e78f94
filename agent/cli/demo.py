"""ecd-agent demo: the daemon at work on a simulated lab."""

import argparse
import signal

from agent.demo.show import show_demo


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """The demo has nothing to set."""


def run(args: argparse.Namespace) -> int:
    # Unwind on SIGTERM as on Ctrl-C, so that the daemon is never left behind.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    show_demo()
    return 0
