"""Run Home Assistant's core against the daemon and a Mosquitto. Too heavy for the test suite.

Home Assistant needs an environment of its own: see docs/home-assistant.md.
"""

import asyncio
import random
from pathlib import Path
from types import MappingProxyType

import conftest
from homeassistant import bootstrap, config_entries, core, loader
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
features = ["heat"]
label = "who"
window = 50
"""
ODD_DEVICE = "{{ 1 / 0 }} a/#+\n" + "Küche" * 47
OF_ONE_DEVICE = {
    "triggers": {
        "trigger": "event.received",
        "target": {"entity_id": "event.lab_air_attic_alarm"},
        "options": {"event_type": "new_concept"},
    },
    "actions": {"event": "heard"},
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
        hass.bus.async_listen("call_service", lambda call: self.notified.append(call.data))
        hass.bus.async_listen("heard", self.heard.append)
        if not hass.config_entries.async_entries("mqtt"):
            await hass.config_entries.async_add(self._mqtt_entry())
        shipped = load_yaml(CHECKOUT / "configs/home-assistant/new-concept.yaml")
        config = {"automation": [shipped, OF_ONE_DEVICE]}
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
    def send(device, around, count=200, who="cat"):
        noise = random.Random(around)
        rows = [{"id": device, "heat": noise.gauss(around, 1), "who": who} for _ in range(count)]
        client.publish("in", *rows)

    attic = "sensor.lab_air_attic"
    await home.start()
    daemon = start_daemon(config)
    send("attic", 20)
    send(ODD_DEVICE, 20, who="None")
    await until(lambda: home.counts() == (2, 8))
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
    titles = [call["service_data"]["title"] for call in home.notified]
    assert titles == ["New concept in lab air attic"] * 2
    client.publish("ecd/lab/command/name", {"device": "attic", "concept": 0, "name": "{{ night }}"})
    assert (await home.shows(f"{attic}_concept", "{{ night }}"))["concept"] == 0

    # Neither restart notifies.
    daemon.stop()
    await home.shows("event.lab_air_attic_alarm", "unavailable")
    daemon = start_daemon(config)
    await home.shows(f"{attic}_concept", "{{ night }}")
    await home.stop()
    sent = len(client.messages)
    await home.start()
    await home.shows(f"{attic}_concept", "{{ night }}")
    await home.shows(f"{attic}_last_alarm", alarm["summary"])
    await until(lambda: len(client.messages) >= sent + 2)  # the answer to its birth message
    await asyncio.sleep(1)
    assert (home.counts(), len(home.notified), len(home.heard)) == ((2, 8), 2, 2)

    send(ODD_DEVICE, 40, who="None")
    await until(lambda: len(home.notified) == 3)
    assert ODD_DEVICE in home.notified[-1]["service_data"]["title"]
    await until(lambda: '"None"' in [state.state for state in home.hass.states.async_all()])
    client.publish("ecd/lab/command/retire", {"device": ODD_DEVICE})
    await until(lambda: home.counts() == (1, 4))

    # A model that loses its label loses its prediction sensor.
    daemon.stop()
    config.write_text(config.read_text().replace('label = "who"', ""))
    daemon = start_daemon(config)
    send("attic", 20)
    await until(lambda: home.counts() == (1, 3))
    daemon.stop()
    config.write_text(config.read_text().replace("home_assistant = true", ""))
    start_daemon(config)
    await until(lambda: home.counts() == (0, 0))


def test_home_assistant_follows_the_agent(tmp_path, broker, start_daemon, monkeypatch, caplog):
    monkeypatch.setattr(conftest, "COMMAND", [CHECKOUT / ".venv/bin/ecd-agent"])
    config, home = tmp_path / "lab.toml", Home(tmp_path, broker.port)
    config.write_text(CONFIG.replace("PORT", str(broker.port)))

    async def run():
        try:
            await walk(home, config, broker.client("homeassistant/device/#"), start_daemon)
        finally:
            await home.stop()

    asyncio.run(run())
    assert [record.getMessage() for record in caplog.records] == []
