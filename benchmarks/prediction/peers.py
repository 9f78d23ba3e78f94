"""Adaptive Random Forest from River and MOA, and RCD from MOA. Slow, so their runs are cached."""

import math
import shutil
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.cache import CACHE, cached
from benchmarks.prediction.contestants import Contestant, Run, scored
from benchmarks.prediction.streams import Stream
from benchmarks.processes import children_seconds

CAPYMOA = "0.15.1"
MEMBERS = 15
ONE_CORE = ["-XX:ActiveProcessorCount=1", "-XX:+UseSerialGC"]


def obstacle() -> str | None:
    if not find_spec("river"):
        return "The peers need River. Run pip install -e '.[bench]'"
    return None if shutil.which("java") else "MOA needs Java. Install it"


def river_arf(stream: Stream) -> Run:
    return _cached(f"River {version('river')} ARF {MEMBERS}", _river_arf, stream)


def moa_arf(stream: Stream) -> Run:
    return _cached_moa(f"meta.AdaptiveRandomForest -s {MEMBERS}", stream)


def moa_rcd(stream: Stream) -> Run:
    return _cached_moa(f"meta.RCD -l trees.HoeffdingTree -c {MEMBERS}", stream)


def _cached_moa(learner: str, stream: Stream) -> Run:
    return _cached(f"MOA {CAPYMOA} {learner}", lambda stream: _moa(learner, stream), stream)


def _cached(peer: str, contestant: Contestant, stream: Stream) -> Run:
    key = f"{peer} {stream.labels_stop}", stream.values, stream.classes
    stored = cached(key, lambda: vars(contestant(stream)))
    return Run(stored["hits"], float(stored["seconds"]))


def _river_arf(stream: Stream) -> Run:
    from river.forest import ARFClassifier

    forest, predictions = ARFClassifier(n_models=MEMBERS, seed=0), []
    started = time.process_time()
    for values, label in zip(stream.values.tolist(), stream.labels(), strict=True):
        reading: dict[Any, float] = {
            n: value for n, value in enumerate(values) if not math.isnan(value)
        }
        predictions.append(int(forest.predict_one(reading) or -1))
        if label is not None:
            forest.learn_one(reading, label)
    return scored(stream, predictions, time.process_time() - started)


@contextmanager
def moa(learner: str, stream: Stream, options: str) -> Iterator[Path]:
    """Have MOA predict and learn each reading, and yield the directory of what it has written."""
    task = f"EvaluatePrequential -l ({learner}) -s (ArffFileStream -f in.arff) -i -1 {options}"
    command = ["java", *ONE_CORE, "-cp", str(_moa_jar()), "moa.DoTask", task]
    with tempfile.TemporaryDirectory() as directory:
        _write_arff(Path(directory, "in.arff"), stream)
        subprocess.run(command, cwd=directory, check=True, capture_output=True)
        yield Path(directory)


def _moa(learner: str, stream: Stream) -> Run:
    """The time is the whole process's, since RCD does its tests in further threads."""
    _moa_jar()  # or fetching it would count
    started = children_seconds()
    with moa(learner, stream, "-o out.csv") as directory:
        predictions = np.loadtxt(directory / "out.csv", delimiter=",", usecols=0)
    return scored(stream, predictions, children_seconds() - started)


def _write_arff(path: Path, stream: Stream) -> None:
    classes = ",".join(f"c{n}" for n in range(stream.classes.max() + 1))
    lines = ["@relation stream"]
    lines += [f"@attribute x{n} numeric" for n in range(stream.values.shape[1])]
    lines += [f"@attribute class {{{classes}}}", "@data"]
    for values, label in zip(stream.values.tolist(), stream.classes.tolist(), strict=True):
        cells = ("?" if math.isnan(value) else f"{value:.10f}" for value in values)
        lines.append(f"{','.join(cells)},c{label}")
    path.write_text("\n".join(lines) + "\n")


def _moa_jar() -> Path:
    """CapyMOA's wheel carries MOA. Installing it would bring in PyTorch as well."""
    jar = CACHE / f"moa-{CAPYMOA}.jar"
    if not jar.exists():
        download = ["download", "--quiet", "--no-deps", "--dest", str(CACHE), f"capymoa=={CAPYMOA}"]
        subprocess.run([sys.executable, "-m", "pip", *download], check=True)
        (wheel,) = CACHE.glob(f"capymoa-{CAPYMOA}-*.whl")
        with zipfile.ZipFile(wheel) as archive:
            jar.write_bytes(archive.read("capymoa/jar/moa.jar"))
        wheel.unlink()
    return jar
