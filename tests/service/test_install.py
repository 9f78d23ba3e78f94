"""install.sh at work under a scratch root. container.sh tries it with systemd."""

import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
import sysconfig
import zipfile
from importlib.util import find_spec
from pathlib import Path

import pytest

from agent.config.agent import load_config
from agent.store.recovery import recover

CHECKOUT = Path(__file__).parents[2]
CONFIG = 'name = "lab"\nstream = [{ name = "room", topic = "room", features = ["light"] }]\n'
WEB = ["--web", "--config", CHECKOUT / "configs/minimal.toml"]


def new_wheel(directory, name, version, requirements=""):
    wheel = zipfile.ZipFile(directory / f"{name}-{version}-py3-none-any.whl", "w")
    texts = {
        "METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{requirements}",
        "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "RECORD": "",
    }
    for file, text in texts.items():
        wheel.writestr(f"{name}-{version}.dist-info/{file}", text)
    return wheel


def make_wheel(directory, version):
    """Pack the compiled checkout. It borrows this environment's libraries, to need no network.

    An empty wheel beside it stands for what the extra `web` brings.
    """
    new_wheel(directory, "web_libraries", 1).close()
    extra = 'Provides-Extra: web\nRequires-Dist: web-libraries; extra == "web"\n'
    with new_wheel(directory, "ecd_agent", version, extra) as wheel:
        wheel.writestr("libraries.pth", sysconfig.get_path("purelib"))
        wheel.writestr(
            f"ecd_agent-{version}.dist-info/entry_points.txt",
            "[console_scripts]\necd-agent=agent.cli:main\necd-bridge=firmware_bridge.cli:main\n",
        )
        for file in [*CHECKOUT.glob("agent/**/*"), *CHECKOUT.glob("firmware_bridge/*")]:
            if file.suffix in (".py", ".so"):
                wheel.write(file, file.relative_to(CHECKOUT))
    return Path(wheel.filename)


def make_quick_python(directory):
    """A Python whose environments borrow pip. Installing it is most of an install's time."""
    path, pip = directory / "quick-python", Path(find_spec("pip").origin).parent
    python = shlex.quote(sys.executable)
    path.write_text(
        f'#!/bin/sh\n[ "$1 $2" = "-m venv" ] || exec {python} "$@"\n'
        f'{python} "$@" --without-pip && ln -s {shlex.quote(str(pip))} "$3"/lib/*/site-packages\n'
    )
    path.chmod(0o755)
    return str(path)


class Machine:
    def __init__(self, root, python=None):
        self.root = root
        self.checkout = CHECKOUT
        self.python = python or make_quick_python(root.parent)
        self.home = root / "opt/ecd-agent"
        self.config = root / "etc/ecd-agent/config.toml"
        self.unit = root / "etc/systemd/system/ecd-agent.service"
        self.state = root / "var/lib/private/ecd-agent/checkpoint"
        self.page_options = root / "etc/ecd-agent/web.env"

    def install(self, *args, **env):
        return subprocess.run(
            [self.checkout / "systemd/install.sh", "--root", self.root, *args],
            env=os.environ | {"PYTHON": self.python, "PIP_NO_INDEX": "1", **env},
            umask=0o077,
            capture_output=True,
            text=True,
        )

    def version(self):
        """Ask the program that the unit names."""
        program = self.unit.read_text().split("ExecStart=/")[1].split()[0]
        return subprocess.check_output([self.root / program, "--version"], text=True).split()[1]

    def releases(self):
        return len(list(self.home.glob("release-*")))

    def install_watched(self, *args, failing="nothing"):
        """Return the outcome, and what was asked of a systemctl that fails at one request."""
        systemctl = self.root.with_name("systemctl")
        systemctl.write_text(f'#!/bin/sh\necho "$*" >>"$0.log"\n[ "$*" != "{failing}" ]\n')
        systemctl.chmod(0o755)
        done = self.install(*args, SYSTEMCTL=str(systemctl))
        return done, systemctl.with_suffix(".log").read_text().splitlines()

    def has_web_extra(self):
        return any(self.home.glob("current/lib/*/site-packages/web_libraries-*"))

    def page_credentials(self):
        """Return the text of each, by name."""
        drop_in = (self.unit.parent / "ecd-web.service.d/credentials.conf").read_text()
        found = re.findall(r"^LoadCredential=(.*):/(.*)", drop_in, re.MULTILINE)
        return {name: (self.root / path).read_text() for name, path in found}


