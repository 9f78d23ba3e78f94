"""A log's readings as the JSON messages that give the daemon the same readings."""

import json
import math
from collections.abc import Iterator

from agent.config import StreamConfig
from agent.events import format_time
from agent.logs.log import Log

# Two rows of a log may be equal, time and all. Numbered, they are no duplicates to the daemon.
NUMBER_FIELD = "_n"

WILDCARD_LEVEL = "feed"


def concrete_topic(topic_filter: str) -> str:
    """Return a topic that a filter matches."""
    levels = topic_filter.split("/")
    return "/".join(WILDCARD_LEVEL if level in ("+", "#") else level for level in levels)


def payloads(log: Log, stream: StreamConfig | None) -> Iterator[str]:
    """Fields go by the stream's paths, or else by the names of their columns."""
    paths = {feature.name: feature.path for feature in stream.features} if stream else {}
    label_field = stream.label.path if stream and stream.label else log.roles.label
    time_field = stream.time if stream and stream.time else "time"
    number = 0
    for batch in log:
        fields: dict[str, list[float | None] | list[str | None]] = {}
        if batch.times is not None:
            fields[time_field] = list(map(format_time, batch.times.tolist()))
        for feature, values in zip(log.roles.features, batch.values.T.tolist(), strict=True):
            numbers: list[float | None] = [None if math.isnan(v) else v for v in values]
            fields[paths.get(feature, feature)] = batch.nominal.get(feature, numbers)
        if label_field and batch.labels is not None:
            fields[label_field] = batch.labels
        for row in zip(*fields.values(), strict=True):
            number += 1
            present = {k: value for k, value in zip(fields, row, strict=True) if value is not None}
            yield json.dumps({NUMBER_FIELD: number} | present, separators=(",", ":"))
