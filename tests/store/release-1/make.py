"""Makes the files beside it: what the first release stored, and how it carried on from there.

It was run with commit 4904920 installed, and its output is never made again: later releases must
open these very bytes. `python make.py DIR` writes the like into an empty directory.
"""

import gzip
import json
import math
import random
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, chdir
from dataclasses import asdict
from pathlib import Path

import msgpack
import paho.mqtt.client as mqtt

from agent import Model

AGENT = [sys.executable, "-m", "agent"]
START = 1_767_225_630  # 2026-01-01T00:00:30Z, so that no message falls on a point of the grid
TOP = 'name = "plant"\nstate_dir = "state"\nmemory = "803KiB"\ncommands = true\n'
MODE = '{ name = "mode", kind = "nominal" }'
STREAMS = {
    "press": 'features = ["a", "b", "c"]; watch = ["a", "b"]; label = "y"; window = 50; pool = 4',
    "paper": 'method = "ecd-paper"; features = ["a", "b"]; label = "y"; window = 150; pool = 3',
    "late": 'features = ["a", "b"]; label = { topic = "late/y", path = "y", seq = "seq" }; '
    "window = 50; pool = 2",
    "grid": 'features = ["a", { name = "total", kind = "counter", hold = "5m" }]; every = "1m"; '
    'label = "y"; watch_label = true; window = 50; pool = 2',
    "dacc": f'method = "dacc"; features = ["a", "b", {MODE}]; label = "y"; members = 4',
    "cdc": 'method = "cdc"; features = ["a", "b"]; members = 4; '
    'label = { topic = "cdc/y", path = "y", hold = "3m" }',
    "ht": f'method = "ht"; features = ["a", "b", {MODE}]; label = "y"',
    "motes": f'features = ["a", {{ name = "b", range = [-50, 90], missing = [-1] }}, {MODE}]; '
    'device = { level = 1 }; max_devices = 4; stuck_after = "20m"; window = 32; pool = 2',
}
# Each topic's minutes, as runs of a regime. In "-" nothing is measured, with "s" `b` is stuck,
# and with "q" it is missing. The five acts lead to: checkpoint.previous | checkpoint | the
# journal | its unconfirmed alarms, and the kill | next/.
PLANS = {
    "press/in": "A90 B330 C90 D90 B90 E90 | F25 | F70 B90 | E25 | E60 F90 C90 D90 B90",
    "paper/in": "A450 B450 | B20 | B30 | B10 | A350",
    "late/in": "A330 B110 | B20 | B40 | B10 | B30 A130",
    "grid/in": "A150 B110 | B20 | B40 | B10 | B30 A130 C100",
    "dacc/in": "A150 B40 | B20 | B40 | B10 | B60 A140",
    "cdc/in": "A150 B40 | B10 -20 | B40 | B5 -40 | B60 A140",
    "ht/in": "A700 | A20 | A40 | A10 | A100 B100",
    "motes/north": "A70 B70 | B30s | B30s | B20s | B10s B20 A60",
    "motes/south": "A140 | A30q | A30q | A20q | A10q A80",
    "motes/attic": "A140 | -30 | -30 | -20 | -90",
    "motes/cellar": "A140 | A30 | A30 | -20 | -50 B40",
    "motes/porch": "-137 A3 | -25 A5 | -25 A5 | -15 A5 | A40 C50",
}
PRESS, MOTES = {"stream": "press"}, {"stream": "motes"}
# What follows each of the first four acts.
COMMANDS = [
    [
        ("name", PRESS | {"concept": 1, "name": "night"}),
        ("forget", PRESS | {"concept": 3}),
        ("name", {"stream": "paper", "concept": 0, "name": "first"}),
        ("name", MOTES | {"device": "north", "concept": 0, "name": "cool"}),
        ("retire", MOTES | {"device": "attic"}),
        ("checkpoint", {}),
    ],
    [("checkpoint", {})],
    [
        ("name", PRESS | {"concept": 5, "name": "rush"}),
        ("forget", PRESS | {"concept": 2}),
        ("retire", MOTES | {"device": "cellar"}),
    ],
    [("name", {"stream": "late", "concept": 0, "name": "usual"})],
]


def measure(rng, regime):
    """Return a reading. A regime has its own levels, and its own way from `a` to the label."""
    level, swing = "ABCDEF".index(regime), rng.uniform(-3, 3)
    a, b = 10 * level + swing, 20 + 10 * (2 * level % 5) + rng.gauss(0, 1)
    label = ("low", "good", "high")[(int(swing / 2 + 1.5) + level) % 3]
    mode = rng.choice(("idle", "run", "run", "boost" if level else "run"))
    # Sixteenths compress well.
    numbers = {"a": a, "b": b, "c": rng.random()}
    return {k: round(16 * v) / 16 for k, v in numbers.items()} | {"mode": mode, "y": label}


