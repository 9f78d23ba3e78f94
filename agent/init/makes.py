"""Where on a broker each make puts a device's name and its values."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from glob import escape

from agent.init.survey import Source, Survey
from agent.logs.quantities import find_quantity, split_entity, terms
from agent.text import DAY, HOUR

STATESTREAM = re.compile(
    r"(?P<base>home_?assistant[^/]*|hass[^/]*|ha|[^/]*statestream[^/]*)"
    r"/(?P<domain>[^/]+)/(?P<entity>[^/]+)/(?P<attribute>[^/]+)"
)
ESPHOME = re.compile(r"(?P<root>(?:[^/]+/)*)[^/]+/(?:binary_)?sensor/(?P<name>[^/]+)/state")
SHELLY_EVENTS = re.compile(r"(?P<root>(?:[^/]+/)*)[^/]+/events/rpc")
SHELLY_STATUS = re.compile(r"(?P<root>(?:[^/]+/)*)[^/]+/status/(?P<name>\w+:\d+)")
SHELLY_GEN_1 = re.compile(
    r"(?P<root>shellies/)[^/]+/(?P<name>(?:relay|light|roller|emeter)/\d/\w+|sensor/\w+|ext_\w+/\d)"
)
THINGS_STACK = re.compile(r"(?P<root>v3/[^/]+/devices/)[^/]+/up")
CHIRPSTACK = re.compile(r"(?P<root>application/[^/]+/device/)[^/]+/event/up")
HOMIE = re.compile(r"(?P<root>homie/(?:5/)?)[^/]+/[^/]+/(?P<name>[^/]+)")
ABOUT_THE_DEVICE = re.compile(
    r"(.*/)?tele/(.*/)?(STATE|INFO\d|RESULT)|(.*/)?stat/(.*/)?(RESULT|POWER\d*|STATUS\d*)"
    r"|shellies/.*|[^/]+/(online|status/\w+|(switch|number|light|select|fan|cover)/[^/]+/state)"
)
# Levels that name no device.
FILLER = re.compile(
    r"|sensors?|state|status|data|values?|readings?|tele(metry)?|json|events?|measurements?|up|out"
    r"|climate|env(ironment)?|air|plug|metrics"
)


@dataclass(frozen=True)
class Make:
    name: str
    # Its longest quiet spell. Some send only on a change, and that of a plug may be long in coming.
    hold: float = HOUR
    plug_hold: float = HOUR
    # It sends much beside its measurements, so a field of unknown name is left out.
    is_chatty: bool = False
    is_metric: bool = False


PLAIN, ESP, TASMOTA = Make("mqtt"), Make("esphome"), Make("tasmota")
ZIGBEE = Make("zigbee", 6 * HOUR, DAY, is_chatty=True, is_metric=True)
SHELLY = Make("shelly", 12 * HOUR, DAY, is_chatty=True, is_metric=True)
RADIO = Make("radio", is_chatty=True)
LORAWAN = Make("lorawan", 6 * HOUR, 6 * HOUR)
ENTITIES = Make("hass", 12 * HOUR, 7 * DAY, is_chatty=True)


@dataclass(frozen=True)
class Family:
    """Devices that one stream can read. With no `level` or `key` there is only one."""

    make: Make
    root: str
    level: int | None = None
    key: str | None = None

    @property
    def device(self) -> object:
        """Return the stream's key of that name."""
        if self.level is None:
            return self.key
        return {"level": self.level} | ({"rest": True} if self.make is ZIGBEE else {})

    @property
    def ignore(self) -> list[str]:
        commands = [f"{escape(self.root)}/bridge/*", "*/set", "*/set/*", "*/get", "*/availability"]
        return commands if self.make is ZIGBEE else []


@dataclass(frozen=True)
class Place:
    """How a stream reads a source."""

    family: Family
    device: str
    topic: str
    suffix: str = ""
    # What the topic calls the value.
    name: str = ""
    # The start of every path that may be a measurement.
    within: str = ""
    where: dict[str, list[str]] = field(default_factory=dict)


def places(survey: Survey) -> Iterator[tuple[Source, Place]]:
    """Yield each source that may hold measurements, and tell the omissions of the others."""
    sources, plain = _by_sender_or_topic(survey), []
    has_events = any(_is_radio(source) and source.sender for source in sources)
    for source in sources:
        match _of_a_make(source, survey, has_events):
            case Place() as place:
                yield source, place
            case str(reason):
                survey.omissions.add(reason, source.topic)
            case None:
                plain.append(source)
    siblings = Counter(key for source in plain for key in _likenesses(source))
    yield from ((source, _plain(source, siblings)) for source in plain)


def _by_sender_or_topic(survey: Survey) -> list[Source]:
    senders: dict[str, list[Source]] = {}
    for source in survey.sources.values():
        if source.sender:
            senders.setdefault(source.topic, []).append(source)
    shared = {topic for topic, own in senders.items() if _are_devices(own)}
    return [s for s in survey.sources.values() if bool(s.sender) == (s.topic in shared)]


def _are_devices(senders: list[Source]) -> bool:
    """An "id" that never comes twice may be that of the message."""
    if _is_radio(senders[0]):
        return True
    is_named = all(each.sender and not each.sender.key.lower().endswith("id") for each in senders)
    is_repeated = any(each.messages > 1 for each in senders)
    return len(senders) > 1 and (is_named or is_repeated)


def _is_radio(source: Source) -> bool:
    return "rtl_433" in source.topic and source.topic.endswith("/events")


def _of_a_make(source: Source, survey: Survey, has_events: bool) -> Place | str | None:
    """Return a place, or why there is none, or None for a topic of no known make."""
    topic, is_bare = source.topic, "" in source.fields
    roots = (topic[: found.start()] for found in re.finditer("/", topic))
    if base := next(filter(survey.zigbee_bases.__contains__, roots), None):
        if is_bare or topic.startswith(f"{base}/bridge/"):
            return "upkeep" if "/bridge/" in topic else "a copy of another topic's values"
        return Place(Family(ZIGBEE, base, base.count("/") + 1), topic[len(base) + 1 :], f"{base}/#")
    if source.is_tyre:
        return "a passing car's tyres"
    if has_events and re.match(r".*rtl_433/.*(devices|states)(/|$)", topic):
        return "a copy of another topic's values"
    if source.sender:
        key, device, model = source.sender
        if _is_radio(source):
            return Place(Family(RADIO, topic, key=key), device, topic, where={"model": [model]})
        return Place(Family(PLAIN, topic, key=key), device, topic)
    if is_bare and (found := STATESTREAM.fullmatch(topic)):
        return _entity(found)
    if is_bare and (found := ESPHOME.fullmatch(topic)):
        return _esphome(found)
    for pattern, make, within in (
        (SHELLY_EVENTS, SHELLY, "params."),
        (SHELLY_STATUS, SHELLY, ""),
        (SHELLY_GEN_1, SHELLY, ""),
        (THINGS_STACK, LORAWAN, "uplink_message.decoded_payload."),
        (CHIRPSTACK, LORAWAN, "object."),
        (HOMIE, PLAIN, ""),
    ):
        if found := pattern.fullmatch(topic):
            where = {"method": ["NotifyStatus", "NotifyFullStatus"]} if within == "params." else {}
            place = _at_level(
                topic, found["root"].count("/"), make, found.groupdict().get("name", "")
            )
            family = replace(place.family, root=f"{place.family.root} {within}")
            return replace(place, family=family, within=within, where=where)
    is_described = any(each.described_by for each in source.fields.values())
    return "upkeep" if ABOUT_THE_DEVICE.fullmatch(topic) and not is_described else None


def _at_level(topic: str, level: int, make: Make, name: str = "") -> Place:
    levels = topic.split("/")
    family = Family(make, "/".join(levels[:level]), level)
    return Place(family, levels[level], _wild(topic, level), name=name)


def _wild(topic: str, level: int) -> str:
    return "/".join("+" if at == level else each for at, each in enumerate(topic.split("/")))


def _entity(found: re.Match[str]) -> Place | str:
    """Home Assistant has an entity for each value, and only their names tell of the device."""
    entity, domain = found["entity"], found["domain"]
    if found["attribute"] != "state" or domain not in ("sensor", "binary_sensor"):
        return "an entity's attribute, or no sensor"
    if parts := split_entity(entity, domain == "binary_sensor"):
        place = _at_level(found[0], 2, ENTITIES, entity)
        return replace(
            place, family=Family(ENTITIES, found["base"], 2), device=parts[0], suffix=parts[1]
        )
    return Place(Family(ENTITIES, found[0]), entity, found[0], name=entity)


def _esphome(found: re.Match[str]) -> Place:
    level, name = found["root"].count("/"), found["name"]
    place = _at_level(found[0], level, ESP, name)
    node = re.sub(r"\W", "_", place.device)
    if name.startswith(f"{node}_"):
        # Each node has put its own name into that of the sensor.
        suffix = name[len(node) :]
        return replace(place, topic=_wild(place.topic, level + 2), suffix=suffix, name=suffix)
    return place


def _name_level(source: Source) -> int | None:
    """Return the level that says what a bare value is."""
    if "" not in source.fields:
        return None
    levels = list(enumerate(source.topic.split("/")))[::-1]
    known = (at for at, level in levels if find_quantity(level) or find_quantity(level, True))
    others = (
        at for at, level in levels if not FILLER.fullmatch(terms(level)) and not level.isdigit()
    )
    return next(known, next(others, levels[0][0]))


def _candidates(source: Source) -> list[int]:
    name_level, levels = _name_level(source), source.topic.split("/")
    return [
        at
        for at, level in enumerate(levels)
        if at != name_level and len(levels) > 1 and not FILLER.fullmatch(terms(level))
    ]


def _likenesses(source: Source) -> Iterator[tuple[str, str]]:
    for level in _candidates(source):
        yield from ((_wild(source.topic, level), path) for path in source.fields)


def _plain(source: Source, siblings: Counter[tuple[str, str]]) -> Place:
    """The device is at the level in which most topics with the same field differ, or the last."""
    topic, name_level = source.topic, _name_level(source)
    name = "" if name_level is None else topic.split("/")[name_level]
    make = TASMOTA if topic.endswith("/SENSOR") else PLAIN

    def support(level: int) -> tuple[int, int]:
        wild = _wild(topic, level)
        return max((siblings[wild, path] for path in source.fields), default=0), level

    if candidates := _candidates(source):
        return _at_level(topic, max(candidates, key=support), make, name)
    root = topic.rpartition("/")[0] if name else topic
    return Place(Family(make, root), root or topic, topic, name=name)
