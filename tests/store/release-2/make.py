"""Makes the files beside it: what the second release stored, and how it carried on from there.

It was run with the code of the commit that holds its output, version 0.2.0, and that output is
never made again: later releases must open these very bytes. `python make.py DIR` writes the like
into DIR. The `check` functions say what the files hold.
"""

import gzip
import json
import math
import random
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import chdir, contextmanager
from dataclasses import asdict
from pathlib import Path

import msgpack

from agent import Model

sys.path.insert(0, str(Path(__file__).resolve().parents[3]))
from tests.conftest import COMMAND, Broker, Daemon

START, STEP = 1_767_225_630, 1800  # 2026-01-01T00:00:30Z, which is no point of the grid
TOP = 'name = "home"\nstate_dir = "state"\nmemory = "4MiB"\ncommands = true\n'
STREAMS = {
    "rooms": """
        features = ["a", { name = "b", range = [0, 99], alert_above = 80, alert_for = "1h" }]
        device = { level = 1 }
        max_devices = 8
        retire_after = "30d"
        silent_after = "2h"
        window = 24
        pool = 2""",
    "press": """
        features = ["a", { name = "mode", kind = "nominal" }]
        watch = ["a"]
        label = "y"
        window = 50""",
    "office": """
        features = ["a", "b"]
        label = "y"
        window = 50""",
    "fridge": """
        features = ["a"]
        window = 100""",
    "meter": """
        features = [{ name = "total", kind = "counter", hold = "2h" }]
        every = "30m"
        label = { path = "y", hold = "4h" }
        method = "ht" """,
    "late": """
        features = ["a"]
        label = { topic = "late/y", path = "y", seq = "seq" }
        watch_label = true
        window = 50""",
}
# What each topic sends, as runs of half hours. A to E are levels. A room is usual (u), hot (h),
# wet (w), stuck (s), without `b` (q) or silent (-). The fridge cycles fast (f) or slowly (l).
# The five acts lead to: checkpoint.previous | checkpoint | the journal | its unconfirmed alarms,
# and the kill | next/.
PLANS = {
    "rooms/kitchen": "u820 h10 u226 | u24 | u24 | u24 | u60 h10 u74",
    "rooms/attic": "u880 h10 u166 | u24 | u24 | u24 | u90 h10 u44",
    "rooms/hall": "u1056 | u10 h14 | h24 | h24 | h4 u140",
    "rooms/cellar": "u700 w8 u348 | u24 | u24 | u16 w8 | w10 u134",
    "rooms/porch": "u600 q12 u384 s60 | s24 | s24 | s24 | s134 u10",
    "rooms/shed": "u500 -12 u504 -40 | -24 | -24 | -24 | u80 -12 u52",
    "rooms/garage": "u500 -12 u504 -40 | -24 | -24 | -24 | u80 -12 u52",
    "rooms/tent": "-1046 u10 | u24 | u10 -14 | -24 | -144",
    "rooms/loft": "-1056 | -24 | -20 u4 | u4 q20 | q44 u100",
    "press/in": "A150 B100 C100 D100 E100 A100 | B70 | A80 | D20 | D60 A80 C80 E80 B80",
    "office/in": "A300 B300 A300 | B100 | A50 | A10 | A40 B100 A100",
    "fridge/in": "f600 l500 | l20 | l20 | l20 | l40 f300",
    "meter/in": "A300 B200 | B22 | B20 | B10 | B20 A60",
    "late/in": "A200 B100 | B20 | B20 | B10 | B20 A100",
}


