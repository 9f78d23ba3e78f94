"""The configuration under which the daemon does what a replay did, and takes over its state."""

import math
import os
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomli_w
from pydantic import ValidationError

from agent.config.agent import Config
from agent.config.stream import StreamConfig
from agent.config.values import SECONDS
from agent.engine.settings import COMMITTEE_KEYS, Settings
from agent.logs.names import TOPIC
from agent.logs.roles import Roles
from agent.replay.summary import Tally
from agent.sizes import format_size, parse_size

Table = dict[str, Any]

AGENT_NAME = "my-agent"
DURATIONS = ("sync_every", "every", "drop_repeats", "silent_after", "stuck_after", "hold")


@dataclass(frozen=True)
class Setup:
    """What a replay was given. `stream` is the configured one, with the flags for reading."""

    logs: list[str]
    config: Config | None
    stream: StreamConfig | None
    state_dir: str | None
    timezone: str | None
    holds_labels_back: bool


@dataclass(frozen=True)
class Configuration:
    toml: str
    cautions: list[str]


def configuration(tally: Tally, setup: Setup) -> Configuration:
    roles, name = tally.log.roles, tally.stream.name
    document: Table = {"name": AGENT_NAME, "state_dir": "state", "memory": None}
    document |= {"mqtt": {"host": "localhost", "port": 1883}, "stream": [{"name": name}]}
    stream: Table = {"name": name, "topic": roles.topic or f"sensors/{name}"}
    if setup.config and setup.stream:
        document, stream = _table(setup.config), _table(setup.stream)
    elif setup.timezone:
        stream["timezone"] = setup.timezone
    if setup.state_dir:
        # Relative, so that the two can move to another machine together.
        document["state_dir"] = Path(os.path.abspath(setup.state_dir)).name  # noqa: PTH100
    memory = tally.pipeline.memory
    document["memory"] = size if parse_size(size := format_size(memory)) == memory else memory
    if not setup.stream:
        stream |= _sources(roles)
    stream |= _model(stream, tally.stream.settings, roles)
    stream = {key: value for key, value in stream.items() if value is not None}
    document["stream"] = [stream if s["name"] == name else s for s in document["stream"]]
    return Configuration(tomli_w.dumps(document), list(_cautions(document, roles, setup)))


def _table(model: Config | StreamConfig) -> Table:
    """Undo what reading a file does: it turns durations into seconds and names into tables."""

    def spelled(key: str, value: Any) -> Any:
        if isinstance(value, list):
            return [spelled(key, item) for item in value]
        if isinstance(value, dict) and key != "where":
            table = {inner: spelled(inner, item) for inner, item in value.items()}
            return _field(table) if key in ("features", "label") else table
        return _duration(value) if key in DURATIONS else value

    return dict(spelled("", model.model_dump(exclude_unset=True, exclude_none=True)))


def _duration(seconds: float) -> str:
    if seconds == math.inf:
        return "never"
    for unit, length in reversed(SECONDS.items()):
        if seconds % length == 0:
            return f"{seconds / length:.0f}{unit}"
    return f"{seconds:.9f}".rstrip("0") + "s"


def _field(table: Table) -> Table | str:
    said = {key: value for key, value in table.items() if value not in (None, [])}
    if said.get("path") == said["name"]:
        del said["path"]
    return said if len(said) > 1 else str(said["name"])


def _sources(roles: Roles) -> Table:
    """Fields go by the names of their columns. A message that lacks the time gets its arrival."""
    time = roles.time[0] if len(roles.time) == 1 else "time"
    while time in (*roles.features, roles.label, roles.device):
        time += "_"
    device: Table | str | None = roles.device
    if roles.topic and device == TOPIC:
        levels = roles.topic.split("/")
        device = {"level": next((n for n, level in enumerate(levels) if level in ("+", "#")), 0)}
    return {"time": time if roles.time else None, "device": device}


def _model(stream: Table, settings: Settings, roles: Roles) -> Table:
    tables = ({"name": f} if isinstance(f, str) else f for f in stream.get("features", ()))
    known = {table["name"]: table for table in tables}
    features = []
    for name in settings.features:
        feature: Table = known.get(name, {"name": name})
        feature["min_change"] = settings.min_change.get(name)
        if name in settings.nominal:
            feature |= {"kind": "nominal", "missing": None}
        elif name in roles.sentinels:
            feature["missing"] = list(roles.sentinels[name])
        features.append(_field(feature))
    usual = Settings(settings.features)
    optional = ("watch", "watch_label", "method", "sensitivity", *COMMITTEE_KEYS)
    return {
        "features": features,
        "label": stream.get("label", roles.label),
        "window": settings.window,
        "pool": settings.pool,
        **{k: v if (v := getattr(settings, k)) != getattr(usual, k) else None for k in optional},
    }


def _cautions(document: Table, roles: Roles, setup: Setup) -> Iterator[str]:
    if setup.holds_labels_back:
        yield "The daemon learns each label as it comes, with no --label-every or --label-delay."
    if not setup.config and roles.topic and roles.device == TOPIC:
        yield (
            "The daemon names a device by one level of its topic, and this replay by all of it. "
            "For state that carries over, replay again with --config and a new state directory."
        )
    if roles.entity:
        yield (
            "This log has one row for each value. Where each sensor has a topic of its own, give "
            'each feature its topic and the stream a grid, such as every = "1m", and replay again '
            "with --config."
        )
    try:
        Config.model_validate(tomllib.loads(tomli_w.dumps(document)))
    except ValidationError as error:
        fault = error.errors()[0]
        yield f"The daemon will refuse this as it is: {fault['msg'].removeprefix('Value error, ')}"
