import numpy as np
import pytest

from agent.engine.engine import least_bytes
from agent.engine.settings import Settings
from agent.errors import InputError
from agent.pipeline import Pipeline, Readings, share_memory

LABELLED = Settings(features=("a", "b"), window=50)
UNLABELLED = Settings(features=("a", "b"), window=50, labelled=False)
STREAMS = {"one": LABELLED, "two": LABELLED, "three": UNLABELLED}
NEEDED = 2 * least_bytes(LABELLED) + least_bytes(UNLABELLED)


def test_spare_memory_goes_to_labelled_streams_in_equal_parts():
    assert share_memory(STREAMS, NEEDED + 1001) == {
        "one": least_bytes(LABELLED) + 500,
        "two": least_bytes(LABELLED) + 500,
        "three": least_bytes(UNLABELLED),
    }


def test_one_byte_too_little_is_refused():
    assert Pipeline(STREAMS, NEEDED).model_bytes <= NEEDED
    with pytest.raises(InputError, match="need at least"):
        Pipeline(STREAMS, NEEDED - 1)


def test_unusable_readings_are_counted_and_take_no_seq():
    pipeline = Pipeline(STREAMS, NEEDED)
    values = np.array([[1, 2], [np.nan, np.nan], [np.inf, 0], [3, np.nan]])
    events = pipeline.step("one", Readings(values, list("xyzx"), np.arange(4.0)))
    assert pipeline.rejected["one"] == {"no_features": 1, "out_of_range": 1}
    assert [(p.seq, p.time, p.prediction) for p in events.predictions()] == [
        (1, "1970-01-01T00:00:00Z", None),
        (2, "1970-01-01T00:00:03Z", "x"),
    ]
