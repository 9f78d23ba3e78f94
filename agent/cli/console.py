"""Lines for a person, in which text from outside is harmless."""

import sys
from typing import TextIO

from agent.text import printable


def say(*lines: str, file: TextIO | None = None) -> None:
    for line in lines:
        print(printable(line), file=file, flush=True)


def warn(text: str) -> None:
    say(f"ecd-agent: {text}", file=sys.stderr)
