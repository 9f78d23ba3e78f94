"""One stream: its devices, and whose model a row goes to."""

import math
import secrets
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import asdict, replace
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np

from agent.config.rules import Rules
from agent.engine.arrays import Array, State
from agent.engine.engine import Engine, Source, least_bytes
from agent.engine.incidents.allowance import allowance_for
from agent.engine.incidents.case import abandoned
from agent.engine.incidents.part import Snapshot, left_open
from agent.engine.parts import Dropped
from agent.engine.settings import Settings
from agent.errors import InputError
from agent.events import Incident, event_id
from agent.events import Reason as Ending
from agent.ingest.rejects import Reason
from agent.ingest.values import EVERY_DEVICE
from agent.payloads import Mark
from agent.pipeline.device import Device, last_heard
from agent.pipeline.judge import Judge
from agent.pipeline.memory import Plan
from agent.pipeline.outages import Known, Outages
from agent.pipeline.outcome import NO_ROW, Events
from agent.pipeline.retirement import Retirement
from agent.pipeline.rows import Rows, Texts
from agent.pipeline.stages import Chain
from agent.pipeline.stages.ranges import Ranges


class Stream:
    def __init__(self, name: str, settings: Settings, rules: Rules, plan: Plan) -> None:
        self.name, self.settings, self.rules = name, settings, rules
        self.share, self.room, self.allowance = plan.share, plan.room, plan.allowance
        self.chain, self._ranges = Chain(settings, rules), Ranges(settings, rules)
        self.rejected: Counter[str] = Counter()
        # Sets alarm ids apart from those of an earlier start. It is drawn here and not for each
        # new device, so that the same rows lead from the same state to the same ids.
        self._identity = secrets.token_hex(8)
        self._prepare: Callable[[Device], object] | None = None
        self.judge = Judge(settings.incident_every) if rules.by_device else None
        self.outages = Outages(name, settings, plan.room)
        after = rules.retire_after if rules.by_device else None
        self._retirement = Retirement(after, plan.room) if after else None
        # How many devices have made way for others.
        self.retired = 0
        # It dates what a command does to silent devices, whose own clocks stand still.
        self.last_tick = -math.inf
        # What commands have brought about. The next step or tick gives it out.
        self.unsaid: list[Incident] = []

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

    def step(self, rows: Rows) -> Events:
        events = Events()
        (usable,) = self._ranges.step(rows, events)
        if self.rules.needs and rows.devices:
            usable = self._without_strangers(usable, rows.devices)
        if len(usable) and self.rules.by_device:
            self._make_room(usable, rows.devices or [None] * len(rows), events)
        elif len(usable):
            self.devices[None].step(usable, events)
        for reason, count in events.rejected.items():
            self.rejected[str(reason)] += count
        return self._conclude(events, _last_row)

    def tick(self, now: float) -> Events:
        events = Events()
        for device in self.devices.values():
            device.tick(now, events)
        if now > -math.inf:
            self.last_tick = now
        return self._conclude(events, _as_of(now))

    def resume(self, now: float, since: float) -> None:
        for device in self.devices.values():
            device.clock.resume(now, since)
        if self._retirement:
            self._retirement.resume(now, since)
        self.last_tick = -math.inf
        self.outages.resume(self.devices, _as_of(now))

    def finish(self) -> Events:
        """For want of ticks, take all devices to have come as far as the furthest."""
        end = max((device.clock.time for device in self.devices.values()), default=-math.inf)
        return self._conclude(Events(), lambda device: end)

    def reconcile(self, reason: Ending) -> None:
        """Bring the incidents in line with the faults that the devices have."""
        for device in self.devices.values():
            device.tell_what_is_stuck()
        self.unsaid += self.outages.reconcile(self.devices, reason, _as_of(self.last_tick))

    def open_incidents(self, device: str | None) -> list[Incident]:
        case = self.devices[device].engine.incidents.casebook.current
        return ([case.event] if case else []) + self.outages.open_for(self.devices[device])

    def snapshot(self, device: str | None, so_far: bool = False) -> Snapshot:
        """Return a model's recent past, with the incidents of its sensors."""
        snapshot = self.devices[device].engine.incidents.snapshot(so_far)
        own = (
            c for c in self.outages.cases if any(m["device"] == device for m in c.members.values())
        )
        cases = sorted([*snapshot.incidents, *own], key=lambda case: case.event.since or "")
        return replace(snapshot, incidents=cases)

    def devices_in(self, incident_id: str) -> list[str | None]:
        """Return whose incident that is, if anyone's in this stream."""
        if outage := self.outages.find(incident_id):
            return [m["device"] for m in outage.members.values() if m["device"] in self.devices]
        return [n for n, d in self.devices.items() if d.engine.incidents.casebook.find(incident_id)]

    def mark(self, incident_id: str, mark: Mark) -> Incident | None:
        """Return the incident as it was, or None if this stream has none with that id."""
        if outage := self.outages.find(incident_id):
            event = outage.event
            self.unsaid += self.outages.mark(outage, mark, self.devices, _as_of(self.last_tick))
            return event
        for engine in (device.engine for device in self.devices.values()):
            if case := engine.incidents.casebook.find(incident_id):
                event = case.event
                self.unsaid += engine.incidents.casebook.mark(case, mark, engine.readings)
                return event
        return None

    def retire(self, name: str) -> None:
        engine = self.devices.pop(name).engine
        if self._retirement:
            self._retirement.heard.pop(name, None)
        self.unsaid += engine.incidents.casebook.retire(engine.readings)
        self.reconcile("retired")
        # If it comes back, it must not repeat its ids. Nor may a journal's replay draw lots.
        self._identity = event_id(self._identity)

    def state(self, lazily: bool = False) -> State:
        return {
            "settings": asdict(self.settings),
            "rules": asdict(self.rules),
            "memory": self.share,
            "room": self.room,
            "allowance": self.allowance,
            "judge": self.judge and self.judge.state(),
            "outages": self.outages.state(),
            "unsaid": list(map(asdict, self.unsaid)),
            "identity": self._identity,
            "rejected": dict(self.rejected),
            "retired": self.retired,
            "heard": dict(self._retirement.heard) if self._retirement else {},
            "models": [each.state if lazily else each.state() for each in self.devices.values()],
        }

    @classmethod
    def as_configured(cls, name: str, state: State, is_foreign: bool) -> Self:
        """Return a fresh stream with the configuration that the stored one had.

        This revision's models may be larger than those of a foreign one, and must lose nothing.
        """
        settings, rules = Settings(**state["settings"]), Rules.from_state(state["rules"])
        model, allowance = Chain(settings, rules).model, state.get("allowance", 0)
        if is_foreign and allowance:
            allowance += allowance_for(model)
        least = least_bytes(model)
        share = state["memory"] + least if is_foreign else max(state["memory"], least)
        return cls(name, settings, rules, Plan(share, state["room"], allowance))

    def restore(self, state: State) -> Dropped:
        """Take over as many devices as there is room for, and count what their models drop.

        Each model is taken out of the state as it is built, so that the two are not held at once.
        """
        self.devices, self.rejected, dropped = {}, Counter(state["rejected"]), Dropped()
        models = state.pop("models")
        self.unsaid = list(map(Incident.from_dict, state.get("unsaid", ())))
        if len(models) > self.room:
            models.sort(key=last_heard, reverse=True)
            self.unsaid += retirements(models[self.room :])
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
        self.retired, heard = state.get("retired", 0), state.get("heard", {})
        if self._retirement:
            arrivals = {str(name): device.clock.arrival for name, device in self.devices.items()}
            kept = {name: time for name, time in heard.items() if name in arrivals}
            self._retirement.restore(kept | {n: t for n, t in arrivals.items() if n not in kept})
        if self.judge and state.get("judge"):
            self.judge.restore(state["judge"])
        elif self.judge and self.devices:
            self.judge.rule(-math.inf, len(self.devices))
        if "outages" in state:
            self.outages.restore(state["outages"])
        self.reconcile("retired")
        return dropped

    def give_up(self, state: State) -> None:
        """Take over nothing, but leave no incident open for ever."""
        self.unsaid = last_words(state)

    def _conclude(self, events: Events, known: Known) -> Events:
        if self.unsaid:
            events.of_stream += [((-math.inf, NO_ROW, ""), event) for event in self.unsaid]
            self.unsaid = []
        if events.sensor_faults:
            self.outages.add(events.sensor_faults)
            events.sensor_faults, events.stands_apart = [], True
        for place, event in self.outages.tend(self.devices, known) if self.outages.is_busy else ():
            events.of_stream += [(place, event)] if event else []
            events.stands_apart = True
        return events

    def _new_device(self, name: str | None, identity: str | None = None) -> Device:
        source = Source(identity or self._identity, self.name, name)
        device = Device(
            Engine(self.chain.model, self.share, source, self.allowance, self.judge), self.chain
        )
        if self._prepare:
            self._prepare(device)
        return device

    def _without_strangers(self, rows: Rows, names: Texts) -> Rows:
        """Leave out the rows of devices that have yet to send a feature that the stream needs."""
        needed = rows.values[:, list(map(self.settings.features.index, self.rules.needs))]
        admitted: set[str | None] = {None, EVERY_DEVICE}
        kept = []
        for row, lacks in enumerate(np.isnan(needed).all(axis=1).ravel()):
            name = names[rows.numbers[row]]
            if not lacks:
                admitted.add(name)
            if name in admitted or name in self.devices:
                kept.append(row)
        return rows if len(kept) == len(rows) else rows[np.array(kept, int)]

    def _make_room(self, rows: Rows, names: Texts, events: Events) -> None:
        """Distribute the rows, and retire devices on the way. `names` includes dropped rows."""
        if len(rows) < len(names):
            names = [names[row] for row in rows.numbers.tolist()]
        start = 0
        leaving = self._retirement.follow(rows, names, _guests(rows)) if self._retirement else ()
        for row, name, seconds in leaving:
            if start < row:
                self._distribute(rows[start:row], names[start:row], events)
            self._conclude(events, _last_row)
            events.retired.append((self.devices[name].engine, seconds))
            self.retire(name)
            events.stands_apart = True
            start, self.retired = row, self.retired + 1
        self._distribute(rows[start:] if start else rows, names[start:] if start else names, events)
        if start:
            events.join_outcomes()

    def _distribute(self, rows: Rows, names: Texts, events: Events) -> None:
        """Step each device through its rows."""
        if EVERY_DEVICE in names:
            picks, names = self._share_out(names, _guests(rows))
            rows = rows[picks]
        assert self.judge
        newcomers = self._newcomers(names, rows)
        reviews = self.judge.reviews(times := rows.known_times)
        if not newcomers and not reviews:
            self._step_each(rows, names, events)
            return
        for start, end in pairwise(sorted({0, *newcomers, *reviews, len(rows)})):
            time = math.nan if times is None else times.item(start)
            if start in newcomers:
                self.devices[names[start]] = self._new_device(names[start])
            if start in reviews:
                self.judge.review(time)
            if start in newcomers or start in reviews:
                self.judge.rule(time, max(len(self.devices), 1))
            self._step_each(rows[start:end], names[start:end], events)
        events.join_outcomes()

    def _newcomers(self, names: Texts, rows: Rows) -> list[int]:
        """Return the first row of each device that gets room."""
        free = self.room - len(self.devices)
        if not free or not (unknown := set(names) - self.devices.keys() - {None}):
            return []
        firsts: list[int] = []
        guests = _guests(rows)
        for row, name in enumerate(names):
            if name in unknown and row not in guests:
                unknown.remove(name)
                firsts.append(row)
                if not unknown or len(firsts) == free:
                    break
        return firsts

    def _step_each(self, rows: Rows, names: Texts, events: Events) -> None:
        devices, present = self.devices, dict.fromkeys(names)
        groups = _grouped(rows, names, present) if len(present) > 1 else [rows]
        for name, own in zip(present, groups, strict=True):
            if name in devices:
                devices[name].step(own, events)
            elif name is None:
                events.rejected[Reason.NO_DEVICE] += len(own)
            else:
                labels = len(own.late_rows())
                empty = len(_guests(own)) - labels
                events.rejected += Counter(
                    {
                        Reason.UNMATCHED_LABEL: labels,
                        Reason.NO_FEATURES: empty,
                        Reason.TOO_MANY_DEVICES: len(own) - labels - empty,
                    }
                )

    def _share_out(self, names: Texts, guests: set[int]) -> tuple[Array, Texts]:
        """Repeat each shared row for the devices known by then. Return the rows and their names."""
        known, picks, owners = dict.fromkeys(self.devices), [], []
        for row, name in enumerate(names):
            if name and row not in guests and len(known) < self.room:
                known[name] = None
            takers = (list(known) or [None]) if name == EVERY_DEVICE else [name]
            picks += [row] * len(takers)
            owners += takers
        return np.array(picks), owners


def _guests(rows: Rows) -> set[int]:
    """Return the rows that are no claim to a device's room: late labels, and signs of life."""
    unchanged = () if rows.unchanged is None else rows.unchanged.nonzero()[0].tolist()
    return rows.late_rows().union(unchanged)


def _last_row(device: Device) -> float:
    return device.clock.time


def _as_of(tick: float) -> Known:
    return lambda device: device.clock.moment_of_tick(tick) or device.clock.time


def last_words(state: State) -> list[Incident]:
    """Return what a stored stream has yet to say, and the closing of all that it has open."""
    unsaid = map(Incident.from_dict, state.get("unsaid", ()))
    outages = (each for each in state.get("outages", {}).get("going_on", ()) if each["is_told"])
    return [*unsaid, *retirements(state["models"]), *abandoned(outages)]


def retirements(models: list[State]) -> list[Incident]:
    """Close the incidents of stored models that are not taken over."""
    return [event for model in models for event in left_open(model["engine"]["parts"])]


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
