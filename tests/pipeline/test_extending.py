"""A part and a stage from outside, which take no change to any loop or to the format."""

from dataclasses import dataclass, replace

import numpy as np
import pytest

from agent.engine import engine
from agent.engine.parts import Part, Verdict
from agent.engine.settings import Settings
from agent.pipeline import Pipeline, Rows, stages
from agent.pipeline.stages.stage import Stage
from agent.store.directory import StateDirectory
from agent.store.recorder import Recorder

HOUR, DAY = 3600, 86400


@dataclass(frozen=True)
class Midnight:
    seq: int
    number: int
    verdicts: int


class Midnights(Part):
    """Reports the first reading of each day, with the verdicts that it has heard of."""

    name = "midnights"

    def __init__(self, shared):
        super().__init__(shared)
        self.known = {"day": 0, "midnights": 0, "verdicts": 0}

    def step(self, batch, start, stop):
        known = self.known
        for row in range(start, stop):
            if (day := batch.time(row) // DAY) > known["day"]:
                known |= {"day": day, "midnights": known["midnights"] + 1}
                seq = batch.first_seq + row
                return row + 1, [Midnight(seq, known["midnights"], known["verdicts"])]
        return stop, []

    def hear(self, event):
        self.known["verdicts"] += isinstance(event, Verdict)

    def state(self):
        return self.known

    def restore(self, stored):
        self.known = stored.state


class Peak(Stage):
    """Adds a feature: the highest value of the first so far."""

    name = "peak"
    highest = -np.inf

    @staticmethod
    def reshape(settings, rules):
        return replace(settings, features=(*settings.features, "peak"))

    def step(self, rows, events):
        peaks = np.fmax.accumulate([self.highest, *rows.values[:, 0]])[1:]
        self.highest = peaks[-1]
        yield replace(rows, values=np.column_stack([rows.values, peaks]))

    def state(self):
        return {"highest": self.highest}

    def restore(self, state, remap):
        self.highest = state["highest"]


def add_toys(monkeypatch):
    monkeypatch.setattr(engine, "PARTS", [*engine.PARTS, Midnights])
    monkeypatch.setattr(stages, "STAGES", [*stages.STAGES, Peak])


def fresh():
    return Pipeline({"s": Settings(("a",), watch=("a",), window=48, labelled=False)}, 2**22)


def hours(start, stop):
    """Ten days at about 50, and then about 0."""
    numbers = np.arange(start, stop)
    values = 50 * (numbers < 240) + np.random.default_rng(0).uniform(size=stop)[start:]
    return Rows(values[:, None], times=1.0 * HOUR * numbers)


def run(path, start, stop, checkpoint):
    """Start from a state directory, and leave it as a stop does, or as a crash."""
    recorder = Recorder(fresh())
    with StateDirectory(path) as store:
        assert store.load(recorder.pipeline) == []
        store.compact(recorder.pipeline)
        events = recorder.step("s", hours(start, stop), 1.0 * HOUR * stop)
        store.append(recorder.take())
        if checkpoint:
            store.compact(recorder.pipeline)
    return events.of(Midnight), recorder.pipeline


@pytest.mark.parametrize("checkpoint", [True, False], ids=["stop", "crash"])
def test_toy_part_and_stage_are_driven_and_stored(tmp_path, monkeypatch, checkpoint):
    add_toys(monkeypatch)
    before, _ = run(tmp_path, 0, 350, checkpoint)
    after, pipeline = run(tmp_path, 350, 480, checkpoint)
    midnights = before + after
    assert [(m.seq, m.number) for m in midnights] == [(24 * n + 1, n) for n in range(1, 20)]
    assert (midnights[8].verdicts, midnights[-1].verdicts) == (0, 1)
    assert pipeline.engine("s").settings.features == ("a", "peak")
    assert pipeline.devices()[0].stage(Peak).highest == hours(0, 240).values.max()


def test_state_from_before_they_were_added_opens(tmp_path, monkeypatch):
    run(tmp_path, 0, 350, checkpoint=True)
    add_toys(monkeypatch)
    midnights, pipeline = run(tmp_path, 350, 380, checkpoint=True)
    assert [midnight.seq for midnight in midnights] == [351, 361]
    assert [concept.id for concept in pipeline.engine("s").concepts()] == [0, 1]
