"""ecd-agent replay: the daemon's pipeline over recorded logs."""

import argparse
import json
import os
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from agent.cli.flags import with_flags
from agent.cli.log_options import add_log_arguments, configured_stream, open_log
from agent.cli.model_options import add_model_arguments, build_pipeline
from agent.cli.output_options import OUTPUTS, add_output_arguments, check_outputs, create_output
from agent.console import say
from agent.encoding import prediction_json, to_json
from agent.errors import InputError
from agent.pipeline import Pipeline
from agent.replay.progress import progress_bar
from agent.replay.run import replay
from agent.replay.summary import Tally
from agent.replay.text import describe_roles, describe_run, wrap
from agent.units import zone

if TYPE_CHECKING:
    from agent.config.agent import Config
    from agent.config.stream import StreamConfig
    from agent.replay.report import Report
    from agent.store.directory import StateDirectory

DEFAULT_STREAM = "log"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_log_arguments(parser)
    add_model_arguments(parser)
    add_output_arguments(parser)


def run(args: argparse.Namespace) -> int:
    started = time.monotonic()
    check_outputs(args)
    config, stream = configured_stream(args)
    name = stream.name if stream else args.stream or DEFAULT_STREAM
    has_features = stream or args.features
    learned = _learned(args.state_dir, name) if args.state_dir and not has_features else {}
    log = open_log(args, config, stream, learned)
    stream = stream and with_flags(args, stream)
    pipeline = build_pipeline(args, log, name, config, stream)

    with ExitStack() as stack:
        directory = _resume(args.state_dir, pipeline, stack) if args.state_dir else None
        *files, page = (create_output(getattr(args, key), stack) for key in OUTPUTS)
        for line in describe_roles(log.roles):
            say(*wrap(line), file=sys.stderr if args.json else sys.stdout)
        shown = zone(args.timezone) if args.timezone else log.roles.zone
        tally = Tally(log, pipeline, name, shown, tracked=bool(page) or not args.json)
        report = _report(args, tally, config, stream) if page else None
        _follow(args, tally, report, *files)
        if directory:
            directory.save(pipeline)
        summary = tally.summary(time.monotonic() - started)
        if page and report:
            page.write(report.page(summary))

    if args.json:
        print(json.dumps(summary, allow_nan=False))
    else:
        say(*describe_run(summary, tally, args.state_dir, args.report))
    return 0


def _follow(
    args: argparse.Namespace,
    tally: Tally,
    report: "Report | None",
    incidents: TextIO | None,
    alarms: TextIO | None,
    predictions: TextIO | None,
) -> None:
    """Replay the log, and hand its events to all that want them."""
    log, labelling = tally.log, (args.label_every, args.label_delay)
    around = report.observer.around if report else None
    with progress_bar(log) as show:
        for events in replay(log, tally.pipeline, tally.stream.name, *labelling, around):
            tally.add(events)
            if report:
                report.observer.add(events)
            if incidents:
                incidents.writelines(f"{to_json(event)}\n" for event in events.incidents)
            if alarms:
                alarms.writelines(f"{to_json(alarm)}\n" for alarm in events.alarms)
            if predictions:
                predictions.writelines(f"{prediction_json(p)}\n" for p in events.predictions())
            show(tally.readings)
    if not tally.readings:
        raise log.no_readings()


def _learned(path: str, name: str) -> dict[str, str]:
    """Return the kind of each feature that a state directory has for a stream."""
    from agent.store.recovery import recover

    stored = recover(Path(path)).pipeline if Path(path).is_dir() else None
    if not stored or not (stream := stored.streams.get(name)):
        return {}
    kinds = dict.fromkeys(stream.settings.features, "number")
    kinds |= dict.fromkeys(stream.settings.nominal, "nominal")
    return kinds | dict.fromkeys(stream.rules.counters, "counter")


def _resume(path: str, pipeline: Pipeline, stack: ExitStack) -> "StateDirectory":
    """A daemon has to start somehow, but here a slip in a flag must not displace stored state."""
    from agent.store.directory import StateDirectory

    directory = stack.enter_context(StateDirectory(path))
    if not os.access(directory.path, os.W_OK):
        raise InputError(f"{directory.path}: cannot write here. Choose another directory.")
    warnings = directory.load(pipeline, refuse_losses=True)
    say(*warnings, *directory.news, file=sys.stderr)
    return directory


def _report(
    args: argparse.Namespace, tally: Tally, config: "Config | None", stream: "StreamConfig | None"
) -> "Report":
    from agent.replay.report import Report, Setup

    holds_labels_back = (args.label_every, args.label_delay) != (1, 0)
    return Report(tally, Setup(args.logs, config, stream, args.state_dir, holds_labels_back))
