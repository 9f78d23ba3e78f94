"""Rows in, events out, for all streams under one memory cap.

The daemon and replay both drive this, so the same rows give the same events. It does no I/O and
reads no clock.

    pipeline = Pipeline(config.settings(), config.memory, rules_of(config))
    events = pipeline.step("rooms", Readings(values, labels, times, devices))
    events.alarms, events.predictions()
"""

from agent.pipeline.readings import Readings
from agent.pipeline.rules import Rules
from agent.pipeline.streams import Events, Pipeline, find_misfits, share_memory

__all__ = ["Events", "Pipeline", "Readings", "Rules", "find_misfits", "share_memory"]
