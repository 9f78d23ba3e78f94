"""A replay as one page that needs no network and no script. Imported only for --report."""

from typing import Any

from agent.replay.report.configuration import Setup
from agent.replay.report.observer import Observer
from agent.replay.report.page import render
from agent.replay.summary import Tally

__all__ = ["Report", "Setup"]


class Report:
    def __init__(self, tally: Tally, setup: Setup) -> None:
        self._tally, self._setup = tally, setup
        self.observer = Observer(tally)

    def page(self, summary: dict[str, Any]) -> str:
        self.observer.finish()
        return render(summary, self._tally, self.observer, self._setup)
