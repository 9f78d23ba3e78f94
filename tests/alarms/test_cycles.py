"""Signals that swing by themselves must not make the detector deaf."""

import warnings

import numpy as np
import pytest

import agent

FAULT = 20_000
TICKS = np.arange(FAULT + 3000)


def alarms_of(signal, window=1000):
    noise = np.random.default_rng(0).normal(scale=0.1, size=len(signal))
    return agent.Model(["x"], window=window).step_many((signal + noise)[:, None]).alarms


@pytest.mark.parametrize(
    "signal",
    [
        pytest.param(np.where(TICKS < FAULT, TICKS // 100 % 2, 1), id="a machine sticks on"),
        pytest.param(np.sin(TICKS / 48) * (TICKS < FAULT), id="a swing stops"),
        pytest.param(np.sin(TICKS / 48) + (TICKS >= FAULT), id="a swing shifts"),
    ],
)
def test_a_fault_in_a_quick_cycle_is_the_first_alarm(signal):
    assert FAULT < alarms_of(signal)[0].seq < FAULT + 1000


def test_a_night_colder_than_any_before_is_new():
    day = 20 + 3 * np.sin(TICKS * 2 * np.pi / 1440)
    midnight = 14 * 1440 + 1080
    alarms = alarms_of(day - 4 * (midnight <= TICKS), window=120)
    verdict = next(a for a in alarms if a.seq > midnight and a.concept is not None)
    assert verdict.event_type == "new_concept"


def test_a_feature_that_starts_late_raises_no_warning():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert alarms_of(np.where(TICKS < 10_000, np.nan, 50)) == []


def test_a_machine_that_is_on_half_the_time_is_recognised_again():
    rng = np.random.default_rng(0)
    is_running = np.arange(40_000) // 2000 % 2 == 0
    readings = np.where(is_running, rng.integers(2, size=40_000), 5)[:, None]
    assert set(agent.Model(["x"], window=400).step_many(readings).concept) == {0, 1}
