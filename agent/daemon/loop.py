"""The daemon's one thread: take in messages, drive the pipeline, publish, and save."""

import logging
import time
from collections import Counter, defaultdict
from dataclasses import asdict, dataclass, field
from typing import Any

from agent.config import Config
from agent.daemon.commands import obey
from agent.daemon.home_assistant import HomeAssistant
from agent.daemon.keeper import Keeper
from agent.daemon.reporter import Reporter
from agent.daemon.status import Vitals, to_json
from agent.daemon.timer import Timer
from agent.ingest.duplicates import RecentMessages
from agent.ingest.reader import Reader, Reading
from agent.ingest.rejects import Reason, Reject
from agent.mqtt.link import Link
from agent.mqtt.message import Message
from agent.mqtt.sender import Outgoing
from agent.mqtt.topics import Topics, matches, without_overlaps
from agent.notify import Notifier
from agent.pipeline import Events, Pipeline, Readings
from agent.store.directory import StateDirectory

log = logging.getLogger(__name__)

# The longest that a timer or a request to stop waits to be noticed.
TICK_SECONDS = 0.2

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
        prefix = config.discovery_prefix
        home = HomeAssistant(prefix, self._topics) if prefix else None
        self._birth_topic = home.birth_topic if home else None
        self._command_topics = self._topics.command("+") if config.commands else None
        filters = [topic for stream in config.stream for topic in stream.topics]
        filters += filter(None, [self._birth_topic, self._command_topics])
        self._link = Link(
            config.mqtt,
            config.name,
            self._topics.status,
            filters=without_overlaps(filters),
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
        self._reporter = Reporter(config, home, self._link, self._recorder, self._vitals)
        self._rejects: Counter[tuple[str, str]] = Counter()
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
        self._reporter.report()
        link.close()
        self._note_confirmations()
        return self._keeper.checkpoint()

    def _tick(self, now: float) -> None:
        # Time may pass only once all that was sent in it has been heard.
        if self._link.online and not self._link.inbox and not self._link.congested:
            for stream, events in self._timer.tick():
                self._publish(stream, events)
        self._note_confirmations()
        self._reporter.has_news |= self._keeper.tend(now)
        self._reporter.tend(now)

    def _work_off_inbox(self) -> None:
        batches: dict[Reader, Batch] = defaultdict(Batch)
        for message in self._link.inbox:
            self._vitals.messages += 1
            if self._is_command(message):
                self._step(batches)
                self._obey(message)
                continue
            if message.topic == self._birth_topic and message.payload == b"online":
                self._reporter.report(everything=True)
            self._vitals.ignored += not self._read(message, batches)
        self._step(batches)
        self._keeper.commit()
        self._link.acknowledge()
        self._reporter.has_news = True

    def _is_command(self, message: Message) -> bool:
        topics, topic = self._command_topics, message.topic
        return topics is not None and self._topics.is_own(topic) and matches(topics, topic)

    def _obey(self, message: Message) -> None:
        reply = obey(message, self._keeper, self._vitals)
        if reply.ok:
            log.info("command: %s", reply.summary)
            self._reporter.report()
        self._link.enqueue(Outgoing(self._topics.reply, to_json(asdict(reply)), qos=1))

    def _step(self, batches: dict[Reader, Batch]) -> None:
        """Drive the pipeline with the batches, and empty them."""
        for reader, batch in batches.items():
            stream = reader.stream
            now = self._timer.now(stream.name)
            events = self._recorder.step(stream.name, Readings.of(stream, batch.rows), now)
            # In one record with their rows: were they alone, a second delivery would be lost.
            self._recorder.seen(stream.name, batch.messages.state())
            for reason, count in events.rejected.items():
                self._complain(stream.name, reason, f": {EXPLANATIONS.get(reason, reason)}", count)
            self._publish(stream.name, events)
        batches.clear()

    def _read(self, message: Message, batches: dict[Reader, Batch]) -> bool:
        """Add the message's rows to the batches, and return whether it was for any stream."""
        if self._topics.is_own(message.topic) or message.topic in self._reporter.retained:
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
            self._reporter.report_model(name, stream.devices[alarmed])
        if stream.settings.labelled:
            for prediction in events.predictions():
                topic = self._topics.prediction(name, prediction.device)
                message = Outgoing(topic, to_json(asdict(prediction)), self._prediction_qos[name])
                self._link.enqueue(message)
        if alarms or events.stretches:
            self._reporter.has_news = True

    def _send_alarm(self, message: Outgoing) -> None:
        self._alarms.append(message)
        self._link.publish(message)

    def _note_confirmations(self) -> None:
        self._reporter.retained.note_confirmations()
        if self._alarms:
            unconfirmed = set(self._link.unconfirmed.values())
            for message in self._alarms:
                if message not in unconfirmed:
                    self._recorder.confirmed(message.topic, message.payload)
            self._alarms = [message for message in self._alarms if message in unconfirmed]

    def _state(self) -> dict[str, Any]:
        return {
            "readers": {reader.stream.name: reader.state() for reader in self._readers},
            "subscriptions": self._link.subscriptions,
            "retained": self._reporter.retained.state(),
            "alarms": [[message.topic, message.payload] for message in self._alarms],
        }