def messages(topic, plan):
    """Yield the act, the topic and the payload of all that a plan sends."""
    rng, stream, labels, minute, total = random.Random(topic), topic.split("/")[0], [], 0, 0
    for act, runs in enumerate(plan.split("|")):
        for run in runs.split():
            for _ in range(int(run[1:].rstrip("sq"))):
                row, minute = measure(rng, run[0].replace("-", "A")), minute + 1
                stamp = {"t": START + 60 * minute}
                labels.append(row.pop("y") if stream in ("late", "cdc", "motes") else None)
                if stream == "grid":
                    row["total"] = total = total + 60 * row.pop("b")
                if stream == "motes" and minute % 17 == 0:
                    row["b"] = rng.choice((-1, 850))
                row |= {"s": {"b": row.get("b") and 40.5}, "q": {"b": None}}.get(run[-1], {})
                if stream == "cdc" and minute % 5 == 0:
                    yield act, "cdc/y", stamp | {"y": labels[-1]}
                if run[0] != "-":
                    yield act, topic, stamp | row
                if stream == "late" and minute > 20 and minute % 9:
                    yield act, "late/y", stamp | {"seq": minute - 20, "y": labels[-21]}


def make_acts():
    acts = [[] for _ in range(5)]
    sent = [message for topic, plan in PLANS.items() for message in messages(topic, plan)]
    for act, topic, payload in sorted(sent, key=lambda message: message[2]["t"]):
        acts[act].append((topic, json.dumps(payload)))
    for act in (0, 2):
        acts[act] += [("press/in", "{broken"), ("motes/south", '{"b": 850}')]
        acts[act] += [("late/y", '{"seq": 9999, "y": "low"}')]
    return acts


def make_config():
    config = TOP
    for name, keys in STREAMS.items():
        topic = "motes/+" if name == "motes" else f"{name}/in"
        config += f'\n[[stream]]\nname = "{name}"\ntopic = "{topic}"\ntime = "t"\n'
        config += keys.replace("; ", "\n") + ("\n" if name == "motes" else "\nmax_classes = 4\n")
    return config


def wait_until(condition):
    deadline = time.monotonic() + 25
    while not condition():
        assert time.monotonic() < deadline, Path("log").read_text()
        time.sleep(0.01)


def run_daemon(config, acts, stack):
    """Leave `state` as kill -9 does."""

    def start(*command, **options):
        process = stack.enter_context(subprocess.Popen(command, **options))
        stack.callback(process.kill)
        return process

    with socket.create_server(("127.0.0.1", 0)) as probe:
        host, port = probe.getsockname()
    settings = "allow_anonymous true\nmax_queued_messages 0\nset_tcp_nodelay true\nlog_dest none"
    Path("broker.conf").write_text(f"listener {port} {host}\n{settings}\n")
    Path("live.toml").write_text(f'{config}\n[mqtt]\nhost = "{host}"\nport = {port}\n')
    broker, log = start("mosquitto", "-c", "broker.conf"), Path("log")
    daemon = start(*AGENT, "run", "live.toml", stderr=stack.enter_context(log.open("w")))
    wait_until(lambda: "online" in log.read_text())
    client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2)
    client.connect(host, port)
    client.loop_start()
    stack.callback(client.loop_stop)
    stack.callback(client.disconnect)
    for act, commands in enumerate(COMMANDS):
        # In odd acts the daemon reads from a frozen broker, which confirms no alarm.
        if is_frozen := act % 2:
            daemon.send_signal(signal.SIGSTOP)
        orders = [(f"ecd/plant/command/{name}", json.dumps(fields)) for name, fields in commands]
        for topic, payload in acts[act] + orders:
            client.publish(topic, payload)
        if is_frozen:
            time.sleep(1)
            broker.send_signal(signal.SIGSTOP)
            daemon.send_signal(signal.SIGCONT)
        done = sum(map(len, COMMANDS[: act + 1]))
        wait_until(lambda done=done: log.read_text().count("command: ") == done)
        if act < 3:
            broker.send_signal(signal.SIGCONT)
            time.sleep(0.5)
        if act == 2:  # An outage and a pause put resumes and ticks into the journal.
            broker.kill()
            broker.wait()
            broker = start("mosquitto", "-c", "broker.conf")
            wait_until(lambda: log.read_text().count("online at") == 2 and client.is_connected())
            time.sleep(7)
    daemon.kill()


def agent(*arguments):
    return subprocess.run([*AGENT, *arguments], check=True, stdout=subprocess.PIPE).stdout


def write(path, data):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(gzip.compress(data, mtime=0) if path.suffix == ".gz" else data)


def make_next(out, stream, act):
    lines = (f"{topic} {payload}\n" for topic, payload in act if topic.startswith(f"{stream}/"))
    write(log := out / f"next/{stream}.log.gz", "".join(lines).encode())
    results = []
    for copy in (f"{stream}-1", f"{stream}-2"):
        shutil.copytree(out / "state", copy)
        flags = f"--stream {stream} --state-dir {copy} --alarms A --predictions P".split()
        agent("replay", log, "--config", out / "agent.toml", *flags)
        results.append([Path(name).read_bytes() for name in "AP"])
    assert results[0] == results[1]
    for kind, data in zip(("alarms", "predictions"), results[0], strict=True):
        write(out / f"next/{stream}.{kind}.jsonl.gz", data)


