import json
from dataclasses import asdict

import numpy as np
import pytest

from agent.engine.settings import Settings
from agent.pipeline import Pipeline, Readings, Rules
from agent.replay.lines import prediction_lines


@pytest.mark.parametrize("has_times", [False, True])
@pytest.mark.parametrize("by_device", [False, True])
def test_lines_spell_the_predictions_in_their_order(has_times, by_device):
    random = np.random.default_rng(0)
    times = np.where(np.arange(200) == 7, np.nan, 1.7e9 + np.arange(200) // 3 / 8)
    readings = Readings(
        random.random((200, 1)),
        random.choice(['say "a"', "温\\"], 200).tolist(),
        times if has_times else None,
        random.choice(["b", 'é"', "a"], 200).tolist() if by_device else None,
    )
    pipeline = Pipeline({"s": Settings(("x",))}, 2**24, {"s": Rules(by_device=by_device)})
    events = pipeline.step("s", readings)
    expected = [json.dumps(asdict(p), ensure_ascii=False) + "\n" for p in events.predictions()]
    assert len(expected) == 200
    assert list(prediction_lines(events)) == expected
