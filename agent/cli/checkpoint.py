"""ecd-agent checkpoint: fold a stopped agent's journal into a checkpoint."""

import argparse

from agent.cli.steering import add_state_directory, steer_stored


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_state_directory(parser)


def run(args: argparse.Namespace) -> int:
    return steer_stored("checkpoint", args)
