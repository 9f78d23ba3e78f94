"""The manual's way to restore a backup, with the service as a user of its own."""

import contextlib
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from agent.errors import InputError
from agent.store.directory import StateDirectory

NOBODY = 65534
PREVIOUS = ["checkpoint.previous", "journal.previous"]
MANUAL = Path(__file__).parents[2] / "docs/operations.md"

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as two users")


@contextlib.contextmanager
def as_the_service():
    os.seteuid(NOBODY)
    try:
        yield
    finally:
        os.seteuid(0)


@pytest.fixture
def site(ecd_agent):
    """A backup of 100 readings, and the service's state of 200 behind a link, as systemd has it."""
    with tempfile.TemporaryDirectory() as name:
        site = Path(name)
        site.chmod(0o755)
        (site / "log.csv").write_text("heat\n" + "".join(f"{n % 7}\n" for n in range(100)))
        replay = "replay", site / "log.csv", "--state-dir", site / "private"
        ecd_agent(*replay, check=True, umask=0o077)
        shutil.copytree(site / "private", site / "backup", ignore=lambda *_: PREVIOUS)
        os.chown(site / "private", NOBODY, NOBODY)
        ecd_agent(*replay, check=True, umask=0o077)
        (site / "state").symlink_to("private")
        yield site


def restore(site, leave_out="nothing"):
    steps = re.search(r"```sh\nbackup=.*?\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1]
    script = "\n".join(step for step in steps.splitlines() if not step.startswith(leave_out))
    paths = {"backup": str(site / "backup"), "state": str(site / "state")}
    subprocess.run(["sh", "-ec", script], env=os.environ | paths, check=True)


def readings_for_the_service(site):
    with StateDirectory(site / "backup") as directory:
        directory.load_as_stored()  # for its imports, which may lie where only root can read
    with as_the_service(), StateDirectory(site / "state") as directory:
        pipeline, warnings = directory.load_as_stored()
        assert directory.is_journalling and not warnings
        directory.compact(pipeline)
    return pipeline.engines()[0].readings


def test_service_carries_on_from_a_restored_backup(site):
    assert readings_for_the_service(site) == 200
    restore(site)
    assert readings_for_the_service(site) == 100


def test_files_that_are_still_roots_get_the_command_that_mends_them(site):
    restore(site, leave_out="chown")
    with pytest.raises(InputError, match="this user cannot read it") as refusal:
        readings_for_the_service(site)
    subprocess.run(str(refusal.value).partition("sudo ")[2], shell=True, check=True)
    assert readings_for_the_service(site) == 100
