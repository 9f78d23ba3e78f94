"""What is news among all that a broker's agents publish. Any payload may be junk."""

import json
from dataclasses import dataclass
from typing import Any

from agent.mqtt.message import MAX_PAYLOAD_BYTES, Message

# Far more than an agent has in flight, and so may send again.
REMEMBERED = 10_000
# A name and an id take 81 characters at most.
KEY_LENGTH = 200


@dataclass(frozen=True)
class AgentAlarm:
    """An alarm or incident with all its fields. `id`, `event_type` and `summary` are text."""

    agent: str
    fields: dict[str, Any]
    is_incident: bool = False


@dataclass(frozen=True)
class AgentStatus:
    agent: str
    status: str


@dataclass(frozen=True)
class Junk:
    """A message on an alarm topic that no agent would send."""

    topic: str
    cause: str


class Fleet:
    def __init__(self, agent: str = "+", kinds: tuple[str, ...] = ("alarm",)) -> None:
        self.filters = *(f"ecd/{agent}/{kind}/#" for kind in kinds), f"ecd/{agent}/status"
        self._told: dict[str, str] = {}

    def news(self, message: Message) -> AgentAlarm | AgentStatus | Junk | None:
        """Return what a message says, or None if that has been told already."""
        match message.topic.split("/"):
            case ["ecd", agent, "status"] if message.payload in (b"online", b"offline"):
                status = message.payload.decode()
                return AgentStatus(agent, status) if self._is_new(agent, status) else None
            case ["ecd", _, "alarm" | "incident", *_] if message.retained:
                return Junk(message.topic, "it is a retained copy")
            case ["ecd", agent, "alarm" | "incident" as kind, *_]:
                if (fields := _read_alarm(message.payload)) is None:
                    return Junk(message.topic, f"it is not an {kind}")
                if self._is_new(f"{agent}/{fields['id']}"):
                    return AgentAlarm(agent, fields, kind == "incident")
        return None

    def _is_new(self, subject: str, state: str = "") -> bool:
        subject = subject[:KEY_LENGTH]
        before = self._told.pop(subject, None)
        self._told[subject] = state
        if len(self._told) > REMEMBERED:
            del self._told[next(iter(self._told))]
        return before != state


def _read_alarm(payload: bytes) -> dict[str, Any] | None:
    if len(payload) > MAX_PAYLOAD_BYTES:
        return None
    try:
        fields = json.loads(payload)
        # Python reads NaN and 1e999, which are no JSON that could be passed on.
        json.dumps(fields, allow_nan=False)
    except (ValueError, RecursionError):
        return None
    match fields:
        case {"id": str(), "event_type": str(), "summary": str()}:
            return dict(fields)
    return None
