"""Sensor faults as incidents. Those that begin together are one, whichever devices they are of.

An outage opens a little after its first fault, when the others have shown. A fault that is over by
then pages nobody. Faults and timers are taken in the order of their times, each only once no
device can still turn out to have fallen silent before it, so that batches and ticks change nothing.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from functools import cache, partial

import numpy as np

from agent.engine.arrays import Array, State
from agent.engine.incidents.case import (
    LIKENESS,
    MOST_LISTED,
    MOST_RECENT,
    Case,
    latest_mark_last,
    still_kept,
)
from agent.engine.settings import Settings
from agent.events import (
    ENDINGS,
    Deviation,
    Incident,
    IncidentEventType,
    Reason,
    event_id,
    format_time,
    parse_time,
)
from agent.payloads import Mark
from agent.pipeline.device import Device
from agent.pipeline.outcome import NO_ROW, Place, SensorFault
from agent.text import format_duration, listed

# A sensor's longest pause is less than this share of its limit, so by then all have missed a turn.
GATHERING = 1 / 3
# More reminders than this are overdue at once only after a wrong time.
MOST_OVERDUE = 100
# For a mark, so many closed outages are kept for each device: about one a day.
KEPT_FOR_EACH = 30

Devices = Mapping[str | None, Device]
# Gives the time up to which a device's faults have all been found.
Known = Callable[[Device], float]


@dataclass
class Outage(Case):
    """Its members are faults, by their ids. Its times are Unix times; `opened` may lie ahead."""

    kind: str = ""
    since: float = 0
    # How long its first fault took to show.
    span: float = 0
    is_told: bool = False
    # When the agent last came back. Of the reminders that it has missed, one is enough.
    resumed: float = -math.inf

    @property
    def out(self) -> list[State]:
        return [member for member in self.members.values() if "ended" not in member]


class Outages:
    def __init__(self, stream: str, settings: Settings, room: int) -> None:
        self._stream, self._remind_every = stream, settings.remind_every
        self._unit_after = settings.unit_after
        self._most_kept = max(MOST_RECENT, KEPT_FOR_EACH * room)
        self._faults: list[SensorFault] = []
        self._going_on: list[Outage] = []
        self._closed: list[Outage] = []
        # While another revision's journal is played, it says nothing and follows what that said.
        self.is_led = False

    @property
    def is_busy(self) -> bool:
        return bool(self._faults or self._going_on) and not self.is_led

    @property
    def cases(self) -> list[Outage]:
        return self._closed + [outage for outage in self._going_on if outage.is_told]

    def find(self, incident_id: str) -> Outage | None:
        return next((c for c in self.cases if c.event.incident_id == incident_id), None)

    def owns(self, event: Incident) -> bool:
        is_new = event.event_type == "opened" and event.cause == "sensor"
        return is_new or self.find(event.incident_id) is not None

    def open_for(self, device: Device) -> list[Incident]:
        told = (outage for outage in self._going_on if outage.is_told)
        return [o.event for o in told if any(fault.id in o.members for fault in device.faults)]

    def add(self, faults: list[SensorFault]) -> None:
        self._faults = sorted(self._faults + faults, key=_in_order)

    def tend(self, devices: Devices, known: Known) -> Iterator[tuple[Place, Incident | None]]:
        """Do what is due, and yield each step with its event, if it has one."""

        @cache  # Most calls never need it, and a few do thousands of times.
        def silences() -> Array:
            each = [(device.sensors.quiet_since, known(device)) for device in devices.values()]
            return np.array(each).reshape(-1, 2).T.copy()

        def is_ripe(time: float, since: float, span: float) -> bool:
            quiet, until = silences()
            return not ((abs(quiet - since) <= span) & (until < time)).any()

        while act := self._next_act(devices, known, is_ripe):
            time, event = act()
            yield (time, NO_ROW, (event and event.device) or ""), event

    def resume(self, devices: Devices, known: Known) -> None:
        for outage in self._going_on:
            outage.resumed = _now(outage, devices, known)

    def mark(self, outage: Outage, mark: Mark, devices: Devices, known: Known) -> list[Incident]:
        outage.set_mark(mark, self.cases)
        now = max(outage.told, _now(outage, devices, known))
        if outage.is_open:
            return [self._close(outage, now, "marked")] if mark == "normal" else []
        out = {key: dict(member) for key, member in outage.members.items() if "ended" not in member}
        if mark == "normal" or not out:
            return []
        # It was closed by a mark, and still goes on.
        *_, latest = (case for case in self.cases if case.members.keys() & out.keys())
        if latest.is_open:
            return []
        own_id = event_id(f"{latest.event.id} again")
        event = replace(outage.event, id=own_id, incident_id=own_id, reason=None)
        again = replace(outage, event=event, members=out, mark=None, mark_rank=0, is_told=False)
        again.trouble = None
        self._going_on.append(again)
        return [self._tell(again, now)]

    def follow(self, event: Incident, devices: Devices) -> None:
        """Take an event of another revision as its own."""
        own = [devices[name] for name in event.devices or [event.device] if name in devices]
        now = parse_time(event.time)
        if (outage := self.find(event.incident_id)) is None:
            outage = Outage(event, now, now, since=parse_time(event.since), is_told=True)
            self._going_on = [o for o in self._going_on if o.is_told]
            taken = {key for other in self._going_on for key in other.members}
            for fault in (f for device in own for f in device.outages() if f.id not in taken):
                outage.kind, outage.members[fault.id] = fault.kind, _member(fault)
            self._going_on.append(outage)
        outage.event, outage.told = event, now
        if not outage.is_open and outage in self._going_on:
            self._file(outage)

    def reconcile(self, devices: Devices, reason: Reason, known: Known) -> list[Incident]:
        """Go by the devices' faults: take up new ones, and close what has none left."""
        self._faults = [fault for fault in self._faults if fault.device in devices]
        begun = [fault for device in devices.values() for fault in device.outages()]
        ids = {fault.id for fault in begun} | {f.id for f in self._faults if f.is_over}
        self._faults = [fault for fault in self._faults if fault.id in ids]
        now, events = max(map(known, devices.values()), default=-math.inf), []
        taken = {fault.id for fault in self._faults}
        for outage in self._closed + self._going_on:
            taken |= outage.members.keys()
            for key in outage.members.keys() - ids:
                events.append(self._end(outage, key, max(now, outage.told), reason))
        for fault in sorted(begun, key=_in_order):
            if fault.id not in taken:
                self._begin(fault)
        return list(filter(None, events))

    def state(self) -> State:
        return {
            "faults": list(map(asdict, self._faults)),
            "going_on": [outage.state() for outage in self._going_on],
            "closed": [outage.state() for outage in self._closed],
        }

    def restore(self, state: State) -> None:
        self._faults = [SensorFault(**fault) for fault in state["faults"]]
        self._going_on = list(map(Outage.from_state, state["going_on"]))
        self._closed = list(map(Outage.from_state, state["closed"]))

    def _next_act(
        self, devices: Devices, known: Known, is_ripe: Callable[[float, float, float], bool]
    ) -> Callable[[], tuple[float, Incident | None]] | None:
        acts: list[tuple[float, Callable[[], tuple[float, Incident | None]]]] = []
        waiting = set()
        for fault in self._faults:
            outage = next((o for o in self._going_on if fault.id in o.members), fault)
            if fault.id not in waiting and is_ripe(fault.time, outage.since, outage.span):
                acts.append((fault.time, partial(self._take, fault)))
                break
            waiting.add(fault.id)
        for outage in self._going_on:
            due = outage.told + self._remind_every if outage.is_told else outage.opened
            if (
                all(due < time for time, _ in acts)
                and due < (now := _now(outage, devices, known))
                and waiting.isdisjoint(outage.members)
                and is_ripe(due, outage.since, outage.span)
            ):
                acts.append((due, partial(self._announce, outage, due, now)))
        return acts[-1][1] if acts else None

    def _take(self, fault: SensorFault) -> tuple[float, Incident | None]:
        self._faults.remove(fault)
        if not fault.is_over:
            self._begin(fault)
            return fault.time, None
        event = None
        for outage in self._closed + self._going_on:
            if fault.id in outage.members:
                if outage.is_open and not outage.event.devices:
                    outage.event = replace(outage.event, seq=fault.seq)
                event = self._end(outage, fault.id, fault.time, "recovered")
        return fault.time, event

    def _begin(self, fault: SensorFault) -> None:
        member = _member(fault)
        due = max(
            fault.time + GATHERING * fault.span, fault.since + self._tolerated(fault.kind, member)
        )
        for outage in self._going_on:
            spans = outage.span, fault.span
            is_together = abs(fault.since - outage.since) <= max(min(spans), GATHERING * max(spans))
            if outage.kind == fault.kind and is_together:
                outage.members[fault.id] = member
                outage.opened = outage.opened if outage.is_told else min(outage.opened, due)
                return
        since, own_id = format_time(fault.since), event_id(f"{fault.id} incident")
        blank = Incident.blank(own_id, since, self._stream, fault.device)
        event = replace(blank, cause="sensor", seq=fault.seq)
        begun = Outage(
            event, due, fault.time, None, {fault.id: member}, fault.kind, fault.since, fault.span
        )
        self._going_on.append(begun)

    def _marked_like(self, kind: str, member: State) -> list[tuple[Mark, float]]:
        """Return the marks on earlier faults of the same sensor, and how long those lasted."""
        return [
            (outage.mark, other.get("ended", outage.told) - outage.since)
            for outage in latest_mark_last(self._closed)
            if outage.mark
            for other in outage.members.values()
            if outage.kind == kind and _sensor(other) == _sensor(member)
        ]

    def _tolerated(self, kind: str, member: State) -> float:
        seconds = 0.0
        for mark, lasted in self._marked_like(kind, member):
            seconds = (
                max(seconds, LIKENESS * lasted)
                if mark == "normal"
                else min(seconds, lasted / LIKENESS)
            )
        return seconds

    def _end(self, outage: Outage, key: str, time: float, reason: Reason) -> Incident | None:
        outage.members[key].setdefault("ended", time)
        # Thousands may end one after another, and mostly in the order in which they began.
        is_out = any("ended" not in member for member in reversed(outage.members.values()))
        if is_out or outage not in self._going_on:
            return None
        if outage.is_told:
            last = max(member["ended"] for member in outage.members.values())
            return self._close(outage, last, reason)
        self._going_on.remove(outage)
        return None

    def _announce(self, outage: Outage, time: float, now: float) -> tuple[float, Incident | None]:
        if outage.is_told and now - time > MOST_OVERDUE * self._remind_every:
            outage.told = now - self._remind_every / 2
            return time, None
        if outage.is_told and time + self._remind_every <= outage.resumed:
            outage.told = time
            return time, None
        return time, self._tell(outage, time)

    def _tell(self, outage: Outage, time: float) -> Incident:
        kind: IncidentEventType = "reminder" if outage.is_told else "opened"
        out, length = outage.out, format_duration(time - outage.since)
        marks = [each for member in out for each in self._marked_like(outage.kind, member)[-1:]]
        if not outage.is_told and any(mark == "fault" for mark, _ in marks):
            outage.event = replace(outage.event, severity="critical")
        values = {member["feature"]: member.get("value") for member in out if member["feature"]}
        features = tuple(Deviation(*pair) for pair in values.items())[:MOST_LISTED]
        outage.event, outage.is_told = replace(outage.event, features=features), True
        who = self._name(outage, out)
        if outage.kind == "sensor_silent":
            text = f"no readings{' from ' * bool(who)}{who} for {length}"
        else:
            value = out[0].get("value") if len(out) == 1 else None
            level = "" if value is None else f" at {value:.6g}{self._unit_after(out[0]['feature'])}"
            text = f"{who} stuck{level} for {length}"
        outage.told = time
        return outage.stamp(kind, outage.event.seq, time, text)

    def _close(self, outage: Outage, time: float, reason: Reason) -> Incident:
        who = self._name(outage, list(outage.members.values())) or "readings"
        length = format_duration(max(time - outage.since, 0))  # A clock may have been set back.
        outage.event, outage.told = replace(outage.event, reason=reason), time
        text = f"{who} {ENDINGS[reason].format(length)}"
        event = outage.stamp("closed", outage.event.seq, time, text)
        self._file(outage)
        return event

    def _file(self, outage: Outage) -> None:
        self._going_on.remove(outage)
        self._closed = still_kept([*self._closed, outage], outage.told, self._most_kept)

    def _name(self, outage: Outage, members: list[State]) -> str:
        """Say in the event whose it is, and return the words for these members."""
        sensors = sorted(map(_sensor, members))
        if len({member["device"] for member in outage.members.values()}) == 1:
            return listed(dict.fromkeys(feature for _, feature in sensors if feature))
        devices = tuple(dict.fromkeys(device for device, _ in sensors))
        outage.event = replace(outage.event, device=None, devices=devices)
        return listed(dict.fromkeys(" ".join(sensor).strip() for sensor in sensors))


def _now(outage: Outage, devices: Devices, known: Known) -> float:
    own = (devices[m["device"]] for m in outage.members.values() if m["device"] in devices)
    return max(map(known, own), default=-math.inf)


def _in_order(fault: SensorFault) -> tuple[float, bool, str, str, str]:
    """Ties go by name, since ids differ from one fresh start to the next."""
    return fault.time, not fault.is_over, fault.device or "", fault.feature or "", fault.kind


def _member(fault: SensorFault) -> State:
    return {"device": fault.device, "feature": fault.feature, "value": fault.value}


def _sensor(member: State) -> tuple[str, str]:
    return member["device"] or "", member["feature"] or ""
