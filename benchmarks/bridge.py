"""Saturate a 921,600-baud port, and see whether the bridge keeps up and in how much memory."""

import argparse
import json
import sys
import tempfile
import time
from itertools import count
from pathlib import Path

from benchmarks.processes import cpu_seconds, peak_bytes
from benchmarks.report import DOCS, Page
from benchmarks.rig import running_broker
from firmware_bridge.checked import seal
from tests.bridge.conftest import Board, Bridge
from tests.conftest import Broker, wait_until

# A start bit and a stop bit for each byte.
BYTES_A_SECOND = 921_600 // 10
SECONDS = 30
MOST_RESIDENT_BYTES = 40e6
HEADER = ["Lines", "Lines a second", "Delivered in order", "Drained after, s", "CPU, %", "Peak, MB"]


def saturate(board: Board) -> int:
    """Print checked lines at the line's rate, and return how many."""
    began, written, numbers = time.monotonic(), 0, count()
    while written < SECONDS * BYTES_A_SECOND:
        chunk = b"".join(
            seal(n := next(numbers), b"n:%d,temp:21.50,hum:40.0" % n) for _ in range(8)
        )
        board.print(chunk)
        written += len(chunk)
        time.sleep(max(0, began + written / BYTES_A_SECOND - time.monotonic()))
    return next(numbers)


def measure(directory: Path, broker: Broker) -> bool:
    board, config = Board(directory / "port"), directory / "bridge.toml"
    board.plug()
    config.write_text(
        f'name = "bench"\nmqtt = {{ host = "{broker.host}", port = {broker.port} }}\n'
        f'port = [{{ device = "{board.path}", baud = 921600, topic = "bench" }}]'
    )
    bridge, client = Bridge(config, directory / "log"), broker.client()
    try:
        client.paho.subscribe("bench", 0)
        wait_until(lambda: "online" in bridge.log, "the bridge")
        pid = bridge.process.pid
        began, idle = time.monotonic(), cpu_seconds(pid)
        lines = saturate(board)
        client.wait_for(lines)
        # A pseudo-terminal holds its writer back, so a slow bridge shows as lateness, not loss.
        late = time.monotonic() - began - SECONDS
        busy = 100 * (cpu_seconds(pid) - idle) / SECONDS
        peak = peak_bytes(pid)
    finally:
        bridge.stop()
    in_order = sum(
        json.loads(message.payload)["n"] == n for n, message in enumerate(client.messages)
    )
    row = [lines, lines // SECONDS, in_order, f"{late:.2f}", round(busy), peak / 1e6]
    Page(DOCS / "bridge.md").table("Saturated", HEADER, [row])
    return in_order == lines and late < 1 and peak < MOST_RESIDENT_BYTES


def main() -> int:
    argparse.ArgumentParser(prog="python -m benchmarks.bridge", description=__doc__).parse_args()
    with tempfile.TemporaryDirectory() as directory, running_broker(Path(directory)) as broker:
        return int(not measure(Path(directory), broker))


if __name__ == "__main__":
    sys.exit(main())
