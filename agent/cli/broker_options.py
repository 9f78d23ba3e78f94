"""The flags that say where the broker is."""

import argparse

from pydantic import ValidationError

from agent.config.mqtt import MqttConfig
from agent.errors import InputError


def add_broker_arguments(group: argparse._ArgumentGroup) -> None:
    group.add_argument("--host", help="the broker (default: as in --config, or localhost)")
    group.add_argument("--port", type=int, help="its port (default: as in --config, or 1883)")


def chosen_broker(args: argparse.Namespace, configured: MqttConfig) -> MqttConfig:
    flags = {key: value for key in ("host", "port") if (value := getattr(args, key)) is not None}
    try:
        return MqttConfig.model_validate(configured.model_dump() | flags)
    except ValidationError as error:
        key = str(error.errors()[0]["loc"][0])
        example = "--host localhost --port 1883"
        raise InputError(f'--{key}: "{flags[key]}" is not a {key}. Write {example}.') from None
