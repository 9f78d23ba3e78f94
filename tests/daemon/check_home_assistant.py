"""Run Home Assistant's core against the daemon and a Mosquitto. Too heavy for the test suite.

Home Assistant needs an environment of its own: see docs/home-assistant.md.
"""

import asyncio
import json
import random
from pathlib import Path
from types import MappingProxyType

import conftest
from homeassistant import bootstrap, config_entries, core, loader
from homeassistant.components import persistent_notification
from homeassistant.helpers import device_registry, entity_registry
from homeassistant.setup import async_setup_component
from homeassistant.util.yaml import load_yaml

CHECKOUT = Path(__file__).parents[2]
CONFIG = """
name = "lab"
state_dir = "state"
commands = true
home_assistant = true
mqtt = { host = "127.0.0.1", port = PORT }
[[stream]]
name = "air"
topic = "in"
device = "id"
features = ["heat", { name = "leak", alert_above = 1 }, { name = "smoke", alert_above = 1 }]
watch = ["heat"]
incident_every = "never"
label = "who"
window = 50
"""
ODD_DEVICE = "{{ 1 / 0 }} a/#+\n<b>" + "Küche" * 46
OFFLINE_SECONDS = 10
ON_AN_ALARM = {
    "triggers": {
        "trigger": "event.received",
        "target": {"entity_id": "event.lab_air_attic_alarm"},
        "options": {"event_type": "recurring_concept"},
    },
    "actions": {"event": "heard", "event_data": {"of": "alarm"}},
}
ON_A_PROBLEM = {
    "triggers": {
        "trigger": "state",
        "entity_id": "binary_sensor.lab_air_attic_problem",
        "from": "off",
        "to": "on",
    },
    "actions": {"event": "heard", "event_data": {"of": "problem"}},
}


class Home:
    """Home Assistant with MQTT and automations alone, so it listens on no port."""

    def __init__(self, directory, port):
        self.directory, self.port = directory, port
        self.notified, self.heard = [], []
        (directory / "configuration.yaml").touch()

    async def start(self):
        hass = self.hass = core.HomeAssistant(str(self.directory))
        loader.async_setup(hass)
        hass.config.skip_pip = True
        hass.config.components.update({"http", "file_upload"})
        hass.config_entries = config_entries.ConfigEntries(hass, {})
        await bootstrap.async_load_base_functionality(hass)
        self.shown = {}
        persistent_notification.async_register_callback(hass, self._note)
        hass.bus.async_listen("heard", lambda event: self.heard.append(event.data["of"]))
        if not hass.config_entries.async_entries("mqtt"):
            await hass.config_entries.async_add(self._mqtt_entry())
        incident, offline = (
            load_yaml(CHECKOUT / f"configs/home-assistant/{name}.yaml")
            for name in ("incident", "offline")
        )
        offline["actions"][0]["else"][0]["timeout"] = OFFLINE_SECONDS
        config = {"automation": [incident, offline, ON_AN_ALARM, ON_A_PROBLEM]}
        for domain in ("homeassistant", "persistent_notification", "mqtt", "automation"):
            assert await async_setup_component(hass, domain, config)
        await hass.async_start()

    async def stop(self):
        # Home Assistant leaves this to the end of its process.
        await self.hass.data["mqtt"].client.async_disconnect(disconnect_paho_client=True)
        await self.hass.async_stop()

    async def shows(self, entity_id, state):
        await until(lambda: getattr(self.hass.states.get(entity_id), "state", None) == state)
        return self.hass.states.get(entity_id).attributes

    def counts(self):
        """Return how many devices and how many of their entities there are."""
        (entry,) = self.hass.config_entries.async_entries("mqtt")
        return tuple(
            len(kind.async_entries_for_config_entry(kind.async_get(self.hass), entry.entry_id))
            for kind in (device_registry, entity_registry)
        )

    @core.callback
    def _note(self, update, notifications):
        """Keep the titles of all that were ever shown, and the messages of those that still are."""
        for key, notification in notifications.items():
            if update == persistent_notification.UpdateType.REMOVED:
                del self.shown[key]
            else:
                self.shown[key] = notification["message"]
                self.notified.append(notification["title"])

    def _mqtt_entry(self):
        return config_entries.ConfigEntry(
            data={"broker": "127.0.0.1", "port": self.port, "protocol": "5"},
            discovery_keys=MappingProxyType({}),
            domain="mqtt",
            source="user",
            title="Broker",
            version=2,
            minor_version=1,
            **dict.fromkeys(("options", "subentries_data", "unique_id")),
        )


async def until(condition):
    async with asyncio.timeout(conftest.PATIENCE):
        while not condition():
            await asyncio.sleep(0.05)


