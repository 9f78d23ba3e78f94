"""Recorded messages of devices with wrong clocks, shared topics and ids that come and go."""

import json
import os
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

# The night in which Berlin repeats an hour.
START = int(datetime(2025, 10, 25, 22, tzinfo=UTC).timestamp())
SHED = 'name = "shed"\ntopic = "in"\nfeatures = ["a"]\ntime = "t"\ntimezone = "Europe/Berlin"\n'


@pytest.fixture
def run(ecd_agent, tmp_path):
    def run(lines, *streams, flags=("--json",)):
        log, config = tmp_path / "log", tmp_path / "lab.toml"
        log.write_text("\n".join(lines))
        config.write_text('name = "lab"\n' + "".join(f"[[stream]]\n{each}\n" for each in streams))
        done = ecd_agent("replay", log, "--config", config, "--stream", "shed", *flags, check=True)
        return json.loads(done.stdout) if "--json" in flags else done.stdout

    return run


@pytest.mark.parametrize("is_stamped", [True, False])
def test_repeated_hour_and_a_reboot_leave_one_plain_night(run, is_stamped):
    lines = []
    for number, time in enumerate(range(START, START + 5 * 3600, 300)):
        own = datetime.fromtimestamp(
            time - START if 52 <= number < 55 else time, ZoneInfo("Europe/Berlin")
        )
        payload = json.dumps({"t": f"{own:%FT%T}", "a": number % 3})
        lines.append(f"{time} " * is_stamped + f"in {payload}")
    summary = run(lines, SHED)
    assert (summary["readings"], summary["rejected"], summary["sensors_silent"]) == (60, 0, 0)
    assert [summary["first_time"], summary["last_time"]] == [
        "2025-10-25T22:00:00Z",
        "2025-10-26T02:55:00Z",
    ]


def test_messages_of_another_stream_are_no_rejects(run):
    lines = [f'{START + n} in {{"{"abc"[n % 3]}": 1}}' for n in range(30)]
    summary = run(lines, SHED, 'name = "other"\ntopic = "in"\nfeatures = ["b"]')
    assert (summary["readings"], summary["rejects"]) == (10, {"no_features": 10})


def test_retired_devices_count_in_the_totals_and_leave_the_report(run, tmp_path):
    ids = [name for name in "pqrp" for _ in range(50)]
    lines = [
        f"{START + 3600 * n} in {json.dumps({'id': name, 'a': n % 7, 'y': n % 2})}"
        for n, name in enumerate(ids)
    ]
    stream = SHED + 'device = "id"\nlabel = "y"\nmax_devices = 2\nretire_after = "1d"'
    summary = run(lines, stream, flags=("--json", "--report", tmp_path / "report.html"))
    assert (summary["readings"], summary["labelled"], summary["rejected"]) == (200, 200, 0)
    assert list(summary["devices"]) == ["r", "p"]
    assert "with room for 2; 2 retired" in run(lines, stream, flags=())


def test_name_that_the_locale_lacks_is_escaped(ecd_agent, tmp_path):
    (log := tmp_path / "log.csv").write_text("Wärme °C\n1.5\n2.5\n", "utf-8")
    done = ecd_agent("replay", log, env=os.environ | {"PYTHONIOENCODING": "ascii"}, check=True)
    assert r"W\xe4rme" in done.stdout


def test_batches_of_readings_are_no_silence_wherever_the_log_is_cut(run):
    lines = [
        f"{START + 1800 * (n // 6) + 1500} in {json.dumps({'t': START + 300 * n, 'a': n % 7})}"
        for n in range(600)
    ]
    stream = SHED.replace('["a"]', '[{ name = "a", hold = "10m" }]') + 'every = "0.5s"'
    assert run(lines, stream)["sensors_silent"] == 0
