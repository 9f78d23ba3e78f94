"""Reading a column at once gives what the daemon gives for each of its cells."""

from datetime import UTC, datetime

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from agent.ingest.rejects import Reject
from agent.ingest.values import to_number, to_time
from agent.logs import cells
from agent.logs.times import Spelling

seeded = settings(derandomize=True, deadline=None, max_examples=200)

NUMBERS = (
    st.floats().map(str)
    | st.text("0123456789.e+_ ", max_size=5)
    | st.sampled_from(["", "-nan", "Infinity", "ON", "null", "0x10"])
)
TIMES = st.builds(
    lambda moment, separator, length, zone: moment.isoformat(separator)[:length] + zone,
    st.datetimes(datetime(1960, 1, 1), datetime(2200, 1, 1)),
    st.sampled_from("T "),
    st.sampled_from([4, 10, 16, 19, 21, 26]),
    st.sampled_from(["", "", "Z", "+02:00"]),
) | st.sampled_from(["", "now", "NaT", "2024-02-30 00:00", "1704067200"])


def assert_agrees(column, values, faults, convert):
    for row, cell in enumerate(column):
        try:
            expected, fault = convert(cell), None
        except Reject as reject:
            expected, fault = None, reject.reason
        assert faults.get(row) == fault
        np.testing.assert_equal(values[row], np.nan if expected is None else expected)


@seeded
@given(st.lists(NUMBERS, min_size=1, max_size=3))
def test_numbers_are_read_as_the_daemon_reads_them(column):
    assert_agrees(column, *cells.numbers(column), to_number)


@seeded
@given(st.lists(TIMES, min_size=1, max_size=3))
def test_times_are_read_as_the_daemon_reads_them(column):
    assert_agrees(column, *Spelling().seconds(column), lambda cell: to_time(cell, UTC))
