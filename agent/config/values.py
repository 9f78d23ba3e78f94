"""The kinds of value that keys take, and the table that holds them."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from datetime import UTC, tzinfo
from typing import Annotated, Any, ClassVar
from zoneinfo import ZoneInfo, available_timezones

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    WithJsonSchema,
    model_validator,
)

from agent.errors import InputError, did_you_mean

SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
DURATION = r"(\d{1,9}(?:\.\d+)?) *([smhd])"
TOPIC_FILTER = r"(?:(?:\+|[^/+#]*)/)*(?:[+#]|[^/+#]*)"


def parse_duration(duration: object) -> float:
    """Return the seconds in a duration such as "15m"."""
    match = re.fullmatch(DURATION, str(duration).strip())
    if match is None:
        raise InputError(f'"{duration}" is not a duration. Write it like "30s", "15m" or "2h".')
    return float(match[1]) * SECONDS[match[2]]


def _positive_duration(duration: object) -> float:
    if not (seconds := parse_duration(duration)):
        raise InputError(f'"{duration}" is no time at all. Give a longer duration.')
    return seconds


def _limit(duration: object) -> float:
    return math.inf if duration == "never" else _positive_duration(duration)


def check_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,63}", name):
        raise InputError(
            f'"{name}" cannot be a topic level. Use up to 64 letters, digits, "_", "-" and ".".'
        )
    return name


def _check_filter(topic: str) -> str:
    if not re.fullmatch(TOPIC_FILTER, topic) or not topic.isprintable():
        raise InputError(
            f'"{topic}" is not a topic filter. "+" stands for one whole level, "#" for the last '
            'levels, as in "lab/+/reading" or "lab/#".'
        )
    if topic.startswith("$share/"):
        raise InputError("a model needs every message. Subscribe without $share.")
    return topic


def zone(name: str) -> tzinfo:
    # UTC must work on a system that has no time zone database.
    return UTC if name == "UTC" else ZoneInfo(name)


def _check_timezone(name: str) -> str:
    try:
        zone(name)
    except (KeyError, ValueError, OSError):
        hint = did_you_mean(name, available_timezones()) or ' Write it like "Europe/Berlin".'
        raise InputError(f'"{name}" is not a known time zone.{hint}') from None
    return name


def repeated(names: Iterable[str]) -> str | None:
    return next((name for name, count in Counter(names).items() if count > 1), None)


def _written(pattern: str) -> WithJsonSchema:
    """Tell a schema how a value is written, which pydantic cannot see in a validator."""
    return WithJsonSchema({"type": "string", "minLength": 1, "pattern": f"^{pattern}$"})


Text = Annotated[str, Field(min_length=1, max_length=1024)]
# In a schema, \w stands only for ASCII.
Name = Annotated[
    str, AfterValidator(check_name), _written(r"[\w\u00aa-\uffff][\w\u00aa-\uffff.-]{0,63}")
]
TopicFilter = Annotated[Text, AfterValidator(_check_filter), _written(TOPIC_FILTER)]
Timezone = Annotated[str, AfterValidator(_check_timezone)]
# Both in seconds. A limit may also be "never", which is infinity.
Duration = Annotated[float, BeforeValidator(_positive_duration), _written(f" *{DURATION} *")]
Limit = Annotated[float, BeforeValidator(_limit), _written(f"(never| *{DURATION} *)")]


class Table(BaseModel):
    """A TOML table. Values are never coerced, and an unknown key is an error."""

    # Deferred, since a program validates only some of the tables that it imports.
    model_config = ConfigDict(frozen=True, strict=True, extra="forbid", defer_build=True)

    # Where in the file this table's keys go, for advice on one that has strayed.
    place: ClassVar[str] = ""
    in_a_file: ClassVar[bool] = True

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, table: Any) -> Any:
        for key in table if isinstance(table, dict) else ():
            if key not in cls.model_fields:
                raise InputError(f'unknown key "{key}".{cls._advice_on(key)}')
        return table

    @classmethod
    def _advice_on(cls, key: str) -> str:
        for table in Table.__subclasses__() if cls.in_a_file else ():
            if table.place and key in table.model_fields:
                return f" It belongs {table.place}."
        keys = cls.model_fields
        return did_you_mean(key, keys) or f" The keys here are {', '.join(keys)}."
