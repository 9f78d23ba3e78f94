from contextlib import ExitStack

import pytest

from tests.conftest import Broker, Daemon, wait_until
from tests.web import house


class Site:
    """The house with its broker, daemon and page."""

    def __init__(self, directory, stack):
        self.directory, self._stack, self._logs = directory, stack, 0
        self.broker = Broker(directory)
        self.config = house.write_config(directory, self.broker.port)

    def start(self, *flags, rooms=house.ROOMS):
        house.live_a_month(self.config, rooms)
        self.start_broker()
        self.start_daemon()
        self.start_page(*flags)
        return self

    def start_broker(self):
        self.broker.start()
        self._stack.callback(self.broker.stop)

    def start_daemon(self):
        self.daemon = self._own(Daemon(self.config, self._log()))
        self.daemon.wait_for_log("online")

    def start_page(self, *flags):
        self.page = self._own(house.Page(self.config, self._log(), *flags))
        return self.page

    def wait_for(self, text, path="/", **headers):
        wait_until(lambda: text in self.page.fetch(path, **headers).text, f'"{text}" at {path}')

    def _own(self, started):
        self._stack.callback(started.process.wait)
        self._stack.callback(started.process.kill)
        return started

    def _log(self):
        self._logs += 1
        return self.directory / f"{self._logs}.log"


@pytest.fixture
def site(tmp_path):
    """Not started yet."""
    with ExitStack() as stack:
        yield Site(tmp_path, stack)


@pytest.fixture(scope="module")
def shared_site(tmp_path_factory):
    with ExitStack() as stack:
        site = Site(tmp_path_factory.mktemp("site"), stack).start()
        site.wait_for("6 models")
        yield site


@pytest.fixture
def sees(browser):
    """Wait until the browser shows a text, and return all that is shown there."""

    def sees(text, selector="body"):
        def shown():
            # In one look, or a page that is half loaded would pass on the word of the last.
            seen = "document.readyState == 'complete' && e.checkVisibility() ? e.innerText : ''"
            whole = "\n".join(browser.each(selector, seen))
            return text in whole and whole

        return wait_until(shown, f'"{text}" in {selector}')

    yield sees
    complaints = [each["entry"] for each in browser.heard("Log.entryAdded")]
    assert [each["text"] for each in complaints if each["source"] != "network"] == []
    assert browser.heard("Runtime.exceptionThrown") == []
    browser.open("about:blank")
