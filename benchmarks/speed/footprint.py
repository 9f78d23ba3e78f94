"""The daemon's memory, idling and start, against a Python that has only loaded its libraries."""

import sys
import time
from collections.abc import Iterator
from functools import partial

from agent.engine.settings import Settings
from benchmarks import rig
from benchmarks.processes import cpu_seconds, peak_bytes
from benchmarks.speed.comparison import Comparison, medians
from benchmarks.speed.lab import Lab, lab, learned, running_python
from benchmarks.speed.live import IN_FLIGHT
from benchmarks.speed.workload import Workload

IMPORTS = "The imports alone"
# OpenBLAS's further threads spin as they start, which would pad the CPU time of the imports.
PROGRAM = """
import os; os.environ["OPENBLAS_NUM_THREADS"] = "1"
import numpy, paho.mqtt.client, msgpack; from pydantic import BaseModel
input("loaded\\n")
"""


def memory(work: Workload) -> Iterator[Comparison]:
    concepts = learned(work)[1]["pool_size"]
    if work.sizes.intel is None and concepts < Settings.pool:
        sys.exit(f"The Intel log has left only {concepts} concepts in the pool.")
    with lab(work) as site, rig.running_daemon(site.config) as daemon:
        site.load.exchange(site.readings(work.sizes.flood), IN_FLIGHT)
        site.checkpoint()
        ours = peak_bytes(daemon.process.pid)
    with running_python("-c", PROGRAM) as pid:
        theirs = peak_bytes(pid)
    what = f"Daemon's peak memory, {concepts} concepts and a checkpoint"
    yield Comparison(what, IMPORTS, "MB", ours / 1e6, theirs / 1e6, at_most=1.4)


def idle(work: Workload) -> Iterator[Comparison]:
    with lab(work) as site, rig.running_daemon(site.config) as daemon:
        site.load.exchange(site.readings(IN_FLIGHT), IN_FLIGHT)
        before = cpu_seconds(daemon.process.pid)
        time.sleep(work.sizes.idle_seconds)
        used = cpu_seconds(daemon.process.pid) - before
    yield Comparison("Idle daemon", "A core", "CPU s", used, work.sizes.idle_seconds, at_most=0.005)


def start(work: Workload) -> Iterator[Comparison]:
    with lab(work) as site:
        megabytes = (site.state / "checkpoint").stat().st_size / 1e6
        runs = partial(_start_daemon, site), _start_imports
        by_cpu, by_clock = zip(*medians(work.sizes.repeats, *runs), strict=True)
    what = f"Clean start, {megabytes:.1f} MB of checkpoint"
    yield Comparison(what, IMPORTS, "CPU s", *by_cpu, at_most=3)
    yield Comparison("Clean start, by the clock", IMPORTS, "s", *by_clock)


def _start_daemon(site: Lab) -> tuple[float, float]:
    began = time.perf_counter()
    with rig.running_daemon(site.config) as daemon:
        seconds = cpu_seconds(daemon.process.pid), time.perf_counter() - began
        daemon.stop()
    return seconds


def _start_imports() -> tuple[float, float]:
    began = time.perf_counter()
    with running_python("-c", PROGRAM) as pid:
        return cpu_seconds(pid), time.perf_counter() - began
