"""Why a message gave no reading."""

from enum import StrEnum


class Reason(StrEnum):
    TOO_LARGE = "too_large"
    MALFORMED = "malformed"
    NO_FEATURES = "no_features"
    BAD_VALUE = "bad_value"
    OUT_OF_RANGE = "out_of_range"
    BAD_LABEL = "bad_label"
    BAD_TIME = "bad_time"
    NO_DEVICE = "no_device"
    TOO_MANY_DEVICES = "too_many_devices"
    UNMATCHED_LABEL = "unmatched_label"
    DUPLICATE = "duplicate"
    RETAINED = "retained"


class Reject(Exception):
    """A message is to be counted and skipped."""

    def __init__(self, reason: Reason, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason
