"""Alarms on their way: the journal holds each until the broker has confirmed it."""

from agent.mqtt.sender import Outgoing, Sender
from agent.store.entries import Recorder


class UnconfirmedAlarms:
    def __init__(self, sender: Sender, recorder: Recorder) -> None:
        """Send again what an earlier run left unconfirmed."""
        self._sender, self._recorder = sender, recorder
        self._messages: list[Outgoing] = []
        for topic, payload in recorder.pipeline.daemon_state.get("alarms", []):
            self.send(Outgoing(topic, payload, qos=1))

    def record(self, topic: str, payload: str) -> Outgoing:
        """Return the message to `send` once the journal is synced."""
        self._recorder.alarm(topic, payload)
        return Outgoing(topic, payload, qos=1)

    def send(self, message: Outgoing) -> None:
        self._messages.append(message)
        self._sender.publish(message)

    def note_confirmations(self) -> None:
        if self._messages:
            unconfirmed = set(self._sender.unconfirmed.values())
            for message in self._messages:
                if message not in unconfirmed:
                    self._recorder.confirmed(message.topic, message.payload)
            self._messages = [message for message in self._messages if message in unconfirmed]

    def state(self) -> list[list[str]]:
        return [[message.topic, message.payload] for message in self._messages]
