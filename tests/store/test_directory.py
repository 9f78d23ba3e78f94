"""The lock on the state directory, and what it sets aside when the configuration changes."""

import numpy as np
import pytest

from agent.engine.settings import Settings
from agent.errors import InputError
from agent.pipeline import Pipeline, Rows
from agent.store.directory import StateDirectory

MEMORY = 2**22
AB = Settings(features=("a", "b"), window=50)


def trained(streams, directory):
    pipeline = Pipeline(streams, MEMORY)
    for name in streams:
        pipeline.step(name, Rows(np.random.default_rng(0).normal(size=(10, 2)), ["x"] * 10))
    directory.save(pipeline)


def test_directory_admits_one_process_at_a_time(tmp_path):
    with StateDirectory(tmp_path), pytest.raises(InputError, match="another ecd-agent"):
        StateDirectory(tmp_path).__enter__()


@pytest.mark.parametrize(
    ("now", "cause"),
    [
        ({"two": Settings(features=("c", "d"), window=50)}, 'was ["a", "b"] and is now ["c", "d"]'),
        ({"two": Settings(features=("a", "b"), method="ht")}, 'was "ecd" and is now "ht"'),
        ({}, "no longer configured"),
    ],
)
def test_state_that_no_longer_fits_is_set_aside_and_the_rest_resumes(tmp_path, now, cause):
    with StateDirectory(tmp_path) as directory:
        trained({"one": AB, "two": AB}, directory)
        old = (tmp_path / "checkpoint").read_bytes()
        pipeline = Pipeline({"one": AB} | now, MEMORY)
        warning, *_ = directory.load(pipeline)
        directory.save(pipeline)
        assert directory.load(Pipeline({"one": AB} | now, MEMORY)) == []
    assert cause in warning
    assert (tmp_path / "set-aside-1/checkpoint").read_bytes() == old
    assert [engine.readings for engine in pipeline.engines()] == [10, 0][: 1 + len(now)]


def test_less_memory_resumes_but_keeps_a_copy(tmp_path):
    with StateDirectory(tmp_path) as directory:
        trained({"one": AB}, directory)
        old = (tmp_path / "checkpoint").read_bytes()
        pipeline = Pipeline({"one": AB}, MEMORY // 2)
        (warning,) = directory.load(pipeline)
        directory.save(pipeline)
    assert "was 4MiB and is now 2MiB" in warning
    assert (tmp_path / "set-aside-1/checkpoint").read_bytes() == old
    assert pipeline.engine("one").readings == 10


def test_spelling_out_a_default_keeps_the_state(tmp_path):
    with StateDirectory(tmp_path) as directory:
        trained({"one": AB}, directory)
        spelled_out = Settings(features=("a", "b"), watch=("a", "b"), window=50)
        pipeline = Pipeline({"one": spelled_out}, 2 * MEMORY)
        assert directory.load(pipeline) == []
    assert pipeline.engine("one").readings == 10
