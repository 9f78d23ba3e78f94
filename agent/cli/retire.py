"""ecd-agent retire: drop a device from a stopped agent's state."""

import argparse

from agent.cli.steering import add_state_directory, add_stream, steer_stored


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_state_directory(parser)
    parser.add_argument("device", metavar="DEVICE", help="its name, as inspect shows")
    add_stream(parser)


def run(args: argparse.Namespace) -> int:
    return steer_stored("retire", args)
