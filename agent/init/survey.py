"""What is known of a broker's topics, from descriptions and messages alike, in bounded memory.

Both go by topic and path, so a device that is described twice and heard too is there once.
"""

import math
import re
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice, pairwise
from statistics import median
from typing import Any, NamedTuple

from agent.ingest.payloads import decode
from agent.ingest.records import Record
from agent.ingest.rejects import Reject
from agent.ingest.senml import Measurements
from agent.ingest.values import MAX_TEXT_CHARACTERS, to_device, to_number
from agent.init.omissions import Omissions
from agent.logs.names import DEVICE_NAME, TIME_NAME, words
from agent.mqtt.message import Message

# No first level may take all the room, so that a flood under one hides nothing else.
MOST_SOURCES, MOST_UNDER_ONE_LEVEL, MOST_SENDERS = 12_000, 3000, 200
MOST_FIELDS, MOST_FIELDS_OF_A_SOURCE = 60_000, 200
# A longer array is a series or a spectrum, and not the channels of a meter.
LONGEST_ARRAY, DEEPEST_PATH = 4, 6
ARRIVALS_KEPT = 9
# Radio sensors send each reading several times.
BURST_SECONDS = 0.5
COMMAND = re.compile(r"(^|/)(set|get|cmd|cmnd|command|commands|down)(/|$)|^[^/]+/rpc$|/\$")


class Sender(NamedTuple):
    """One of the devices that share a topic."""

    # The field that names it.
    key: str
    device: str
    # That of a radio sensor.
    model: str


@dataclass(eq=False, slots=True)
class Field:
    """A number or an on/off state. A bare value has an empty path."""

    path: str
    described_by: str = ""
    # Why its description makes it no measurement.
    left_out: str = ""
    unit: str = ""
    device_class: str = ""
    is_counter: bool = False
    # For a state, the number that stands for "on".
    on: float | None = None
    # What else a history may call it.
    titles: tuple[str, ...] = ()
    least: float = math.inf
    most: float = -math.inf
    last: float = math.nan
    has_fallen: bool = False

    def see(self, value: object) -> float:
        """Return the value as a number, or NaN."""
        if (number := as_number(value)) == number:
            self.has_fallen |= number < self.last
            self.least, self.most = min(self.least, number), max(self.most, number)
            self.last = number
            if self.on is None and str(value).lower() in ("true", "false", "on", "off"):
                self.on = 1
        return number


@dataclass(eq=False, slots=True)
class Source:
    """A topic, or one sender's share of it."""

    topic: str
    sender: Sender | None = None
    fields: dict[str, Field] = field(default_factory=dict)
    # What descriptions call its device.
    titles: tuple[str, ...] = ()
    is_tyre: bool = False
    messages: int = 0
    arrivals: deque[float] = field(default_factory=lambda: deque(maxlen=ARRIVALS_KEPT))
    # The fields of the last live message that may be its time.
    times: dict[str, Any] = field(default_factory=dict)

    @property
    def period(self) -> float | None:
        gaps = [later - earlier for earlier, later in pairwise(self.arrivals)]
        return median(gaps) if gaps else None


