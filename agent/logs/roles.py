"""Which columns are the features, the label and the time: as asked, or else as the rows suggest."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from agent.engine.settings import NOMINAL_VALUES
from agent.errors import InputError, did_you_mean
from agent.ingest.values import DECIMAL
from agent.logs import cells
from agent.logs.table import Columns

ID_NAME = re.compile(
    r"(.* )?((mote|node|sensor|device|station|entry|uu)?id|index|idx|seq|sequence|serial)"
    r"|row|record|counter|unnamed 0"
)
TIME_NAME = re.compile(
    r"(.* )?(timestamp|datetime|epoch|unixtime|uptime|millis)( .*)?"
    r"|(time|date|ts|year|month|day|hour|minute|second)( (s|ms|utc))?"
)
LABEL_NAME = re.compile(r"class|label|target")
LIKELY_LABEL = "a label? pass --label"

DATE = re.compile(r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\w{1,3}[-/.]\d\d(\d\d)?")
NUMBER_WITH_COMMA = re.compile(r"[-+]?\d[\d.]*(,\d+)+(\.\d+)?")
CLOCK = re.compile(r"\d\d?([:.])\d\d(\1\d\d(\.\d+)?)?( ?[AP]M)?")

# In fewer rows than this, a measurement may rise at every step by chance.
LEAST_ROWS_OF_A_COUNTER = 10

# A column that was not asked for counts as Unix time only from the year 2001 on.
EARLIEST_UNIX_TIME = 1e9


@dataclass(frozen=True)
class Request:
    """What the user asked for. Anything that is left open is chosen from the rows."""

    # Each feature's name, and another name that its column may go by.
    features: Mapping[str, str] = field(default_factory=dict)
    nominal: frozenset[str] | None = None
    label: str | None = None
    time: tuple[str, ...] = ()
    # Columns to use where the log has them, as a configuration's label and time.
    likely_labels: tuple[str, ...] = ()
    likely_time: str | None = None
    time_format: str | None = None
    timezone: str = "UTC"


@dataclass(frozen=True)
class Roles:
    features: dict[str, str]  # the column of each feature
    nominal: tuple[str, ...]
    label: str | None
    time: tuple[str, ...]  # one column, or a date and a time of day
    left_out: dict[str, str]  # why a column was not chosen as a feature

    @property
    def columns(self) -> list[str]:
        return [*self.features.values(), *([self.label] if self.label else []), *self.time]


def assign_roles(
    sample: Columns, request: Request, declared: Mapping[str, Sequence[str]] | None = None
) -> Roles:
    """Settle the roles by a log's first rows, and by the values that it declares for a column."""
    declared = declared or {}
    features = {
        name: _known(other if other in sample and name not in sample else name, sample)
        for name, other in request.features.items()
    }
    label = request.label or next((c for c in request.likely_labels if c in sample), None)
    if label and _known(label, sample) in features.values():
        raise InputError(f'the label "{label}" is also a feature. Remove it from --features.')
    time = _time_columns(sample, request, taken={label, *features.values()})
    left_out = {}
    if not features:
        others = [name for name in sample if name != label and name not in time]
        guessed = [name for name in others if name not in declared]
        left_out = {name: why for name in guessed if (why := _why_not(name, sample[name]))}
        # By custom, the last attribute of an ARFF file is its class.
        if not label and (last := list(sample)[-1]) in declared:
            left_out[last] = LIKELY_LABEL
        features = {name: name for name in others if name not in left_out}
    if not features:
        raise InputError(
            f"no column looks like a measurement, of {_listed(sample)}. Name some with --features."
        )
    for column in features.values():
        if column not in declared and _has_commas(sample[column]):
            raise InputError(
                f'column "{column}": a comma in a number could mark decimals or thousands. '
                "Save the log with decimal points, or with semicolons between its fields."
            )
    nominal = request.nominal
    if nominal is None:
        nominal = frozenset(
            name
            for name, column in features.items()
            if _is_nominal(sample[column], declared.get(column))
        )
    return Roles(features, tuple(n for n in features if n in nominal), label, time, left_out)


def _known(name: str, sample: Columns) -> str:
    if name not in sample:
        hint = did_you_mean(name, sample) or f" The columns are {_listed(sample)}."
        raise InputError(f'there is no column "{name}".{hint}')
    return name


def _listed(sample: Columns) -> str:
    names = list(sample)
    return ", ".join(names[:20]) + (f" and {len(names) - 20} more" if len(names) > 20 else "")


