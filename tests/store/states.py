"""A small pipeline with its state directory, and ways to restart it and to crash it."""

import shutil
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np

from agent.engine.settings import Settings
from agent.pipeline import Pipeline, Rows
from agent.store.directory import StateDirectory
from agent.store.recorder import Recorder
from agent.store.recovery import recover

MEMORY = 2**22
PLAIN = Settings(("a",), window=50, pool=4, labelled=False)


def plain(memory=MEMORY, **changes):
    return Pipeline({"s": replace(PLAIN, **changes)}, memory)


def learn(store, pipeline, *levels, count=10):
    """Journal one record for each level, and return the alarms."""
    recorder, alarms = Recorder(pipeline), []
    for level in levels:
        values = np.random.default_rng(pipeline.engine("s").readings).normal(level, 1, (count, 1))
        alarms += recorder.step("s", Rows(values), 0.0).alarms
        store.append(recorder.take())
    return alarms


def restart(path, pipeline):
    """Load and compact as a start does, and return the warnings."""
    with StateDirectory(path) as store:
        warnings = store.load(pipeline)
        store.compact(pipeline)
    return warnings


def readings_in(path):
    return recover(path).pipeline.engine("s").readings


def files(path):
    return {file.name: file.read_bytes() for file in path.iterdir() if file.is_file()}


@contextmanager
def copies_after_each_rename(state, directory):
    """Yield a list that gains what a crash would leave of `state` at each such moment."""
    copies, rename = [], Path.replace

    def rename_and_copy(source, target):
        rename(source, target)
        copies.append(shutil.copytree(state, directory / str(len(copies))))

    with patch.object(Path, "replace", rename_and_copy):
        yield copies
