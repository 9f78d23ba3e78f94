"""The daemon's side of systemd's notify protocol, heard on a real socket."""

import os
import socket
import uuid

import pytest

CONFIG = """
name = "lab"
state_dir = "state"
mqtt = {{ host = "127.0.0.1", port = {port} }}
stream = [{{ name = "room", topic = "room", features = ["light"] }}]
"""


class Manager:
    """Stands where systemd would, and keeps the lines that it is sent."""

    def __init__(self, address):
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.socket.bind(address.replace("@", "\0", 1))
        self.socket.settimeout(30)
        self.lines = []

    def hear(self, line, times=1):
        while self.lines.count(line) < times:
            self.lines += self.socket.recv(4096).decode().splitlines()


@pytest.fixture
def config(tmp_path, broker):
    path = tmp_path / "lab.toml"
    path.write_text(CONFIG.format(port=broker.port))
    return path


@pytest.fixture
def manager(request, tmp_path_factory, monkeypatch):
    abstract = getattr(request, "param", "path") == "abstract"
    address = f"@{uuid.uuid4()}" if abstract else str(tmp_path_factory.mktemp("run") / "notify")
    monkeypatch.setenv("NOTIFY_SOCKET", address)
    monkeypatch.setenv("WATCHDOG_USEC", "1000000")
    monkeypatch.delenv("WATCHDOG_PID", raising=False)
    manager = Manager(address)
    yield manager
    manager.socket.close()


@pytest.mark.parametrize("manager", ["path", "abstract"], indirect=True)
def test_systemd_hears_of_the_start_the_connection_and_the_stop(manager, config, start_daemon):
    daemon = start_daemon(config, wait=False)
    manager.hear("STATUS=Online")
    assert daemon.stop() == 0
    manager.hear("STOPPING=1")
    assert manager.lines[0] == "READY=1"


def test_without_a_broker_it_is_ready_and_feeds_the_watchdog(manager, config, broker, start_daemon):
    broker.stop()
    start_daemon(config, wait=False)
    manager.hear("WATCHDOG=1", times=4)
    assert set(manager.lines) == {"READY=1", "STATUS=Waiting for the broker", "WATCHDOG=1"}


def test_watchdog_of_another_process_is_not_fed(manager, config, start_daemon, monkeypatch):
    monkeypatch.setenv("WATCHDOG_PID", str(os.getpid()))
    daemon = start_daemon(config, wait=False)
    manager.hear("STATUS=Online")
    daemon.stop()
    manager.hear("STOPPING=1")
    assert "WATCHDOG=1" not in manager.lines


def test_bad_configuration_is_never_ready(manager, config, ecd_agent):
    config.write_text('name = "lab"')
    assert ecd_agent("run", config).returncode == 2
    manager.socket.setblocking(False)
    with pytest.raises(BlockingIOError):
        manager.hear("READY=1")


def test_daemon_works_on_when_systemd_is_gone(manager, config, start_daemon):
    manager.socket.close()
    assert start_daemon(config).stop() == 0


def test_watchdog_is_fed_while_a_gap_is_filled(manager, config, broker, start_daemon, monkeypatch):
    monkeypatch.setenv("WATCHDOG_USEC", "10")  # so that it pings whenever it can
    features = ", ".join(f'{{ name = "f{n}", hold = "1d" }}' for n in range(128))
    stream = f'every = "1s", method = "ht", features = [{features}]'
    config.write_text(config.read_text().replace('features = ["light"]', stream))
    start_daemon(config)
    client = broker.client("ecd/lab/alarm/#")
    client.publish("room", "m f0=1 1200000000\nm f0=2 1200090000")
    while not client.messages:
        manager.hear("WATCHDOG=1", manager.lines.count("WATCHDOG=1") + 1)
    # The gap has 169 pieces, and the loop itself pings only five times a second.
    assert manager.lines.count("WATCHDOG=1") > 50
