"""The configuration file: its keys, their limits, and errors that a person can act on."""

import os
import re
import tomllib
from collections import Counter
from collections.abc import Iterable
from datetime import UTC, tzinfo
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo, available_timezones

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    field_validator,
    model_validator,
)

from agent.engine.settings import Settings
from agent.errors import InputError, did_you_mean
from agent.sizes import DEFAULT_MEMORY, parse_size

SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


def parse_duration(duration: object) -> float:
    """Return the seconds in a duration such as "15m"."""
    match = re.fullmatch(r"(\d{1,9}(?:\.\d+)?) *([smhd])", str(duration).strip())
    if match is None:
        raise InputError(f'"{duration}" is not a duration. Write it like "30s", "15m" or "2h".')
    return float(match[1]) * SECONDS[match[2]]


def _check_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,63}", name):
        raise InputError(
            f'"{name}" cannot be a topic level. Use up to 64 letters, digits, "_", "-" and ".".'
        )
    return name


def _check_filter(topic: str) -> str:
    if not re.fullmatch(r"(?:(?:\+|[^/+#]*)/)*(?:[+#]|[^/+#]*)", topic) or not topic.isprintable():
        raise InputError(
            f'"{topic}" is not a topic filter. "+" stands for one whole level, "#" for the last '
            'levels, as in "lab/+/reading" or "lab/#".'
        )
    if topic.startswith("$share/"):
        raise InputError("a model needs every message. Subscribe without $share.")
    return topic


def _zone(name: str) -> tzinfo:
    # UTC must work on a system that has no time zone database.
    return UTC if name == "UTC" else ZoneInfo(name)


def _check_timezone(name: str) -> str:
    try:
        _zone(name)
    except (KeyError, ValueError, OSError):
        hint = did_you_mean(name, available_timezones()) or ' Write it like "Europe/Berlin".'
        raise InputError(f'"{name}" is not a known time zone.{hint}') from None
    return name


def _repeated(names: Iterable[str]) -> str | None:
    return next((name for name, count in Counter(names).items() if count > 1), None)


Text = Annotated[str, Field(min_length=1, max_length=1024)]
Name = Annotated[str, AfterValidator(_check_name)]


class Table(BaseModel):
    """A TOML table. Values are never coerced, and an unknown key is an error."""

    model_config = ConfigDict(frozen=True, strict=True, extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, table: Any) -> Any:
        for key in table if isinstance(table, dict) else ():
            if key not in cls.model_fields:
                raise InputError(f'unknown key "{key}".{cls._advice_on(key)}')
        return table

    @classmethod
    def _advice_on(cls, key: str) -> str:
        for table, place in PLACES.items():
            if key in table.model_fields:
                return f" It belongs {place}."
        keys = cls.model_fields
        return did_you_mean(key, keys) or f" The keys here are {', '.join(keys)}."


class FieldConfig(Table):
    """A named value in a message. A plain string is both its name and its path."""

    name: Text
    path: Text

    @model_validator(mode="before")
    @classmethod
    def _name_and_path_default_to_each_other(cls, field: Any) -> Any:
        if isinstance(field, str):
            return {"name": field, "path": field}
        if isinstance(field, dict) and (either := field.get("name", field.get("path"))):
            return {"name": either, "path": either} | field
        return field


class FeatureConfig(FieldConfig):
    kind: Literal["number", "nominal"] = "number"
    min_change: float | None = None


class StreamConfig(Table):
    name: Name
    topic: Annotated[Text, AfterValidator(_check_filter)]
    features: Annotated[list[FeatureConfig], Field(min_length=1)]
    watch: Annotated[list[Text], Field(min_length=1)] | None = None
    label: FieldConfig | None = None
    watch_label: bool = False
    time: Text | None = None
    timezone: Annotated[str, AfterValidator(_check_timezone)] = "UTC"
    window: int = 1000
    pool: int = 15
    method: str = "ecd"
    sensitivity: str = "normal"
    max_classes: int | None = None
    members: int | None = None
    maturity: int | None = None
    deletion_size: int | None = None
    deletion_threshold: float | None = None
    prediction_qos: Annotated[int, Field(ge=0, le=1)] = 0

    @property
    def zone(self) -> tzinfo:
        return _zone(self.timezone)

    def settings(self) -> Settings:
        """Return what the engine needs to know, which never includes a path or a topic."""
        return Settings(
            features=tuple(feature.name for feature in self.features),
            watch=tuple(self.watch or ()),
            nominal=tuple(feature.name for feature in self.features if feature.kind == "nominal"),
            window=self.window,
            pool=self.pool,
            method=self.method,
            max_classes=self.max_classes,
            labelled=self.label is not None,
            watch_label=self.watch_label,
            sensitivity=self.sensitivity,
            min_change={f.name: f.min_change for f in self.features if f.min_change is not None},
            members=self.members,
            maturity=self.maturity,
            deletion_size=self.deletion_size,
            deletion_threshold=self.deletion_threshold,
        )

    @model_validator(mode="after")
    def _check_as_a_whole(self) -> Self:
        self.settings()
        if self.label and any(feature.path == self.label.path for feature in self.features):
            raise InputError(
                f'the label "{self.label.path}" is also a feature, which gives the answer away. '
                "Remove it from features."
            )
        return self


