"""The daemon's one thread: take in messages, drive the pipeline, publish, and save."""

import logging
import time
from collections import Counter
from dataclasses import asdict

import numpy as np

from agent.config import Config, StreamConfig
from agent.daemon.link import Link, Outgoing
from agent.daemon.status import Vitals, health, model_state, to_json
from agent.daemon.topics import Topics, matches, without_overlaps
from agent.ingest.reader import Message, Reader, Reading
from agent.ingest.rejects import Reject
from agent.pipeline import Pipeline, Readings
from agent.store.directory import StateDirectory

log = logging.getLogger(__name__)

# The longest that a timer or a request to stop waits to be noticed.
TICK_SECONDS = 0.2
# Retained payloads are refreshed this often while messages come, and when none do.
BUSY_REPORT_SECONDS, IDLE_REPORT_SECONDS = 5.0, 60.0


class Daemon:
    def __init__(self, config: Config, pipeline: Pipeline, directory: StateDirectory) -> None:
        self._config = config
        self._pipeline = pipeline
        self._directory = directory
        self._topics = Topics(config.name)
        stored = pipeline.daemon_state
        self._readers = [Reader(s, stored.get("readers", {}).get(s.name)) for s in config.stream]
        self._link = Link(
            config.mqtt,
            config.name,
            self._topics.status,
            filters=without_overlaps(stream.topic for stream in config.stream),
            stale=stored.get("subscriptions", []),
        )
        for topic, payload in stored.get("alarms", []):
            self._link.publish(Outgoing(topic, payload, qos=1))
        self._vitals = Vitals(started=time.time())
        self._rejects: Counter[tuple[str, str]] = Counter()
        self._saved_at = self._reported_at = time.monotonic()
        self._unsaved = self._unreported = False
        self._reported_connection = 0
        self._stopping = False

    def stop(self) -> None:
        """Ask `run` to return. Safe in a signal handler."""
        self._stopping = True

    def run(self) -> bool:
        """Work until stopped, and return whether all that was learned is saved."""
        link = self._link
        while not self._stopping:
            link.poll(TICK_SECONDS)
            if link.full or (link.inbox and not link.congested):
                self._work_off_inbox()
            self._tick(time.monotonic())
        self._work_off_inbox()
        self._report()
        link.close()
        return self._save()

    def _tick(self, now: float) -> None:
        if self._unsaved and now - self._saved_at >= self._config.checkpoint_every:
            self._save()
        pause = BUSY_REPORT_SECONDS if self._unreported else IDLE_REPORT_SECONDS
        reconnected = self._link.connections != self._reported_connection
        if reconnected or (now - self._reported_at >= pause and not self._link.congested):
            self._report()

    def _work_off_inbox(self) -> None:
        batches: dict[Reader, list[Reading]] = {}
        for message in self._link.inbox:
            self._vitals.messages += 1
            for reader in self._readers_of(message):
                try:
                    reading = reader.read(message)
                except Reject as reject:
                    self._count(reader.stream.name, message, reject)
                else:
                    batches.setdefault(reader, []).append(reading)
        for reader, readings in batches.items():
            self._step(reader.stream, readings)
        self._link.acknowledge()
        self._unsaved = self._unsaved or bool(batches)
        self._unreported = True

    def _readers_of(self, message: Message) -> list[Reader]:
        readers = [r for r in self._readers if matches(r.stream.topic, message.topic)]
        if not readers or self._topics.is_own(message.topic):
            self._vitals.ignored += 1
            return []
        return readers

    def _count(self, stream: str, message: Message, reject: Reject) -> None:
        self._pipeline.reject(stream, reject.reason)
        self._rejects[stream, reject.reason] += 1
        count = self._rejects[stream, reject.reason]
        # The 1st, 10th, 100th and so on: a broken sensor must not fill the log.
        if str(count).rstrip("0") == "1":
            log.warning(
                'stream "%s": rejected a message on %s: %s (%s, %d since the start)',
                *(stream, message.topic, reject, reject.reason, count),
            )

    def _step(self, stream: StreamConfig, readings: list[Reading]) -> None:
        engine = self._pipeline.engine(stream.name)
        values = [
            [
                engine.code(feature.name, value) if isinstance(value, str) else value
                for feature, value in zip(stream.features, reading.values, strict=True)
            ]
            for reading in readings
        ]
        batch = Readings(
            np.array(values, dtype=np.float64),
            [reading.label for reading in readings] if stream.label else None,
            np.array([reading.time for reading in readings], dtype=np.float64),
        )
        events = self._pipeline.step(stream.name, batch)
        for alarm in events.alarms:
            log.info('stream "%s": %s: %s', stream.name, alarm.event_type, alarm.summary)
            message = Outgoing(self._topics.alarm(stream.name), to_json(asdict(alarm)), qos=1)
            self._vitals.dropped += not self._link.publish(message)
        if events.alarms:
            self._report_state(stream.name)
        if stream.label:
            topic = self._topics.prediction(stream.name)
            for prediction in events.predictions():
                message = Outgoing(topic, to_json(asdict(prediction)), stream.prediction_qos)
                self._vitals.dropped += not self._link.enqueue(message)

    def _report(self) -> None:
        if not self._link.online:
            return
        for stream in self._config.stream:
            self._report_state(stream.name)
        payload = to_json(health(self._pipeline, self._vitals, time.time()))
        self._link.publish(Outgoing(self._topics.health, payload, retain=True))
        self._reported_at, self._reported_connection = time.monotonic(), self._link.connections
        self._unreported = False

    def _report_state(self, stream: str) -> None:
        payload = to_json(model_state(self._pipeline.engine(stream)))
        self._link.publish(Outgoing(self._topics.state(stream), payload, retain=True))

    def _save(self) -> bool:
        self._pipeline.daemon_state = {
            "readers": {reader.stream.name: reader.state() for reader in self._readers},
            "subscriptions": self._link.subscriptions,
            "alarms": [
                [message.topic, message.payload]
                for message in self._link.unconfirmed.values()
                if self._topics.is_alarm(message.topic)
            ],
        }
        self._saved_at, self._unreported = time.monotonic(), True
        try:
            self._directory.save(self._pipeline)
        except OSError as error:
            if self._stopping or str(error) != self._vitals.checkpoint_error:
                log.error("cannot write a checkpoint in %s: %s", self._directory.path, error)
            self._vitals.checkpoint_error = str(error)
            return False
        self._vitals.last_checkpoint, self._vitals.checkpoint_error = time.time(), None
        self._unsaved = False
        return True
