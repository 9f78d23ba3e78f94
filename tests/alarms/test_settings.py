"""A flag of replay and a key of the configuration each do what the argument of Model does."""

import json

import numpy as np
import pytest

from benchmarks import generators
from benchmarks.alarms.detectors import ecd

CONFIG = """
name = "lab"

[[stream]]
name = "room"
topic = "room"
features = ["x0", "x1", {{ name = "x2", {feature_key} }}]
label = "y"
{stream_key}
"""
CASES = {
    "low": ({"sensitivity": "low"}, "--sensitivity=low", 'sensitivity = "low"', ""),
    "high": ({"sensitivity": "high"}, "--sensitivity=high", 'sensitivity = "high"', ""),
    "min_change": ({"min_change": {"x2": 20}}, "--min-change=x2=20", "", "min_change = 20"),
    "watch_label": ({"watch_label": True}, "--watch-label", "watch_label = true", ""),
}


@pytest.fixture(scope="module")
def stream():
    """The labelling changes, and later a feature that the label does not depend on."""
    values, labels = generators.sea(np.random.default_rng(5), np.repeat([5, 12, 12], 4000))
    values[8000:, 2] += 2.5
    return values.round(3), labels.astype(int)


@pytest.mark.parametrize("way", ["flag", "config"])
@pytest.mark.parametrize("case", CASES)
def test_setting_reaches_the_detector(ecd_agent, tmp_path, stream, case, way):
    settings, flag, stream_key, feature_key = CASES[case]
    log, config, alarms = (tmp_path / name for name in ("log.csv", "lab.toml", "alarms.jsonl"))
    np.savetxt(log, np.column_stack(stream), "%g", ",", header="x0,x1,x2,y", comments="")
    feature_key = feature_key or 'kind = "number"'
    config.write_text(CONFIG.format(stream_key=stream_key, feature_key=feature_key))
    arguments = ["--label", "y", flag] if way == "flag" else ["--config", config]

    result = ecd_agent("replay", log, *arguments, "--alarms", alarms)

    assert result.returncode == 0, result.stderr
    replayed = [json.loads(line)["seq"] for line in alarms.read_text().splitlines()]
    assert replayed == [alarm.seq for alarm in ecd(*stream, **settings).alarms]
    assert replayed != [alarm.seq for alarm in ecd(*stream).alarms]
