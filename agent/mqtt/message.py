"""A message as the broker delivers it."""

from typing import NamedTuple

# A Zigbee2MQTT device list, the largest payload seen in practice, stays well below this.
MAX_PAYLOAD_BYTES = 256 * 1024


class Message(NamedTuple):
    topic: str
    payload: bytes
    arrival: float
    retained: bool = False
