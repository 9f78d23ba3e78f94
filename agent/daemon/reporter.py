"""When the retained payloads go out: health, and each model's state and discovery."""

import time

from agent.config.agent import Config
from agent.daemon.home_assistant import HomeAssistant
from agent.daemon.retained import Retained
from agent.daemon.status import Vitals, health, model_state
from agent.encoding import to_json
from agent.mqtt.message import Outgoing
from agent.mqtt.sender import Sender
from agent.mqtt.topics import Topics
from agent.payloads import ModelState
from agent.pipeline.device import Device
from agent.store.entries import Recorder

# Retained payloads are refreshed this often while messages come, and when none do.
BUSY_SECONDS, IDLE_SECONDS = 5.0, 60.0


class Reporter:
    def __init__(
        self,
        config: Config,
        home: HomeAssistant | None,
        sender: Sender,
        recorder: Recorder,
        vitals: Vitals,
    ) -> None:
        self.retained = Retained(config.name, sender, recorder)
        self.has_news = False
        self._topics, self._home, self._sender = Topics(config.name), home, sender
        self._pipeline, self._vitals, self._web_url = recorder.pipeline, vitals, config.web_url
        # What this connection last heard of each model.
        self._reported: dict[Device, ModelState] = {}
        self._reported_at = time.monotonic()
        self._connection = 0

    def tend(self, now: float) -> None:
        pause = BUSY_SECONDS if self.has_news else IDLE_SECONDS
        if self._sender.connections != self._connection:
            self.report(everything=True)
        elif now - self._reported_at >= pause and not self._sender.congested:
            self.report()

    def report(self, *, everything: bool = False) -> None:
        if not self._sender.online:
            return
        reported, self._reported, wanted = {} if everything else self._reported, {}, set()
        for name, stream in self._pipeline.streams.items():
            for key, device in stream.devices.items():
                wanted.add(self._topics.state(name, key))
                if self._home:
                    wanted.add(self._home.config_topic(name, key))
                if device in reported:
                    self._reported[device] = reported[device]
                # Of many devices, most have nothing new to say.
                if key is None or reported.get(device) != model_state(stream, key, self._web_url):
                    self.report_model(name, device)
        self.retained.keep_only(wanted)
        self._vitals.dropped = self._sender.dropped
        payload = to_json(health(self._pipeline, self._vitals, time.time()))
        self._sender.publish(Outgoing(self._topics.health, payload, retain=True))
        self._reported_at, self.has_news = time.monotonic(), False
        if everything:
            self._connection = self._sender.connections

    def report_model(self, stream: str, device: Device) -> None:
        engine, key = device.engine, device.engine.source.device
        if self._home and device not in self._reported:
            discovery = self._home.discovery(stream, key, engine.settings)
            self.retained.publish(self._home.config_topic(stream, key), to_json(discovery))
        state = model_state(self._pipeline.streams[stream], key, self._web_url)
        self._reported[device] = state
        self.retained.publish(self._topics.state(stream, key), to_json(state))
