"""Readings in, events out, for all streams under one memory cap.

The daemon and replay both drive this, so the same readings give the same events. It does no
I/O and reads no clock.
"""

import json
import secrets
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from agent.engine.engine import Engine, Results, Source, least_bytes
from agent.engine.settings import MAX_MAGNITUDE, Settings
from agent.errors import InputError
from agent.events import Alarm, Prediction, format_time
from agent.ingest.rejects import Reason
from agent.pipeline.readings import Readings
from agent.pipeline.rules import Rules
from agent.sizes import format_size


@dataclass(frozen=True, slots=True)
class Events:
    """What a model made of a batch. `results` lines up with `readings`, the accepted ones."""

    source: Source
    readings: Readings
    results: Results

    @property
    def alarms(self) -> list[Alarm]:
        return self.results.alarms

    def predictions(self) -> Iterator[Prediction]:
        results, times = self.results, self.readings.times
        for row, prediction in enumerate(results.prediction):
            yield Prediction(
                seq=results.first_seq + row,
                time=None if times is None else format_time(float(times[row])),
                stream=self.source.stream,
                device=self.source.device,
                concept=int(results.concept[row]),
                prediction=prediction,
                confidence=None if prediction is None else round(float(results.confidence[row]), 4),
            )


def share_memory(streams: Mapping[str, Settings], memory: int) -> dict[str, int]:
    """Give each stream the least that it needs, and the labelled ones equal parts of the rest."""
    least = {name: least_bytes(settings) for name, settings in streams.items()}
    needed = sum(least.values())
    if needed > memory:
        raise InputError(
            f"memory is {format_size(memory)}, but the models need at least {format_size(needed)}. "
            "Raise memory, or lower window or pool."
        )
    growing = [name for name, settings in streams.items() if settings.labelled]
    return least | {name: least[name] + (memory - needed) // len(growing) for name in growing}


class Pipeline:
    """The models of all streams, and the count of what was rejected on the way to them."""

    def __init__(
        self, streams: Mapping[str, Settings], memory: int, rules: Mapping[str, Rules] | None = None
    ) -> None:
        self.memory = memory
        self.rejected: dict[str, Counter[str]] = {name: Counter() for name in streams}
        # What only the daemon needs after a restart. Replay carries it along untouched.
        self.daemon_state: dict[str, Any] = {}
        self._settings = dict(streams)
        self._shares = share_memory(streams, memory)
        self._engines = {name: self._new_engine(name, secrets.token_hex(8)) for name in streams}

    def engine(self, stream: str) -> Engine:
        """Return a stream's model. `restore` replaces it, so ask again after that."""
        return self._engines[stream]

    def engines(self) -> list[Engine]:
        return list(self._engines.values())

    @property
    def model_bytes(self) -> int:
        return sum(engine.nbytes for engine in self.engines())

    def reject(self, stream: str, reason: str, count: int = 1) -> None:
        """Count messages that gave no reading. `agent.ingest.rejects` lists the reasons."""
        if count:
            self.rejected[stream][str(reason)] += count

    def step(self, stream: str, readings: Readings) -> Events:
        """Predict, detect and learn. Readings that no model may see are rejected first."""
        empty = np.isnan(readings.values).all(axis=1)
        huge = (np.abs(readings.values) > MAX_MAGNITUDE).any(axis=1)
        if (unusable := empty | huge).any():
            self.reject(stream, Reason.NO_FEATURES, int(empty.sum()))
            self.reject(stream, Reason.OUT_OF_RANGE, int(huge.sum()))
            readings = readings[np.flatnonzero(~unusable)]
        engine = self.engine(stream)
        results = engine.step_many(
            readings.values, readings.labels, readings.times, readings.withheld
        )
        return Events(engine.source, readings, results)

    def state(self) -> dict[str, Any]:
        streams = {
            name: {
                "settings": asdict(engine.settings),
                "memory": self._shares[name],
                "rejected": dict(self.rejected[name]),
                "models": [
                    {"identity": engine.source.identity, "device": None, "engine": engine.state()}
                ],
            }
            for name, engine in self._engines.items()
        }
        return {"streams": streams, "daemon": self.daemon_state}

    def restore(self, state: dict[str, Any]) -> list[str]:
        """Resume each stream whose stored state fits it, and say what could not be kept."""
        misfits = find_misfits(state, self._settings)
        losses = list(misfits.values())
        self.daemon_state = state["daemon"]
        for name, stored in state["streams"].items():
            if name in misfits:
                continue
            (model,) = stored["models"]
            # Let go of the fresh model first, so that the cap also holds while loading.
            del self._engines[name]
            self._engines[name] = self._new_engine(name, model["identity"])
            try:
                self._engines[name].restore(model["engine"])
            except InputError as error:
                raise InputError(f'stream "{name}": {error}') from None
            self.rejected[name] = Counter(stored["rejected"])
            if self._shares[name] < stored["memory"]:
                was, now = format_size(stored["memory"]), format_size(self._shares[name])
                losses.append(
                    f'stream "{name}": its memory was {was} and is now {now}, '
                    "which may not hold its trees"
                )
        self._engines = {name: self._engines[name] for name in self._settings}
        return losses

    def _new_engine(self, stream: str, identity: str) -> Engine:
        return Engine(self._settings[stream], self._shares[stream], Source(identity, stream, None))


def find_misfits(state: dict[str, Any], streams: Mapping[str, Settings]) -> dict[str, str]:
    """Return the stored streams that cannot be resumed with these settings, and why."""
    misfits = {}
    for name, stored in state["streams"].items():
        if name not in streams:
            misfits[name] = f'stream "{name}" is stored, but no longer configured'
            continue
        before, now = _plain(stored["settings"]), _plain(asdict(streams[name]))
        if key := next((key for key in before if before[key] != now[key]), None):
            was, is_now = (json.dumps(s[key], ensure_ascii=False) for s in (before, now))
            misfits[name] = f'stream "{name}": {key} was {was} and is now {is_now}'
    return misfits


def _plain(settings: dict[str, Any]) -> dict[str, Any]:
    """Spell settings so that those which mean the same are equal, stored or not."""
    settings = {k: list(v) if isinstance(v, tuple) else v for k, v in settings.items()}
    features = settings["features"]
    watched = set(settings["watch"] or features)
    # These two only move thresholds, so all that was learned holds whatever they are.
    return settings | {
        "sensitivity": None,
        "min_change": None,
        "watch": [name for name in features if name in watched],
        "nominal": sorted(settings["nominal"]),
    }