@pytest.fixture(scope="module")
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


def test_installed_program_runs_and_any_user_can_read_it(original):
    assert original.version() == "1"
    assert original.config.read_text() == CONFIG
    paths = [original.config, original.config.parent, original.home, *original.home.rglob("*")]
    assert [path for path in paths if not path.stat().st_mode & 0o004] == []


def test_password_beside_the_configuration_becomes_a_credential(tmp_path):
    (tmp_path / "lab.toml").write_text(f'{CONFIG}[mqtt]\nusername = "a"\npassword_file = "secret"')
    (tmp_path / "secret").write_text("word")
    machine = Machine(tmp_path / "root")
    machine.install("--config", tmp_path / "lab.toml", "--wheel", make_wheel(tmp_path, 1))
    copy, (drop_in,) = machine.config.with_name("secret"), machine.unit.parent.glob("*.d/*.conf")
    assert (copy.read_text(), copy.stat().st_mode & 0o777) == ("word", 0o600)
    assert drop_in.read_text() == "[Service]\nLoadCredential=secret:/etc/ecd-agent/secret\n"


def test_upgrade_replaces_only_the_release(machine, tmp_path):
    assert machine.install("--wheel", make_wheel(tmp_path, 2)).returncode == 0
    assert (machine.version(), machine.releases()) == ("2", 1)
    assert (machine.config.read_text(), machine.state.read_text()) == (CONFIG, "learned")
    assert not machine.has_web_extra()


def test_release_that_refuses_the_configuration_is_not_put_to_use(machine, tmp_path):
    machine.config.write_text(f"pol = 3\n{CONFIG}")
    refusal = machine.install("--wheel", make_wheel(tmp_path, 2))
    assert refusal.returncode == 2
    assert '"pol"' in refusal.stderr
    assert (machine.version(), machine.releases()) == ("1", 1)


SOURCES = ["agent/engine.py", "agent/native.pxd", "firmware_bridge/cli.py"]
SOURCES += ["MANIFEST.in", "README.md", "pyproject.toml", "setup.py"]
FOREIGN = "cp27-cp27mu-linux_s390x"


@pytest.fixture
def checkout(machine, tmp_path):
    """The machine's checkout, whose sources are empty. Compiling it fails at once."""
    machine.checkout = tmp_path / "a checkout"
    for part in ("packaging", "systemd"):
        shutil.copytree(CHECKOUT / part, machine.checkout / part)
    for name in SOURCES:
        (machine.checkout / name).parent.mkdir(exist_ok=True)
        (machine.checkout / name).touch()
    (machine.checkout / "dist").mkdir()
    return machine.checkout


def fingerprint(checkout):
    return subprocess.check_output([checkout / "packaging/fingerprint.sh"], text=True).strip()


def put_in_dist(checkout, tags="py3-none-any"):
    wheel = make_wheel(checkout / "dist", 2)
    return wheel.rename(wheel.with_name(f"ecd_agent-2-{fingerprint(checkout)}-{tags}.whl"))


def test_wheel_in_dist_that_fits_is_installed_and_named(machine, checkout):
    put_in_dist(checkout, FOREIGN)
    wheel = put_in_dist(checkout)
    done = machine.install("--web")
    assert done.stdout.startswith(f"Installing {wheel}\n"), done.stderr
    assert (machine.version(), machine.has_web_extra()) == ("2", True)


