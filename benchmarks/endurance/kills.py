"""Kill the daemon at random moments under load, and look for anything acknowledged but lost."""

import argparse
import json
import random
import sys
import tempfile
import threading
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from agent.store.recovery import recover
from benchmarks.endurance import PAGE
from benchmarks.rig import write_config
from tests.conftest import Broker, Daemon, wait_until

CONCEPT_READINGS = 300
BURST, BURST_SECONDS = 10, 0.02
LONGEST_LIFE_SECONDS = 0.6
# One kill in so many comes before the daemon is online: as it loads, recovers or compacts.
EARLY_KILLS = 4

STREAM = """
time = "t"
features = ["a", "b"]
label = "grade"
window = 50
"""


@dataclass(frozen=True)
class Outcome:
    """The readings carry their own time, so none may even count twice."""

    sent: int
    stored: int
    alarms_raised: int
    alarms_heard: int
    # Ids that came with two different payloads, and concept numbers that were new twice.
    ambiguous: int

    @property
    def is_flawless(self) -> bool:
        all_heard = self.alarms_raised == self.alarms_heard > 0
        return self.sent == self.stored and all_heard and not self.ambiguous


def reading(number: int) -> str:
    noise = random.Random(number)
    level = 10 * (number // CONCEPT_READINGS % 7)
    a, b = noise.gauss(0, 1), noise.gauss(0, 1)
    return json.dumps({"t": 1.7e9 + number, "a": level + a, "b": b, "grade": a > b})


def kill_repeatedly(kills: int, directory: Path) -> Outcome:
    broker, chance = Broker(directory), random.Random(0)
    broker.start()
    config, log = write_config(directory, "kills", STREAM, broker.port), directory / "log"
    client = broker.client("ecd/kills/alarm/plant")
    sent, enough = 0, threading.Event()

    def load() -> None:
        nonlocal sent
        while not enough.wait(BURST_SECONDS):
            client.publish("plant", *map(reading, range(sent, sent + BURST)))
            sent += BURST

    began, daemon = time.monotonic(), Daemon(config, log)
    try:
        daemon.wait_for_log("online")
        start_seconds = time.monotonic() - began
        (sender := threading.Thread(target=load, daemon=True)).start()
        for kill in range(kills):
            if kill % EARLY_KILLS == EARLY_KILLS - 1:
                time.sleep(chance.uniform(0.5, 1.2) * start_seconds)
            else:
                daemon.wait_for_log("online")
                time.sleep(chance.uniform(0, LONGEST_LIFE_SECONDS))
            daemon.process.kill()
            daemon.process.wait()
            daemon = Daemon(config, log)
        enough.set()
        sender.join()
        # The broker keeps the order, so all else has been dealt with once this is rejected.
        client.publish("plant", {"a": "the end"})
        daemon.wait_for_log("the end")
        daemon.stop()
        client.paho.subscribe("ecd/kills/status")
        wait_until(lambda: client.on("ecd/kills/status"), "the alarms before the status")
        alarms = client.payloads("ecd/kills/alarm/plant")
    finally:
        enough.set()
        daemon.process.kill()
        daemon.process.wait()
        broker.stop()
    engine = recover(directory / "state").pipeline.engine("plant")
    meanings = defaultdict(set)
    for alarm in alarms:
        meanings[alarm["id"]].add(json.dumps(alarm))
        if alarm["event_type"] == "new_concept":
            meanings[alarm["concept"]].add(alarm["id"])
    return Outcome(
        sent,
        engine.readings,
        alarms_raised=sum(engine.alarm_counts.values()),
        alarms_heard=len({alarm["id"] for alarm in alarms}),
        ambiguous=sum(len(meaning) > 1 for meaning in meanings.values()),
    )


def main() -> int:
    parser = argparse.ArgumentParser(prog=f"python -m {__spec__.name}", description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    kills = parser.parse_args().kills
    with tempfile.TemporaryDirectory() as directory:
        outcome = kill_repeatedly(kills, Path(directory))
    header = ["Kills", "Readings sent", "Stored", "Alarms raised", "Heard", "Ids used twice"]
    PAGE.table("kills", header, [[kills, *vars(outcome).values()]])
    return 0 if outcome.is_flawless else 1


if __name__ == "__main__":
    sys.exit(main())
