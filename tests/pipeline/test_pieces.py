"""Long gaps on a grid, in pieces."""

import numpy as np

from agent.pipeline import Rows
from agent.pipeline.pieces import PIECE_READINGS, pieces_of, ticks_between
from agent.pipeline.stages import grid

DAY = 86400


def test_label_keeps_its_place_however_a_gap_is_cut(bench, monkeypatch):
    def labels():
        b = bench(labelled=True, every=10, holds={"a": 1000})
        return b.send([0, 35, 40, 200, 401], range(5), labels=[None, "p", "q", "r", None]).labels

    expected = [None] * 4 + ["q"] + [None] * 15 + ["r"] + [None] * 20
    for size in (1, 2, 4, 5, 1000):
        monkeypatch.setattr(grid, "PIECE_VALUES", size)
        assert labels() == expected


def test_wide_gap_reaches_the_model_a_bounded_piece_at_a_time(bench):
    features, sizes = [f"f{number}" for number in range(40)], []
    b = bench(features, every=1, holds=dict.fromkeys(features, 5000))

    def teach(engine, readings):
        sizes.append(readings.values.size)
        return engine.step_many(readings.values)

    b.stream.devices[None].teacher = teach
    b.send([0, DAY], np.ones((2, 40)))
    assert (sum(sizes), max(sizes) <= grid.PIECE_VALUES) == (40 * 5000, True)


def test_rows_are_cut_by_the_gaps_of_each_device(bench):
    stream = bench(by_device=True, every=1, holds={"a": DAY}).stream
    times = np.repeat([0.0, 20_000], 30)
    rows = Rows(np.ones((60, 1)), times=times, devices=[str(row % 30) for row in range(60)])
    pieces = list(pieces_of(rows, stream))
    assert Rows.join(pieces).devices == rows.devices
    assert max(np.sum(piece.times) for piece in pieces) <= PIECE_READINGS + 20_000


def test_ordinary_rows_stay_together(bench):
    b = bench(every=1, holds={"a": DAY}).send([0], [1])
    rows = Rows(np.ones((5000, 1)), times=np.arange(5000.0))
    assert len(list(pieces_of(rows, b.stream))) == 1


def test_ticks_cross_a_gap_in_strides_while_there_is_anything_to_fill(bench):
    b = bench(by_device=True, every=1, holds={"a": 50_000})
    b.send([0] * 4, [1] * 4, devices=list("wxyz"))
    assert list(ticks_between(0, 1e9, b.stream)) == [16_384, 32_768, 49_152, 1e9]
