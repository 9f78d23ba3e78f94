"""The unit file, as systemd reads it. container.sh runs it."""

import subprocess
from pathlib import Path

UNIT = Path(__file__).parents[2] / "systemd" / "ecd-agent.service"


def analyze(*args):
    return subprocess.run(["systemd-analyze", *args], capture_output=True, text=True)


def test_exposure_is_at_most_two():
    report = analyze("security", "--offline=true", "--threshold=20", UNIT)
    assert report.returncode == 0, report.stdout + report.stderr


def test_systemd_understands_every_line(tmp_path):
    unit = tmp_path / UNIT.name
    unit.write_text(UNIT.read_text().replace("/opt/ecd-agent/current/bin/ecd-agent", "/bin/true"))
    report = analyze("verify", unit)
    assert report.returncode == 0
    assert UNIT.name not in report.stderr
