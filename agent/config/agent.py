"""The keys at the top of the file, and the [mqtt] table."""

import os
import re
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from agent.config.stream import StreamConfig
from agent.config.values import Duration, Name, Table, Text, repeated
from agent.engine.settings import Settings
from agent.errors import InputError
from agent.sizes import DEFAULT_MEMORY, parse_size


class MqttConfig(Table):
    place = "under [mqtt]"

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
    place = "at the top of the file, before any [table]"

    name: Name
    state_dir: Text | None = None
    memory: Annotated[int, BeforeValidator(parse_size)] = parse_size(DEFAULT_MEMORY)
    checkpoint_every: Duration = 900.0
    mqtt: MqttConfig = Field(default_factory=MqttConfig)
    stream: Annotated[list[StreamConfig], Field(min_length=1)]

    @model_validator(mode="after")
    def _check_as_a_whole(self) -> Self:
        if name := repeated(stream.name for stream in self.stream):
            raise InputError(f'two streams are named "{name}". Rename one.')
        for stream in self.stream:
            if own := [topic for topic in stream.topics if topic.startswith(f"ecd/{self.name}/")]:
                raise InputError(
                    f'stream "{stream.name}": topic "{own[0]}" is the agent\'s own output. '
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
