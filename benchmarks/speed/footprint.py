"""The daemon's memory, idling and start, against a Python that has only loaded its libraries."""

import os
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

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
# The journal ends within so many readings of its limit.
JOURNAL_STEP = 50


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
    yield Comparison(what, IMPORTS, "MB", ours / 1e6, theirs / 1e6, at_most=1.5)


def idle(work: Workload) -> Iterator[Comparison]:
    with lab(work) as site, rig.running_daemon(site.config) as daemon:
        site.load.exchange(site.readings(IN_FLIGHT), IN_FLIGHT)
        before = cpu_seconds(daemon.process.pid)
        time.sleep(work.sizes.idle_seconds)
        used = cpu_seconds(daemon.process.pid) - before
    yield Comparison("Idle daemon", "A core", "CPU s", used, work.sizes.idle_seconds, at_most=0.005)


def start(work: Workload) -> Iterator[Comparison]:
    with lab(work) as site:
        crashed = site.state.with_name("crashed")
        journalled = _fill_journal(site, crashed)
        readings = learned(work)[1]["readings"] + journalled
        runs = partial(_start_daemon, site, crashed, readings), _start_imports
        by_cpu, by_clock = zip(*medians(work.sizes.repeats, *runs), strict=True)
    megabytes = (crashed / "checkpoint").stat().st_size / 1e6
    what = f"Start, {megabytes:.1f} MB of checkpoint, {journalled:,} readings of journal"
    yield Comparison(what, IMPORTS, "CPU s", *by_cpu, at_most=3)
    yield Comparison("Start, by the clock", IMPORTS, "s", *by_clock)


def _fill_journal(site: Lab, crashed: Path) -> int:
    """Store what a crash just before a checkpoint would leave, and count its journal's readings.

    The limit is found by passing it. The journal that was then put away is cut back to the size
    that it last had.
    """
    with rig.running_daemon(site.config):
        site.checkpoint()
        shutil.copytree(site.state, crashed)
        sizes = [0]
        # For a moment between the two journals there is none.
        with suppress(FileNotFoundError):
            while (size := (site.state / "journal").stat().st_size) >= sizes[-1]:
                sizes.append(size)
                site.load.exchange(site.readings(JOURNAL_STEP), in_flight=1)
    shutil.copyfile(site.state / "journal.previous", crashed / "journal")
    os.truncate(crashed / "journal", sizes[-1])
    return JOURNAL_STEP * (len(sizes) - 2)


def _start_daemon(site: Lab, crashed: Path, readings: int) -> tuple[float, float]:
    shutil.rmtree(site.state)
    shutil.copytree(crashed, site.state)
    began = time.perf_counter()
    with rig.running_daemon(site.config) as daemon:
        seconds = cpu_seconds(daemon.process.pid), time.perf_counter() - began
    if f"resumes after {readings:,} readings" not in daemon.log:
        sys.exit(f"The daemon has not recovered {readings:,} readings:\n{daemon.log}")
    return seconds


def _start_imports() -> tuple[float, float]:
    began = time.perf_counter()
    with running_python("-c", PROGRAM) as pid:
        return cpu_seconds(pid), time.perf_counter() - began
