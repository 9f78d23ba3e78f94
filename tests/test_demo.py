import re

import numpy as np
import pytest

from agent import Model
from agent.demo import lab


def test_demo_shows_quiet_days_one_page_for_the_failure_and_its_closing(ecd_agent):
    result = ecd_agent("demo")
    assert (result.returncode, result.stderr) == (0, "")
    before, after = result.stdout.split("A storm blows a window open")
    assert "prediction" in before
    assert before.count("recurring_concept") >= 4
    assert before.count("Nobody was paged") == 5
    assert re.findall(r"  INCIDENT (\w+)", result.stdout) == ["opened", "closed"]
    story = r"opened +lab: temperature.*shuts the window.*closed +lab: [^\n]*\(recovered\)"
    assert re.search(story, after, re.S)
    assert "Pages: 1." in after


@pytest.mark.parametrize("seed", range(5))
def test_story_does_not_hang_on_one_seed(seed):
    readings = list(lab.simulate(seed))
    values = np.array([[each.temperature, each.light, each.co2] for each in readings])
    times = np.array([each.time.timestamp() for each in readings])
    model = Model(["temperature", "light", "co2"], window=36)
    opened, closed = model.step_many(values, times=times).incidents
    assert lab.FAILURE <= readings[opened.seq - 1].time < lab.REPAIR < readings[closed.seq - 1].time
    assert closed.reason == "recovered"
