"""A message as the broker delivers it."""

from dataclasses import dataclass

# A Zigbee2MQTT device list, the largest payload seen in practice, stays well below this.
MAX_PAYLOAD_BYTES = 256 * 1024


@dataclass(frozen=True, slots=True)
class Message:
    topic: str
    payload: bytes
    arrival: float
    retained: bool = False
