"""A table with one value in each row (entity, value, time), as one with a column for each entity.

The rows of one moment become one row. An entity keeps its value until its next row, as a state
does in a home's history, unless a time grid is going to decide how long values are held.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, groupby, islice

import numpy as np

from agent.errors import InputError
from agent.logs import times
from agent.logs.contents import is_text
from agent.logs.hints import RoleHints
from agent.logs.names import words
from agent.logs.order import TimeOrder
from agent.logs.roles import is_measurement
from agent.logs.table import SAMPLE_ROWS, Columns, length
from agent.logs.tables import Tables
from agent.logs.time_columns import find_time

VALUE_NAME = re.compile(r"state|value|reading|payload")
ENTITY_NAME = re.compile(
    r"(entity|sensor|variable|metric|parameter|field|measurement|quantity|tag|item|device|feed)"
    r"( (id|name|key|type))?|topic|name|key"
)
TIME = "time"

# A whole home has a few hundred. More than this, and the column names something else.
MAX_ENTITIES = 1000
BLOCK_CELLS = 2**16


@dataclass(frozen=True)
class LongForm:
    entity: tuple[str, ...]
    value: str
    time: tuple[str, ...]
    device: str | None


def find_long_form(sample: Columns, hints: RoleHints) -> LongForm | None:
    """A table is taken as it is once the user names its value, entity or label column."""
    asked = hints.columns - {hints.device, *hints.time, hints.likely_time}
    free = [name for name in sample if name != hints.device]
    values = [name for name in free if VALUE_NAME.fullmatch(words(name))]
    entity = [n for n in free if ENTITY_NAME.fullmatch(words(n)) and is_text(sample[n])]
    if len(values) != 1 or not entity or not asked.isdisjoint(sample):
        return None
    time = find_time(sample, hints, {*values, *entity})
    if any(is_measurement(name, sample[name]) for name in free if name not in (*values, *time)):
        return None
    return LongForm(tuple(entity), values[0], time, hints.device)


class WideTable:
    """Reads the whole log when it is made, since an entity may first come in the last row."""

    def __init__(self, tables: Tables, form: LongForm, hold: bool, rejected: Counter[str]) -> None:
        self.order = TimeOrder()
        self._form, self._hold = form, hold
        self._firsts: dict[str, list[str]] = defaultdict(list)
        device = [form.device] if form.device in tables.sample else []
        tables.needed = [*form.entity, form.value, *form.time, *filter(None, device)]
        spelling = tables.spelling(form.time)
        for columns in tables:
            self._add(columns, spelling, rejected)
        self.sample: Columns = dict(sorted(self._firsts.items()))
        self._entities = list(self.sample)
        self.sample |= {name: tables.sample[name] for name in filter(None, device)}

    def __iter__(self) -> Iterator[Columns]:
        names = [*self._entities, TIME, self._form.device or ""]
        rows = self._rows()
        while block := list(islice(rows, 1 + BLOCK_CELLS // len(names))):
            yield dict(zip(names, zip(*block, strict=True), strict=True))

    def _add(self, columns: Columns, spelling: times.Spelling, rejected: Counter[str]) -> None:
        form, count = self._form, length(columns)
        entities = [name.strip() for name in times.joined([columns[n] for n in form.entity])]
        for entity, value in zip(entities, columns[form.value], strict=True):
            if entity and len(firsts := self._firsts[entity]) < SAMPLE_ROWS:
                firsts.append(value)
        if len(self._firsts) > MAX_ENTITIES:
            raise InputError(
                f'column "{form.entity[0]}" names over {MAX_ENTITIES:,} entities. Export fewer, '
                f"or pass --features {form.value} to read the table as it is."
            )
        seconds, keep = np.full(count, np.nan), np.ones(count, bool)
        if form.time:
            seconds, faults = spelling.seconds(times.joined([columns[n] for n in form.time]))
            rejected.update(faults.values())
            keep[list(faults)] = False
        texts = columns.get(form.device or "", [""] * count), entities, columns[form.value]
        rows = [seconds[keep], *(np.array(column, object)[keep] for column in texts)]
        self.order.add(seconds[keep], rows)

    def _rows(self) -> Iterator[list[str]]:
        blocks = (zip(*(column.tolist() for column in rows), strict=True) for rows in self.order)
        held: dict[str, dict[str, str]] = defaultdict(dict)
        # NaN equals nothing, so each row with no time is a moment of its own.
        for time, moment in groupby(chain.from_iterable(blocks), key=lambda row: row[0]):
            news: dict[str, dict[str, str]] = defaultdict(dict)
            for _, device, entity, value in moment:
                if entity in news[device]:
                    yield self._row(time, device, news.pop(device), held)
                news[device][entity] = value
            for device, values in news.items():
                yield self._row(time, device, values, held)

    def _row(
        self, time: float, device: str, values: dict[str, str], held: dict[str, dict[str, str]]
    ) -> list[str]:
        if self._hold:
            values = held[device] = held[device] | values
        stamp = repr(time) if time == time else ""
        return [*(values.get(entity, "") for entity in self._entities), stamp, device]
