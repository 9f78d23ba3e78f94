import tracemalloc

import numpy as np
import pytest

from agent.engine.settings import Settings
from agent.errors import InputError
from agent.pipeline import Pipeline, Rows
from agent.store import checkpoint
from agent.store.directory import StateDirectory

MEMORY = 2**22
AB = Settings(features=("a", "b"), window=50)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "checkpoint"


def trained(streams, directory):
    pipeline = Pipeline(streams, MEMORY)
    for name in streams:
        pipeline.step(name, Rows(np.random.default_rng(0).normal(size=(10, 2)), ["x"] * 10))
    directory.save(pipeline)


@pytest.mark.parametrize(
    "array",
    [
        np.arange(100_000.0).reshape(100, 1000)[::2, 3:],
        np.arange(6, dtype=">i4").reshape(2, 3).T,
        np.zeros((0, 4), np.float32),
        np.array(2**63, np.uint64),
        np.array([True, False]),
    ],
    ids=["strided", "big-endian", "empty", "scalar", "boolean"],
)
def test_state_comes_back_equal_and_writable(path, array):
    checkpoint.write(path, {"deep": [{"array": array}], "next": np.arange(3), "é": [None, 1.5]})
    state = checkpoint.read(path)
    restored = state["deep"][0]["array"]
    np.testing.assert_array_equal(restored, array.astype(array.dtype.name), strict=True)
    assert restored.flags.writeable
    assert (state["next"].tolist(), state["é"]) == ([0, 1, 2], [None, 1.5])


def test_writing_makes_no_copy_of_an_array(path):
    array = np.ones((1000, 1000))[:, 1:]
    tracemalloc.start()
    checkpoint.write(path, {"array": array})
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < array.nbytes / 10


def test_every_flipped_bit_and_every_truncation_is_noticed(path):
    checkpoint.write(path, {"array": np.arange(3.0), "count": 7})
    good = path.read_bytes()
    for at in range(len(good)):
        for damaged in (good[:at], good[:at] + bytes([good[at] ^ 4]) + good[at + 1 :]):
            path.write_bytes(damaged)
            with pytest.raises(InputError, match="damaged"):
                checkpoint.read(path)


def test_newer_format_is_refused(path, monkeypatch):
    with monkeypatch.context() as later_release:
        later_release.setattr(checkpoint, "VERSION", checkpoint.VERSION + 1)
        checkpoint.write(path, {})
    with pytest.raises(InputError, match="Upgrade"):
        checkpoint.read(path)


def test_failed_write_leaves_the_old_checkpoint_alone(path):
    checkpoint.write(path, {"count": 1})
    with pytest.raises(TypeError):
        checkpoint.write(path, {"count": object()})
    assert checkpoint.read(path) == {"count": 1}
    assert list(path.parent.iterdir()) == [path]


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
def test_state_that_no_longer_fits_is_set_aside_and_the_rest_resumes(tmp_path, path, now, cause):
    with StateDirectory(tmp_path) as directory:
        trained({"one": AB, "two": AB}, directory)
        old = path.read_bytes()
        pipeline = Pipeline({"one": AB} | now, MEMORY)
        warning, *_ = directory.load(pipeline)
        directory.save(pipeline)
        assert directory.load(Pipeline({"one": AB} | now, MEMORY)) == []
    assert cause in warning
    assert (tmp_path / "set-aside-1/checkpoint").read_bytes() == old
    assert [engine.readings for engine in pipeline.engines()] == [10, 0][: 1 + len(now)]


def test_less_memory_resumes_but_keeps_a_copy(tmp_path, path):
    with StateDirectory(tmp_path) as directory:
        trained({"one": AB}, directory)
        old = path.read_bytes()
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
