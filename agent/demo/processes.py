"""The daemon and its page, as the processes that a user would run."""

import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Child:
    command: str
    process: subprocess.Popen[bytes]
    log: Path

    def check(self) -> None:
        """Raise its last words if it has ended."""
        if self.process.poll() is not None:
            last_words = "".join(self.log.read_text(encoding="utf-8").splitlines()[-1:])
            raise ChildProcessError(f'the demo\'s "ecd-agent {self.command}" ended. {last_words}')

    def address(self) -> str | None:
        found = re.search(r"http://\S+/\n", self.log.read_text(encoding="utf-8"))
        return found[0].strip() if found else None


@contextmanager
def running(command: str, config: Path, *flags: str) -> Iterator[Child]:
    arguments = [sys.executable, "-P", "-m", "agent", command, str(config), *flags]
    log = config.with_name(f"{command}.log")
    with log.open("wb") as file, subprocess.Popen(arguments, stderr=file) as process:
        try:
            yield Child(command, process, log)
        finally:
            process.terminate()
