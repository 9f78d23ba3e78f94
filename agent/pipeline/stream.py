"""One stream: its devices, and whose model a row goes to."""

import hashlib
import secrets
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import asdict
from functools import cached_property
from typing import Self

import numpy as np

from agent.config.rules import Rules
from agent.engine.arrays import Array, State
from agent.engine.engine import Engine, Source, least_bytes
from agent.engine.parts import Dropped
from agent.engine.settings import Settings
from agent.errors import InputError
from agent.ingest.rejects import Reason
from agent.ingest.values import EVERY_DEVICE
from agent.pipeline.device import Device, last_heard
from agent.pipeline.outcome import Events
from agent.pipeline.rows import Arrival, Rows, Texts
from agent.pipeline.stages import Chain
from agent.pipeline.stages.ranges import Ranges


class Stream:
    def __init__(self, name: str, settings: Settings, rules: Rules, share: int, room: int) -> None:
        """There is room for so many devices, each of whose engines gets `share` bytes."""
        self.name, self.settings, self.rules = name, settings, rules
        self.share, self.room = share, room
        self.chain, self._ranges = Chain(settings, rules), Ranges(settings, rules)
        self.rejected: Counter[str] = Counter()
        # Sets alarm ids apart from those of an earlier start. It is drawn here and not for each
        # new device, so that the same rows lead from the same state to the same ids.
        self._identity = secrets.token_hex(8)
        self._prepare: Callable[[Device], object] | None = None

    @cached_property
    def devices(self) -> dict[str | None, Device]:
        """Made on first use, so that no fresh model is built only for `restore` to replace it."""
        return {} if self.rules.by_device else {None: self._new_device(None)}

    def prepare_devices(self, prepare: Callable[[Device], object] | None) -> None:
        """Call this with each device that there is, and with each to come."""
        if prepare:
            for device in self.devices.values():
                prepare(device)
        self._prepare = prepare

    def step(self, rows: Rows, now: Arrival) -> Events:
        events = Events()
        (usable,) = self._ranges.step(rows, events)
        usable.arrival = now
        if len(usable) and self.rules.by_device:
            self._distribute(usable, rows.devices or [None] * len(rows), events)
        elif len(usable):
            self.devices[None].step(usable, events)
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

    def state(self) -> State:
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
    def as_configured(cls, name: str, state: State, is_foreign: bool) -> Self:
        """Return a fresh stream with the configuration that the stored one had.

        This revision's models may be larger than those of a foreign one, and must lose nothing.
        """
        settings, rules = Settings(**state["settings"]), Rules.from_state(state["rules"])
        least = least_bytes(Chain(settings, rules).model)
        share = state["memory"] + least if is_foreign else max(state["memory"], least)
        return cls(name, settings, rules, share, state["room"])

    def restore(self, state: State) -> Dropped:
        """Take over as many devices as there is room for, and count what their models drop.

        Each model is taken out of the state as it is built, so that the two are not held at once.
        """
        self.devices, self.rejected, dropped = {}, Counter(state["rejected"]), Dropped()
        models = state.pop("models")
        if len(models) > self.room:
            models.sort(key=last_heard, reverse=True)
            del models[self.room :]
        else:  # A device that was dropped and comes back must not repeat its ids.
            self._identity = state["identity"]
        while models:
            model = models.pop(0)
            try:
                device = self._new_device(model["device"], model["identity"])
                dropped += device.restore(model)
            except InputError as error:
                raise InputError(f'stream "{self.name}": {error}') from None
            self.devices[model["device"]] = device
        return dropped

    def _new_device(self, name: str | None, identity: str | None = None) -> Device:
        source = Source(identity or self._identity, self.name, name)
        device = Device(Engine(self.chain.model, self.share, source), self.chain)
        if self._prepare:
            self._prepare(device)
        return device

    def _distribute(self, rows: Rows, names: Texts, events: Events) -> None:
        """Step each device through its rows. `names` includes the rows that were dropped."""
        if len(rows) < len(names):
            names = [names[row] for row in rows.numbers.tolist()]
        if EVERY_DEVICE in names:
            picks, names = self._share_out(names, rows.late_rows())
            rows = rows[picks]
        devices, late, present = self.devices, rows.late_rows(), dict.fromkeys(names)
        # Devices get their room in the order in which they appear, but not for a late label.
        for name in (n for row, n in enumerate(names) if row not in late) if late else present:
            if name not in devices and name is not None and len(devices) < self.room:
                devices[name] = self._new_device(name)
        groups = _grouped(rows, names, present) if len(present) > 1 else [rows]
        for name, own in zip(present, groups, strict=True):
            if name in devices:
                devices[name].step(own, events)
            elif name is None:
                events.rejected[Reason.NO_DEVICE] += len(own)
            else:
                labels = len(own.late_rows())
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


def _grouped(rows: Rows, names: Texts, present: Collection[str | None]) -> Iterator[Rows]:
    """Yield the rows of each name that is present."""
    numbers = {name: number for number, name in enumerate(present)}
    # Small integers sort in linear time.
    owners = np.fromiter(
        map(numbers.__getitem__, names), np.min_scalar_type(len(numbers)), len(names)
    )
    rows, end = rows[owners.argsort(kind="stable")], 0
    for count in np.bincount(owners).tolist():
        yield rows[end : (end := end + count)]