async def walk(home, config, client, start_daemon):
    def send(device, around, count=200, who="cat", **others):
        noise, fields = random.Random(around), {"id": device, "who": who, **others}
        client.publish("in", *(fields | {"heat": noise.gauss(around, 1)} for _ in range(count)))

    attic, problem = "sensor.lab_air_attic", "binary_sensor.lab_air_attic_problem"
    await home.start()
    daemon = start_daemon(config)
    send("attic", 20)
    send(ODD_DEVICE, 20, who="None")
    await until(lambda: home.counts() == (2, 10))
    await home.shows(problem, "off")
    await home.shows(f"{attic}_concept", "0")
    await home.shows(f"{attic}_last_alarm", "unknown")

    # Two new concepts in a row, and then an old one.
    for around, concept in ((40, "1"), (60, "2"), (20, "0")):
        send("attic", around)
        await home.shows(f"{attic}_concept", concept)
    await home.shows(f"{attic}_prediction", "cat")
    alarm = home.hass.states.get("event.lab_air_attic_alarm").attributes
    assert (alarm["event_type"], alarm["concept"]) == ("recurring_concept", 0)
    assert (await home.shows(f"{attic}_last_alarm", alarm["summary"]))["id"] == alarm["id"]
    assert home.notified == []
    client.publish("ecd/lab/command/name", {"device": "attic", "concept": 0, "name": "{{ night }}"})
    assert (await home.shows(f"{attic}_concept", "{{ night }}"))["concept"] == 0

    # An incident has one notification, however many events it has and however often they come.
    send("attic", 20, 1, leak=5)
    (opened,) = (await home.shows(problem, "on"))["incidents"]
    await until(lambda: home.notified)
    assert home.shown == {f"ecd-{opened['id']}": f"<p>{opened['summary']}</p>"}
    client.publish("ecd/lab/incident/air/attic", opened, opened | {"event_type": "reminder"})
    send("attic", 20, 1, leak=6, smoke=5)
    await until(lambda: len(home.notified) == 4)
    endings = ["", "", ", still", ", worse"]
    assert home.notified == [f"Critical in lab{ending}" for ending in endings]
    (message,) = home.shown.values()
    assert "smoke" in message
    send("attic", 20, 100, leak=0, smoke=0)
    await home.shows(problem, "off")
    await until(lambda: not home.shown)
    closed = client.on("ecd/lab/incident/#")[-1]
    assert json.loads(closed.payload)["event_type"] == "closed"
    client.publish(closed.topic, closed.payload)

    # Neither restart notifies.
    daemon.stop()
    await home.shows("event.lab_air_attic_alarm", "unavailable")
    daemon = start_daemon(config)
    await home.shows(f"{attic}_concept", "{{ night }}")
    await asyncio.sleep(OFFLINE_SECONDS)
    await home.stop()
    sent = len(client.messages)
    await home.start()
    await home.shows(f"{attic}_concept", "{{ night }}")
    await home.shows(f"{attic}_last_alarm", alarm["summary"])
    await until(lambda: len(client.messages) >= sent + 2)  # the answer to its birth message
    await asyncio.sleep(1)
    assert (home.counts(), len(home.notified), home.heard) == ((2, 10), 4, ["alarm", "problem"])

    # An agent that stays away does, even one that left before Home Assistant started.
    daemon.stop()
    await until(lambda: "ecd-offline-lab" in home.shown)
    await home.stop()
    await home.start()
    await until(lambda: "ecd-offline-lab" in home.shown)
    daemon = start_daemon(config)
    await until(lambda: not home.shown)
    assert home.notified[4:] == ["ecd-agent lab is offline"] * 2

    send(ODD_DEVICE, 40, who="None", leak=5)
    await until(lambda: home.shown)
    (message,) = home.shown.values()
    assert message.startswith("<p>{{ 1 / 0 }} a/#+ &lt;b&gt;Küche")
    await until(lambda: '"None"' in [state.state for state in home.hass.states.async_all()])
    client.publish("ecd/lab/command/retire", {"device": ODD_DEVICE})
    await until(lambda: home.counts() == (1, 5) and not home.shown)

    # A model that loses its label loses its prediction sensor.
    daemon.stop()
    config.write_text(config.read_text().replace('label = "who"', ""))
    daemon = start_daemon(config)
    send("attic", 20)
    await until(lambda: home.counts() == (1, 4))
    daemon.stop()
    config.write_text(config.read_text().replace("home_assistant = true", ""))
    start_daemon(config)
    await until(lambda: home.counts() == (0, 0))


def test_home_assistant_follows_the_agent(tmp_path, broker, start_daemon, monkeypatch, caplog):
    monkeypatch.setattr(conftest, "COMMAND", [CHECKOUT / ".venv/bin/ecd-agent"])
    config, home = tmp_path / "lab.toml", Home(tmp_path, broker.port)
    config.write_text(CONFIG.replace("PORT", str(broker.port)))

    async def run():
        client = broker.client("homeassistant/device/#", "ecd/lab/incident/#")
        try:
            await walk(home, config, client, start_daemon)
        finally:
            await home.stop()

    asyncio.run(run())
    assert [record.getMessage() for record in caplog.records] == []
