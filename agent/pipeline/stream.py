"""One stream: its devices, and whose model a row goes to."""

import hashlib
import secrets
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import asdict
from functools import cached_property
from typing import Any, Self

import numpy as np

from agent.config.rules import Rules
from agent.engine.arrays import Array
from agent.engine.engine import Engine, Source
from agent.engine.settings import Settings
from agent.errors import InputError
from agent.ingest.rejects import Reason
from agent.ingest.values import EVERY_DEVICE
from agent.pipeline.device import Arrival, Device, Teacher, teach
from agent.pipeline.outcome import Events
from agent.pipeline.rows import Rows, Texts
from agent.pipeline.screen import Screen
from agent.units import format_size


class Stream:
    def __init__(self, name: str, settings: Settings, rules: Rules, share: int, room: int) -> None:
        """There is room for so many devices, each of whose engines gets `share` bytes."""
        self.name, self.settings, self.rules, self.room = name, settings, rules, room
        self.rejected: Counter[str] = Counter()
        self.share = share
        # Sets alarm ids apart from those of an earlier start. It is drawn here and not for each
        # new device, so that the same rows lead from the same state to the same ids.
        self._identity = secrets.token_hex(8)
        self._teacher: Teacher = teach
        self._screen = Screen(settings.features, rules)

    @cached_property
    def devices(self) -> dict[str | None, Device]:
        """Made on first use, so that no fresh model is built only for `restore` to replace it."""
        return {} if self.rules.by_device else {None: self._new_device(None)}

    def teach_with(self, teacher: Teacher) -> None:
        self._teacher = teacher
        for device in self.devices.values():
            device.teacher = teacher

    def step(self, readings: Rows, now: Arrival) -> Events:
        events = Events()
        usable, rows = self._screen.usable(readings, events.rejected)
        if len(rows) and self.rules.by_device:
            self._distribute(usable, rows, readings.devices or [None] * len(readings), now, events)
        elif len(rows):
            self.devices[None].step(usable, rows, now, events)
        for reason, count in events.rejected.items():
            self.rejected[str(reason)] += count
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
    def as_configured(cls, name: str, state: dict[str, Any]) -> Self:
        """Return a fresh stream with the configuration that the stored one had."""
        settings, rules = Settings(**state["settings"]), Rules.from_state(state["rules"])
        return cls(name, settings, rules, state["memory"], state["room"])

    def restore(self, state: dict[str, Any]) -> list[str]:
        """Resume from state that fits, and say what could not be kept.

        Each model is taken out of the state as it is built, so that the two are not held at once.
        """
        self.devices = {}
        self.rejected = Counter(state["rejected"])
        # If room has shrunk, it goes to the devices that were heard from last.
        models = state.pop("models")
        if len(models) > self.room:
            models.sort(key=lambda model: -model["parts"]["clock"]["time"])
        else:  # A device that was dropped and comes back must not repeat its ids.
            self._identity = state["identity"]
        losses = [f'stream "{self.name}": {loss}' for loss in self._losses(state, models)]
        del models[self.room :]
        while models:
            model = models.pop(0)
            try:
                device = self._new_device(model["device"], model["identity"])
                device.restore(model)
            except InputError as error:
                raise InputError(f'stream "{self.name}": {error}') from None
            self.devices[model["device"]] = device
        return losses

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

    def _new_device(self, name: str | None, identity: str | None = None) -> Device:
        source = Source(identity or self._identity, self.name, name)
        return Device(Engine(self.settings, self.share, source), self.rules, self._teacher)

    def _distribute(
        self, readings: Rows, rows: Array, names: Texts, now: Arrival, events: Events
    ) -> None:
        """Step each device through its rows. `names` includes the rows that were dropped."""
        if len(rows) < len(names):
            names = [names[row] for row in rows.tolist()]
        if EVERY_DEVICE in names:
            picks, names = self._share_out(names, readings.late_rows())
            readings, rows = readings[picks], rows[picks]
        devices, late, present = self.devices, readings.late_rows(), dict.fromkeys(names)
        # Devices get their room in the order in which they appear, but not for a late label.
        for name in (n for row, n in enumerate(names) if row not in late) if late else present:
            if name not in devices and name is not None and len(devices) < self.room:
                devices[name] = self._new_device(name)
        parts = _grouped(readings, rows, names, present) if len(present) > 1 else [(readings, rows)]
        for name, (part, own) in zip(present, parts, strict=True):
            if name in devices:
                devices[name].step(part, own, now, events)
            elif name is None:
                events.rejected[Reason.NO_DEVICE] += len(own)
            else:
                labels = len(part.late_rows())
                events.rejected += Counter(
                    {Reason.UNMATCHED_LABEL: labels, Reason.TOO_MANY_DEVICES: len(own) - labels}
                )

    def _share_out(self, names: Texts, late: set[int]) -> tuple[Array, Texts]:
        """Repeat each shared row for the devices known by then. Return the rows and their names."""
        known, picks, owners = dict.fromkeys(self.devices), [], []
        for row, name in enumerate(names):
            if name and row not in late and len(known) < self.room:
                known[name] = None
            takers = (list(known) or [None]) if name == EVERY_DEVICE else [name]
            picks += [row] * len(takers)
            owners += takers
        return np.array(picks), owners


def _grouped(
    readings: Rows, rows: Array, names: Texts, present: Collection[str | None]
) -> Iterator[tuple[Rows, Array]]:
    """Yield the readings and the rows of each name that is present."""
    numbers = {name: number for number, name in enumerate(present)}
    # Small integers sort in linear time.
    owners = np.fromiter(
        map(numbers.__getitem__, names), np.min_scalar_type(len(numbers)), len(names)
    )
    order = owners.argsort(kind="stable")
    readings, rows, end = readings[order], rows[order], 0
    for count in np.bincount(owners).tolist():
        own = slice(end, end := end + count)
        yield readings[own], rows[own]
