"""ecd-agent inspect: show stored state. It only reads, so the daemon may be running."""

import argparse
import json
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from agent.cli import printable
from agent.daemon.status import model_state
from agent.engine.engine import Engine
from agent.errors import InputError
from agent.events import SensorAlarm
from agent.replay.text import describe_baselines
from agent.sizes import format_size
from agent.store import checkpoint
from agent.store.directory import CHECKPOINT, SET_ASIDE

# More than these do not fit a line. The JSON has them all.
TYPICAL_VALUES_SHOWN = 6


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "path", metavar="STATE_DIR", type=Path, help="a state directory, or a checkpoint in one"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(args: argparse.Namespace) -> int:
    file = args.path if args.path.is_file() else args.path / CHECKPOINT
    if not file.exists():
        raise InputError(
            f"{args.path}: no checkpoint here. Give the state directory of an agent that has saved."
        )
    stored = checkpoint.read(file)["streams"]
    streams = {name: _summarise(name, stream) for name, stream in stored.items()}
    set_aside = sorted(path.name for path in args.path.glob(f"{SET_ASIDE}*"))
    if args.json:
        print(json.dumps({"streams": streams, "set_aside": set_aside}, allow_nan=False))
        return 0
    blocks = ["\n".join(map(printable, _lines(name, stream))) for name, stream in streams.items()]
    if set_aside:
        blocks.append(printable(f"Set aside: {', '.join(set_aside)}"))
    print(*blocks, sep="\n\n")
    return 0


def _summarise(name: str, stored: dict[str, Any]) -> dict[str, Any]:
    """With devices, the counts are totals, and each device has its own concepts."""
    settings = stored["settings"]
    shared = {
        "method": settings["method"],
        "features": settings["features"],
        "rejects": stored["rejected"],
    }
    models = {model["device"]: _model(model) for model in stored["models"]}
    if not stored["by_device"]:
        return models[None] | shared | {"devices": {}}
    totals = {
        key: sum(model[key] for model in models.values())
        for key in ("readings", "pool_size", "model_bytes")
    }
    return {"stream": name, **totals, **shared, "concepts": [], "devices": models}


def _model(stored: dict[str, Any]) -> dict[str, Any]:
    engine = Engine.from_state(stored["engine"])
    faults = [SensorAlarm.from_dict(alarm) for alarm in stored["parts"]["sensors"]["open"]]
    return model_state(engine, faults) | {
        "model_bytes": engine.nbytes,
        "concepts": [asdict(concept) for concept in engine.concepts()],
    }


def _lines(name: str, stream: dict[str, Any]) -> Iterator[str]:
    yield f'Stream "{name}"'
    yield f"  model       {stream['method']}, {format_size(stream['model_bytes'])}"
    yield f"  readings    {stream['readings']:,}"
    if rejects := stream["rejects"]:
        yield "  rejected    " + ", ".join(f"{n:,} {reason}" for reason, n in rejects.items())
    if "device" in stream:
        yield from _model_lines(stream)
    else:
        yield from _device_lines(stream["devices"])


def _device_lines(devices: dict[str, dict[str, Any]]) -> Iterator[str]:
    yield f"  devices     {len(devices):,}"
    if devices:
        width = max(map(len, ["device", *devices]))
        yield ""
        yield f"  {'device':<{width}}  {'readings':>10}  concept  of pool  now"
    for name, model in sorted(devices.items()):
        notes = [fault["summary"] for fault in model["faults"]]
        if model["warm_up"] < 1:
            notes.append(f"warm-up {model['warm_up']:.0%} done")
        if model["labelled"]:
            notes.append(f"accuracy {model['accuracy']:.1%}")
        counts = f"{model['readings']:>10,}  {model['concept']:>7}  {model['pool_size']:>7}"
        yield f"  {name:<{width}}  {counts}  {'; '.join(notes)}".rstrip()


def _model_lines(stream: dict[str, Any]) -> Iterator[str]:
    if stream["warm_up"] < 1:
        yield f"  warm-up     {stream['warm_up']:.0%} done"
    for fault in stream["faults"]:
        yield f"  fault       {fault['summary']}, as of {fault['time']}"
    if stream["labelled"]:
        yield f"  accuracy    {stream['accuracy']:.1%} of {stream['labelled']:,} labelled readings"
        yield f"  baselines   {describe_baselines(stream['baselines'])}"
    if alarm := stream["last_alarm"]:
        yield f"  last alarm  {alarm['summary']}"
    if stream["concepts"]:
        yield ""
        yield f"  {'concept':>9}  {'visits':>6}  {'readings':>10}  {'last seen (UTC)':<16}  typical"
    for concept in stream["concepts"]:
        number = f"{'now ' if concept['id'] == stream['concept'] else ''}{concept['id']}"
        seen = (concept["last_seen"] or "-")[:16].replace("T", " ")
        counts = f"{concept['visits']:>6,}  {concept['readings']:>10,}"
        yield f"  {number:>9}  {counts}  {seen:<16}  {_typical(concept['typical'])}"


def _typical(values: dict[str, float | str | None]) -> str:
    known = [
        f"{name} {value}" if isinstance(value, str) else f"{name} {value:.4g}"
        for name, value in values.items()
        if value is not None
    ]
    more = ", ..." if len(known) > TYPICAL_VALUES_SHOWN else ""
    return ", ".join(known[:TYPICAL_VALUES_SHOWN]) + more
