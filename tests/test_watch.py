"""`ecd-agent watch`, and the subscribers of the manual, on a real Mosquitto."""

import json
import os
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from agent.cli import main
from agent.mqtt.fleet import REMEMBERED, Fleet
from agent.mqtt.message import Message
from tests.conftest import COMMAND, wait_until

PAGE = (Path(__file__).parents[1] / "docs/notifications.md").read_text("utf-8")
WATCH = [*COMMAND, "watch"]
ROOM, INCIDENT = "ecd/lab/alarm/room", "ecd/lab/incident/room"
# Clear the screen by ESC and by C1, set the title, rub out, reverse, break the line, half a pair.
HOSTILE = "\x1b[2J\x9b2J\x1b]0;title\x07\x7f\b\r\n\u202e\u2066\u2028\ud800"


def alarm(id, **fields):
    return {
        "id": id,
        "event_type": "new_concept",
        "time": "2004-03-01T06:41:07Z",
        "stream": "room",
        "device": None,
        "summary": "New concept 1: heat 20 → 40",
    } | fields


class Program:
    """A process whose output goes to files, so that only what it has flushed can be seen."""

    def __init__(self, command, directory, environment):
        self.paths = directory / "out", directory / "err"
        environment = os.environ | {"TZ": "CET-1", "PYTHONUNBUFFERED": ""} | environment
        with self.paths[0].open("w") as out, self.paths[1].open("w") as err:
            self.process = subprocess.Popen(command, stdout=out, stderr=err, env=environment)

    out = property(lambda self: self.paths[0].read_bytes().decode())
    err = property(lambda self: self.paths[1].read_bytes().decode())


@pytest.fixture
def start(tmp_path_factory):
    programs = []

    def start(*command, **environment):
        programs.append(Program(command, tmp_path_factory.mktemp("program"), environment))
        return programs[-1]

    yield start
    for program in programs:
        program.process.kill()
        program.process.wait()


@pytest.fixture
def place(broker):
    return ["--host", broker.host, "--port", str(broker.port)]


@pytest.fixture
def watch(start, place):
    def watch(*flags, **environment):
        program = start(*WATCH, *place, *flags, **environment)
        wait_until(lambda: "Watching" in program.err, "watch to subscribe")
        return program

    return watch


@pytest.fixture
def lines(broker):
    """Return a watcher's lines, once it has dealt with all that was published."""

    def lines(program):
        broker.client().publish(ROOM, alarm("last", summary="the end"))
        wait_until(lambda: "the end" in program.out, "the last alarm")
        return program.out.splitlines()[:-1]

    return lines


def test_people_see_each_alarm_once_in_local_time(broker, watch, lines):
    program, client = watch(), broker.client()
    client.publish(ROOM, alarm("a"), alarm("a"))
    stuck = alarm("a", event_type="sensor_stuck", device="hall", summary="heat is stuck")
    client.publish("ecd/barn/alarm/room/hall", stuck)
    assert lines(program) == [
        "2004-03-01 07:41:07  new_concept        lab/room: New concept 1: heat 20 → 40",
        "2004-03-01 07:41:07  sensor_stuck       barn/room/hall: heat is stuck",
    ]


def test_json_lines_hold_only_one_agents_alarms_with_its_name(broker, watch, lines):
    program, client = watch("lab", "--json"), broker.client()
    client.publish("ecd/lab/status", "online")
    client.publish("ecd/barn/alarm/room", alarm("a"))
    client.publish(ROOM, alarm("b", agent="barn", later_field=[1]))
    assert [*map(json.loads, lines(program))] == [alarm("b", agent="lab", later_field=[1])]
    assert re.search(r"online +lab", program.err)


def test_status_is_told_at_the_start_and_when_it_changes(broker, watch, lines):
    client = broker.client()
    client.publish("ecd/lab/status", "online", retain=True)
    program = watch()
    client.publish("ecd/lab/status", "online", "offline", "offline", "", "\x1b[2J", "online")
    told = [line.split()[2:] for line in lines(program)]
    assert told == [["online", "lab"], ["offline", "lab"], ["online", "lab"]]


@pytest.mark.parametrize(("flags", "encoding"), [([], "utf-8"), ([], "ascii"), (["--json"], "")])
def test_text_from_the_network_is_printed_harmless(broker, watch, lines, flags, encoding):
    program, client = watch(*flags, PYTHONIOENCODING=encoding), broker.client()
    # Mosquitto itself refuses control characters in a topic.
    client.publish("ecd/\u202ebal/status", "online")
    client.publish("ecd/\u202ebal/alarm/\u2066", HOSTILE.encode(errors="surrogatepass"))
    client.publish("ecd/\u202ebal/alarm/room", dict.fromkeys([*alarm(""), HOSTILE], f"→{HOSTILE}"))
    *_, line = lines(program)
    if flags:
        assert json.loads(line)["summary"] == f"→{HOSTILE}"
    else:
        assert line.endswith(r"\x1b[2J\x9b2J\x1b]0;title\x07\x7f\x08\r\n\u202e\u2066\u2028\ud800")
    assert r"Skipped a message on ecd/\u202ebal/alarm/\u2066" in program.err
    assert (program.out + program.err).replace("\n", "").isprintable()


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_junk_is_skipped_and_odd_alarms_are_shown(broker, watch, lines, flags):
    client = broker.client()
    client.publish(ROOM, alarm("stale"), retain=True)
    program = watch(*flags)
    junk = [b"", b"\xff\xfe\x00", "null", "[1]", "{}", "[" * 100_000, "9" * 5000, alarm([])]
    junk += [alarm("a", summary=7), alarm("b", seq=float("nan")), alarm("c", pad="x" * 300_000)]
    times = [None, 7, "soon", "0001-01-01T00:00:00+23:00", "9999-12-31T23:59:59Z"]
    odd = [alarm(f"{time}", time=time, device=[time]) for time in times]
    client.publish(ROOM, *junk, *odd)
    assert len(lines(program)) == len(odd)
    assert program.err.count("Skipped") == 1 + len(junk)


