"""What a person can ask of an agent, over MQTT or on the command line, and the reply."""

import json
import math
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from agent.config.file import validate
from agent.config.values import Table
from agent.errors import InputError, did_you_mean

# A name has to fit a notification, beside the features that moved.
MAX_NAME_LENGTH = 64
# The longest request has a device's name, a concept's and an id, all escaped.
MAX_REQUEST_BYTES = 8192


def _check_name(name: str) -> str:
    name = " ".join(name.split())
    # The zero-width joiners are part of words in some scripts, and of emoji.
    if len(name) > MAX_NAME_LENGTH or not name.translate({0x200C: "", 0x200D: ""}).isprintable():
        raise InputError(f"use up to {MAX_NAME_LENGTH} printable characters.")
    return name


class Request(Table):
    in_a_file = False

    id: Any = Field(None, description="Text or a number, which the reply repeats")


class StreamRequest(Request):
    stream: str | None = Field(None, description="Needed if the agent has several streams")


class ConceptRequest(StreamRequest):
    device: str | None = Field(None, description="Needed if the stream has devices")
    concept: int = Field(description="The concept's number")


class Name(ConceptRequest):
    """Name a concept. It then stays in the pool while there is an unnamed one to evict."""

    name: Annotated[str, AfterValidator(_check_name)] | None = Field(
        description="Null or empty text takes the name away"
    )


class Forget(ConceptRequest):
    """Forget a concept, so that it is new if it comes again."""


class Retire(StreamRequest):
    """Drop a device's model, which frees its room."""

    device: str = Field(description="As in the payloads, without percent-encoding")


class Checkpoint(Request):
    """Write a checkpoint now."""


REQUESTS: dict[str, type[Request]] = {
    "name": Name,
    "forget": Forget,
    "retire": Retire,
    "checkpoint": Checkpoint,
}


@dataclass(frozen=True, slots=True)
class Reply:
    """What came of a command. `summary` says what was done, or why nothing was."""

    id: str | float | None
    command: str
    ok: bool
    summary: str


def read_fields(payload: bytes) -> dict[str, Any]:
    """Return a request's fields, whose id at least is fit to be repeated."""
    if len(payload) > MAX_REQUEST_BYTES:
        raise InputError(f"a request has at most {MAX_REQUEST_BYTES:,} bytes.")
    try:
        fields = json.loads(payload or b"{}")
        json.dumps(fields, ensure_ascii=False).encode()  # JSON can spell half a character
    except (ValueError, RecursionError):
        fields = None
    if not isinstance(fields, dict):
        raise InputError('a request is a JSON object, such as {"id": 1, "concept": 4}.')
    given = fields.get("id")
    if not (
        isinstance(given, str | int | None) or (isinstance(given, float) and math.isfinite(given))
    ):
        raise InputError("id must be text or a number.")
    return fields


def make_request(command: str, fields: dict[str, Any]) -> Request:
    if command not in REQUESTS:
        hint = did_you_mean(command, REQUESTS) or f" The commands are {', '.join(REQUESTS)}."
        raise InputError(f'unknown command "{command}".{hint}')
    return validate(fields, REQUESTS[command])
