import json
from dataclasses import asdict

import pytest

from agent.events import Prediction
from agent.replay.lines import prediction_line


@pytest.mark.parametrize(
    "event",
    [
        Prediction(1, None, None, None, 0, None, None),
        Prediction(2, "2024-03-01T12:00:00Z", "lab", 'é"\n', 3, "温\\", 0.0),
    ],
)
def test_a_prediction_is_spelled_as_json_spells_it(event):
    assert prediction_line(event) == json.dumps(asdict(event), ensure_ascii=False) + "\n"
