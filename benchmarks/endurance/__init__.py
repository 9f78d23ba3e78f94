"""Long runs that show what the agent survives. Their tables are in docs/endurance.md."""

from benchmarks.report import DOCS, Report


def endurance_report() -> Report:
    """Return the page's report. These runs need no recordings and no peers, so all are whole."""
    return Report(DOCS / "endurance.md", data=DOCS, with_peers=True)
