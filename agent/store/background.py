"""A checkpoint that a child process writes, from its frozen copy of the memory."""

import errno
import gc
import os
import signal
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO, NoReturn

from agent.store import checkpoint

# For a failure that is no OSError, such as a lack of memory. No errno is so high.
FAILED = 255


class BackgroundWrite:
    """The child names no file. So one that outlives the agent can harm none of the next agent's."""

    def __init__(self, path: Path, make_state: Callable[[], dict[str, Any]]) -> None:
        path.unlink(missing_ok=True)
        self._path = path
        with path.open("xb") as file:
            self._child = os.fork()
            if not self._child:
                _write_and_exit(file, make_state)

    def is_done(self, *, wait: bool) -> bool:
        """Raise an OSError if it has failed. Do not ask again after that, or after True."""
        child, status = os.waitpid(self._child, 0 if wait else os.WNOHANG)
        if child and (code := os.waitstatus_to_exitcode(status)):
            self._path.unlink(missing_ok=True)
            if 0 < code < FAILED:
                raise OSError(code, os.strerror(code))
            raise OSError(errno.ECHILD, "the process that was writing has died")
        return bool(child)

    def cancel(self) -> None:
        os.kill(self._child, signal.SIGKILL)
        os.waitpid(self._child, 0)
        self._path.unlink(missing_ok=True)


def _write_and_exit(file: BinaryIO, make_state: Callable[[], dict[str, Any]]) -> NoReturn:
    status = FAILED
    try:
        # Else it would hold the directory's lock and the broker's connection after a crash.
        os.closerange(3, file.fileno())
        os.closerange(file.fileno() + 1, os.sysconf("SC_OPEN_MAX"))
        os.nice(10)  # On a single core, the agent comes first.
        gc.freeze()  # Or a collection would touch, and so copy, every object's page.
        checkpoint.write_into(file, make_state())
        file.flush()
        os.fsync(file.fileno())
        status = 0
    except OSError as error:
        status = error.errno or FAILED
    finally:
        os._exit(status)