def _time_columns(sample: Columns, request: Request, taken: set[str | None]) -> tuple[str, ...]:
    if len(request.time) > 1:
        return _readable(tuple(_known(name, sample) for name in request.time), sample, request)
    free = [name for name in sample if name not in taken]
    dates = [name for name in free if _mostly(DATE, sample[name])]
    clocks = [name for name in free if _is_clock(sample[name])]
    pair = (dates[0], clocks[0]) if dates and clocks else ()

    def completed(name: str) -> tuple[str, ...]:
        return pair if name in pair else (name,)

    if request.time:
        return _readable(completed(_known(request.time[0], sample)), sample, request)
    if request.likely_time in sample:
        return _readable(completed(str(request.likely_time)), sample, request)
    candidates = [completed(name) for name in free if _is_dated(sample[name])]
    candidates += [(name,) for name in free if _is_unix_time(name, sample[name], request)]
    readable = next((c for c in candidates if _holds_times(c, sample, request)), ())
    if request.time_format and not readable:
        if not candidates:
            raise InputError("--time-format has no column to apply to. Name one with --time.")
        return _readable(candidates[0], sample, request)
    return readable


def _readable(names: tuple[str, ...], sample: Columns, request: Request) -> tuple[str, ...]:
    if not _holds_times(names, sample, request):
        example = next(filter(None, cells.joined([sample[name] for name in names])), "")
        raise InputError(
            f'column "{",".join(names)}": cannot read "{example[:60]}" as a time. '
            'Pass its pattern, as in --time-format "%d/%m/%Y %H:%M:%S".'
        )
    return names


def _holds_times(names: tuple[str, ...], sample: Columns, request: Request) -> bool:
    texts = cells.joined([sample[name] for name in names])
    times, faults = cells.times(texts, request.time_format, request.timezone)
    return sum(map(math.isfinite, times)) > len(faults)


def _is_unix_time(name: str, column: Sequence[str], request: Request) -> bool:
    if not TIME_NAME.fullmatch(_words(name)):
        return False
    return bool(request.time_format) or _median(_numbers(column)) > EARLIEST_UNIX_TIME


def _why_not(name: str, column: Sequence[str]) -> str | None:
    """Return why a column is no default feature, or nothing if it is one."""
    present = _present(column)
    if not present:
        return "empty"
    # A word's presence in a text is a fair feature, even where the word is "time" or "id".
    words = "" if len(column) > 2 and set(present) <= {"0", "1"} else _words(name)
    if LABEL_NAME.fullmatch(name.lower()):
        return LIKELY_LABEL
    if _is_dated(column) or _is_clock(column):
        return "a time; --time-format reads unusual ones"
    if TIME_NAME.fullmatch(words):
        return "a time"
    if ID_NAME.fullmatch(words):
        return "an id"
    if _is_text(column) and not _has_commas(column):
        kinds = set(present)
        are_categories = 1 < len(kinds) <= min(NOMINAL_VALUES, len(present) / 2)
        return None if are_categories else "text"
    return "a counter" if _is_counter(_numbers(column)) else None


def _is_counter(numbers: list[float]) -> bool:
    steps = [later - earlier for earlier, later in pairwise(numbers)]
    if len(numbers) < LEAST_ROWS_OF_A_COUNTER or min(steps) <= 0:
        return False
    return all(map(float.is_integer, numbers)) or math.isclose(min(steps), max(steps), rel_tol=1e-6)


def _is_nominal(column: Sequence[str], declared: Sequence[str] | None) -> bool:
    """As a number, a choice of 0 or 1 says the same in a sixteenth of the memory."""
    return not set(declared) <= {"0", "1"} if declared else _is_text(column)


def _is_text(column: Sequence[str]) -> bool:
    """Words such as "on" and "off" are numbers, unless a third word joins them."""
    unreadable = len(cells.numbers(column)[1])
    return unreadable > 0 and unreadable > sum(bool(DECIMAL.fullmatch(c.strip())) for c in column)


def _has_commas(column: Sequence[str]) -> bool:
    marked = sum("," in cell and bool(NUMBER_WITH_COMMA.fullmatch(cell.strip())) for cell in column)
    return marked > len(column) / 20


def _is_dated(column: Sequence[str]) -> bool:
    return _mostly(DATE, [re.split("[T ]", cell.strip())[0] for cell in column[:50]])


def _is_clock(column: Sequence[str]) -> bool:
    return _mostly(CLOCK, column) and _is_text(column[:50])


def _mostly(pattern: re.Pattern[str], column: Sequence[str]) -> bool:
    present = _present(column[:50])
    return 2 * sum(bool(pattern.fullmatch(cell)) for cell in present) > len(present)


def _present(column: Sequence[str]) -> list[str]:
    values, faults = cells.numbers(column)
    missing = np.isnan(values).tolist()
    return [cell.strip() for row, cell in enumerate(column) if row in faults or not missing[row]]


def _numbers(column: Sequence[str]) -> list[float]:
    return list(filter(math.isfinite, cells.numbers(column)[0].tolist()))


def _median(numbers: list[float]) -> float:
    return sorted(numbers)[len(numbers) // 2] if numbers else math.nan


def _words(name: str) -> str:
    """Spell "entryId", "Entry-ID" and "entry_id" alike."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).lower()
