"""What the commands that change a stopped agent's state have in common."""

import argparse
import sys
from pathlib import Path

from agent.errors import InputError
from agent.steering import REQUESTS, make_request
from agent.store.directory import StateDirectory
from agent.store.entries import Recorder
from agent.store.steer import steer
from agent.text import printable


def add_state_directory(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", metavar="STATE_DIR", type=Path, help="a state directory")


def add_stream(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--stream", metavar="NAME", help="needed if the state holds several")


def add_concept(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("concept", metavar="CONCEPT", type=int, help="its number, as inspect shows")
    add_stream(parser)
    parser.add_argument("--device", metavar="NAME", help="needed if the stream has devices")


def steer_stored(command: str, args: argparse.Namespace) -> int:
    fields = {
        key: value for key, value in vars(args).items() if key in REQUESTS[command].model_fields
    }
    request = make_request(command, fields)
    if not args.path.is_dir():
        raise InputError(
            f"{args.path}: no such directory. "
            "Give an agent's state directory, or make one with replay --state-dir."
        )
    with StateDirectory(args.path, if_in_use="send it the command over MQTT") as directory:
        pipeline, warnings = directory.load_as_stored()
        summary = steer(request, Recorder(pipeline))
        directory.save(pipeline)
    for warning in warnings:
        print(printable(warning), file=sys.stderr)
    print(printable(summary))
    return 0
