"""The configuration file: its keys, their limits, and errors that a person can act on."""

from importlib import import_module
from typing import TYPE_CHECKING

from agent.config.values import parse_duration

if TYPE_CHECKING:
    from agent.config.agent import Config, load_config
    from agent.config.fields import DeviceConfig, FeatureConfig, FieldConfig, LabelConfig
    from agent.config.stream import StreamConfig
    from agent.mqtt.config import MqttConfig

__all__ = [
    "Config",
    "DeviceConfig",
    "FeatureConfig",
    "FieldConfig",
    "LabelConfig",
    "MqttConfig",
    "StreamConfig",
    "load_config",
    "parse_duration",
]


def __getattr__(name: str) -> object:
    """Load the keys of streams, and the engine with them, only for a program that asks."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    modules = (import_module(f"{__name__}.{module}") for module in ("fields", "agent"))
    return next(getattr(module, name) for module in modules if hasattr(module, name))
