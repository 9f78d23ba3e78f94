"""One stream: which values count, and whose model they go to."""

import hashlib
import secrets
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, replace
from itertools import compress
from typing import Any, Self

import numpy as np

from agent.engine.arrays import Array
from agent.engine.engine import Engine, Source
from agent.engine.settings import MAX_MAGNITUDE, Settings
from agent.errors import InputError
from agent.ingest.rejects import Reason
from agent.pipeline.device import Device, Teacher, is_late, teach
from agent.pipeline.outcome import Events
from agent.pipeline.readings import Readings
from agent.pipeline.rules import Rules
from agent.sizes import format_size


class Stream:
    def __init__(self, name: str, settings: Settings, rules: Rules, share: int, room: int) -> None:
        """There is room for so many devices, each of whose engines gets `share` bytes."""
        self.name, self.settings, self.rules, self.room = name, settings, rules, room
        self.rejected: Counter[str] = Counter()
        self.devices: dict[str | None, Device] = {}
        self.share = share
        # Sets alarm ids apart from those of an earlier start. It is drawn here and not for each
        # new device, so that the same rows lead from the same state to the same ids.
        self._identity = secrets.token_hex(8)
        self._teacher: Teacher = teach
        if not rules.by_device:
            self._admit(None)

    def teach_with(self, teacher: Teacher) -> None:
        self._teacher = teacher
        for device in self.devices.values():
            device.teacher = teacher

    def step(self, readings: Readings, now: float | None) -> Events:
        events = Events()
        readings, rows = self._usable(readings, events.rejected)
        if self.rules.by_device:
            for name, own in self._by_device(readings, events.rejected).items():
                self.devices[name].step(readings[own], rows[own], now, events)
        elif len(rows):
            self.devices[None].step(readings, rows, now, events)
        events.rejected = +events.rejected
        self.rejected.update({str(reason): count for reason, count in events.rejected.items()})
        return events

    def tick(self, now: float) -> Events:
        events = Events()
        for device in self.devices.values():
            device.tick(now, events)
        return events

    def retire(self, name: str) -> None:
        del self.devices[name]
        # If it comes back, it must not repeat its ids. Nor may a journal's replay draw lots.
        self._identity = hashlib.blake2b(self._identity.encode(), digest_size=8).hexdigest()

    def state(self) -> dict[str, Any]:
        return {
            "settings": asdict(self.settings),
            "rules": asdict(self.rules),
            "memory": self.share,
            "room": self.room,
            "identity": self._identity,
            "rejected": dict(self.rejected),
            "models": [device.state() for device in self.devices.values()],
        }

    @classmethod
    def from_state(cls, name: str, state: dict[str, Any]) -> Self:
        settings, rules = Settings.from_state(state["settings"]), Rules.from_state(state["rules"])
        stream = cls(name, settings, rules, state["memory"], state["room"])
        stream.restore(state)
        return stream

    def restore(self, state: dict[str, Any]) -> list[str]:
        """Resume from state that fits, and say what could not be kept."""
        # Let go of the fresh model first, so that the cap also holds while loading.
        self.devices.clear()
        self.rejected = Counter(state["rejected"])
        # If room has shrunk, it goes to the devices that were heard from last.
        models = state["models"]
        if len(models) > self.room:
            models = sorted(models, key=lambda model: -model["parts"]["clock"]["time"])
        else:  # A device that was dropped and comes back must not repeat its ids.
            self._identity = state["identity"]
        for model in models[: self.room]:
            try:
                self._admit(model["device"], model["identity"]).restore(model)
            except InputError as error:
                raise InputError(f'stream "{self.name}": {error}') from None
        return [f'stream "{self.name}": {loss}' for loss in self._losses(state, models)]

    def _losses(self, state: dict[str, Any], models: list[dict[str, Any]]) -> Iterator[str]:
        if len(models) > self.room:
            yield f"it had {len(models)} devices and now has room for {self.room}"
        pools = f"pool was {state['settings']['pool']} and is now {self.settings.pool}"
        engines = (model["engine"] for model in models[: self.room])
        sizes = [len(e["detector"]["pool"]["entries"]) for e in engines if "detector" in e]
        if evicted := sum(max(0, size - self.settings.pool) for size in sizes):
            yield f"{pools}, which evicts {evicted} of {sum(sizes)} concepts, the least used"
        if self.settings.labelled and models:
            if self.share < state["memory"]:
                was, now = format_size(state["memory"]), format_size(self.share)
                yield f"its memory was {was} and is now {now}, which may not hold its trees"
            elif self.share == state["memory"] and self.settings.pool > state["settings"]["pool"]:
                yield f"{pools} in the same memory, which may not hold its trees"

    def _admit(self, name: str | None, identity: str | None = None) -> Device:
        source = Source(identity or self._identity, self.name, name)
        engine = Engine(self.settings, self.share, source)
        self.devices[name] = Device(engine, self.rules, self._teacher)
        return self.devices[name]

    def _usable(self, readings: Readings, rejected: Counter[str]) -> tuple[Readings, Array]:
        """Return the rows that are left with something to say, and their numbers."""
        rules, features, values = self.rules, self.settings.features, readings.values
        beyond = np.zeros(len(readings), np.bool_)
        if rules.ranges or rules.sentinels or readings.nominal:
            values = values.copy()
            for column, name in zip(values.T, features, strict=True):
                if name in readings.nominal:
                    column[:] = [np.nan if text is None else 0 for text in readings.nominal[name]]
                if name in rules.sentinels:
                    column[np.isin(column, rules.sentinels[name])] = np.nan
                if name in rules.ranges:
                    least, most = rules.ranges[name]
                    outside = (column < least) | (column > most)
                    column[outside] = np.nan
                    beyond |= outside
            readings = replace(readings, values=values)
        empty = np.isnan(values).all(axis=1)
        if empty.any() and readings.labels is not None:
            if rules.label_hold or rules.every:
                empty &= np.array([label is None for label in readings.labels])
            empty &= ~is_late(readings)
        huge = (np.abs(values) > MAX_MAGNITUDE).any(axis=1)
        rejected[Reason.NO_FEATURES] += int((empty & ~beyond).sum())
        rejected[Reason.OUT_OF_RANGE] += int((huge | (empty & beyond)).sum())
        usable = ~(empty | huge)
        if rules.every:
            untimed = usable & ~is_late(readings)
            untimed &= True if readings.times is None else np.isnan(readings.times)
            rejected[Reason.BAD_TIME] += int(untimed.sum())
            usable &= ~untimed
        rows = np.flatnonzero(usable)
        return readings if len(rows) == len(readings) else readings[rows], rows

    def _by_device(self, readings: Readings, rejected: Counter[str]) -> dict[str, Array]:
        """Return each device's rows. Devices get their room in the order in which they appear."""
        names = [None] * len(readings) if readings.devices is None else readings.devices
        late = is_late(readings)
        for name in dict.fromkeys(compress(names, (~late).tolist())):
            if name is not None and name not in self.devices and len(self.devices) < self.room:
                self._admit(name)
        numbers = {name: number for number, name in enumerate(dict.fromkeys(names))}
        owners = np.fromiter(map(numbers.__getitem__, names), np.intp, len(names))
        ends = np.cumsum(np.bincount(owners))
        groups = np.split(np.argsort(owners, kind="stable"), ends)
        by_device = {}
        for name, rows in zip(numbers, groups, strict=False):
            if name is None:
                rejected[Reason.NO_DEVICE] += len(rows)
            elif name in self.devices:
                by_device[name] = rows
            else:
                rejected[Reason.UNMATCHED_LABEL] += int(late[rows].sum())
                rejected[Reason.TOO_MANY_DEVICES] += int((~late[rows]).sum())
        return by_device
