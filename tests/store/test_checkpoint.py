"""The checkpoint as a file: what it holds, and that damage shows."""

import tracemalloc

import numpy as np
import pytest

from agent.errors import InputError
from agent.store import checkpoint


@pytest.fixture
def path(tmp_path):
    return tmp_path / "checkpoint"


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
