"""A daemon that has learned the Intel log, and further readings for it."""

import json
import math
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cache
from itertools import count, islice
from pathlib import Path

from benchmarks import datasets, rig
from benchmarks.datasets import INTEL_FEATURES
from benchmarks.speed import contestants
from benchmarks.speed.load import Load
from benchmarks.speed.workload import Workload
from tests.conftest import Broker

NAME = "lab"
STREAM = f'features = {json.dumps(INTEL_FEATURES)}\nlabel = "moteid"\ntime = "time"\n'
# The first days of the log, in which nearly every mote still works.
SECOND_ROUND_BEFORE = "2004-03-01"


@dataclass(frozen=True)
class Lab:
    broker: Broker
    config: Path
    load: Load
    unsent: Iterator[str]

    @property
    def state(self) -> Path:
        return self.config.with_name("state")

    def readings(self, number: int) -> list[str]:
        return list(islice(self.unsent, number))

    def checkpoint(self) -> None:
        client = self.broker.client(f"ecd/{NAME}/reply")
        client.publish(f"ecd/{NAME}/command/checkpoint", "")
        (reply,) = client.payloads(f"ecd/{NAME}/reply", 1)
        if not reply["ok"]:
            sys.exit(reply["summary"])


@contextmanager
def lab(work: Workload, qos: int = 0) -> Iterator[Lab]:
    """Yield all that the daemon needs, with a state directory of its own."""
    directory = Path(tempfile.mkdtemp(dir=work.directory))
    shutil.copytree(learned(work)[0], directory / "state")
    with (
        rig.running_broker(directory) as broker,
        closing(Load(broker, qos, "plant", f"ecd/{NAME}/prediction/plant")) as load,
    ):
        config = rig.write_config(directory, NAME, f"{STREAM}prediction_qos = {qos}", broker.port)
        yield Lab(broker, config, load, _second_round(work))


@cache
def learned(work: Workload) -> tuple[Path, dict]:
    """Return the state directory that a replay of the log leaves, and the replay's summary."""
    config, state = rig.write_config(work.directory, NAME, STREAM), work.directory / "state"
    flags = "--format", "intel", "--config", config, "--state-dir", state
    return state, contestants.replay(work.intel_log, len(work.intel), *flags).summary


@contextmanager
def running_python(*arguments: object) -> Iterator[int]:
    """Yield the id of a Python process once it has printed a line, and kill it afterwards."""
    command = [sys.executable, *map(str, arguments)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            if not process.stdout.readline():
                sys.exit(f"{' '.join(command)} has failed.")
            yield process.pid
        finally:
            process.kill()


def _second_round(work: Workload) -> Iterator[str]:
    """Yield the first days of the log again and again, with times that carry on from its end."""
    log = datasets.intel(work.intel_data, SECOND_ROUND_BEFORE)
    end = datasets.unix_times([learned(work)[1]["last_time"].removesuffix("Z")])[0]
    elapsed = log.times - log.times[0] + 1
    for turn in count():
        times = end + turn * elapsed[-1] + elapsed
        for moment, mote, values in zip(times, log.labels, log.values, strict=True):
            cells = zip(INTEL_FEATURES, values.tolist(), strict=True)
            if reading := {name: value for name, value in cells if not math.isnan(value)}:
                yield json.dumps({"time": round(moment, 6), "moteid": int(mote), **reading})
