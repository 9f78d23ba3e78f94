import pytest

ROOM = '[[stream]]\nname = "room"\ntopic = "in"\nfeatures = ["heat"]\nlabel = "who"\nwindow = 50\n'


@pytest.fixture
def configure(tmp_path):
    def write(port, mqtt="", stream="", host="127.0.0.1", state="state"):
        path = tmp_path / f"{state}.toml"
        path.write_text(
            f'name = "lab"\nstate_dir = "{state}"\n'
            f'[mqtt]\nhost = "{host}"\nport = {port}\n{mqtt}\n{ROOM}{stream}'
        )
        return path

    return write


@pytest.fixture
def poll_until(wait_until):
    """Drive a link until a condition holds."""

    def poll(link, condition):
        wait_until(lambda: link.poll(0.01) or condition(), "the link")

    return poll


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr("agent.mqtt.connection.FIRST_RETRY_SECONDS", 0.02)
    monkeypatch.setattr("agent.mqtt.link.FIRST_RESUBSCRIBE_SECONDS", 0.02)
