"""What an expectation sees of a column in an episode, in the feature's units, for a summary."""

from typing import NamedTuple

import numpy as np
from cython.cimports.agent.engine.incidents.expectation import Expectation
from cython.cimports.agent.engine.incidents.forecast import hours_of
from cython.cimports.agent.engine.incidents.sizes import HORIZONS, SPANS, VIEWS
from cython.cimports.agent.engine.native import Index
from cython.cimports.libc.math import INFINITY

from agent.text import HOUR


class View(NamedTuple):
    """A column's mean over some time, beside what is usual for that."""

    excess: float
    seconds: float
    is_by_hour: bool
    value: float
    expected: float
    low: float
    high: float


def views_of(expectation: Expectation, column: Index) -> list[View]:
    """Return each view that has something to say."""
    side, outlook, records = expectation.side[column], expectation.outlook, expectation.records
    views = []
    for horizon in range(HORIZONS):
        at = column * HORIZONS + horizon
        expected = expectation.expected(column, horizon)
        low = records.possible(column, expected - outlook.below[at])
        ranged = expected, low, expected + outlook.above[at]
        excess, seconds = expectation.hourly(column, horizon, side), hours_of(horizon) * float(HOUR)
        views.append(View(excess, seconds, True, outlook.forecast.value[at], *ranged))
    for view in range(VIEWS):
        # The baseline is averaged as the value is, or a step in it would show as one in that.
        at, value = column * VIEWS + view, records.mean[column * VIEWS + view % SPANS]
        shift = value - records.mean[at]
        low, high = records.possible(column, records.low[at] + shift), records.high[at] + shift
        ranged = (low + high) / 2, low, high
        seconds = (1 / records.rates[view % SPANS] - 1) * expectation.timeline.step
        if records.ceiling[at] < INFINITY:
            excess = records.excess(column, view, side)
            views.append(View(excess, seconds, view >= SPANS, value, *ranged))
    return [each for each in views if not np.isnan(each).any()]
