"""--label-every and --label-delay, and the baselines that go with accuracy."""

import json

import numpy as np
import pytest

from agent.engine.settings import Settings
from agent.pipeline import Pipeline, Rows
from agent.replay.labelling import Labelling

FLAGS = ["--label", "room", "--window", 100]


def test_one_label_in_n_predicts_as_a_log_with_the_others_blank(replay, write_log, rows):
    summary, _, predictions = replay(write_log(rows), *FLAGS, "--label-every", 7)
    blanked = [[*row[:4], "" if n % 7 else row[4]] for n, row in enumerate(rows[1:])]
    assert predictions == replay(write_log([rows[0], *blanked]), *FLAGS)[2]
    hits = sum(p["prediction"] == row[4] for p, row in zip(predictions, rows[1:], strict=True))
    assert (summary["labelled"], summary["accuracy"]) == (3000, hits / 3000)


@pytest.mark.parametrize(("every", "delay"), [(1, 0), (1, 5), (7, 0), (7, 30)])
def test_baselines_know_only_the_labels_that_have_arrived(replay, write_log, rows, every, delay):
    flags = "--label-every", every, "--label-delay", delay
    summary, _, predictions = replay(write_log(rows), *FLAGS, *flags)
    labels = [row[4] for row in rows[1:]]
    hits = sum(
        labels[n] == labels[(n - delay - 1) // every * every] for n in range(delay + 1, 3000)
    )
    assert summary["baselines"]["last_label"] == hits / 3000
    assert [p["prediction"] for p in predictions[: delay + 2]] == [None] * (delay + 1) + labels[:1]


@pytest.mark.parametrize(("every", "delay"), [(3, 0), (1, 1), (3, 4), (2, 150)])
def test_batch_size_changes_no_prediction(every, delay):
    values = np.random.default_rng(0).normal(size=(400, 1))
    labels = [None if abs(x) < 0.1 else str(x > 0) for x in values[:, 0]]

    def run(batch):
        pipeline = Pipeline({"s": Settings(("x",))}, 2**22)
        pipeline.devices()[0].teacher = Labelling(every, delay)
        batches = (Rows(values[n : n + batch], labels[n : n + batch]) for n in range(0, 400, batch))
        lines = [p for b in batches for p in pipeline.step("s", b).predictions()]
        return lines, pipeline.engine("s").score

    assert run(1) == run(7) == run(400)


def test_labels_still_on_their_way_reach_the_stored_state(replay, write_log, rows, tmp_path):
    flags = *FLAGS, "--state-dir", tmp_path / "state"
    assert replay(write_log(rows), *flags, "--label-delay", 5000)[0]["accuracy"] == 0
    assert replay(write_log(rows[:100]), *flags)[2][0]["prediction"] is not None


def test_summary_and_inspect_show_the_same_baselines(ecd_agent, write_log, tmp_path):
    log = write_log([["x", "room"], *(["1.5", room] for room in "aaababbaaa")])
    state = tmp_path / "state"
    line = "60.0% by the majority class, 50.0% by the last label"
    assert line in ecd_agent("replay", log, *FLAGS, "--state-dir", state).stdout
    assert line in ecd_agent("inspect", state).stdout
    stored = json.loads(ecd_agent("inspect", state, "--json").stdout)["streams"]["log"]
    assert stored["baselines"] == {"majority": 0.6, "last_label": 0.5}


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ([*FLAGS, "--label-every", 0], "--label-every must be from 1"),
        ([*FLAGS, "--label-delay", -1], "--label-delay must be from 0"),
        (["--label-every", 5], "needs labels"),
        ([*FLAGS, "--label-delay", 5, "--watch-label"], "cannot be watched"),
    ],
)
def test_impossible_labelling_is_refused(ecd_agent, write_log, rows, flags, cause):
    result = ecd_agent("replay", write_log(rows), *flags)
    assert result.returncode == 2
    assert cause in result.stderr
