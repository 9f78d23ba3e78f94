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
    filters = stream.topics
    if topic != ANY_TOPIC:
        filters = [f for f in filters if topic_matches_sub(f, topic)]
        # A field's own topic may lie within the stream's wildcards, and is then the field's alone.
        if any(_lies_within(f, stream.topic) for f in filters):
            filters = [f for f in filters if f != stream.topic]
    if not filters:
        return None
    features = {i: f for i, f in enumerate(stream.features) if stream.topic_of(f) in filters}
    label = stream.label if stream.label and stream.topic_of(stream.label) in filters else None
    takers: list[FieldConfig | None] = [*features.values()] if features else [label]
    is_main = stream.topic in filters
    return Route(
        features=features,
        label=label,
        bare=takers[0] if len(takers) == 1 else None,
        columns=stream.columns if is_main else None,
        filtered=is_main,
        device=_device(stream, filters[0], topic),
    )


def _lies_within(inner: str, outer: str) -> bool:
    return topic_matches_sub(outer, inner) and not topic_matches_sub(inner, outer)


def _device(stream: StreamConfig, topic_filter: str, topic: str) -> str | None:
    level = stream.device.level_in(topic_filter) if stream.device else None
    levels = topic.split("/")
    return levels[level] if level is not None and level < len(levels) else None
