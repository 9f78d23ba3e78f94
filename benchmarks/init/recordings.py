"""The recordings of real sites as the house's devices: a month of history, then a month of life."""

from pathlib import Path

import numpy as np

from benchmarks import datasets
from benchmarks.datasets import MONTH, WEEK, Recording
from benchmarks.init.house import GADGETS, Course, Gadget, made_up

# A Monday, 2026-01-05, at midnight in UTC: the end of the history.
HANDOVER = 1_767_571_200
ROOMS = {
    **{"Kitchen": "kitchen", "Living room": "living", "Laundry": "laundry", "office": "office"},
    **{"upstairs/Teen": "teen", "Bedroom air": "parents", "ironing": "ironing", "77": "outdoor"},
    "bathroom": "bathroom",
}
# There are more sensors than recorded rooms, so these have a room's readings of five weeks later.
LATER_ROOMS = {
    **{"Guest room": "kitchen", "Hall": "living", "attic": "ironing", "cellar": "laundry"},
    **{"garage": "office", "porch": "teen", "workshop": "parents"},
}
# A site, its column, and the watts in one of its units.
PLUGS = {
    "Utility plug": ("house", "appliances_wh", 6),
    "Lamp plug": ("house", "lights_wh", 6),
    "dishwasher": ("dishwasher", "power_w", 1),
    "fridge": ("fridge", "power_w", 1),
    "mains": ("meter", "power_kw", 1000),
}


def load(data: Path) -> dict[str, Recording]:
    sites = {"house", *(site for site, _, _ in PLUGS.values())}
    logs = {site: datasets.site(data, site) for site in sites}
    return logs | {"dishwasher": _idle_between(logs["dishwasher"])}


def courses(logs: dict[str, Recording], weeks_in: int) -> dict[Gadget, Course]:
    """What no site has recorded is made up: the CO2, the doors and the alarms."""
    all_courses = {}
    for gadget in GADGETS:
        times, values = made_up(gadget, HANDOVER - MONTH, 60)
        if gadget.name in PLUGS:
            site, column, watts = PLUGS[gadget.name]
            log = _two_months(logs[site].columns([column]), weeks_in)
            times, values = log.times, {"power": watts * log.values[:, 0]}
        elif room := (ROOMS | LATER_ROOMS).get(gadget.name):
            names = [name for name in gadget.quantities if name != "co2"]
            log = logs["house"].columns([f"{room}_{name}" for name in names])
            log = _two_months(log, weeks_in + 5 * (gadget.name in LATER_ROOMS))
            values |= dict(zip(names, log.values.T, strict=True))
        all_courses[gadget] = times, values
    return all_courses


def part(course: Course, start: float, end: float) -> Course:
    times, values = course
    chosen = (start <= times) & (times < end)
    return times[chosen], {name: own[chosen] for name, own in values.items()}


def _idle_between(log: Recording) -> Recording:
    """Only some days were recorded. Return a reading a minute, with 0 on the others."""
    times = np.arange(log.times[0], log.times[-1], 60)
    values = np.zeros((len(times), 1))
    values[np.isin(times, log.times)] = log.values[np.isin(log.times, times)]
    return Recording(log.features, values, np.zeros(len(times)), times)


def _two_months(log: Recording, weeks_in: int) -> Recording:
    """Move it by whole weeks. A short recording has its last month after the handover."""
    first, last = log.times[0], log.times[-1]
    handover = min(first + MONTH + WEEK * (weeks_in + 1), last - MONTH)
    shift = np.ceil((HANDOVER - handover) / WEEK) * WEEK
    moved = Recording(log.features, log.values, log.labels, log.times + shift)
    return moved.rows((moved.times >= HANDOVER - MONTH) & (moved.times < HANDOVER + MONTH))