def test_wheel_of_older_code_is_passed_over(machine, checkout):
    put_in_dist(checkout)
    (checkout / "agent/engine.py").write_text("pulled = True")
    assert "other code than this checkout's.\nCompiling" in machine.install().stdout
    assert machine.version() == "1"


def test_wheel_for_another_machine_is_passed_over(machine, checkout):
    put_in_dist(checkout, FOREIGN)
    assert "another Python or machine, or damaged.\nCompiling" in machine.install().stdout


def test_checkout_without_wheels_is_compiled(machine, checkout):
    assert machine.install().stdout.startswith("Compiling")


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        *((name, name != "README.md") for name in SOURCES),
        ("agent/new.css", True),
        ("agent/engine.cpython-311-aarch64-linux-gnu.so", False),
        ("agent/engine.cpython-311.pyc", False),
    ],
)
def test_fingerprint_follows_what_goes_into_a_wheel(checkout, name, counts):
    before = fingerprint(checkout)
    (checkout / name).write_text("changed")
    assert (fingerprint(checkout) != before) == counts


def fail_to_upgrade(machine, directory, before_failing):
    """Upgrade under a systemctl whose first restart runs a command of the release, and fails."""
    systemctl, program = directory / "systemctl", machine.home / "current/bin/python"
    arguments = shlex.join(map(str, before_failing))
    systemctl.write_text(
        '#!/bin/sh\n[ "$1" = restart ] && mkdir "$0.tried" || exit 0\n'
        f"{shlex.quote(str(program))} -m agent {arguments}\nexit 1\n"
    )
    systemctl.chmod(0o755)
    done = machine.install("--wheel", make_wheel(directory, 2), SYSTEMCTL=str(systemctl))
    assert (done.returncode, machine.version()) == (1, "1"), done.stderr
    return done


def contents(directory):
    return {path.name: path.is_file() and path.read_bytes() for path in directory.iterdir()}


@pytest.mark.parametrize("state_dir", [None, "/srv/our state"])
def test_roll_back_undoes_a_migration(machine, tmp_path, state_dir):
    old, state = CHECKOUT / "tests/store/format-1", machine.state.parent
    if state_dir:
        machine.config.write_text(f'state_dir = "{state_dir}"\n{CONFIG}')
        state = machine.root / state_dir[1:]
    shutil.copytree(old, state, dirs_exist_ok=True)
    done = fail_to_upgrade(machine, tmp_path, ["checkpoint", state])
    assert "Wrote a checkpoint" in done.stdout
    assert contents(state) == contents(old)


def test_roll_back_leaves_the_copy_from_an_earlier_upgrade_alone(machine, tmp_path):
    shutil.copytree(CHECKOUT / "tests/store/format-1", machine.state.parent / "format-1")
    fail_to_upgrade(machine, tmp_path, ["--version"])
    assert contents(machine.state.parent) == {"checkpoint": b"learned", "format-1": False}


def test_bridge_is_installed_on_a_device_without_an_agent(tmp_path):
    machine, example = Machine(tmp_path / "root"), CHECKOUT / "configs/bridge/bench.toml"
    done = machine.install("--bridge", "--config", example, "--wheel", make_wheel(tmp_path, 1))
    assert done.returncode == 0, done.stderr
    command = machine.unit.with_stem("ecd-bridge").read_text().split("ExecStart=")[1].split()[:2]
    subprocess.run([*(f"{machine.root}{path}" for path in command), "--check"], check=True)


@pytest.fixture
def learned(tmp_path, ecd_agent):
    """A configuration whose state_dir holds what a replay has learned."""
    config, log = tmp_path / "lab.toml", tmp_path / "history.csv"
    config.write_text(f'state_dir = "my state"  # beside this file\n{CONFIG}', "utf-8-sig")
    log.write_text("light\n1\n2\n3\n")
    ecd_agent("replay", log, "--config", config, "--state-dir", tmp_path / "my state", check=True)
    return config


