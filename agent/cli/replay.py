"""ecd-agent replay: the daemon's pipeline over recorded logs."""

import argparse
import json
import os
import sys
import time
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import TextIO

from agent.cli.log_options import (
    add_log_arguments,
    configured_stream,
    describe_order,
    describe_reading,
    names,
    open_log,
    with_flags,
)
from agent.config import StreamConfig, parse_duration
from agent.config.values import zone
from agent.engine.settings import (
    COMMITTEE_KEYS,
    MAX_WINDOW,
    METHODS,
    MIN_WINDOW,
    SENSITIVITIES,
    Committee,
    Settings,
)
from agent.errors import InputError
from agent.events import Alarm, Prediction, SensorAlarm
from agent.logs.files import STDIN
from agent.logs.log import Log
from agent.logs.roles import Roles
from agent.pipeline import Pipeline, Rules, rules_of
from agent.replay import wording
from agent.replay.advice import LEAST_ADVISED_WINDOW
from agent.replay.progress import progress_bar
from agent.replay.run import replay
from agent.replay.summary import Tally
from agent.replay.text import describe_roles, describe_run, wrap
from agent.sizes import DEFAULT_MEMORY, parse_size
from agent.store.directory import StateDirectory
from agent.text import printable

DEFAULT_STREAM = "log"

# Longer than any log, and well within the integers that count labels.
MAX_LABEL_GAP = 10**12

