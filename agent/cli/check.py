"""ecd-agent check: validate a configuration and say what it will do. It changes nothing."""

import argparse
from collections.abc import Iterator
from pathlib import Path

from agent.cli import printable
from agent.config import Config, FieldConfig, StreamConfig, load_config
from agent.daemon.topics import Topics
from agent.engine.engine import least_bytes
from agent.errors import InputError
from agent.pipeline import find_misfits, share_memory
from agent.sizes import format_size
from agent.store import checkpoint
from agent.store.directory import CHECKPOINT


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", metavar="CONFIG", type=Path, help="a TOML configuration file")


def run(args: argparse.Namespace) -> int:
    config = load_config(args.config)
    try:
        shares = share_memory(config.settings(), config.memory)
    except InputError as error:
        raise InputError(f"{args.config}: {error}") from None
    topics = Topics(config.name)
    sections = {f'Agent "{config.name}"': list(_agent(config, config.state_path(args.config)))}
    for stream in config.stream:
        sections[f'Stream "{stream.name}"'] = list(_stream(stream, topics, shares[stream.name]))
    print(printable(f"{args.config} is valid."))
    for title, rows in sections.items():
        print(f"\n{title}")
        for key, text in rows:
            print(printable(f"  {key:<12} {text}"))
    return 0


def _agent(config: Config, state_path: Path | None) -> Iterator[tuple[str, str]]:
    yield "broker", f"{config.mqtt.host}:{config.mqtt.port}, MQTT {config.mqtt.protocol}"
    yield "memory", f"at most {format_size(config.memory)} for all models"
    yield "state", str(state_path or "$STATE_DIRECTORY, which systemd sets; else add state_dir")
    yield "checkpoint", f"every {_duration(config.checkpoint_every)}, and on stopping"
    if state_path and (state_path / CHECKPOINT).exists():
        misfits = find_misfits(checkpoint.read(state_path / CHECKPOINT), config.settings())
        for misfit in misfits.values():
            yield "warning", f"{misfit}. What it has learned will be set aside."


def _stream(stream: StreamConfig, topics: Topics, share: int) -> Iterator[tuple[str, str]]:
    settings = stream.settings()
    features = (_field(f) + (" (nominal)" if f.kind == "nominal" else "") for f in stream.features)
    yield "reads", stream.topic
    yield "features", ", ".join(features)
    yield (
        "time",
        f"{stream.time} ({stream.timezone} if it has no zone)" if stream.time else "arrival",
    )
    yield "method", stream.method
    if settings.warm_up:
        watched = ", ".join(stream.watch) if stream.watch else "all features"
        yield "watches", f"{watched}; window {stream.window:,}, up to {stream.pool} concepts"
        yield (
            "warm-up",
            (
                f"{settings.warm_up:,} readings: {_duration(settings.warm_up)} at one a second, "
                f"{_duration(60 * settings.warm_up)} at one a minute"
            ),
        )
    yield "alarms", topics.alarm(stream.name) if settings.warm_up else "none with this method"
    if stream.label:
        yield "predicts", f"{_field(stream.label)}, on {topics.prediction(stream.name)}"
    else:
        yield "predicts", "nothing, as it has no label"
    yield "memory", f"needs {format_size(least_bytes(settings))}, may use {format_size(share)}"


def _field(field: FieldConfig) -> str:
    return field.name if field.name == field.path else f"{field.name} from {field.path}"


def _duration(seconds: float) -> str:
    for unit, length in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{seconds:g} s"
