"""Rows keep the file's order where only the logger's clock says otherwise."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from agent.logs import files

BERLIN = ZoneInfo("Europe/Berlin")
# 2025-10-26 01:00 UTC, when Berlin's clocks go from 03:00 back to 02:00.
AUTUMN = 1761440400
YEAR_2000, DAY = 946684800, 86400


def local(time, zone=BERLIN):
    return f"{datetime.fromtimestamp(time, zone):%Y-%m-%d %H:%M:%S}"


def around_autumn(step):
    return range(AUTUMN - 3 * 3600, AUTUMN + 3 * 3600, step)


def table(times, zone=UTC):
    return "time,heat\n" + "".join(f"{local(t, zone)},{n % 7}.5\n" for n, t in enumerate(times))


@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize("step", [60, 600, 1800, 2700, 3600])
def test_repeated_hour_is_gone_through_twice(open_text, rows_of, monkeypatch, step, direction):
    monkeypatch.setattr(files, "PIECE_CHARACTERS", 90)
    monkeypatch.setattr(files, "FIRST_LINES", 3)
    times = around_autumn(step)
    log = open_text(table(times[::direction], BERLIN), zone=BERLIN)
    assert [time for time, _ in rows_of(log)] == list(times)


@pytest.mark.parametrize("step", [600, 3600])
@pytest.mark.parametrize("order", [lambda row: row, lambda row: row[::-1]], ids=["time", "entity"])
def test_repeated_hour_in_long_form(open_text, rows_of, step, order):
    rows = sorted(((time, name) for time in around_autumn(step) for name in "ab"), key=order)
    text = "".join(f"{name},{time % 7001},{local(time)}\n" for time, name in rows)
    log = open_text(f"sensor,value,time\n{text}", zone=BERLIN, features={"a": "a", "b": "b"})
    assert rows_of(log) == [(time, time % 7001, time % 7001) for time in around_autumn(step)]


def test_time_with_an_offset_is_not_moved_in_the_repeated_hour(open_text, rows_of):
    text = "time,heat\n2025-10-26T02:50+02:00,1\n2025-10-26T02:10+02:00,2\n"
    assert rows_of(open_text(text, zone=BERLIN)) == [(AUTUMN - 3000, 2), (AUTUMN - 600, 1)]


@pytest.mark.parametrize("start", [0, YEAR_2000])
def test_rows_of_a_restart_stay_in_place_without_a_time(open_text, rows_of, warnings, start):
    log = open_text(table([AUTUMN, AUTUMN + 60, start + 5, start + 65, AUTUMN + 300]))
    times = [AUTUMN, AUTUMN + 60, None, None, AUTUMN + 300]
    assert rows_of(log) == list(zip(times, [0.5, 1.5, 2.5, 3.5, 4.5], strict=True))
    assert log.out_of_order == 0
    assert "1970 or 2000 in 2 of the rows" in warnings[0]


@pytest.mark.parametrize(
    "times",
    [
        [0, 1, 2, 0, 1, 2],
        [0, 1, AUTUMN, 2, 3],
        2 * list(range(YEAR_2000, AUTUMN, 200 * DAY)),
        list(range(YEAR_2000, AUTUMN, 200 * DAY))[::-1],
    ],
    ids=["relative", "relative with a stray", "since 2000 by device", "back to 2000"],
)
def test_log_that_really_is_that_early_goes_by_its_times(open_text, rows_of, warnings, times):
    assert [time for time, _ in rows_of(open_text(table(times)))] == sorted(times)
    assert not warnings
