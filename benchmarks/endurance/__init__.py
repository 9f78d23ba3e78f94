"""Long runs that show what the agent survives. Their tables are in docs/speed.md."""

from benchmarks.report import DOCS, Page

PAGE = Page(DOCS / "speed.md")
