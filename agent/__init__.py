"""Label-free change alarms and predictions for sensor streams. Only these names are public."""

from importlib import import_module
from typing import TYPE_CHECKING

from agent.events import Alarm, FeatureChange, Prediction, SensorAlarm, read_alarm

if TYPE_CHECKING:
    from agent.model import Model, Result, Results

__all__ = [
    "Alarm",
    "FeatureChange",
    "Model",
    "Prediction",
    "Result",
    "Results",
    "SensorAlarm",
    "read_alarm",
]


def __getattr__(name: str) -> object:
    """Load the engine, and numpy with it, only for a program that asks for it."""
    if name in __all__:
        return getattr(import_module("agent.model"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
