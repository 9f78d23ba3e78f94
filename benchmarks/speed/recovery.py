"""The start after a crash at the worst moment, just before a checkpoint, against a clean start."""

import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np

from agent.config.agent import load_config
from agent.pipeline import Pipeline, Rows
from agent.store.directory import StateDirectory
from agent.store.recorder import Recorder
from benchmarks import rig
from benchmarks.processes import cpu_seconds
from benchmarks.speed.comparison import Comparison, medians
from benchmarks.speed.workload import Workload


@dataclass(frozen=True)
class Site:
    """A tick comes each second, and a row from one of the devices after so many."""

    keys: str
    devices: int = 1
    features: int = 4
    seconds_a_row: int = 1
    rows_a_label: int = 0


SITES = {
    "54 devices": Site("", devices=54),
    "1,000 devices": Site("window = 32", devices=1000),
    "16 devices on a grid of 1 s": Site('every = "1s"\nwindow = 120', devices=16, seconds_a_row=5),
    "64 features, all labelled": Site('label = "y"', features=64, rows_a_label=1),
    "a label in 50": Site('label = "y"', rows_a_label=50),
}


def recovery(work: Workload) -> Iterator[Comparison]:
    for name, site in SITES.items():
        directory = Path(tempfile.mkdtemp(dir=work.directory))
        with rig.running_broker(directory) as broker:
            features = [f"x{number}" for number in range(site.features)]
            stream = f'features = {features}\ndevice = "id"\nmax_devices = {site.devices}\n'
            memory = max(16, site.devices // 8) * 2**20
            config = rig.write_config(
                directory, "a", stream + site.keys, broker.port, memory=memory
            )
            readings = _run_until_a_checkpoint_is_due(config, site)
            starts = (partial(_start, config, kind, readings) for kind in ("crashed", "clean"))
            seconds = medians(work.sizes.repeats, *starts)
        yield Comparison(f"Recovery, {name}", "A clean start", "CPU s", *seconds, at_most=10)


def _run_until_a_checkpoint_is_due(path: Path, site: Site) -> int:
    """Store the same state as "crashed" and as "clean", and return its count of readings."""
    config, chance = load_config(path), np.random.default_rng(0)
    pipeline = Pipeline.for_config(config)
    recorder, start = Recorder(pipeline), time.time() - 30 * 86400
    with StateDirectory(path.with_name("crashed")) as store:
        store.save(pipeline)
        is_second_journal = False
        for second in count():
            row, is_between = divmod(second, site.seconds_a_row)
            if pipeline.streams["plant"].rules.every:  # Elsewhere it would bring nothing about.
                recorder.tick("plant", start + second - 1)
            if not is_between:
                values = chance.normal(size=(1, site.features))
                is_labelled = site.rows_a_label and row % site.rows_a_label == 0
                labels = [str(values.argmax() % 8) if is_labelled else None]
                rows = Rows(values, labels, np.full(1, np.nan), [str(row % site.devices)])
                recorder.step("plant", rows, start + second)
            store.append(recorder.take())
            if store.needs_checkpoint or recorder.work.is_enough(pipeline.model_count):
                if is_second_journal:  # which follows a checkpoint of some size
                    break
                store.compact(pipeline)
                recorder.work.total, is_second_journal = 0, True
    with StateDirectory(path.with_name("clean")) as store:
        store.save(pipeline)
    return sum(engine.readings for engine in pipeline.engines())


def _start(config: Path, kind: str, readings: int) -> float:
    shutil.rmtree(state := config.with_name("state"), ignore_errors=True)
    shutil.copytree(config.with_name(kind), state)
    with rig.running_daemon(config) as daemon:
        seconds = cpu_seconds(daemon.process.pid)
    if f"resumes after {readings:,} readings" not in daemon.log:
        sys.exit(f"The daemon has not recovered {readings:,} readings:\n{daemon.log}")
    return seconds
