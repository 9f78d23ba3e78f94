"""Carry checkpoints between machines: `write DIR` on one, then `resume DIR` on the other.

Each method learns the first half of a stream and is saved. The machine that resumes must say of
the second half what the machine that wrote did.
"""

import json
import platform
import sys
from pathlib import Path

import numpy as np

import agent
from agent.engine.settings import METHODS

HALF = 6000


def write(directory):
    directory.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(0)
    concept = np.array([0, 1, 2, 0, 3, 1, 4, 2])[np.arange(2 * HALF) // 1400 % 8]
    noise = rng.normal(size=(2 * HALF, 3))
    readings = noise + np.outer(concept, [5, -5, 0])
    labels = concept + (noise[:, 0] + noise[:, 2] > 0)
    np.savez(directory / "rest.npz", readings=readings[HALF:], labels=labels[HALF:])
    for method in METHODS:
        model = agent.Model(["a", "b", "c"], window=200, pool=4, method=method)
        model.step_many(readings[:HALF], labels[:HALF])
        model.save(directory / method)
        (directory / f"{method}.json").write_text(json.dumps(_finish(model, directory)))


def resume(directory):
    """Return whether every method gave the same predictions, concepts and alarms."""
    agreements = []
    for method in METHODS:
        expected = json.loads((directory / f"{method}.json").read_text())
        found = _finish(agent.Model.load(directory / method), directory)
        same = sum(a == b for a, b in zip(found["steps"], expected["steps"], strict=True))
        alarms = "the same" if found["alarms"] == expected["alarms"] else "other"
        print(
            f"{platform.machine()}, {method}: {same:,} of {HALF:,} predictions are the same, "
            f"with {alarms} {len(found['alarms'])} alarms"
        )
        agreements.append(found == expected)
    return all(agreements)


def _finish(model, directory):
    rest = np.load(directory / "rest.npz")
    results = model.step_many(rest["readings"], rest["labels"])
    return {
        "steps": [[p, int(c)] for p, c in zip(results.prediction, results.concept, strict=True)],
        "alarms": [[a.id, a.event_type, a.seq, a.concept] for a in results.alarms],
    }


if __name__ == "__main__":
    action, directory = sys.argv[1], Path(sys.argv[2])
    sys.exit(write(directory) if action == "write" else not resume(directory))