def test_service_starts_from_the_state_beside_its_configuration(learned, tmp_path):
    machine = Machine(tmp_path / "root")
    done = machine.install("--config", learned, "--wheel", make_wheel(tmp_path, 1))
    assert done.returncode == 0, done.stderr
    assert load_config(machine.config) == load_config(learned).model_copy(
        update={"state_dir": None}
    )
    assert recover(machine.state.parent).pipeline.engine("room").readings == 3


def test_state_of_the_service_is_never_overwritten(learned, machine, tmp_path):
    machine.config.unlink()
    done = machine.install("--config", learned, "--wheel", make_wheel(tmp_path, 2))
    assert "is not copied" in done.stdout
    assert machine.state.read_text() == "learned"


def test_existing_configuration_is_never_overwritten(original, tmp_path):
    (tmp_path / "other.toml").write_text(CONFIG.replace("lab", "shed"))
    refusal = original.install("--config", tmp_path / "other.toml")
    assert refusal.returncode == 2
    assert "differs" in refusal.stderr
    assert original.config.read_text() == CONFIG


def test_removing_keeps_configuration_and_state(machine):
    assert [machine.install("--remove").returncode for _ in range(2)] == [0, 0]
    files = {path for path in machine.root.rglob("*") if not path.is_dir()}
    assert files == {machine.config, machine.state}


@pytest.mark.parametrize(
    ("args", "remedy"),
    [
        ([], "Pass --config FILE"),
        (["--config"], "needs a path"),
        (["--purge"], "not an option"),
        (["--config", CHECKOUT / "configs"], "is not a file"),
        (["--port", "8000"], "Add --web"),
        (["--web", "--bridge"], "separate runs"),
        (["--web", "--bind"], "needs a value"),
        ([*WEB, "--bind", "0.0.0.0"], "Pass --page-password-file"),
        ([*WEB, "--bind", "fe80::1%h"], "not an IP address"),
        ([*WEB, "--port", "80"], "from 1024 to 65535"),
        ([*WEB, "--port", "8480 --bind=::"], "from 1024 to 65535"),
        ([*WEB, "--username", "a $b"], "Use ASCII letters"),
        ([*WEB, "--username", "a\n"], "Use ASCII letters"),
        ([*WEB, "--page-password-file", CHECKOUT / "missing"], "not a file with a password"),
        ([*WEB, "--page-password-file", CHECKOUT / "README.md"], "alone on one line"),
        ([*WEB, "--password-file", CHECKOUT / "README.md"], "needs --username"),
    ],
)
def test_mistake_is_refused_before_anything_is_written(tmp_path, args, remedy):
    refusal = Machine(tmp_path / "root").install(*args)
    assert refusal.returncode == 2
    assert remedy in refusal.stderr
    assert not (tmp_path / "root").exists()


@pytest.fixture(scope="module")
def original_with_page(tmp_path_factory):
    """A first install with a page, which shares the agent's login."""
    directory = tmp_path_factory.mktemp("with a page")
    mqtt = '[mqtt]\nusername = "agent"\npassword_file = "secret"\nca_file = "ca.pem"\n'
    files = {"lab.toml": CONFIG + mqtt, "secret": "agent's", "ca.pem": "CA", "a b": "visitor's"}
    for name, text in files.items():
        (directory / name).write_text(text)
    machine = Machine(directory / "root")
    done, requests = machine.install_watched(
        *("--config", directory / "lab.toml", "--wheel", make_wheel(directory, 1), "--web"),
        *("--bind", "0.0.0.0", "--port", "9000", "--page-password-file", directory / "a b"),
    )
    assert done.returncode == 0, done.stderr
    return machine, done.stdout, requests


@pytest.fixture
def with_page(original_with_page, tmp_path):
    return Machine(shutil.copytree(original_with_page[0].root, tmp_path / "root", symlinks=True))


