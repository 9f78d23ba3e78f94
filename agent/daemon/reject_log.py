"""Rejects in the log: the 1st, 10th, 100th and so on, so that a broken sensor cannot fill it."""

import logging
from collections import Counter

from agent.ingest.rejects import Reason, Reject

log = logging.getLogger(__name__)

# What the pipeline's reasons mean. Those of ingest come with their own words.
EXPLANATIONS: dict[str, str] = {
    Reason.OUT_OF_RANGE: "no value is within its range",
    Reason.NO_FEATURES: "it has no value but sentinels, or a count that gives no rate",
    Reason.TOO_MANY_DEVICES: (
        "there is no room for its device. Raise max_devices or memory, "
        "or set retire_after to have dead ones make way"
    ),
    Reason.UNMATCHED_LABEL: "no reading waits for its label",
}


class RejectLog:
    def __init__(self) -> None:
        self._counts: Counter[tuple[str, str]] = Counter()

    def from_reader(self, stream: str, topic: str, reject: Reject) -> None:
        self._add(stream, reject.reason, f" on {topic}: {reject}", 1)

    def from_pipeline(self, stream: str, reason: str, count: int) -> None:
        self._add(stream, reason, f": {EXPLANATIONS.get(reason, reason)}", count)

    def _add(self, stream: str, reason: str, why: str, count: int) -> None:
        before = self._counts[stream, reason]
        total = self._counts[stream, reason] = before + count
        if not before or len(str(total)) > len(str(before)):
            log.warning(
                'stream "%s": rejected a message%s (%s, %d since the start)',
                *(stream, why, reason, total),
            )
