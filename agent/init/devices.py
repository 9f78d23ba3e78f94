"""The devices that a survey shows, each with the measurements that are worth a model."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from agent.init import makes
from agent.init.makes import Family, Place
from agent.init.omissions import Omissions
from agent.init.survey import Field, Source, Survey
from agent.logs.names import names_a_total
from agent.logs.quantities import (
    KINDS,
    OTHER,
    STATE,
    STATES,
    Quantity,
    find_quantity,
    kind_of,
    terms,
    unit_in,
    why_no_measurement,
)

# A model of more finds a new concept at every turn.
MOST_MEASUREMENTS = 8
METRIC = {"temperature": "°C", "power": "W", "current": "A", "pressure": "hPa", "light": "lx"}
# For what has a unit, and a name that tells nothing.
BY_UNIT = {
    **{"°C": "temperature", "°F": "temperature", "W": "power", "kW": "power"},
    **{"Wh": "energy", "kWh": "energy", "m³": "water total"},
}
# In these it is that of a pipe or a tank, and not of the weather.
PIPE_PRESSURE, PIPE = ("bar", "psi", "MPa"), Quantity("pressure", "other")
# The more directly one tells what a device draws, the earlier it stands.
ELECTRIC = ("power", "current", "energy", "voltage")


@dataclass(frozen=True, eq=False)
class Measurement:
    source: Source
    place: Place
    field: Field
    quantity: Quantity
    # What its topic and path call it.
    label: str
    unit: str
    is_counter: bool

    @property
    def is_state(self) -> bool:
        return self.quantity is STATE or self.quantity in STATES

    @property
    def address(self) -> tuple[str, str, str]:
        """Return what a feature needs to read it."""
        return self.place.topic, self.place.suffix, self.field.path


@dataclass(eq=False)
class Device:
    family: Family
    name: str
    sources: list[Source] = field(default_factory=list)
    # The one that makes its kind comes first.
    measurements: list[Measurement] = field(default_factory=list)

    @property
    def kind(self) -> str:
        return kind_of(each.quantity for each in self.measurements)

    @property
    def titles(self) -> list[str]:
        """Return all that it goes by."""
        titles = [self.name, *(title for source in self.sources for title in source.titles)]
        titles += [f"{source.sender.model} {self.name}" for source in self.sources if source.sender]
        return list(dict.fromkeys(titles))


def find_devices(survey: Survey) -> list[Device]:
    """Return them by kind, in the order of `KINDS`."""
    found: dict[tuple[Family, str], Device] = {}
    for source, place in makes.places(survey):
        device = found.setdefault((place.family, place.device), Device(place.family, place.device))
        device.sources.append(source)
        device.measurements += _measurements(source, place, survey.omissions)
    for device in found.values():
        if not device.measurements:
            survey.omissions.add("a device with no measurement", device.name)
        device.measurements = _worth_a_model(device.measurements, survey.omissions)
    devices = _once_each([each for each in found.values() if each.measurements], survey.omissions)
    return sorted(devices, key=lambda device: (KINDS.index(device.kind), device.name))


def _measurements(source: Source, place: Place, omissions: Omissions) -> Iterator[Measurement]:
    make = place.family.make
    if make is makes.SHELLY:
        # While idle it sends only its total.
        for path in [path for path in source.fields if path.endswith(".aenergy.total")]:
            power = path.replace("aenergy.total", "apower")
            source.fields.setdefault(power, Field(power))
    is_picky = make.is_chatty or any(each.described_by for each in source.fields.values())
    for path, each in source.fields.items():
        if not path.startswith(place.within):
            continue
        own = path.removeprefix(place.within)
        label = f"{place.name} {own}".strip(" _") or "value"
        unit = each.unit or unit_in(label)
        quantity = _quantity(each, label, unit)
        names = filter(None, [label, own, own.rpartition(".")[2], each.device_class])
        reason = each.left_out or next(filter(None, map(why_no_measurement, names)), None)
        if each.on is not None and math.isnan(each.on):
            reason = reason or "a state in words"
        if not quantity and not each.described_by:
            if math.isnan(each.last):
                reason = reason or "no number in it"
            elif is_picky or each.on is not None:
                reason = reason or "of unknown meaning"
        if reason:
            omissions.add(reason, own or place.name)
            continue
        quantity = quantity or (OTHER if each.on is None else STATE)
        unit = unit or quantity.unit or (METRIC.get(quantity.name, "") if make.is_metric else "")
        if make is makes.TASMOTA and quantity.name in ("power", "current"):
            unit = METRIC[quantity.name]
        rises = names_a_total(label) and each.least < each.most
        is_total = quantity.is_counter or (quantity is OTHER and rises)
        is_counter = each.is_counter or (is_total and not each.has_fallen)
        yield Measurement(source, place, each, quantity, label, unit, is_counter)


def _quantity(each: Field, label: str, unit: str) -> Quantity | None:
    def named(is_state: bool, *more: str) -> Quantity | None:
        names = filter(None, [each.device_class, label, *each.titles, *more])
        return next(filter(None, (find_quantity(name, is_state) for name in names)), None)

    if each.on is not None:
        return named(True)
    if unit in PIPE_PRESSURE:
        return PIPE
    may_be_a_state = not unit and {each.least, each.most} <= {0, 1}
    quantity = named(False, BY_UNIT.get(unit, "")) or (named(True) if may_be_a_state else None)
    # "dis_current" in cm is no current.
    is_mistaken = quantity and quantity.kind == "plugs" and not re.fullmatch("([mk]?[WA])?", unit)
    return None if is_mistaken else quantity


def _worth_a_model(measurements: list[Measurement], omissions: Omissions) -> list[Measurement]:
    names = {each.quantity.name for each in measurements}
    electric = next((name for name in ELECTRIC if name in names), None)
    has_known = any(each.quantity.kind != "other" for each in measurements)
    kept: list[Measurement] = []
    for each in sorted(measurements, key=lambda each: KINDS.index(each.quantity.kind)):
        name = each.quantity.name
        if kept and kept[0].quantity.kind == "safety" != each.quantity.kind:
            omissions.add("beside a leak, smoke or gas alarm", each.label)
        elif name in ELECTRIC and name != electric:
            omissions.add("follows from another value", each.label)
        elif name == "voltage" and has_known:
            omissions.add("upkeep", each.label)
        elif each.quantity is OTHER and has_known and each.place.family.make.is_chatty:
            omissions.add("of unknown meaning", each.label)
        elif len(kept) == MOST_MEASUREMENTS:
            omissions.add(f"past a device's first {MOST_MEASUREMENTS}", each.label)
        else:
            kept.append(each)
    return kept


def _once_each(devices: list[Device], omissions: Omissions) -> list[Device]:
    """Home Assistant may repeat any device, and a Shelly may send both events and statuses."""

    def is_a_copy(device: Device) -> bool:
        place = device.measurements[0].place
        return place.family.make is makes.ENTITIES or "/status/" in place.topic

    def marks(device: Device) -> set[tuple[str, str]]:
        return {(terms(t), m.quantity.name) for t in device.titles for m in device.measurements}

    originals = set().union(*(marks(device) for device in devices if not is_a_copy(device)))
    copies = {device for device in devices if is_a_copy(device) and marks(device) & originals}
    for device in copies:
        omissions.add("a copy of another topic's values", device.sources[0].topic)
    return [device for device in devices if device not in copies]