class MqttConfig(Table):
    host: Text = "localhost"
    port: Annotated[int, Field(ge=1, le=65535)] = 1883
    protocol: Literal["3.1.1", "5"] = "3.1.1"

    @field_validator("host")
    @classmethod
    def _check_host(cls, host: str) -> str:
        if re.search(r"[/\s]", host) or host.count(":") == 1:
            raise InputError(f'"{host}" is not a host. Give the name alone, and the port in port.')
        return host


class Config(Table):
    name: Name
    state_dir: Text | None = None
    memory: Annotated[int, BeforeValidator(parse_size)] = parse_size(DEFAULT_MEMORY)
    checkpoint_every: Annotated[float, BeforeValidator(parse_duration), Field(gt=0)] = 900.0
    mqtt: MqttConfig = Field(default_factory=MqttConfig)
    stream: Annotated[list[StreamConfig], Field(min_length=1)]

    @model_validator(mode="after")
    def _check_as_a_whole(self) -> Self:
        if name := _repeated(stream.name for stream in self.stream):
            raise InputError(f'two streams are named "{name}". Rename one.')
        for stream in self.stream:
            if stream.topic.startswith(f"ecd/{self.name}/"):
                raise InputError(
                    f'stream "{stream.name}": topic "{stream.topic}" is the agent\'s own output. '
                    "Give the topic of the sensors."
                )
        return self

    def settings(self) -> dict[str, Settings]:
        """Return each stream's settings by its name."""
        return {stream.name: stream.settings() for stream in self.stream}

    def state_path(self, config_path: Path) -> Path | None:
        """Return the state directory. A relative one lies beside the configuration file."""
        if self.state_dir is not None:
            return config_path.parent / os.path.expanduser(self.state_dir)  # noqa: PTH111
        from_systemd = os.environ.get("STATE_DIRECTORY")
        return Path(from_systemd) if from_systemd else None


PLACES: dict[type[Table], str] = {
    Config: "at the top of the file, before any [table]",
    MqttConfig: "under [mqtt]",
    StreamConfig: "under [[stream]]",
}


def load_config(path: str | Path) -> Config:
    """Read and validate a TOML file, or raise an InputError about its first fault."""
    try:
        document = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Give a configuration file.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: not valid TOML: {error}.") from None
    try:
        return Config.model_validate(document)
    except ValidationError as error:
        raise InputError(f"{path}: {_describe(error, document)}") from None


def _describe(error: ValidationError, document: dict[str, Any]) -> str:
    fault = error.errors()[0]
    place = _place(fault["loc"], document)
    if fault["loc"] == ("stream",):
        return "no stream is defined. Start each with [[stream]], in double brackets."
    if fault["type"] == "missing":
        return ": ".join([*place[:-1], f'the key "{place[-1]}" is required. Add it.'])
    if fault["type"] == "value_error":
        cause = str(fault["ctx"]["error"])
    elif fault["type"] in ("too_short", "string_too_short"):
        cause = "must not be empty."
    elif fault["type"] == "model_type":
        cause = f"should be a table, not {fault['input']!r}."
    else:
        cause = f"{fault['msg'].removeprefix('Input ')}, not {fault['input']!r}."
    return ": ".join([*place, cause])


def _place(location: tuple[int | str, ...], document: Any) -> list[str]:
    """Spell a location as the file does, naming a table in a list by its name if it has one."""
    place: list[str] = []
    for step in location:
        if isinstance(step, int):
            document = document[step]
            name = document.get("name") if isinstance(document, dict) else None
            place[-1] += f' "{name}"' if name else f" number {step + 1}"
        else:
            document = document.get(step) if isinstance(document, dict) else None
            place.append(step)
    return place
