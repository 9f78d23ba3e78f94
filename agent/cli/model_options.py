"""The flags with which replay shapes its model, and the pipeline that they come to."""

import argparse
from dataclasses import replace
from typing import TYPE_CHECKING

from agent.cli.log_options import names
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
from agent.logs.log import Log
from agent.logs.roles import Roles
from agent.pipeline import Pipeline, Rules, rules_of
from agent.replay.advice import LEAST_ADVISED_WINDOW
from agent.sizes import DEFAULT_MEMORY, parse_size
from agent.text import format_duration

if TYPE_CHECKING:
    from agent.config.agent import Config
    from agent.config.stream import StreamConfig

# Longer than any log, and well within the integers that count labels.
MAX_LABEL_GAP = 10**12


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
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


def build_pipeline(
    args: argparse.Namespace,
    log: Log,
    name: str,
    config: "Config | None",
    stream: "StreamConfig | None",
) -> Pipeline:
    """The log's stream is called `name`. The flags override what is configured for it."""
    rules = replace(Rules.of(stream) if stream else Rules(), by_device=bool(log.roles.device))
    if rules.every and not log.roles.time:
        raise InputError(f"{log.name}: a time grid needs times. Name their column with --time.")
    if isinstance(duration := args.window, str):
        args.window = _readings_in(duration, rules.every or log.interval(), log)
    settings = _settings(args, log.roles, stream)
    memory = parse_size(args.memory or (config.memory if config else DEFAULT_MEMORY))
    _check_labelling(args, log.roles, settings)
    # The other streams are there too, so that this one gets the memory it would get live.
    all_settings, all_rules = (config.settings(), rules_of(config)) if config else ({}, {})
    return Pipeline(all_settings | {name: settings}, memory, all_rules | {name: rules})


def _window(text: str) -> int | str:
    if text.lstrip("-").isdecimal():
        return int(text)
    try:
        _seconds(text)
    except InputError:
        raise argparse.ArgumentTypeError("write readings like 500, or a duration like 4h") from None
    return text


def _seconds(duration: str) -> float:
    from agent.config.values import parse_duration

    return parse_duration(duration)


def _readings_in(duration: str, interval: float | None, log: Log) -> int:
    if interval is None:
        raise InputError(
            f"{log.name}: --window {duration} needs times that advance. "
            "Name their column with --time, or give a number of readings."
        )
    readings = round(_seconds(duration) / interval)
    if not MIN_WINDOW <= readings <= MAX_WINDOW:
        fitting = LEAST_ADVISED_WINDOW if readings < MIN_WINDOW else MAX_WINDOW
        raise InputError(
            f"--window {duration} is {readings:,} readings at one every {interval:.4g} s, and must "
            f"be {MIN_WINDOW} to {MAX_WINDOW:,}. "
            f"Try --window {fitting}, which is about {format_duration(fitting * interval)}."
        )
    return readings


def _amounts(text: str) -> dict[str, float]:
    try:
        pairs = [item.rsplit("=", 1) for item in names(text)]
        return {name.strip(): float(amount) for name, amount in pairs}
    except ValueError:
        raise argparse.ArgumentTypeError("write it like temperature=0.5,humidity=3") from None


def _settings(args: argparse.Namespace, roles: Roles, stream: "StreamConfig | None") -> Settings:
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
