"""Long runs that show what the agent survives. Their tables are in docs/endurance.md."""

from benchmarks.report import DOCS, Page

PAGE = Page(DOCS / "endurance.md")
