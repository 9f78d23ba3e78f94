"""Which columns are features, label, time and device: as asked, or else as the rows suggest."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, tzinfo
from functools import lru_cache
from itertools import pairwise, takewhile

import numpy as np

from agent.engine.settings import NOMINAL_VALUES
from agent.errors import InputError, did_you_mean
from agent.ingest.values import DECIMAL
from agent.logs import cells, times
from agent.logs.table import Columns

DEVICE_NAME = re.compile(
    r"(.* )?((mote|node|sensor|device|station)?id|mac|eui)"
    r"|(mote|node|sensor|device|station|host)( name)?|topic|bn"
)
ID_NAME = re.compile(
    rf"{DEVICE_NAME.pattern}|(.* )?(entryid|uuid|index|idx|seq|sequence|serial)( (no|number))?"
    r"|row|record|unnamed 0|model|channel|mic|measurement|"
)
COUNTER_NAME = re.compile(
    r"(.* )?(counter|(entry|packet|message|msg|frame|f|boot|sample) ?(count|cnt|number))"
)
TOTAL_NAME = re.compile(r"(.* )?(total|energy|k?wh|count|rain|pulses|cumulative|odometer)( .*)?")
MOMENT_NAME = re.compile(
    r"(.* )?(timestamp|datetime|unixtime|last (seen|changed|updated)|(created|received) at)( .*)?"
    r"|(time|ts|tst|received|unix time|epoch time)( (s|ms|us|ns|utc))?|params ts"
)
TIME_NAME = re.compile(
    rf"{MOMENT_NAME.pattern}|(.* )?(epoch|uptime|millis|elapsed (time|s|ms))( .*)?"
    r"|(date|year|month|day|hour|minute|second)( (s|ms|utc))?"
)
TIME_PARTS = ("year", "month", "day", "hour", "min(ute)?", "sec(ond)?")
# The column of a message's arrival, which is the daemon's time by default too.
RECEIVED = "received"
LABEL_NAME = re.compile(r"class|label|target")
COUNTER = "a counter"
LIKELY_LABEL = "a label? pass --label"

NUMBER_WITH_COMMA = re.compile(r"[-+]?\d[\d.]*(,\d+)+(\.\d+)?")

# In fewer rows than this, a measurement may rise at every step by chance.
LEAST_ROWS_OF_A_COUNTER = 10

# So many columns of 0 and 1 tell which words a text has.
LEAST_WORDS = 50

# What loggers write for a missing value; -127 is a DS18B20 that does not answer.
SENTINELS = (-127.0, -200.0, -999.0, -999.9, -6999.0, -7999.0, -9999.0, -32768.0, -99999.0)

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
    device: str | None = None
    # Columns to use where the log has them, as a configuration's label and time.
    likely_labels: tuple[str, ...] = ()
    likely_time: str | None = None
    time_format: str | None = None
    zone: tzinfo = UTC
    sentinels: tuple[float, ...] | None = None
    where: Mapping[str, frozenset[str | None]] = field(default_factory=dict)
    on_grid: bool = False

    @property
    def columns(self) -> set[str]:
        """Return every name that was given."""
        names = self.label, self.device, self.likely_time, *self.time, *self.likely_labels
        return {*self.features, *self.features.values(), *filter(None, names)}


@dataclass(frozen=True)
class Roles:
    features: dict[str, str]  # the column of each feature
    nominal: tuple[str, ...]
    label: str | None
    time: tuple[str, ...]  # one column, or its parts from the largest down
    device: str | None = None
    left_out: dict[str, str] = field(default_factory=dict)  # why a column is no feature
    sentinels: dict[str, tuple[float, ...]] = field(default_factory=dict)
    # The column that seems to tell several devices apart, which now share one model.
    likely_device: str | None = None
    entity: tuple[str, ...] = ()  # in long form, the columns that name the features
    # The feature that may have been meant as the label.
    likely_label: str | None = None
    zone: tzinfo = UTC  # where the log was made, as far as it or the request tells
    topic: str | None = None  # in a log of messages, a filter that matches the first of them

    @property
    def columns(self) -> list[str]:
        return [*self.features.values(), *filter(None, (self.label, self.device)), *self.time]


def assign_roles(
    sample: Columns,
    request: Request,
    declared: Mapping[str, Sequence[str]] | None = None,
    has_time: bool = True,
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
    device = request.device and _known(request.device, sample)
    if device and device in (label, *features.values()):
        raise InputError(f'"{device}" is the same for all of a device. Give it only to --device.')
    time = find_time(sample, request, {label, device, *features.values()}) if has_time else ()
    left_out = {}
    if not features:
        others = [name for name in sample if name not in (label, device, *time)]
        # A word's presence in a text is a fair feature, even where the word is "time" or "id".
        flags = {
            n
            for n in others
            if set(sample[n]) <= {"0", "1"} and not LABEL_NAME.fullmatch(n.lower())
        }
        exempt = {*declared, *(flags if len(flags) >= LEAST_WORDS else ())}
        guessed = [name for name in others if name not in exempt]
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
    numeric = {name: sample[column] for name, column in features.items() if name not in nominal}
    if request.sentinels is None:
        sentinels = _sentinels(numeric)
    else:
        sentinels = dict.fromkeys(numeric if request.sentinels else (), request.sentinels)
    unused = [name for name in sample if name not in (label, *features.values())]
    likely_device = (
        None if device else next((n for n in unused if _are_devices(n, sample[n])), None)
    )
    in_order = tuple(name for name in features if name in nominal)
    roles = Roles(features, in_order, label, time, device, left_out, sentinels, likely_device)
    if label or request.features or LIKELY_LABEL in left_out.values():
        return roles
    return replace(roles, likely_label=_likely_label(sample, list(features), nominal))


def _likely_label(sample: Columns, features: list[str], nominal: frozenset[str]) -> str | None:
    """By custom a label comes last, and it is the one column of categories among measurements."""
    few = [name for name in features if name in nominal or set(sample[name]) - {""} == {"0", "1"}]
    return few[0] if len(features) > 1 and few == list(sample)[-1:] else None


@lru_cache(maxsize=2**12)
def names_a_time(name: str) -> bool:
    return bool(MOMENT_NAME.fullmatch(words(name)))


def is_measurement(name: str, column: Sequence[str]) -> bool:
    return _why_not(name, column) is None and not is_text(column)


def _are_devices(name: str, column: Sequence[str]) -> bool:
    return bool(DEVICE_NAME.fullmatch(words(name))) and 1 < len(set(column)) <= len(column) / 3


def _sentinels(columns: Columns) -> dict[str, tuple[float, ...]]:
    """A customary sentinel counts as one where no other value comes even halfway to it."""
    values = {name: set(_numbers(column)) for name, column in columns.items()}
    least = {name: min(seen - set(SENTINELS), default=0) for name, seen in values.items()}
    found = [s for s in SENTINELS if any(s in values[n] and least[n] > s / 2 for n in values)]
    each = {name: tuple(s for s in found if least[name] > s / 2) for name in values}
    return {name: sentinels for name, sentinels in each.items() if sentinels}


def _known(name: str, sample: Columns) -> str:
    if name not in sample:
        hint = did_you_mean(name, sample) or f" The columns are {_listed(sample)}."
        raise InputError(f'there is no column "{name}".{hint}')
    return name


def _listed(sample: Columns) -> str:
    names = list(sample)
    return ", ".join(names[:20]) + (f" and {len(names) - 20} more" if len(names) > 20 else "")


def find_time(sample: Columns, request: Request, taken: set[str | None]) -> tuple[str, ...]:
    if len(request.time) > 1:
        return _readable(tuple(_known(name, sample) for name in request.time), sample, request)
    free = [name for name in sample if name not in taken]
    dates = [name for name in free if _mostly(times.DATE, sample[name])]
    clocks = [name for name in free if _is_clock(sample[name])]
    pair = (dates[0], clocks[0]) if dates and clocks else ()

    def completed(name: str) -> tuple[str, ...]:
        return pair if name in pair else (name,)

    if request.time:
        return _readable(completed(_known(request.time[0], sample)), sample, request)
    if request.likely_time in sample:
        return _readable(completed(str(request.likely_time)), sample, request)
    candidates: list[tuple[str, ...]] = (
        [(RECEIVED,)] if {RECEIVED, "topic"} <= sample.keys() else []
    )
    candidates += [completed(name) for name in free if _is_dated(sample[name])]
    candidates += [(name,) for name in free if _is_unix_time(name, sample[name], request)]
    parts = (next((n for n in free if re.fullmatch(p, words(n))), "") for p in TIME_PARTS)
    if len(in_parts := tuple(takewhile(bool, parts))) > 2:
        candidates.append(in_parts)
    readable = next((c for c in candidates if _holds_times(c, sample, request)), ())
    if request.time_format and not readable:
        if not candidates:
            raise InputError("--time-format has no column to apply to. Name one with --time.")
        return _readable(candidates[0], sample, request)
    return readable


def _readable(names: tuple[str, ...], sample: Columns, request: Request) -> tuple[str, ...]:
    if not _holds_times(names, sample, request):
        example = next(filter(None, times.joined([sample[name] for name in names])), "")
        raise InputError(
            f'column "{",".join(names)}": cannot read "{example[:60]}" as a time. '
            'Pass its pattern, as in --time-format "%d/%m/%Y %H:%M:%S".'
        )
    return names


def _holds_times(names: tuple[str, ...], sample: Columns, request: Request) -> bool:
    texts = times.joined([sample[name] for name in names])
    spelling = times.Spelling(request.time_format, UTC, times.day_comes_first(texts) is not False)
    seconds, faults = spelling.seconds(texts[:100])
    return sum(map(math.isfinite, seconds)) > len(faults)


def _is_unix_time(name: str, column: Sequence[str], request: Request) -> bool:
    if not TIME_NAME.fullmatch(words(name)):
        return False
    return bool(request.time_format) or _median(_numbers(column)) > EARLIEST_UNIX_TIME


def _why_not(name: str, column: Sequence[str]) -> str | None:
    """Return why a column is no default feature, or nothing if it is one."""
    present = _present(column)
    if not present:
        return "empty"
    spelled = words(name)
    if LABEL_NAME.fullmatch(name.lower()):
        return LIKELY_LABEL
    if _is_dated(column) or _is_clock(column):
        return "a time; --time-format reads unusual ones"
    if TIME_NAME.fullmatch(spelled):
        is_in_days = 36526 <= _median(_numbers(column)) < 73051  # the years 2000 to 2099
        return (
            f"a time; in a spreadsheet's days? pass --time-format {times.EXCEL}"
            if is_in_days
            else "a time"
        )
    if COUNTER_NAME.fullmatch(spelled):
        return COUNTER
    if ID_NAME.fullmatch(spelled):
        return "an id"
    if is_text(column) and not _has_commas(column):
        kinds = set(present)
        are_categories = 1 < len(kinds) <= min(NOMINAL_VALUES, len(present) / 2)
        return None if are_categories else "text"
    return COUNTER if _is_counter(spelled, _numbers(column)) else None


def _is_counter(name: str, numbers: list[float]) -> bool:
    steps = [later - earlier for earlier, later in pairwise(numbers)]
    if len(numbers) < LEAST_ROWS_OF_A_COUNTER or max(steps) <= 0:
        return False
    rises, falls = sum(step > 0 for step in steps), sum(step < 0 for step in steps)
    # A logger's restart, or midnight, may set it back to where it began.
    if falls <= len(steps) / 50 and steps.count(1) >= 0.9 * len(steps):
        return True
    if TOTAL_NAME.fullmatch(name) and falls <= rises / 20:
        return True
    if rises < len(steps):
        return False
    return all(map(float.is_integer, numbers)) or math.isclose(min(steps), max(steps), rel_tol=1e-6)


def _is_nominal(column: Sequence[str], declared: Sequence[str] | None) -> bool:
    """As a number, a choice of 0 or 1 says the same in a sixteenth of the memory."""
    return not set(declared) <= {"0", "1"} if declared else is_text(column)


def is_text(column: Sequence[str]) -> bool:
    """Words such as "on" and "off" are numbers, unless a third word joins them."""
    unreadable = len(cells.numbers(column)[1])
    return unreadable > 0 and unreadable > sum(bool(DECIMAL.fullmatch(c.strip())) for c in column)


def _has_commas(column: Sequence[str]) -> bool:
    marked = sum("," in cell and bool(NUMBER_WITH_COMMA.fullmatch(cell.strip())) for cell in column)
    return marked > len(column) / 20


def _is_dated(column: Sequence[str]) -> bool:
    present = _present(column[:50])
    return 2 * sum(bool(times.DATE.match(cell)) for cell in present) > len(present) and is_text(
        present
    )


def _is_clock(column: Sequence[str]) -> bool:
    return _mostly(times.CLOCK, column) and is_text(column[:50])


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


def words(name: str) -> str:
    """Spell "entryId", "Entry-ID" and "entry_id" alike."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).lower()
