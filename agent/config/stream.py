"""The [[stream]] table."""

from datetime import tzinfo
from typing import Annotated, Any, Self

from pydantic import Field, field_validator, model_validator

from agent.config.fields import DeviceConfig, FeatureConfig, FieldConfig, LabelConfig
from agent.config.values import (
    Duration,
    Limit,
    Name,
    Table,
    Text,
    Timezone,
    TopicFilter,
    parse_duration,
    zone,
)
from agent.engine.settings import MAX_WINDOW, MIN_WINDOW, Settings
from agent.errors import InputError, did_you_mean
from agent.sizes import DEFAULT_MAX_DEVICES

# Ten times the nodes of a large Zigbee or LoRaWAN site. Memory usually sets a lower limit.
MAX_DEVICES = 10_000
# A finer grid than this would outrun the daemon's timer.
MIN_EVERY_SECONDS = 0.1

Scalar = str | bool | int | float


class StreamConfig(Table):
    place = "under [[stream]]"

    name: Name
    topic: TopicFilter
    features: Annotated[list[FeatureConfig], Field(min_length=1)]
    watch: Annotated[list[Text], Field(min_length=1)] | None = None
    label: LabelConfig | None = None
    watch_label: bool = False
    time: Text | None = None
    timezone: Timezone = "UTC"
    # The names of the cells of delimited text.
    columns: Annotated[list[Text], Field(min_length=1)] | None = None
    # For each path, the values of which a message on `topic` must have one.
    where: dict[str, list[Scalar]] = Field(default_factory=dict)
    drop_repeats: Duration | None = None
    device: DeviceConfig | None = None
    max_devices: Annotated[int, Field(ge=1, le=MAX_DEVICES)] = DEFAULT_MAX_DEVICES
    every: Duration | None = None
    # None leaves it to what is usual for the sensor.
    silent_after: Limit | None = None
    stuck_after: Limit | None = None
    # Always in readings: a duration has been divided by `every`.
    window: int = Settings.window
    pool: int = Settings.pool
    method: str = Settings.method
    sensitivity: str = Settings.sensitivity
    max_classes: int | None = None
    members: int | None = None
    maturity: int | None = None
    deletion_size: int | None = None
    deletion_threshold: float | None = None
    prediction_qos: Annotated[int, Field(ge=0, le=1)] = 0

    @property
    def zone(self) -> tzinfo:
        return zone(self.timezone)

    @property
    def topics(self) -> list[str]:
        """Return each topic filter that a feature or the label is read from."""
        fields = [*self.features, self.label] if self.label else self.features
        return list(dict.fromkeys(map(self.topic_of, fields)))

    def topic_of(self, field: FieldConfig) -> str:
        return field.topic or self.topic

    def is_shared(self, topic: str) -> bool:
        """Return whether a field's own topic has no place for a device, and so is for them all."""
        by_level = self.device is not None and self.device.level is not None
        return by_level and topic != self.topic and not {"+", "#"} & set(topic.split("/"))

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

    @model_validator(mode="before")
    @classmethod
    def _topic_is_optional_if_each_feature_has_one(cls, table: Any) -> Any:
        match table:
            case {"features": [{"topic": first}, *others]} if all(
                isinstance(feature, dict) and "topic" in feature for feature in others
            ):
                return {"topic": first} | table
        return table

    @model_validator(mode="before")
    @classmethod
    def _count_the_readings_in_a_window(cls, table: Any) -> Any:
        if not isinstance(table, dict) or not isinstance(window := table.get("window"), str):
            return table
        try:
            seconds = parse_duration(window)
        except InputError as error:
            raise InputError(f"window: {error} A number of readings takes no quotes.") from None
        if not (every := parse_duration(table.get("every", "0s"))):
            raise InputError(
                f'window "{window}" is a duration, which needs a time grid. '
                'Add one, such as every = "1m", or give a number of readings.'
            )
        if not MIN_WINDOW <= (readings := round(seconds / every)) <= MAX_WINDOW:
            raise InputError(
                f'window "{window}" is {readings} readings at one every {table["every"]}, and '
                f"must be {MIN_WINDOW} to {MAX_WINDOW}. Change window or every."
            )
        return {**table, "window": readings}

    @field_validator("where", mode="before")
    @classmethod
    def _list_the_values_by_path(cls, where: Any) -> Any:
        if not isinstance(where, dict):
            raise InputError(f'{where!r} is not a table. Write it like {{ model = "TH1" }}.')
        listed: dict[str, list[Any]] = {}
        for path, wanted in where.items():
            if isinstance(wanted, dict):
                # TOML makes nested tables of a dotted key.
                inner = cls._list_the_values_by_path(wanted)
                listed |= {f"{path}.{rest}": values for rest, values in inner.items()}
                continue
            listed[path] = wanted if isinstance(wanted, list) else [wanted]
            if not listed[path] or not all(isinstance(value, Scalar) for value in listed[path]):
                raise InputError(f"{path} needs a text, a number, a boolean or a list of them.")
        return listed

    @model_validator(mode="after")
    def _check_as_a_whole(self) -> Self:
        self.settings()
        self._check_label()
        self._check_grid()
        self._check_device()
        self._check_columns()
        if self.where and self.topic not in self.topics:
            raise InputError(
                f'where applies to the topic "{self.topic}", from which nothing is read. '
                "Set topic to that of the messages to filter."
            )
        return self

    def _check_label(self) -> None:
        sources = {(self.topic_of(feature), feature.path) for feature in self.features}
        if self.label and (self.topic_of(self.label), self.label.path) in sources:
            raise InputError(
                f'the label "{self.label.path}" is also a feature, which gives the answer away. '
                "Remove it from features."
            )

    def _check_grid(self) -> None:
        if self.every is not None:
            if self.every < MIN_EVERY_SECONDS:
                raise InputError(f'every must be at least "{MIN_EVERY_SECONDS}s".')
            return
        remedy = 'a time grid. Add one, such as every = "1m".'
        if len(set(map(self.topic_of, self.features))) > 1:
            raise InputError(f"features from several topics are joined on {remedy}")
        if held := next((feature for feature in self.features if feature.hold), None):
            raise InputError(f'"{held.name}" has a hold, which needs {remedy}')

    def _check_device(self) -> None:
        if self.device is None or self.device.level is None:
            return
        is_late = self.label and (self.label.seq or self.label.time)
        for topic in self.topics:
            # A late label is for one device's reading.
            if self.is_shared(topic) and not (is_late and self.label and topic == self.label.topic):
                continue
            found = self.device.level_in(topic)
            if found is None or (topic == self.topic and found != self.device.level):
                remedy = 'Put "+" there.' if found is None else f"Did you mean level {found}?"
                raise InputError(
                    f'device: level {self.device.level} of "{topic}", counted from 0, '
                    f"is not a wildcard. {remedy}"
                )

    def _check_columns(self) -> None:
        if self.columns is None:
            return
        paths = [feature.path for feature in self.features if feature.topic is None]
        label = self.label.path if self.label and self.label.topic is None else None
        for path in (*paths, *self.where, label, self.time, self.device and self.device.path):
            if path and path not in self.columns:
                hint = did_you_mean(path, self.columns) or " Add it there."
                raise InputError(f'"{path}" is not among the columns.{hint}')
