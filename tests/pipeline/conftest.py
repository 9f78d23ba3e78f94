import numpy as np
import pytest

from agent.engine.settings import Settings
from agent.pipeline import Pipeline, Rows, Rules


class Bench:
    """One stream, with all that reached its engines and all that came out."""

    def __init__(self, features="a", labelled=False, nominal=(), **rules):
        settings = Settings(tuple(features), nominal=nominal, window=100, labelled=labelled)
        self.pipeline = Pipeline({"s": settings}, 2**24, {"s": Rules(**rules)})
        self.stream = self.pipeline.streams["s"]
        self.stream.prepare_devices(self.watch)
        self.times, self.values, self.labels, self.alarms, self.predictions = [], [], [], [], []

    def watch(self, device):
        device.teacher = self._teach

    def _teach(self, engine, readings):
        self.times += readings.times.tolist()
        self.values += [[None if v != v else v for v in row] for row in readings.values.tolist()]
        self.labels += readings.labels or []
        return engine.step_many(readings.values, readings.labels, readings.times)

    def send(self, times, values, now=None, **columns):
        values = np.array(values, float).reshape(len(times), -1)
        for key in columns.keys() & {"label_seqs", "label_times", "arrivals"}:
            columns[key] = np.array(columns[key], float)
        return self.step(Rows(values, times=np.array(times, float), **columns), now)

    def step(self, readings, now=None):
        return self._keep(self.pipeline.step("s", readings, now))

    def tick(self, now):
        return self._keep(self.pipeline.tick("s", now))

    def _keep(self, events):
        self.alarms += events.alarms
        self.predictions += events.predictions()
        return self

    @property
    def faults(self):
        return [(a.event_type, a.feature) for a in self.alarms if hasattr(a, "feature")]


@pytest.fixture
def bench():
    return Bench