class Survey:
    def __init__(self) -> None:
        self.sources: dict[tuple[str, Sender | None], Source] = {}
        self.omissions = Omissions()
        self.zigbee_bases = {"zigbee2mqtt"}
        self.discovery_prefix: str | None = None
        self.agents: set[str] = set()
        self._under: Counter[str] = Counter()
        self._senders: Counter[str] = Counter()
        self._fields = 0

    def source(self, topic: str, sender: Sender | None = None) -> Source:
        """One that finds no room is returned all the same, and forgotten."""
        if known := self.sources.get((topic, sender)):
            return known
        source, root = Source(topic, sender), topic.partition("/")[0]
        if sender and self._senders[topic] >= MOST_SENDERS:
            return source
        if len(topic) > MAX_TEXT_CHARACTERS:
            self.omissions.add(f"a topic of over {MAX_TEXT_CHARACTERS} characters", topic)
        elif len(self.sources) >= MOST_SOURCES or self._under[root] >= MOST_UNDER_ONE_LEVEL:
            self.omissions.add("more topics than can be looked at", f"{root}/...")
        else:
            self.sources[topic, sender] = source
            self._under[root] += 1
            self._senders[topic] += bool(sender)
        return source

    def field(self, source: Source, path: str) -> Field:
        if known := source.fields.get(path):
            return known
        new = Field(path)
        has_room = self._fields < MOST_FIELDS and len(source.fields) < MOST_FIELDS_OF_A_SOURCE
        is_fit = path.isprintable() and len(path) <= MAX_TEXT_CHARACTERS
        if has_room and is_fit and (source.topic, source.sender) in self.sources:
            source.fields[path] = new
            self._fields += 1
        return new

    def hear(self, message: Message) -> list[tuple[Field, float]]:
        """Return the numbers that it holds."""
        topic = message.topic
        if topic.startswith("ecd/"):
            if topic.endswith("/status") and len(self.agents) < MOST_SOURCES:
                self.agents.add(topic.split("/")[1][:MAX_TEXT_CHARACTERS])
            self.omissions.add("an agent's own output", "ecd/...")
            return []
        if COMMAND.search(topic):
            self.omissions.add("a command", topic)
            return []
        if topic == "homeassistant/status":
            self.discovery_prefix = "homeassistant"
        heard = []
        for record in decode(message.payload):
            if isinstance(record, Record):
                heard += self._hear_record(record.document, message)
        if not heard and (topic, None) not in self.sources and message.payload:
            self.omissions.add("no number in it", topic)
        return heard

    def _hear_record(self, document: Any, message: Message) -> list[tuple[Field, float]]:
        leaves = dict(islice(_leaves(document), MOST_FIELDS_OF_A_SOURCE))
        numbers = {path: value for path, value in leaves.items() if _may_be_a_number(path, value)}
        heard = []
        for sender in dict.fromkeys([None, _sender(leaves)]) if numbers else ():
            source = self.source(message.topic, sender)
            source.messages += 1
            source.is_tyre |= leaves.get("type") == "TPMS"
            for path, value in numbers.items():
                found = self.field(source, path)
                heard.append((found, found.see(value)))
                if unit := _stated_unit(document, path):
                    found.unit = unit
            is_burst = source.arrivals and message.arrival - source.arrivals[-1] < BURST_SECONDS
            if not message.retained and not is_burst:
                source.arrivals.append(message.arrival)
                source.times = dict(islice(_times(leaves), 3))
        return heard


def as_number(value: object) -> float:
    try:
        return to_number(value)
    except Reject:
        return math.nan


def _may_be_a_number(path: str, value: object) -> bool:
    """A probe that has failed sends null in place of one."""
    return bool(path and value is None) or not math.isnan(as_number(value))


def _leaves(document: Any, path: str = "", depth: int = 0) -> Iterator[tuple[str, Any]]:
    if isinstance(document, Measurements):
        base = document["bn"]
        short = {name for name in document if not base or base + name in document}
        paths = short.difference(document.names) | {"bn"}
        yield from ((name, value) for name, value in document.items() if name in paths)
    elif not isinstance(document, dict | list):
        yield path, document
    elif depth < DEEPEST_PATH and (isinstance(document, dict) or len(document) <= LONGEST_ARRAY):
        items = document.items() if isinstance(document, dict) else enumerate(document)
        for key, value in items:
            if key != "" and (isinstance(key, str) or isinstance(document, list)):
                yield from _leaves(value, f"{path}.{key}" if path else str(key), depth + 1)


def _sender(leaves: dict[str, Any]) -> Sender | None:
    for path, value in leaves.items():
        if "." not in path and path != "topic" and DEVICE_NAME.fullmatch(words(path[:100])):
            try:
                return Sender(path, to_device(value), to_device(leaves.get("model", "-")))
            except Reject:
                continue
    return None


def _times(leaves: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for path, value in leaves.items():
        if len(f"{path}{value}") < 100 and path.isprintable() and TIME_NAME.fullmatch(words(path)):
            yield path, value


def _stated_unit(document: Any, path: str) -> str:
    """Tasmota says in each message which degrees it means."""
    is_degrees = isinstance(document, dict) and path.endswith("Temperature")
    return (
        f"°{document['TempUnit']}" if is_degrees and document.get("TempUnit") in ("C", "F") else ""
    )
