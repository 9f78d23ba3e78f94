"""The daemon's one thread: take in messages, drive the pipeline, publish, and save."""

import logging
import time
from collections import Counter, defaultdict
from dataclasses import asdict, dataclass, field
from typing import Any

from agent.config import Config
from agent.daemon.keeper import Keeper
from agent.daemon.link import Link, Outgoing
from agent.daemon.notify import Notifier
from agent.daemon.status import Vitals, health, model_state, to_json
from agent.daemon.timer import Timer
from agent.daemon.topics import Topics, without_overlaps
from agent.ingest.duplicates import RecentMessages
from agent.ingest.reader import Reader, Reading
from agent.ingest.rejects import Reason, Reject
from agent.mqtt.message import Message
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


@dataclass
class Batch:
    """One stream's rows of the inbox, and the messages that they came in."""

    rows: list[Reading] = field(default_factory=list)
    messages: RecentMessages = field(default_factory=RecentMessages)


class Daemon:
    def __init__(self, config: Config, pipeline: Pipeline, directory: StateDirectory) -> None:
        self._pipeline = pipeline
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
        self._vitals = Vitals(started=time.time())
        self._keeper = Keeper(directory, pipeline, self._state, config.sync_every, self._vitals)
        self._recorder = self._keeper.recorder
        if self._link.subscriptions != stored.get("subscriptions"):
            self._recorder.subscriptions(self._link.subscriptions)
        # Those that the journal holds and the broker has not confirmed.
        self._alarms: list[Outgoing] = []
        for topic, payload in stored.get("alarms", []):
            self._send_alarm(Outgoing(topic, payload, qos=1))
        self._prediction_qos = {stream.name: stream.prediction_qos for stream in config.stream}
        self._timer = Timer(config, self._recorder)
        self._reported_readings: dict[Device, int] = {}
        self._rejects: Counter[tuple[str, str]] = Counter()
        self._reported_at = time.monotonic()
        self._unreported = False
        self._reported_connection = 0
        self._stopping = False

    def stop(self) -> None:
        """Ask `run` to return. Safe in a signal handler."""
        self._stopping = True

    def run(self) -> bool:
        """Work until stopped, and return whether all that was learned is saved."""
        link = self._link
        self._keeper.tend(time.monotonic())
        notifier = Notifier()
        notifier.ready()
        while not self._stopping:
            link.poll(TICK_SECONDS)
            self._timer.listen(link.connections)
            if link.full or (link.inbox and not link.congested):
                self._work_off_inbox()
            self._tick(time.monotonic())
            notifier.alive("Online" if link.online else "Waiting for the broker")
        notifier.stopping()
        self._work_off_inbox()
        self._report()
        link.close()
        self._note_confirmations()
        return self._keeper.checkpoint()

    def _tick(self, now: float) -> None:
        # Time may pass only once all that was sent in it has been heard.
        if self._link.online and not self._link.inbox and not self._link.congested:
            for stream, events in self._timer.tick():
                self._publish(stream, events)
        self._note_confirmations()
        self._unreported |= self._keeper.tend(now)
        pause = BUSY_REPORT_SECONDS if self._unreported else IDLE_REPORT_SECONDS
        reconnected = self._link.connections != self._reported_connection
        if reconnected or (now - self._reported_at >= pause and not self._link.congested):
            self._report()

    def _work_off_inbox(self) -> None:
        batches: dict[Reader, Batch] = defaultdict(Batch)
        for message in self._link.inbox:
            self._vitals.messages += 1
            self._vitals.ignored += not self._read(message, batches)
        for reader, batch in batches.items():
            stream = reader.stream
            now = self._timer.now(stream.name)
            events = self._recorder.step(stream.name, Readings.of(stream, batch.rows), now)
            # In one record with their rows: were they alone, a second delivery would be lost.
            self._recorder.seen(stream.name, batch.messages.state())
            for reason, count in events.rejected.items():
                self._complain(stream.name, reason, f": {EXPLANATIONS.get(reason, reason)}", count)
            self._publish(stream.name, events)
        self._keeper.commit()
        self._link.acknowledge()
        self._unreported = True

    def _read(self, message: Message, batches: dict[Reader, Batch]) -> bool:
        """Add the message's rows to the batches, and return whether it was for any stream."""
        if self._topics.is_own(message.topic):
            return False
        rows = [(reader, row) for reader in self._readers for row in reader.read(message)]
        for reader, row in rows:
            if isinstance(row, Reject):
                self._recorder.reject(reader.stream.name, row.reason)
                self._complain(reader.stream.name, row.reason, f" on {message.topic}: {row}")
            else:
                batches[reader].rows.append(row)
        for reader in {reader for reader, row in rows if isinstance(row, Reading)}:
            batches[reader].messages.add(message.topic, message.payload, message.arrival, 0)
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
        messages = [
            Outgoing(self._topics.alarm(name, alarm.device), to_json(asdict(alarm)), qos=1)
            for alarm in alarms
        ]
        for message in messages:
            self._recorder.alarm(message.topic, message.payload)
        # Nothing is said that a crash could take back, nor an alarm that a power cut could.
        self._keeper.commit(sync=bool(alarms))
        for alarm, message in zip(alarms, messages, strict=True):
            device = "" if alarm.device is None else f', device "{alarm.device}"'
            log.info('stream "%s"%s: %s: %s', name, device, alarm.event_type, alarm.summary)
            self._send_alarm(message)
        for alarmed in dict.fromkeys(alarm.device for alarm in alarms):
            self._report_state(name, stream.devices[alarmed])
        if stream.settings.labelled:
            for prediction in events.predictions():
                topic = self._topics.prediction(name, prediction.device)
                message = Outgoing(topic, to_json(asdict(prediction)), self._prediction_qos[name])
                self._link.enqueue(message)
        if alarms or events.stretches:
            self._unreported = True

    def _send_alarm(self, message: Outgoing) -> None:
        self._alarms.append(message)
        self._link.publish(message)

    def _note_confirmations(self) -> None:
        if self._alarms:
            unconfirmed = set(self._link.unconfirmed.values())
            for message in self._alarms:
                if message not in unconfirmed:
                    self._recorder.confirmed(message.topic, message.payload)
            self._alarms = [message for message in self._alarms if message in unconfirmed]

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
        self._vitals.dropped = self._link.dropped
        payload = to_json(health(self._pipeline, self._vitals, time.time()))
        self._link.publish(Outgoing(self._topics.health, payload, retain=True))
        self._reported_at, self._reported_connection = time.monotonic(), self._link.connections
        self._unreported = False

    def _report_state(self, stream: str, device: Device) -> None:
        topic = self._topics.state(stream, device.engine.source.device)
        payload = to_json(model_state(device.engine, device.sensors.open))
        self._link.publish(Outgoing(topic, payload, retain=True))
        self._reported_readings[device] = device.engine.readings

    def _state(self) -> dict[str, Any]:
        return {
            "readers": {reader.stream.name: reader.state() for reader in self._readers},
            "subscriptions": self._link.subscriptions,
            "alarms": [[message.topic, message.payload] for message in self._alarms],
        }
