"""The flags that replay and feed share: which logs to read, and how."""

import argparse
import csv
from dataclasses import replace

from agent.config import Config, StreamConfig, load_config
from agent.errors import InputError, did_you_mean
from agent.logs.log import Log
from agent.logs.roles import Request
from agent.logs.table import FORMATS


def names(text: str) -> tuple[str, ...]:
    """Split a list of names. One that holds a comma goes in double quotes, as in CSV."""
    (row,) = csv.reader([" ".join(text.splitlines())], skipinitialspace=True)
    if not row or not all(name.strip() for name in row):
        raise argparse.ArgumentTypeError("a name is empty; write the list like a,b,c")
    if len(set(row)) < len(row):
        raise argparse.ArgumentTypeError("a name appears twice")
    return tuple(name.strip() for name in row)


def add_log_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("logs", nargs="+", metavar="LOG", help="a file, a .gz file, or - for stdin")
    add = parser.add_argument_group("reading the log").add_argument
    add("--features", type=names, metavar="A,B", help="inputs (default: the measurement columns)")
    add("--label", metavar="C", help="the column to predict")
    add("--time", type=names, metavar="C", help="the column of the time, or DATE,TIME")
    add("--time-format", metavar="F", help="a strptime pattern, for times that are not ISO 8601")
    add("--columns", type=names, metavar="A,B", help="names for a file with no header")
    add("--format", choices=FORMATS, default="csv", help="the layout (default: csv)")
    add("--config", metavar="FILE", help="the daemon's configuration, which flags override")
    add("--stream", metavar="NAME", help="which of its streams the log belongs to")


def configured_stream(args: argparse.Namespace) -> tuple[Config, StreamConfig] | tuple[None, None]:
    if args.config is None:
        return None, None
    config = load_config(args.config)
    streams = {stream.name: stream for stream in config.stream}
    if args.stream is None and len(streams) == 1:
        return config, config.stream[0]
    if args.stream not in streams:
        hint = did_you_mean(args.stream or "", streams)
        raise InputError(
            f"{args.config}: choose one of its streams with --stream: {', '.join(streams)}.{hint}"
        )
    return config, streams[args.stream]


def open_log(args: argparse.Namespace, stream: StreamConfig | None) -> Log:
    request = Request(label=args.label, time=args.time or (), time_format=args.time_format)
    paths = {feature.name: feature.path for feature in stream.features} if stream else {}
    features = {name: paths.get(name, name) for name in args.features or paths}
    if stream:
        request = replace(
            request,
            nominal=frozenset(stream.settings().nominal) if features.keys() <= set(paths) else None,
            likely_labels=(stream.label.name, stream.label.path) if stream.label else (),
            likely_time=stream.time,
            timezone=stream.timezone,
        )
    layout = FORMATS[args.format]
    if args.columns:
        layout = replace(layout, columns=args.columns)
    return Log(args.logs, layout, replace(request, features=features))
