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


EXPLANATIONS = {
    Reason.TOO_LARGE: "The message is over the size limit",
    Reason.MALFORMED: "The row or message could not be parsed",
    Reason.NO_FEATURES: "No feature has a value",
    Reason.BAD_VALUE: "A feature's value is not a number",
    Reason.OUT_OF_RANGE: "The values are out of range",
    Reason.BAD_LABEL: "The label could not be read",
    Reason.BAD_TIME: "The time could not be read",
    Reason.NO_DEVICE: "No device is named",
    Reason.TOO_MANY_DEVICES: "There was no room for the device",
    Reason.UNMATCHED_LABEL: "A late label found no reading",
    Reason.DUPLICATE: "The message repeats an earlier one",
    Reason.RETAINED: "The message is the broker's stored copy",
}


class Reject(Exception):
    """A message is to be counted and skipped."""

    def __init__(self, reason: Reason, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason
