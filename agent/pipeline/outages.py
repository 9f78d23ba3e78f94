"""Sensor faults as incidents. Those that begin together are one, whichever devices they are of.

An outage opens a little after its first fault, when the others have shown. A fault that is over by
then pages nobody. Faults and timers are taken in the order of their times, each only once no
device can still turn out to have fallen silent before it, so that batches and ticks change nothing.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from functools import partial

from agent.engine.arrays import State
from agent.engine.incidents.case import ENDINGS, LIKENESS, MOST_LISTED, Case, Mark, still_kept
from agent.events import Deviation, Incident, IncidentEventType, Reason, event_id, format_time
from agent.pipeline.device import Device
from agent.pipeline.outcome import NO_ROW, Placed, SensorFault
from agent.pipeline.stages.sensors import Sensors
from agent.text import format_duration, listed

# A sensor's longest pause is less than this share of its limit, so by then all have missed a turn.
GATHERING = 1 / 3
# More reminders than this are overdue at once only after a wrong time.
MOST_OVERDUE = 100

Devices = Mapping[str | None, Device]


@dataclass
class Outage(Case):
    """Its members are faults, by their ids. Its times are Unix times; `opened` may lie ahead."""

    kind: str = ""
    since: float = 0
    # How long its first fault took to show.
    span: float = 0
    is_told: bool = False

    @property
    def out(self) -> list[State]:
        return [member for member in self.members.values() if "ended" not in member]


class Outages:
    def __init__(self, stream: str, remind_every: float) -> None:
        self._stream, self._remind_every = stream, remind_every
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

    def open_for(self, device: str | None) -> list[Incident]:
        told = (outage for outage in self._going_on if outage.is_told)
        return [o.event for o in told if any(member["device"] == device for member in o.out)]

    def add(self, faults: list[SensorFault]) -> None:
        self._faults = sorted(self._faults + faults, key=lambda f: (f.time, not f.is_over, f.id))

    def tend(self, devices: Devices, known: Callable[[Device], float]) -> Iterator[Placed]:
        """`known` gives the time up to which a device's faults have all been added."""
        while act := self._next_act(devices, known):
            time, event = act()
            if event:
                yield (time, NO_ROW, event.device or ""), event

    def mark(self, outage: Outage, mark: Mark, devices: Devices) -> list[Incident]:
        outage.mark = mark
        if mark == "fault" or not outage.is_open:
            return []
        now = max([outage.told, *(device.clock.time for device in devices.values())])
        return [self._close(outage, now, "marked")]

    def follow(self, event: Incident, devices: Devices) -> None:
        """Take an event of another revision as its own."""
        own = [devices[name] for name in event.devices or [event.device] if name in devices]
        now = max((device.clock.time for device in own), default=0)
        if (outage := self.find(event.incident_id)) is None:
            outage = Outage(event, now, now, since=now, is_told=True)
            for alarm in (alarm for device in own for alarm in device.faults):
                outage.kind = alarm.event_type
                outage.members[alarm.id] = {"device": alarm.device, "feature": alarm.feature}
            self._going_on = [o for o in self._going_on if o.is_told] + [outage]
        outage.event, outage.told = event, now
        if not outage.is_open and outage in self._going_on:
            self._file(outage)

    def reconcile(self, devices: Devices, reason: Reason) -> list[Incident]:
        """Let go of the faults that no device has any more, and close what that leaves empty."""
        self._faults = [fault for fault in self._faults if fault.device in devices]
        known = {alarm.id for device in devices.values() for alarm in device.faults}
        known |= {fault.id for fault in self._faults if fault.is_over}
        self._faults = [fault for fault in self._faults if fault.id in known]
        now = max((device.clock.time for device in devices.values()), default=-math.inf)
        events = []
        for outage in list(self._going_on):
            for key in outage.members.keys() - known:
                events.append(self._end(outage, key, max(now, outage.told), reason))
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
        self, devices: Devices, known: Callable[[Device], float]
    ) -> Callable[[], tuple[float, Incident | None]] | None:
        def is_ripe(time: float, since: float, span: float) -> bool:
            suspects = (
                d for d in devices.values() if abs(d.stage(Sensors).quiet_since - since) <= span
            )
            return all(known(device) >= time for device in suspects)

        acts, waiting = [], set()
        for fault in self._faults:
            outage = next((o for o in self._going_on if fault.id in o.members), fault)
            if fault.id not in waiting and is_ripe(fault.time, outage.since, outage.span):
                acts.append((fault.time, partial(self._take, fault)))
                break
            waiting.add(fault.id)
        for outage in self._going_on:
            own = (devices[m["device"]] for m in outage.members.values() if m["device"] in devices)
            now = max(map(known, own), default=-math.inf)
            due = outage.told + self._remind_every if outage.is_told else outage.opened
            if (
                due < now
                and waiting.isdisjoint(outage.members)
                and is_ripe(due, outage.since, outage.span)
            ):
                acts.append((due, partial(self._announce, outage, due, now)))
        return min(acts, key=lambda act: act[0])[1] if acts else None

    def _take(self, fault: SensorFault) -> tuple[float, Incident | None]:
        self._faults.remove(fault)
        if not fault.is_over:
            self._begin(fault)
            return fault.time, None
        for outage in self.cases + self._going_on:
            if fault.id in outage.members:
                if outage.is_open and not outage.event.devices:
                    outage.event = replace(outage.event, seq=fault.seq)
                return fault.time, self._end(outage, fault.id, fault.time, "recovered")
        return fault.time, None

    def _begin(self, fault: SensorFault) -> None:
        member: State = {"device": fault.device, "feature": fault.feature, "value": fault.value}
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
            for outage in self._closed
            for other in outage.members.values()
            if outage.mark and outage.kind == kind and _sensor(other) == _sensor(member)
        ]

    def _tolerated(self, kind: str, member: State) -> float:
        """A later mark outweighs an earlier one."""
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
        if outage.out or outage not in self._going_on:
            return None
        if outage.is_told:
            return self._close(outage, time, reason)
        self._going_on.remove(outage)
        return None

    def _announce(self, outage: Outage, time: float, now: float) -> tuple[float, Incident | None]:
        if outage.is_told and now - time > MOST_OVERDUE * self._remind_every:
            outage.told = now - self._remind_every / 2
            return time, None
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
            text = f"{who} stuck{'' if value is None else f' at {value:.6g}'} for {length}"
        outage.told = time
        return time, outage.stamp(kind, outage.event.seq, time, text)

    def _close(self, outage: Outage, time: float, reason: Reason) -> Incident:
        who = self._name(outage, list(outage.members.values())) or "readings"
        outage.event, outage.told = replace(outage.event, reason=reason, features=()), time
        text = f"{who} {ENDINGS[reason].format(format_duration(time - outage.since))}"
        event = outage.stamp("closed", outage.event.seq, time, text)
        self._file(outage)
        return event

    def _file(self, outage: Outage) -> None:
        self._going_on.remove(outage)
        self._closed = still_kept([*self._closed, outage], outage.told)

    def _name(self, outage: Outage, members: list[State]) -> str:
        """Say in the event whose it is, and return the words for these members."""
        sensors = sorted(map(_sensor, members))
        if len({member["device"] for member in outage.members.values()}) == 1:
            return listed(dict.fromkeys(feature for _, feature in sensors if feature))
        devices = tuple(dict.fromkeys(device for device, _ in sensors))
        outage.event = replace(outage.event, device=None, devices=devices)
        return listed(dict.fromkeys(" ".join(sensor).strip() for sensor in sensors))


def _sensor(member: State) -> tuple[str, str]:
    return member["device"] or "", member["feature"] or ""
