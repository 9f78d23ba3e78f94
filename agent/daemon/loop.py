"""The daemon's one thread: take in messages, drive the pipeline, publish, and save."""

import logging
import time
from collections import Counter
from dataclasses import asdict

from agent.config import Config
from agent.daemon.link import Link, Outgoing
from agent.daemon.status import Vitals, health, model_state, to_json
from agent.daemon.timer import Timer
from agent.daemon.topics import Topics, without_overlaps
from agent.ingest.reader import Message, Reader, Reading
from agent.ingest.rejects import Reason, Reject
from agent.pipeline import Events, Pipeline, Readings
from agent.pipeline.device import Device
from agent.store.directory import StateDirectory

log = logging.getLogger(__name__)

# The longest that a timer or a request to stop waits to be noticed.
TICK_SECONDS = 0.2
# Retained payloads are refreshed this often while messages come, and when none do.
BUSY_REPORT_SECONDS, IDLE_REPORT_SECONDS = 5.0, 60.0

# What the pipeline's reasons mean. Those of ingest come with their own words.
EXPLANATIONS: dict[str, str] = {
    Reason.OUT_OF_RANGE: "no value is within its range",
    Reason.NO_FEATURES: "it has only sentinels, or a count that gives no rate",
    Reason.TOO_MANY_DEVICES: "there is no room for its device. Raise max_devices or memory",
    Reason.UNMATCHED_LABEL: "no reading waits for its label",
}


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
            filters=without_overlaps(topic for stream in config.stream for topic in stream.topics),
            stale=stored.get("subscriptions", []),
        )
        for topic, payload in stored.get("alarms", []):
            self._link.publish(Outgoing(topic, payload, qos=1))
        self._prediction_qos = {stream.name: stream.prediction_qos for stream in config.stream}
        self._timer = Timer(config, pipeline)
        self._reported_readings: dict[Device, int] = {}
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
            self._timer.listen(link.connections)
            if link.full or (link.inbox and not link.congested):
                self._work_off_inbox()
            self._tick(time.monotonic())
        self._work_off_inbox()
        self._report()
        link.close()
        return self._save()

    def _tick(self, now: float) -> None:
        # Time may pass only once all that was sent in it has been heard.
        if self._link.online and not self._link.inbox and not self._link.congested:
            for stream, events in self._timer.tick():
                self._publish(stream, events)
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
            self._vitals.ignored += not self._read(message, batches)
        for reader, readings in batches.items():
            stream = reader.stream
            now = self._timer.now(stream.name)
            events = self._pipeline.step(stream.name, Readings.of(stream, readings), now)
            for reason, count in events.rejected.items():
                self._complain(stream.name, reason, f": {EXPLANATIONS.get(reason, reason)}", count)
            self._publish(stream.name, events)
        self._link.acknowledge()
        self._unsaved = self._unsaved or bool(batches)
        self._unreported = True

    def _read(self, message: Message, batches: dict[Reader, list[Reading]]) -> bool:
        """Add the message's rows to the batches, and return whether it was for any stream."""
        if self._topics.is_own(message.topic):
            return False
        rows = [(reader, row) for reader in self._readers for row in reader.read(message)]
        for reader, row in rows:
            if isinstance(row, Reject):
                self._pipeline.reject(reader.stream.name, row.reason)
                self._complain(reader.stream.name, row.reason, f" on {message.topic}: {row}")
            else:
                batches.setdefault(reader, []).append(row)
        return bool(rows)

    def _complain(self, stream: str, reason: str, why: str, count: int = 1) -> None:
        before = self._rejects[stream, reason]
        total = self._rejects[stream, reason] = before + count
        # The 1st, 10th, 100th and so on: a broken sensor must not fill the log.
        if not before or len(str(total)) > len(str(before)):
            log.warning(
                'stream "%s": rejected a message%s (%s, %d since the start)',
                *(stream, why, reason, total),
            )

    def _publish(self, name: str, events: Events) -> None:
        stream, alarms = self._pipeline.streams[name], events.alarms
        for alarm in alarms:
            device = "" if alarm.device is None else f', device "{alarm.device}"'
            log.info('stream "%s"%s: %s: %s', name, device, alarm.event_type, alarm.summary)
            topic = self._topics.alarm(name, alarm.device)
            self._vitals.dropped += not self._link.publish(
                Outgoing(topic, to_json(asdict(alarm)), qos=1)
            )
        for alarmed in dict.fromkeys(alarm.device for alarm in alarms):
            self._report_state(name, stream.devices[alarmed])
        if stream.settings.labelled:
            for prediction in events.predictions():
                topic = self._topics.prediction(name, prediction.device)
                message = Outgoing(topic, to_json(asdict(prediction)), self._prediction_qos[name])
                self._vitals.dropped += not self._link.enqueue(message)
        if alarms or events.stretches:
            self._unsaved = self._unreported = True

    def _report(self) -> None:
        if not self._link.online:
            return
        if self._link.connections != self._reported_connection:
            self._reported_readings.clear()
        for name, stream in self._pipeline.streams.items():
            for key, device in stream.devices.items():
                # Of many devices, most have nothing new to say.
                if key is None or self._reported_readings.get(device) != device.engine.readings:
                    self._report_state(name, device)
        payload = to_json(health(self._pipeline, self._vitals, time.time()))
        self._link.publish(Outgoing(self._topics.health, payload, retain=True))
        self._reported_at, self._reported_connection = time.monotonic(), self._link.connections
        self._unreported = False

    def _report_state(self, stream: str, device: Device) -> None:
        topic = self._topics.state(stream, device.engine.source.device)
        payload = to_json(model_state(device.engine, device.sensors.open))
        self._link.publish(Outgoing(topic, payload, retain=True))
        self._reported_readings[device] = device.engine.readings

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
