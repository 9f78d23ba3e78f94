"""Events for people, a line each, as they happen."""

import sys

from agent.text import printable

# A summary that names ten features stays well below this.
LONGEST_LINE = 1000


def tell(when: str, kind: str, text: str, *, aside: bool = False) -> None:
    """Print an event. One that is `aside` goes to stderr."""
    show(f"{when}  {kind:<17}  {text}", aside=aside)


def show(line: str, *, aside: bool = False) -> None:
    """Print a line that may hold text from the network, in any locale."""
    file = sys.stderr if aside else sys.stdout
    line = printable(line[:LONGEST_LINE]) + ("..." if len(line) > LONGEST_LINE else "")
    print(
        line.encode(file.encoding, "backslashreplace").decode(file.encoding), file=file, flush=True
    )
