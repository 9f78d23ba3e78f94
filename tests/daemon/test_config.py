from pathlib import Path

import pytest

from agent.config import load_config
from agent.errors import InputError

EXAMPLES = sorted((Path(__file__).parents[2] / "configs").glob("*.toml"))
TOP = 'name = "lab"\n'
STREAM = '[[stream]]\nname = "motes"\ntopic = "lab/+"\nfeatures = ["temperature", "light"]\n'


@pytest.fixture
def path(tmp_path):
    return tmp_path / "lab.toml"


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.name)
def test_example_passes_check(example, ecd_agent):
    result = ecd_agent("check", example)
    assert (result.returncode, result.stderr) == (0, "")
    assert "warm-up" in result.stdout


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (STREAM, 'the key "name" is required'),
        (TOP, "[[stream]]"),
        (TOP + STREAM.replace("[[stream]]", "[stream]"), "double brackets"),
        (TOP + STREAM + "windw = 5", 'stream "motes": unknown key "windw". Did you mean "window"?'),
        (TOP + STREAM + 'memory = "1MiB"', "It belongs at the top of the file"),
        (TOP + "[mqtt]\nprot = 1\n" + STREAM, 'mqtt: unknown key "prot". Did you mean "port"?'),
        (TOP + '[mqtt]\nhost = "mqtt://pi:1883"\n' + STREAM, "is not a host"),
        (TOP + "[mqtt]\nport = 70000\n" + STREAM, "mqtt: port: should be less than"),
        (TOP + STREAM + 'watch = ["temprature"]', 'Did you mean "temperature"?'),
        (TOP + STREAM + "watch = []", "watch: must not be empty"),
        (TOP + STREAM + "window = true", "window: should be a valid integer"),
        (TOP + STREAM + "window = 0", "window must be"),
        (TOP + STREAM + 'method = "magic"', "method must be one of"),
        (TOP + STREAM + 'timezone = "Europe/Berln"', 'Did you mean "Europe/Berlin"?'),
        (TOP + STREAM + 'label = "light"', "also a feature"),
        (TOP + STREAM + STREAM, 'two streams are named "motes"'),
        (TOP + STREAM.replace('"light"', '{ name = "x", knd = "nominal" }'), 'mean "kind"?'),
        (TOP + STREAM.replace('"light"', '"temperature"'), "twice"),
        (TOP + STREAM.replace("lab/+", "lab/#/x"), "is not a topic filter"),
        (TOP + STREAM.replace("lab/+", "lab/a+"), "is not a topic filter"),
        (TOP + STREAM.replace("lab/+", "ecd/lab/#"), "own output"),
        (TOP + STREAM.replace("motes", "a/b"), "cannot be a topic level"),
        (TOP + 'memory = "lots"\n' + STREAM, 'memory: "lots" is not a size'),
        (TOP + "checkpoint_every = 5\n" + STREAM, "is not a duration"),
        ("name = lab", "not valid TOML"),
    ],
)
def test_mistake_is_explained_in_one_line(path, text, expected):
    path.write_text(text)
    with pytest.raises(InputError) as raised:
        load_config(path)
    (line,) = str(raised.value).splitlines()
    assert line.startswith(f"{path}: ")
    assert expected in line


def test_file_saved_on_windows_means_the_same(path):
    path.write_text(TOP + STREAM)
    clean = load_config(path)
    path.write_text(TOP + STREAM, encoding="utf-8-sig", newline="\r\n")
    assert load_config(path) == clean


def test_settings_know_features_by_name_only(path):
    path.write_text(TOP + STREAM)
    by_name = load_config(path).settings()
    path.write_text(TOP + STREAM.replace('"light"', '{ name = "light", path = "a.lux" }'))
    assert load_config(path).settings() == by_name


def test_state_dir_lies_beside_the_file_and_defaults_to_systemds(path, monkeypatch):
    monkeypatch.setenv("STATE_DIRECTORY", "/var/lib/ecd-agent")
    path.write_text(TOP + STREAM)
    assert load_config(path).state_path(path) == Path("/var/lib/ecd-agent")
    path.write_text(TOP + 'state_dir = "state"\n' + STREAM)
    assert load_config(path).state_path(path) == path.parent / "state"


@pytest.mark.parametrize("command", ["run", "check", "inspect"])
def test_missing_file_gets_one_line_and_status_2(command, path, ecd_agent):
    result = ecd_agent(command, path)
    (line,) = result.stderr.splitlines()
    assert result.returncode == 2
    assert str(path) in line


def test_size_named_in_a_refusal_is_enough(path, ecd_agent):
    path.write_text(TOP + 'memory = "1kB"\n' + STREAM)
    refusal = ecd_agent("check", path)
    assert refusal.returncode == 2
    needed = refusal.stderr.split("at least ")[1].split(". ")[0]
    path.write_text(TOP + f'memory = "{needed}"\n' + STREAM)
    assert ecd_agent("check", path).returncode == 0
