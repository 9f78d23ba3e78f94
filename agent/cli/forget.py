"""ecd-agent forget: forget a concept in a stopped agent's state."""

import argparse

from agent.cli.steering import add_concept, add_state_directory, steer_stored


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_state_directory(parser)
    add_concept(parser)


def run(args: argparse.Namespace) -> int:
    return steer_stored("forget", args)
