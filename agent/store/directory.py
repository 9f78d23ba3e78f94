"""The state directory, which the daemon and replay share.

checkpoint     the pipeline's state
set-aside-N    an earlier checkpoint, with state that the configuration had no place for
lock           held by the one process that may write here
"""

import fcntl
import itertools
import os
import shutil
from pathlib import Path
from typing import Self

from agent.errors import InputError
from agent.pipeline import Pipeline
from agent.store import checkpoint

CHECKPOINT = "checkpoint"
SET_ASIDE = "set-aside-"


class StateDirectory:
    """A context manager that creates the directory and keeps other processes out of it."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self._checkpoint = self.path / CHECKPOINT

    def __enter__(self) -> Self:
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            self._lock = (self.path / "lock").open("a")
        except OSError as error:
            raise InputError(
                f"{self.path}: cannot keep state here: {error.strerror}. "
                "Choose a directory that this user can write to."
            ) from None
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self._lock.close()
            raise InputError(
                f"{self.path}: another ecd-agent is using this state directory. "
                "Stop it, or choose another directory."
            ) from None
        return self

    def __exit__(self, *_: object) -> None:
        self._lock.close()

    def load(self, pipeline: Pipeline) -> list[str]:
        """Resume from the checkpoint, if there is one, and return warnings for the user.

        Where stored state does not fit the pipeline, the checkpoint is first copied aside.
        """
        if not self._checkpoint.exists():
            return []
        losses = pipeline.restore(checkpoint.read(self._checkpoint))
        if not losses:
            return []
        try:
            copy = self._set_aside()
            self.save(pipeline)
        except OSError as error:
            raise InputError(
                f"{self.path}: {losses[0]}. The old state cannot be set aside: {error.strerror}."
            ) from None
        return [
            f"{loss}. What does not fit starts afresh; the old state is in {copy}."
            for loss in losses
        ]

    def save(self, pipeline: Pipeline) -> None:
        """Write a checkpoint. After an OSError the previous one is still in place."""
        checkpoint.write(self._checkpoint, pipeline.state())

    def _set_aside(self) -> Path:
        names = (self.path / f"{SET_ASIDE}{number}" for number in itertools.count(1))
        copy = next(name for name in names if not name.exists())
        with self._checkpoint.open("rb") as source, copy.open("xb") as target:
            shutil.copyfileobj(source, target)
            target.flush()
            os.fsync(target.fileno())
        checkpoint.sync_directory(self.path)
        return copy