def measure(rng, regime, step):
    """Return a reading. Each level has its own way from `a` to the label."""
    level, swing = max(0, "ABCDE".find(regime)), rng.uniform(-3, 3)
    day = 2 * math.sin(step * math.tau / 48)
    a, b = 20 + day + swing / 6, 50 - day + rng.gauss(0, 1)
    if regime.isupper():
        a = 10 * level + swing
    elif regime in "fl":
        a = 80 * (step // (4 if regime == "f" else 12) % 2) + swing
    a = {"h": a + 9, "s": 20}.get(regime, a)
    b = {"w": b + 40, "q": 850}.get(regime, b)
    label = ("low", "good", "high")[(int(swing / 2 + 1.5) + level) % 3]
    return {"a": round(a, 2), "b": round(b, 2), "mode": rng.choice(("idle", "run")), "y": label}


def messages(topic, plan):
    """Yield the act, the topic and the payload of all that a plan sends."""
    rng, labels, total, step = random.Random(topic), [], 0, 0
    for act, runs in enumerate(plan.split("|")):
        for regime in "".join(run[0] * int(run[1:]) for run in runs.split()):
            step += 1
            stamp = {"t": START + STEP * step}
            row = measure(rng, regime, step)
            labels.append(row["y"])
            if topic == "office/in" and step % 41:
                del row["y"]
            if topic == "meter/in":  # Each seventh message is only a sign of life.
                total += STEP * (5 + round(row["a"]))
                label = None if step % 5 else row["y"]
                row = {"total": total, "y": label} if step % 7 else {}
            if regime != "-":
                yield act, topic, stamp | row
            if topic == "late/in" and step > 10 and step % 9:
                yield act, "late/y", stamp | {"seq": step - 10, "y": labels[-11]}


def make_acts():
    acts = [[] for _ in range(5)]
    sent = [message for topic, plan in PLANS.items() for message in messages(topic, plan)]
    for act, topic, payload in sorted(sent, key=lambda message: message[2]["t"]):
        acts[act].append((topic, json.dumps(payload)))
    for act in (1, 2):
        acts[act].append(("press/in", "{broken"))
    return acts


def make_config():
    config = TOP
    for name, keys in STREAMS.items():
        topic = "rooms/+" if name == "rooms" else f"{name}/in"
        config += f'\n[[stream]]\nname = "{name}"\ntopic = "{topic}"\ntime = "t"'
        config += "\n".join(line.strip() for line in keys.splitlines()) + "\n"
    return config


def agent(*arguments):
    return subprocess.run([*COMMAND, *arguments], check=True, stdout=subprocess.PIPE).stdout


def write(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    data = data if isinstance(data, bytes) else json.dumps(data).encode()
    path.write_bytes(gzip.compress(data, mtime=0) if path.suffix == ".gz" else data)


def replay(act, stream, state, log=Path("log.gz")):
    """Write a stream's messages of an act to `log`, and return the events that they lead to."""
    write(log, "".join(f"{t} {p}\n" for t, p in act if t.startswith(f"{stream}/")).encode())
    kinds = ("alarms", "incidents", "predictions")
    flags = [f"--{kind}={kind}" for kind in kinds]
    agent("replay", log, "--config=agent.toml", "--stream", stream, "--state-dir", state, *flags)
    return {kind: [*map(json.loads, Path(kind).read_text().splitlines())] for kind in kinds}


def inspect(path):
    return json.loads(agent("inspect", path, "--json"))


@contextmanager
def running(broker, top=""):
    """Run the daemon on `state`, and end it as kill -9 does."""
    mqtt = f'\n[mqtt]\nhost = "{broker.host}"\nport = {broker.port}\n'
    Path("live.toml").write_text(top + make_config() + mqtt)
    daemon = Daemon("live.toml", Path("daemon.log"))
    try:
        daemon.wait_for_log("online")
        yield daemon
    finally:
        daemon.kill()
        broker.process.send_signal(signal.SIGCONT)


def play(broker, daemon, act, commands, confirm):
    """Unless it is to `confirm` alarms, the broker freezes before the daemon reads anything."""
    done = daemon.log.count("command: ") + len(commands)
    orders = [(f"ecd/home/command/{word}", json.dumps(fields)) for word, fields in commands]
    client = broker.client("end")
    daemon.process.send_signal(signal.SIGSTOP)
    for topic, payload in [*act, *orders, ("end", "")]:
        client.paho.publish(topic, payload)
    client.wait_for(1)
    if not confirm:
        broker.process.send_signal(signal.SIGSTOP)
    daemon.process.send_signal(signal.SIGCONT)
    daemon.wait_for_log("command: ", done)


def make_state(acts, broker):
    for stream in STREAMS:
        replay(acts[0], stream, "state")
    rooms = inspect("state")["streams"]["rooms"]["devices"]

    def mark(device, verdict):
        first = min(rooms[device]["recent_incidents"], key=lambda incident: incident["since"])
        return "mark", {"incident": first["incident_id"], "as": verdict}

    press, office = {"stream": "press"}, {"stream": "office"}
    # The incident that this opens waits in the checkpoint for the daemon to publish it.
    agent("mark", "state", "fault", "--stream=fridge", "--concept=1")
    with running(broker) as daemon:
        commands = [
            mark("kitchen", "normal"),
            mark("shed", "normal"),
            ("name", press | {"concept": 1, "name": "night"}),
            ("merge", press | {"concept": 2, "into": 1}),
            ("label", office | {"label": "party"}),
        ]
        play(broker, daemon, acts[1], commands, confirm=False)
        assert daemon.stop() == 0
    # Home Assistant brings a further subscription, and further retained topics.
    with running(broker, "home_assistant = true\n") as daemon:
        replies = broker.client("ecd/home/reply")
        commands = [
            ("retire", {"stream": "rooms", "device": "tent"}),
            mark("attic", "fault"),
            ("forget", press | {"concept": 4}),
        ]
        play(broker, daemon, acts[2], commands, confirm=True)
        replies.wait_for(len(commands))
        commands = [
            ("name", press | {"concept": 3, "name": "rush"}),
            ("label", office | {"label": "good"}),
        ]
        play(broker, daemon, acts[3], commands, confirm=False)


def make_models(out):
    """What follows is that of the model that was saved, and not of one that was loaded."""
    rng, features = random.Random("models"), ["a", "b", "mode"]
    regimes = "A" * 450 + "B" * 250 + "A" * 150 + "C" * 150
    rows = [measure(rng, regime, step) for step, regime in enumerate(regimes)]
    readings = [[None if rng.random() < 0.03 else row[f] for f in features] for row in rows]
    labels = [None if rng.random() < 0.05 else row["y"] for row in rows]
    columns = readings, labels, [START + STEP * step for step in range(len(rows))]
    following = {"arguments": [column[650:] for column in columns]}
    Path("models").mkdir()
    for method in ("ecd", "ecd-paper", "dacc", "cdc", "ht"):
        options = {"members": 4} if method in ("dacc", "cdc") else {"window": 50, "pool": 3}
        model = Model(features, nominal=["mode"], method=method, max_classes=4, **options)
        model.step_many(*(column[:650] for column in columns))
        model.save(f"models/{method}.model")
        results = model.step_many(*following["arguments"])
        following[method] = {
            "prediction": results.prediction.tolist(),
            "confidence": results.confidence.tolist(),
            "concept": results.concept.tolist(),
            "alarms": [asdict(alarm) for alarm in results.alarms],
            "incidents": [asdict(incident) for incident in results.incidents],
        }
        assert results.incidents and bool(results.alarms) == method.startswith("ecd")
    shutil.make_archive(out / "models", "zip", "models")
    write(out / "next/models.json.gz", following)


def outline(path):
    """Read a checkpoint as docs/services.md lays it out, with its shape in place of each array."""
    data = Path(path).read_bytes()
    packed = data[20 : 20 + int.from_bytes(data[12:20], "little")]
    return msgpack.unpackb(packed, ext_hook=lambda _, spec: msgpack.unpackb(spec)[1])


def journal_entries(path):
    data, records, at = Path(path).read_bytes(), [], 8
    while at < len(data):
        end = at + 8 + int.from_bytes(data[at : at + 4], "little")
        records.append(msgpack.unpackb(data[at + 8 : end]))
        at = end
    return [entry for record in records[1:] for entry in record]


def unconfirmed_alarms():
    alarms = outline("state/checkpoint")["daemon"]["alarms"]
    assert alarms
    for kind, *alarm in journal_entries("state/journal"):
        if kind == "alarm":
            alarms.append(alarm)
        elif kind == "confirmed":
            alarms.remove(alarm)
    return [(topic, json.loads(payload)) for topic, payload in alarms]


def check_files():
    streams = outline("state/checkpoint")["streams"]
    engines = {name: stream["models"][0]["engine"] for name, stream in streams.items()}
    stages = {stage for stream in streams.values() for stage in stream["models"][0]["stages"]}
    assert stages == {"clock", "counters", "unchanged", "sensors", "grid", "held label", "waiting"}
    assert streams["rooms"]["judge"]["adjustment"] != 1 and streams["rooms"]["heard"]
    assert engines["press"]["pool"]["merged"] == [[2, 1]]
    assert engines["press"]["parts"]["incidents"]["budget"]["days"]
    # 24 labels came in messages, and one by command.
    assert engines["office"]["parts"]["learner"]["method"]["scarce"]["examples"]["added"] == 25
    assert "party" in engines["office"]["classes"]
    assert outline("state/checkpoint.previous")["streams"]["fridge"]["unsaid"]
    entries = journal_entries("state/journal")
    assert {entry[0] for entry in entries} == {
        *("step", "tick", "apart", "resume", "reject", "seen", "alarm", "confirmed"),
        *("command", "retained", "cleared", "subscriptions"),
    }
    assert {entry[1] for entry in entries if entry[0] == "step"} == set(STREAMS)
    entries += journal_entries("state/journal.previous")
    commands = {entry[1] for entry in entries if entry[0] == "command"}
    assert commands == {"name", "forget", "merge", "mark", "label", "retire"}


def check_shown(streams):
    models = streams | streams["rooms"]["devices"]
    assert models["kitchen"]["history_days"] > 21 and "tent" not in models
    # Each incident's cause, why it has closed or else None, and its mark.
    for name, incidents in {
        "kitchen": {("unusual", "recovered", "normal")},
        "attic": {("unusual", "recovered", "fault")},
        "hall": {("unusual", None, None)},
        "cellar": {("limit", "recovered", None), ("limit", None, None)},
        "porch": {("sensor", "recovered", None), ("sensor", None, None)},
        "shed": {("sensor", "recovered", "normal"), ("sensor", None, None)},
        "loft": {("sensor", None, None)},
        "fridge": {("unusual", "accepted", None), ("concept", None, None)},
    }.items():
        found = {(i["cause"], i["reason"], i["mark"]) for i in models[name]["recent_incidents"]}
        assert found >= incidents, (name, found)
    assert models["shed"]["incidents"][0]["devices"] == ["garage", "shed"]
    faults = [models[name]["faults"][0]["event_type"] for name in ("porch", "shed", "loft")]
    assert faults == ["sensor_stuck", "sensor_silent", "sensor_silent"]
    names = {concept["id"]: concept["name"] for concept in models["press"]["concepts"]}
    assert names == {0: None, 1: "night", 3: "rush"}
    assert 0 < models["late"]["labelled"] < models["late"]["readings"] - 10


def check_following(following, act):
    def pages(events):
        return [(i["device"], i["severity"]) for i in events if i["event_type"] == "opened"]

    # The spells that were marked come again. Only the marks keep the kitchen and the outage quiet.
    assert pages(following["rooms"]["incidents"]) == [("attic", "critical")]
    copy = shutil.copytree("state", "remarked")
    rooms = inspect(copy)["streams"]["rooms"]["devices"]
    for incident in rooms["kitchen"]["recent_incidents"] + rooms["shed"]["recent_incidents"]:
        if incident["mark"]:
            agent("mark", copy, incident["incident_id"], "fault")
    assert {*dict(pages(replay(act, "rooms", copy)["incidents"]))} == {"kitchen", "attic", None}
    # Both halves of the merged concept are recognised, and the forgotten one is new.
    assert [alarm["concept"] for alarm in following["press"]["alarms"]][::2] == [3, 0, 1, 5, 1]
    assert "cycles every 4 h, was 12 h" in following["fridge"]["alarms"][-1]["summary"]


def main(out):
    acts, broker = make_acts(), Broker(Path())
    for directory in (Path(), out):
        write(directory / "agent.toml", make_config().encode())
    broker.start()
    try:
        make_state(acts, broker)
    finally:
        broker.stop()
    shutil.make_archive(out / "state", "zip", "state")
    shown = {path: inspect(path) for path in ("state", "state/checkpoint")}
    write(out / "inspect.json.gz", shown)
    unconfirmed = unconfirmed_alarms()
    assert len(unconfirmed) == shown["state"]["unconfirmed_alarms"] > 0
    write(out / "next/daemon.json.gz", {"unconfirmed": unconfirmed, "last_message": acts[3][-1]})
    following = {
        name: replay(acts[4], name, shutil.copytree("state", name), out / f"next/{name}.log.gz")
        for name in STREAMS
    }
    write(out / "next/streams.json.gz", following)
    make_models(out)
    check_files()
    check_shown(shown["state"]["streams"])
    check_following(following, acts[4])


if __name__ == "__main__":
    target = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        main(target)
