"""ecd-agent name: name a concept in a stopped agent's state."""

import argparse

from agent.cli.steering import add_concept, add_state_directory, steer_stored


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_state_directory(parser)
    add_concept(parser)
    parser.add_argument(
        "name", metavar="NAME", nargs="+", help='what alarms are to call it, or "" for no name'
    )


def run(args: argparse.Namespace) -> int:
    args.name = " ".join(args.name)
    return steer_stored("name", args)