def make_models(out):
    rng, features, expected = random.Random("models"), ["a", "b", "mode"], {}
    rows = [measure(rng, regime) for regime in "A" * 450 + "B" * 250 + "A" * 150 + "C" * 150]
    readings = [[None if rng.random() < 0.03 else row[f] for f in features] for row in rows]
    labels = [None if rng.random() < 0.05 else row["y"] for row in rows]
    (out / "models").mkdir()
    for method, kibibytes in {"ecd": 232, "ecd-paper": 80, "dacc": 36, "cdc": 36, "ht": 16}.items():
        options = {"members": 4} if method in ("dacc", "cdc") else {"window": 50, "pool": 3}
        options |= {"method": method, "max_classes": 4, "memory": f"{kibibytes}KiB"}
        model = Model(features, nominal=["mode"], **options)
        model.step_many(readings[:650], labels[:650])
        model.save(path := out / f"models/{method}.model")
        results = Model.load(path).step_many(readings[650:], labels[650:])
        expected[method] = {
            "prediction": results.prediction.tolist(),
            "confidence": [None if math.isnan(c) else c for c in results.confidence.tolist()],
            "concept": results.concept.tolist(),
            "alarms": [asdict(alarm) for alarm in results.alarms],
        }
    following = {"readings": readings[650:], "labels": labels[650:], "expected": expected}
    write(out / "models/next.json.gz", json.dumps(following, allow_nan=False).encode())


def journal_entries(data):
    """Read a journal as docs/services.md lays it out."""
    records, at = [], 8
    while at < len(data):
        end = at + 8 + int.from_bytes(data[at : at + 4], "little")
        records.append(msgpack.unpackb(data[at + 8 : end]))
        at = end
    return [entry for record in records[1:] for entry in record]


def check_trees(data):
    def array_size(_, spec):
        return math.prod(msgpack.unpackb(spec)[1])

    outline = data[20 : 20 + int.from_bytes(data[12:20], "little")]
    streams = msgpack.unpackb(outline, ext_hook=array_size)["streams"]
    press, paper, ht = (streams[name]["models"][0]["engine"] for name in ("press", "paper", "ht"))
    assert len(press["classes"]) == 3 and press["learner"]["candidate"]
    # A leaf of these three streams is 78, 56 and 408 numbers.
    assert any(tree["records"] > 78 for tree, _ in press["learner"]["classifiers"])
    assert any(tree["records"] > 56 for tree in paper["learner"]["trees"])
    assert ht["learner"]["records"] == 3 * 408 and ht["memory"] < 4 * 408 * 8


def check(out):
    check_trees((out / "state/checkpoint").read_bytes())
    # Concept 0 was evicted, 3 forgotten before the checkpoint, and 2 after it.
    for name, pool, devices in (
        ("inspect-checkpoint", {1: "night", 2: None, 4: None}, "north south cellar porch"),
        ("inspect", {1: "night", 4: None, 5: "rush"}, "north south porch"),
    ):
        found = json.loads((out / f"{name}.json").read_text())
        press, late, cdc = (found["streams"][name] for name in ("press", "late", "cdc"))
        motes = found["streams"]["motes"]["devices"]
        assert {concept["id"]: concept["name"] for concept in press["concepts"]} == pool
        assert press["last_alarm"]["event_type"] == "change" and found["unconfirmed_alarms"]
        assert press["rejects"] and 0 < late["labelled"] < late["readings"] - 20
        assert list(motes) == devices.split() and 0 < motes["porch"]["warm_up"] < 1
        faults = [
            model["faults"][0]["event_type"] for model in (motes["north"], motes["south"], cdc)
        ]
        assert faults == ["sensor_stuck", "sensor_silent", "sensor_silent"]
    entries = journal_entries((out / "state/journal").read_bytes())
    assert {entry[1] for entry in entries if entry[0] == "step"} == set(STREAMS)
    assert {entry[0] for entry in entries} >= {"tick", "resume", "name", "forget", "retire"}
    with gzip.open(out / "next/press.alarms.jsonl.gz") as lines:
        assert [json.loads(line)["concept"] for line in lines][::2] == [4, 5, 6, 7, 1]
    for stream, count in (("motes", 2), ("cdc", 1)):
        alarms = gzip.decompress((out / f"next/{stream}.alarms.jsonl.gz").read_bytes())
        assert alarms.count(b"sensor_recovered") == count


def main(out):
    config, acts = make_config(), make_acts()
    write(out / "agent.toml", config.encode())
    with ExitStack() as stack:
        run_daemon(config, acts, stack)
    shutil.copytree("state", out / "state")
    write(out / "inspect.json", agent("inspect", "state", "--json"))
    write(out / "inspect-checkpoint.json", agent("inspect", "state/checkpoint", "--json"))
    for stream in STREAMS:
        make_next(out, stream, acts[4])
    make_models(out)
    check(out)


if __name__ == "__main__":
    target = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        main(target)