def test_only_the_latest_alarms_are_remembered():
    fleet = Fleet()

    def is_news(id):
        return fleet.news(Message(ROOM, json.dumps(alarm(str(id))).encode(), 0)) is not None

    assert all(map(is_news, range(REMEMBERED + 1)))
    assert (is_news(1), is_news(0)) == (False, True)


def test_watch_outlives_a_restart_of_the_broker(broker, watch, lines):
    program = watch("--json")
    broker.client().publish(ROOM, alarm("before"))
    wait_until(lambda: program.out, "the first alarm")
    broker.stop()
    wait_until(lambda: "cannot reach" in program.err, "a failed attempt")
    broker.start()
    wait_until(lambda: "Watching again" in program.err, "watch to return")
    broker.client().publish(ROOM, alarm("before"), alarm("after"))
    assert [json.loads(line)["id"] for line in lines(program)] == ["before", "after"]


def test_ctrl_c_ends_it_quietly(watch):
    # A shell's background job ignores SIGINT, and its children would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    program = watch()
    program.process.send_signal(signal.SIGINT)
    assert (program.process.wait(30), len(program.err.splitlines())) == (0, 1)


def test_closed_pipe_ends_it_quietly_with_no_further_alarm(place):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*WATCH, *place], **pipes) as process:
        try:
            assert process.stderr.readline().startswith(b"Watching")
            process.stdout.close()
            assert (process.wait(30), process.stderr.read()) == (1, b"")
        finally:
            process.kill()


def test_numpy_is_not_loaded(watch, lines):
    program = watch(PYTHONPROFILEIMPORTTIME="1")
    lines(program)
    assert "paho" in program.err
    assert "numpy" not in program.err


def test_login_comes_from_an_agents_configuration(broker, start, tmp_path):
    users, config = tmp_path / "users", tmp_path / "watch.toml"
    subprocess.run(["mosquitto_passwd", "-b", "-c", users, "pi", "word"], check=True)
    broker.stop()
    closed = broker.config.read_text().replace("mous true", "mous false")
    broker.config.write_text(f"user root\n{closed}password_file {users}\n")
    broker.start()
    (tmp_path / "password").write_text("word\n")
    config.write_text(
        f'name = "lab"\nmemory = "8MiB"\n[mqtt]\nhost = "{broker.host}"\nport = {broker.port}\n'
        'username = "pi"\npassword_file = "password"\n'
    )
    program = start(*WATCH, "--config", config)
    assert wait_until(lambda: program.err, "a first line").startswith("Watching")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ([], "cannot reach the broker at 127.0.0.1"),
        (["lab/#"], '"lab/#" cannot be a topic level'),
        (["--port", "70000"], '"70000" is not a port'),
        (["--config", "absent.toml"], "absent.toml: No such file"),
        (["--config", "mqtt.toml"], "mqtt: ca_file: "),
        (["--config", "bare.toml"], "It belongs under [mqtt]"),
    ],
)
def test_failure_at_the_start_is_one_line(
    broker, place, capsys, monkeypatch, tmp_path, flags, cause
):
    broker.stop()
    monkeypatch.chdir(tmp_path)
    Path("mqtt.toml").write_text('[mqtt]\nca_file = "absent.crt"')
    Path("bare.toml").write_text('username = "pi"')
    assert main(["watch", *place, *flags]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line


def example(language, broker):
    (code,) = re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)
    return code.replace("localhost", broker.host).replace("1883", str(broker.port))


def first_line(program, broker):
    """Publish until the program prints, since it does not say when it has subscribed."""
    client = broker.client()

    def printed():
        assert program.process.poll() is None, program.err
        client.publish(ROOM, alarm("a", event_type="change", summary="Changing"), alarm("b"))
        for kind in ("reminder", "opened"):
            client.publish(INCIDENT, alarm(kind, event_type=kind, summary=f"heat 40, {kind}"))
        return "\n" in program.out

    wait_until(printed, "a line")
    return program.out.splitlines()[0]


def test_python_subscriber_of_the_manual_prints_pages(broker, start):
    code = example("python", broker)
    assert len([line for line in code.splitlines() if line]) <= 10
    line = first_line(start(sys.executable, "-c", code), broker)
    assert line == "lab room 'heat 40, opened'"


def test_mosquitto_sub_line_of_the_manual_prints_alarms(broker, start):
    line = first_line(start(*shlex.split(example("sh", broker))), broker)
    topic, payload = line.split(" ", 1)
    assert (topic in (ROOM, INCIDENT), json.loads(payload)["stream"]) == (True, "room")
