"""Input faults that users of other tools have met, and `check --listen`, on a real Mosquitto."""

import json
import random
import subprocess

import pytest

from agent.cli import main
from tests.conftest import COMMAND, write_lab

SENSOR = "lab/1"
PREDICTIONS, ALARMS = "ecd/lab/prediction/#", "ecd/lab/alarm/#"


@pytest.fixture
def configure(tmp_path, broker):
    def write(keys="", features='["heat"]'):
        room = (
            f'[[stream]]\nname = "room"\ntopic = "lab/+"\nfeatures = {features}\nlabel = "y"\n'
            f'time = "t"\nwindow = 50\nprediction_qos = 1\n{keys}'
        )
        return write_lab(tmp_path, broker.port, room)

    return write


def step():
    noise = random.Random(1)
    return [{"heat": noise.gauss(20 if t < 150 else 40, 1), "t": t} for t in range(300)]


def rejects_on_stopping(daemon, broker):
    assert daemon.stop() == 0
    return broker.retained("ecd/lab/health")["rejects"]


def test_flood_of_missing_values_leaves_model_and_log_alone(broker, configure, start_daemon):
    daemon = start_daemon(configure())
    client = broker.client(PREDICTIONS, ALARMS)
    client.publish(SENSOR, *["nan", "None", "unavailable", ""] * 2500, *step())
    assert client.payloads(PREDICTIONS, 300)[-1]["seq"] == 300
    assert [a["event_type"] for a in client.payloads(ALARMS, 2)] == ["change", "new_concept"]
    assert rejects_on_stopping(daemon, broker) == {"no_features": 10_000}
    assert daemon.log.count("no_features") == 5


def test_junk_is_counted_and_holds_up_nothing(broker, configure, start_daemon):
    daemon = start_daemon(configure())
    client = broker.client(PREDICTIONS)
    # More than the 20 messages that the broker sends without an acknowledgement.
    junk = ['{"t":,"heat":}', *["???"] * 50]
    client.publish(SENSOR, {"heat": 12.5}, *junk, {"heat": "N"}, {"heat": "012.50"})
    assert [p["seq"] for p in client.payloads(PREDICTIONS, 2)] == [1, 2]
    assert rejects_on_stopping(daemon, broker) == {"malformed": 51, "bad_value": 1}


def test_value_is_read_once_though_a_restart_brings_it_back(broker, configure, start_daemon):
    client = broker.client(PREDICTIONS)
    for start in range(2):
        daemon = start_daemon(configure())
        client.publish(SENSOR, "21.5", retain=True)
        assert client.payloads(PREDICTIONS, start + 1)[-1]["seq"] == start + 1
        rejects = rejects_on_stopping(daemon, broker)
    assert rejects == {"retained": 1}


def test_copies_and_a_republished_cache_change_no_alarm(broker, configure, start_daemon):
    daemon = start_daemon(configure("device = { level = 1 }"))
    client = broker.client(PREDICTIONS, ALARMS)
    client.publish("lab/copies", *[copy for m in step() for copy in (m, m, m)], step()[0])
    client.publish("lab/clean", *step())
    client.payloads(PREDICTIONS, 600)
    copies, clean = (
        [(a["event_type"], a["seq"]) for a in client.payloads(f"ecd/lab/alarm/room/{device}", 2)]
        for device in ("copies", "clean")
    )
    assert copies == clean
    assert rejects_on_stopping(daemon, broker) == {"duplicate": 601}


def test_listen_shows_what_each_message_becomes(broker, configure):
    features = '[{ name = "heat", range = [0, 50], missing = [-127] }, "damp"]'
    config = configure('device = { level = 1 }\nwhere = { model = "TH1" }', features)
    client = broker.client("ecd/#")
    good = {"model": "TH1", "t": 60, "heat": 21.5, "damp": 40, "y": "\x1b[2J"}
    client.publish(SENSOR, good, retain=True)
    command = [*COMMAND, "check", "--listen", config]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as listener:
        next(line for line in listener.stdout if line.startswith("Listening"))
        odd = [good | {"heat": heat, "y": None} for heat in (-127, 85, "N")]
        client.publish(SENSOR, good, good, *odd, *[json.dumps({"model": "Door"})] * 5)
        shown = [line.strip() for line in listener.stdout if line.startswith("  room")]
    start = 'room: device "1", time 1970-01-01T00:01:00Z, heat'
    assert shown == [
        "room: rejected (retained): the broker's stored copy is not new evidence",
        rf'{start} 21.5, damp 40, label "\x1b[2J"',
        "room: rejected (duplicate): its topic, time and payload all repeat",
        f"{start} missing (-127 is a sentinel), damp 40",
        f"{start} missing (85 is out of range), damp 40",
        "room: rejected (bad_value): heat: 'N' is not a number",
        *["room: ignored, as it does not match where"] * 5,
    ]
    assert (listener.returncode, client.messages) == (0, [])
    assert not (config.parent / "state").exists()


@pytest.mark.parametrize(("state", "cause"), [("down", "cannot reach"), ("closed", "refuses us")])
def test_listen_says_why_it_cannot(broker, configure, capsys, state, cause):
    broker.stop()
    if state == "closed":
        broker.config.write_text(broker.config.read_text().replace("mous true", "mous false"))
        broker.start()
    assert main(["check", str(configure()), "--listen"]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
