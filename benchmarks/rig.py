"""The broker and the daemon as the benchmarks run them."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tests.conftest import Broker, Daemon

CONFIG = """
name = "{name}"
state_dir = "state"
commands = true
{memory}

[mqtt]
host = "127.0.0.1"
port = {port}
protocol = "{protocol}"

[[stream]]
name = "plant"
topic = "plant"
{stream}
"""


def write_config(
    directory: Path,
    name: str,
    stream: str,
    port: int = 1883,
    protocol: str = "3.1.1",
    memory: int | None = None,
) -> Path:
    """Describe an agent with one stream, "plant", whose further keys are in `stream`."""
    path = directory / f"{name}.toml"
    keys = {"port": port, "protocol": protocol, "memory": f"memory = {memory}" * bool(memory)}
    path.write_text(CONFIG.format(name=name, stream=stream, **keys))
    return path


@contextmanager
def running_broker(directory: Path) -> Iterator[Broker]:
    broker = Broker(directory)
    broker.start()
    try:
        yield broker
    finally:
        broker.stop()


@contextmanager
def running_daemon(config: Path) -> Iterator[Daemon]:
    """Yield the daemon once it is online, and kill it afterwards."""
    daemon = Daemon(config, config.with_name("log"))
    try:
        daemon.wait_for_log("online")
        yield daemon
    finally:
        daemon.kill()