OPTIONS = "OPTIONS=--bind=0.0.0.0 --port=9000 --page-password-file=web-page-password\n"
CREDENTIALS = {"web-page-password": "visitor's", "secret": "agent's", "ca.pem": "CA"}


def test_first_install_with_web_starts_the_agent_and_the_page(original_with_page):
    machine, output, requests = original_with_page
    for service in ("ecd-agent", "ecd-web"):
        assert {f"enable --quiet {service}", f"restart {service}"} <= {*requests}
    assert machine.has_web_extra()
    assert output.endswith(f"The page is at http://{socket.gethostname()}:9000/\n")


def test_page_gets_its_options_and_passwords_that_only_root_reads(original_with_page):
    machine, *_ = original_with_page
    assert (machine.page_options.read_text(), machine.page_credentials()) == (OPTIONS, CREDENTIALS)
    assert machine.config.with_name("web-page-password").stat().st_mode & 0o777 == 0o600


def test_page_added_later_gets_a_credential_that_the_user_gave_the_agent(machine, tmp_path):
    machine.config.write_text(f'{CONFIG}[mqtt]\nusername = "a"\npassword_file = "secret"')
    (machine.root / "vault").write_text("word")
    override = machine.unit.parent / "ecd-agent.service.d/override.conf"
    override.parent.mkdir()
    override.write_text("[Service]\nLoadCredential=secret:/vault\nLoadCredential=other:/vault")
    done = machine.install("--web", "--wheel", make_wheel(tmp_path, 2))
    assert done.stdout.endswith("The page is at http://127.0.0.1:8480/\n"), done.stderr
    assert machine.page_credentials() == {"secret": "word"}


def test_login_of_its_own_replaces_the_agents_and_leaves_the_other_options(with_page, tmp_path):
    (tmp_path / "own").write_text("page's")
    login = ["--username", "page@lab", "--password-file", tmp_path / "own"]
    assert with_page.install("--web", *login, "--wheel", make_wheel(tmp_path, 2)).returncode == 0
    assert {*with_page.page_options.read_text().split()} == {
        *OPTIONS.split(),
        "--username=page@lab",
        "--password-file=web-broker-password",
    }
    assert with_page.page_credentials() == {
        "web-page-password": "visitor's",
        "web-broker-password": "page's",
        "ca.pem": "CA",
    }


@pytest.mark.parametrize(
    "args",
    [[], ["--bridge", "--config", CHECKOUT / "configs/bridge/bench.toml"]],
    ids=["agent", "bridge"],
)
def test_upgrade_keeps_the_page_and_restarts_it(with_page, tmp_path, args):
    done, requests = with_page.install_watched(*args, "--wheel", make_wheel(tmp_path, 2))
    assert (done.returncode, requests[-1]) == (0, "try-restart ecd-web"), done.stderr
    assert with_page.has_web_extra()
    assert with_page.page_options.read_text() == OPTIONS
    assert with_page.page_credentials() == CREDENTIALS


def test_page_that_does_not_start_fails_the_run_and_spares_the_agent(machine, tmp_path):
    wheel = make_wheel(tmp_path, 2)
    done, _ = machine.install_watched("--web", "--wheel", wheel, failing="restart ecd-web")
    assert (done.returncode, machine.version()) == (1, "2")
    assert "journalctl -u ecd-web" in done.stderr


@pytest.mark.parametrize(
    ("args", "left"), [([], []), (["--web"], ["ecd-agent", "ecd-bridge"])], ids=["all", "page"]
)
def test_removing_stops_the_page_and_keeps_its_options(with_page, args, left):
    _, requests = with_page.install_watched("--remove", *args)
    assert "disable --quiet --now ecd-web.service" in requests
    assert sorted(unit.stem for unit in with_page.unit.parent.glob("*.service")) == left
    assert list(with_page.unit.parent.glob("ecd-web.service.d/*")) == []
    assert (with_page.home.exists(), with_page.page_options.read_text()) == (bool(left), OPTIONS)
