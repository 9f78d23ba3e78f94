import shutil
import sys

import pytest

from tests.service.machine import CONFIG, Machine, make_wheel


@pytest.fixture(scope="session")
def original(tmp_path_factory):
    directory = tmp_path_factory.mktemp("first install")
    (directory / "lab.toml").write_text(CONFIG)
    machine = Machine(directory / "root", sys.executable)
    done = machine.install("--config", directory / "lab.toml", "--wheel", make_wheel(directory, 1))
    assert done.returncode == 0, done.stderr
    machine.state.parent.mkdir(parents=True)
    machine.state.write_text("learned")
    return machine


@pytest.fixture
def machine(original, tmp_path):
    return Machine(shutil.copytree(original.root, tmp_path / "root", symlinks=True))