# Several times faster than dataclasses.asdict, which copies every value.
ENCODER = json.JSONEncoder(
    allow_nan=False,
    ensure_ascii=False,
    default=lambda event: {name: getattr(event, name) for name in event.__dataclass_fields__},
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_log_arguments(parser)
    add = parser.add_argument_group("the model").add_argument
    add(
        "--watch",
        type=names,
        metavar="A,B",
        help="the features to detect changes in (default: all)",
    )
    add("--watch-label", action="store_true", help="also detect changes in the labelling")
    add(
        "--window",
        type=_window,
        metavar="N",
        help=f"readings compared, or a duration such as 4h (default: {Settings.window})",
    )
    add("--pool", type=int, metavar="K", help=f"concepts remembered (default: {Settings.pool})")
    add("--memory", metavar="SIZE", help=f"the cap on the model (default: {DEFAULT_MEMORY})")
    add("--method", metavar="M", help=f"{', '.join(METHODS)} (default: {Settings.method})")
    add("--sensitivity", choices=SENSITIVITIES, help=f"default: {Settings.sensitivity}")
    add(
        "--min-change",
        type=_amounts,
        default={},
        metavar="A=0.5,B=20",
        help="moves too small to matter, in each feature's own units",
    )
    add = parser.add_argument_group("the methods dacc and cdc").add_argument
    add("--members", type=int, metavar="N", help=f"trees (default: {Committee.members})")
    add(
        "--maturity",
        type=int,
        metavar="N",
        help=f"labels that a member is judged on (default: {Committee.maturity})",
    )
    add(
        "--deletion-size",
        type=int,
        metavar="K",
        help="dacc replaces one of the K worst members (default: half of them)",
    )
    add(
        "--deletion-threshold",
        type=float,
        metavar="T",
        help=f"replace members below accuracy T (cdc's default: {Committee.deletion_threshold})",
    )
    add = parser.add_argument_group("scarce and late labels").add_argument
    add("--label-every", type=int, default=1, metavar="N", help="learn only one label in N")
    add("--label-delay", type=int, default=0, metavar="N", help="learn labels N readings late")
    add = parser.add_argument_group("output").add_argument
    add("--report", metavar="FILE.html", help="write a page with charts and a configuration")
    add("--alarms", metavar="FILE", help="write the alarms as JSON lines")
    add("--predictions", metavar="FILE", help="write a JSON line for each reading")
    add("--state-dir", metavar="DIR", help="resume from and save to a state directory")
    add("--json", action="store_true", help="print the summary as one JSON object")


def run(args: argparse.Namespace) -> int:
    started = time.monotonic()
    _check_outputs(args)
    config, stream = configured_stream(args)
    log = open_log(args, stream)
    name = stream.name if stream else args.stream or DEFAULT_STREAM
    stream = stream and with_flags(args, stream)
    own_rules = replace(Rules.of(stream) if stream else Rules(), by_device=bool(log.roles.device))
    if own_rules.every and not log.roles.time:
        raise InputError(f"{log.name}: a time grid needs times. Name their column with --time.")
    notes = [*describe_roles(log.roles), *describe_reading(log)]
    if isinstance(duration := args.window, str):
        args.window = _readings_in(duration, own_rules.every or log.interval(), log)
    # The other streams are there too, so that this one gets the memory it would get live.
    streams = (config.settings() if config else {}) | {name: _settings(args, log.roles, stream)}
    rules = (rules_of(config) if config else {}) | {name: own_rules}
    memory = parse_size(args.memory or (config.memory if config else DEFAULT_MEMORY))
    _check_labelling(args, log.roles, streams[name])
    pipeline = Pipeline(streams, memory, rules)

    with ExitStack() as stack:
        directory = stack.enter_context(StateDirectory(args.state_dir)) if args.state_dir else None
        if directory:
            _resume(directory, pipeline)
        paths = args.alarms, args.predictions, args.report
        alarms, predictions, page = (_create(path, stack) for path in paths)
        _show(chain.from_iterable(map(wrap, notes)), sys.stderr if args.json else sys.stdout)
        shown_zone = zone(args.timezone) if args.timezone else log.roles.zone
        tracked = bool(page) or not args.json
        tally = Tally(log, pipeline, name, shown_zone, directory is not None, tracked)
        labelling, report = (args.label_every, args.label_delay), None
        if page:
            from agent.replay.report import Report, Setup

            is_held = labelling != (1, 0)
            setup = Setup(args.logs, config, stream, args.state_dir, args.timezone, is_held)
            report = Report(tally, setup)
        with progress_bar(log) as show:
            for events in replay(
                log, pipeline, name, *labelling, report.recorder.around if report else None
            ):
                tally.add(events)
                if report:
                    report.recorder.add(events)
                _write(alarms, events.alarms)
                _write(predictions, events.predictions())
                show(tally.readings)
        if not tally.readings:
            raise log.no_readings()
        if directory:
            directory.save(pipeline)
        summary = tally.summary(time.monotonic() - started) | {"out_of_order": log.out_of_order}
        if page and report:
            page.write(report.page(summary))

    if args.json:
        print(json.dumps(summary, allow_nan=False))
    else:
        lines = describe_run(summary, tally, args.state_dir, args.report)
        _show([*describe_order(log), *lines], sys.stdout)
    return 0


def _window(text: str) -> int | str:
    if text.lstrip("-").isdecimal():
        return int(text)
    try:
        parse_duration(text)
    except InputError:
        raise argparse.ArgumentTypeError("write readings like 500, or a duration like 4h") from None
    return text


def _readings_in(duration: str, interval: float | None, log: Log) -> int:
    if interval is None:
        raise InputError(
            f"{log.name}: --window {duration} needs times that advance. "
            "Name their column with --time, or give a number of readings."
        )
    readings = round(parse_duration(duration) / interval)
    if not MIN_WINDOW <= readings <= MAX_WINDOW:
        fitting = LEAST_ADVISED_WINDOW if readings < MIN_WINDOW else MAX_WINDOW
        raise InputError(
            f"--window {duration} is {readings:,} readings at one every {interval:.4g} s, and must "
            f"be {MIN_WINDOW} to {MAX_WINDOW:,}. "
            f"Try --window {fitting}, which is about {wording.duration(fitting * interval)}."
        )
    return readings


def _amounts(text: str) -> dict[str, float]:
    try:
        pairs = [item.rsplit("=", 1) for item in names(text)]
        return {name.strip(): float(amount) for name, amount in pairs}
    except ValueError:
        raise argparse.ArgumentTypeError("write it like temperature=0.5,humidity=3") from None


def _settings(args: argparse.Namespace, roles: Roles, stream: StreamConfig | None) -> Settings:
    features = tuple(roles.features)
    base = stream.settings() if stream else Settings(features, labelled=False)
    keys = ("window", "pool", "method", "sensitivity", *COMMITTEE_KEYS)
    flags = {key: getattr(args, key) for key in keys}
    return replace(
        base,
        features=features,
        nominal=roles.nominal,
        watch=args.watch or tuple(name for name in base.watch if name in features),
        labelled=base.labelled or roles.label is not None,
        watch_label=base.watch_label or args.watch_label,
        min_change={k: v for k, v in base.min_change.items() if k in features} | args.min_change,
        **{key: value for key, value in flags.items() if value is not None},
    )


def _resume(directory: StateDirectory, pipeline: Pipeline) -> None:
    """A daemon has to start somehow, but here a slip in a flag must not displace stored state."""
    if not os.access(directory.path, os.W_OK):
        raise InputError(f"{directory.path}: cannot write here. Choose another directory.")
    if warnings := directory.load(pipeline, refuse_losses=True):
        _show(warnings, sys.stderr)


def _check_labelling(args: argparse.Namespace, roles: Roles, settings: Settings) -> None:
    gaps = ("--label-every", args.label_every, 1), ("--label-delay", args.label_delay, 0)
    for flag, gap, least in gaps:
        if not least <= gap <= MAX_LABEL_GAP:
            raise InputError(f"{flag} must be from {least} to {MAX_LABEL_GAP:,}, not {gap}.")
        if gap > least and roles.label is None:
            raise InputError(f"{flag} needs labels. Name their column with --label.")
    if args.label_delay and settings.watch_label:
        raise InputError(
            "a label that comes after its reading cannot be watched. "
            "Drop --label-delay, or stop watching the label."
        )


def _check_outputs(args: argparse.Namespace) -> None:
    # With its name forgotten, --report would take that of the first log.
    if args.report and Path(args.report).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--report {args.report}: the report is a page. End its name in .html.")
    inputs = [*args.logs, args.config]
    taken = {Path(path).resolve() for path in inputs if path}
    outputs = {"--alarms": args.alarms, "--predictions": args.predictions, "--report": args.report}
    for flag, path in outputs.items():
        if path == STDIN:
            raise InputError(f"{flag} needs the name of a file, or /dev/stdout.")
        if path and not path.startswith("/dev/"):
            if Path(path).resolve() in taken:
                raise InputError(
                    f"{flag} would overwrite {path}, which is in use. Name a new file."
                )
            taken.add(Path(path).resolve())


def _create(path: str | None, stack: ExitStack) -> TextIO | None:
    if path is None:
        return None
    try:
        return stack.enter_context(
            Path(path).open("w", encoding="utf-8", errors="backslashreplace")
        )
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Name a file that can be written.") from None


def _write(file: TextIO | None, events: Iterable[Alarm | SensorAlarm | Prediction]) -> None:
    if file:
        file.writelines(f"{ENCODER.encode(event)}\n" for event in events)


def _show(lines: Iterable[str], file: TextIO) -> None:
    print(*map(printable, lines), sep="\n", file=file, flush=True)
