"""Rows in, events out, for all streams under one memory cap.

The daemon and replay both drive this, so the same rows give the same events, however they are
cut into batches. It does no I/O and reads no clock.

    pipeline = Pipeline.for_config(config)
    events = pipeline.step("rooms", Rows(values, labels, times, devices))
    events.alarms, events.predictions()
"""

from agent.config.rules import Rules
from agent.pipeline.outcome import Events
from agent.pipeline.rows import Rows
from agent.pipeline.streams import Pipeline

__all__ = ["Events", "Pipeline", "Rows", "Rules"]
