"""Which of a stream's fields the messages on one topic carry."""

from dataclasses import dataclass

from paho.mqtt.client import topic_matches_sub

from agent.config import FeatureConfig, FieldConfig, LabelConfig, StreamConfig

# The topic of a message from a log that keeps none. It may carry every field.
ANY_TOPIC = ""


@dataclass(frozen=True, slots=True)
class Route:
    # By their place among the stream's features.
    features: dict[int, FeatureConfig]
    label: LabelConfig | None
    # The field that a bare value is for, if only one can be meant.
    bare: FieldConfig | None
    columns: list[str] | None
    filtered: bool
    device: str | None


def find_route(stream: StreamConfig, topic: str) -> Route | None:
    """Return None if the stream does not read the topic."""
    filters = [f for f in stream.topics if topic == ANY_TOPIC or topic_matches_sub(f, topic)]
    if not filters:
        return None
    features = {i: f for i, f in enumerate(stream.features) if stream.topic_of(f) in filters}
    label = stream.label if stream.label and stream.topic_of(stream.label) in filters else None
    # A field's own topic may lie within the stream's wildcards, and is then that field's alone.
    owners = [f for f in (*features.values(), label) if f and f.topic not in (None, stream.topic)]
    if owners and topic != ANY_TOPIC:
        features = {i: f for i, f in features.items() if f in owners}
        filters = [f for f in filters if f != stream.topic]
    takers = [*features.values()] or [label]
    is_main = stream.topic in filters
    return Route(
        features=features,
        label=label,
        bare=takers[0] if len(takers) == 1 else None,
        columns=stream.columns if is_main else None,
        filtered=is_main,
        device=_device(stream, filters[0], topic),
    )


def _device(stream: StreamConfig, topic_filter: str, topic: str) -> str | None:
    level = stream.device.level_in(topic_filter) if stream.device else None
    levels = topic.split("/")
    return levels[level] if level is not None and level < len(levels) else None
