"""The configuration file: its keys, their limits, and errors that a person can act on."""

from agent.config.agent import Config, MqttConfig
from agent.config.fields import DeviceConfig, FeatureConfig, FieldConfig, LabelConfig
from agent.config.file import load_config
from agent.config.stream import StreamConfig
from agent.config.values import parse_duration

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
