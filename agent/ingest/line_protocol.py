"""A line of InfluxDB's protocol: measurement,tag=text field=value,field=value time."""

import re
import reprlib
from datetime import UTC

from agent.ingest.records import Record
from agent.ingest.rejects import Reason, Reject
from agent.ingest.values import DECIMAL, to_time

# The quantifiers are possessive, so that no line can make matching slow.
NAME = r"(?:[^\\ ,=\n]|\\.)++"
HEAD = r"(?:[^\\ ,\n]|\\.)++"
PAIR = rf'({NAME})=("(?:[^"\\]|\\.)*+"|[^ ,"]++)'
TAG = re.compile(rf",({NAME})=({HEAD})")
FIELD = re.compile(PAIR)
START = re.compile(rf"^{HEAD}(?:,{HEAD})*+ ++{NAME}=", re.MULTILINE)
LINE = re.compile(
    rf"(?P<measurement>{HEAD})(?P<tags>(?:,{NAME}={HEAD})*+)"
    rf" ++(?P<fields>{PAIR}(?:,{PAIR})*+)(?: ++(?P<time>-?\d++))?"
)

BOOLEANS = {"t": True, "true": True, "f": False, "false": False}


def is_in(text: str) -> bool:
    """Return whether any line starts like one of this protocol."""
    return START.search(text) is not None


def parse(line: str) -> Record:
    """Tags and fields go by their keys, and the measurement by "measurement"."""
    match = LINE.fullmatch(line.strip())
    if match is None:
        raise Reject(Reason.MALFORMED, f"{reprlib.repr(line)} is not line protocol")
    document: dict[str, object] = {"measurement": _unescape(match["measurement"])}
    document |= {_unescape(key): _unescape(text) for key, text in TAG.findall(match["tags"])}
    document |= {_unescape(key): _value(text) for key, text in FIELD.findall(match["fields"])}
    return Record(document, to_time(match["time"], UTC))


def _unescape(name: str) -> str:
    return re.sub(r"\\([ ,=])", r"\1", name) if "\\" in name else name


def _value(text: str) -> object:
    if text.startswith('"'):
        return re.sub(r'\\(["\\])', r"\1", text[1:-1])
    if re.fullmatch(r"-?\d{1,20}[iu]", text):
        return int(text[:-1])
    return float(text) if DECIMAL.fullmatch(text) else BOOLEANS.get(text.lower(), text)
