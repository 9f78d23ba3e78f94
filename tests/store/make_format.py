"""Write the state directory that stands for a format: python -m tests.store.make_format DIR

Once a format is released, its directory is never made again: that would hide a break.
"""

import json
import sys

import numpy as np

from agent.engine.settings import Settings
from agent.pipeline import Pipeline, Rows
from agent.store.directory import StateDirectory
from agent.store.entries import Recorder
from benchmarks.endurance.kills import reading


def rows(start, end):
    messages = [json.loads(reading(number)) for number in range(start, end)]
    return Rows(
        np.array([[message["a"], message["b"]] for message in messages]),
        [json.dumps(message["grade"]) for message in messages],
        np.array([message["t"] for message in messages]),
    )


if __name__ == "__main__":
    pipeline = Pipeline({"plant": Settings(("a", "b"), window=50, pool=2)}, 2**20)
    recorder = Recorder(pipeline)
    with StateDirectory(sys.argv[1]) as store:
        pipeline.step("plant", rows(0, 500))
        store.save(pipeline)
        recorder.step("plant", rows(500, 550), 1.7e9 + 550)
        store.append(recorder.take())
    for previous in store.path.glob("*.previous"):
        previous.unlink()
