"""A log through the daemon's pipeline."""

from collections.abc import Iterator

from agent.logs.log import Log
from agent.pipeline import Events, Pipeline, Readings
from agent.replay.labelling import Labelling


def replay(
    log: Log, pipeline: Pipeline, stream: str, label_every: int = 1, label_delay: int = 0
) -> Iterator[Events]:
    """Step one stream's model through the log, and yield what it makes of each batch."""
    engine = pipeline.engine(stream)
    labelling = Labelling(pipeline, stream, label_every, label_delay)
    positions = {feature: position for position, feature in enumerate(log.roles.features)}
    for batch in log:
        for feature, texts in batch.nominal.items():
            # Values are numbered as they first appear, just as when they come one at a time.
            codes = {t: engine.code(feature, t) for t in dict.fromkeys(texts) if t is not None}
            column = [float("nan") if text is None else codes[text] for text in texts]
            batch.values[:, positions[feature]] = column
        yield from labelling.step(Readings(batch.values, batch.labels, batch.times))
    labelling.finish()
    for reason, count in log.rejected.items():
        pipeline.reject(stream, reason, count)
