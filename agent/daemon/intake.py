"""Messages into the pipeline, as one batch for each stream."""

from collections.abc import Iterator
from typing import Any

from agent.config.agent import Config
from agent.daemon.reject_log import RejectLog
from agent.daemon.timer import Timer
from agent.ingest.reader import Reader, Row
from agent.ingest.rejects import Reject
from agent.mqtt.message import Message
from agent.pipeline import Events, Rows
from agent.store.entries import Recorder


class Intake:
    def __init__(self, config: Config, recorder: Recorder, timer: Timer) -> None:
        self._recorder, self._timer = recorder, timer
        stored = recorder.pipeline.daemon_state.get("readers", {})
        self._readers = [Reader(stream, stored.get(stream.name)) for stream in config.stream]
        self._batches: dict[Reader, list[Row]] = {}
        self._reject_log = RejectLog()

    def read(self, message: Message) -> bool:
        """Add the message's rows to the batches, and return whether it was for any stream."""
        is_wanted = False
        for reader in self._readers:
            for row in reader.read(message):
                is_wanted = True
                if isinstance(row, Reject):
                    self._recorder.reject(reader.stream.name, row.reason)
                    self._reject_log.from_reader(reader.stream.name, message.topic, row)
                else:
                    self._batches.setdefault(reader, []).append(row)
        return is_wanted

    def step(self) -> Iterator[tuple[str, Events]]:
        """Drive the pipeline with the batches, and empty them."""
        batches, self._batches = self._batches, {}
        for reader, rows in batches.items():
            name = reader.stream.name
            readings = Rows.of(reader.stream, rows)
            events = self._recorder.step(name, readings, self._timer.now(name))
            # In one record with their rows: were they alone, a second delivery would be lost.
            if messages := reader.recent.take_new():
                self._recorder.seen(name, messages)
            for reason, count in events.rejected.items():
                self._reject_log.from_pipeline(name, reason, count)
            yield name, events

    def state(self) -> dict[str, Any]:
        return {reader.stream.name: reader.state() for reader in self._readers}
