"""A table's text to readings, a block at a time."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from agent.engine.arrays import Array
from agent.engine.labels import label_text
from agent.errors import InputError
from agent.ingest.rejects import Reason
from agent.logs import cells, long_form, times
from agent.logs.fields import common_filter
from agent.logs.hints import RoleHints
from agent.logs.names import TOPIC
from agent.logs.roles import Roles, assign_roles
from agent.logs.table import Columns, length
from agent.logs.tables import Tables
from agent.pipeline import Rows


class TableSource:
    """`late` counts the rows that a table in long form had out of time order."""

    def __init__(self, name: str, tables: Tables, hints: RoleHints, rejected: Counter[str]) -> None:
        self.late = 0
        self._where, self._label_holds = hints.where, hints.label_holds
        self._rejected = rejected
        self._blocks: Iterable[Columns] = tables
        try:
            form = long_form.find_long_form(tables.sample, hints)
            if form is None:
                self.roles = assign_roles(tables.sample, hints, tables.declared)
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
        if form is None:
            self._time = self.roles.time
            self._spelling = tables.spelling(self._time)
            tables.needed = self.roles.columns
            self.roles = _located(self.roles, tables.sample, hints)
            return
        self._blocks = wide = long_form.WideTable(tables, form, not hints.on_grid, rejected)
        self._time, self._spelling = (long_form.TIME,) if form.time else (), times.Spelling()
        self.late = wide.order.late
        try:
            roles = assign_roles(wide.sample, hints, has_time=False)
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
        roles = replace(roles, time=form.time, entity=form.entity)
        self.roles = _located(roles, tables.sample, hints)

    def __iter__(self) -> Iterator[tuple[Array | None, Rows]]:
        for columns in self._blocks:
            if length(columns := self._wanted(columns)):
                readings = self._readings(columns)
                yield readings.times, readings

    @staticmethod
    def no_readings(reasons: str) -> str:
        if not reasons:
            return "the log has a header and no rows to read."
        return (
            f"no row could be read (rejected: {reasons}). "
            "Check that the rows match the header, or pass --format or --columns."
        )

    def _wanted(self, columns: Columns) -> Columns:
        """Apply a configuration's `where`, as far as the table has its columns."""
        for name in self._where.keys() & columns.keys():
            keep = [n for n, c in enumerate(columns[name]) if label_text(c) in self._where[name]]
            columns = {name: list(map(list(c).__getitem__, keep)) for name, c in columns.items()}
        return columns

    def _readings(self, columns: Columns) -> Rows:
        roles = self.roles
        values = np.empty((length(columns), len(roles.features)))
        # A row counts under the first of its faults.
        faults: cells.Faults = {}
        nominal, is_empty = {}, np.ones(len(values), bool)
        for position, (feature, name) in enumerate(roles.features.items()):
            if feature in roles.nominal:
                nominal[feature], found = cells.categories(columns[name])
                values[:, position] = [np.nan if text is None else 0 for text in nominal[feature]]
            else:
                numbers, found = cells.numbers(columns[name])
                if sentinels := roles.sentinels.get(feature):
                    numbers[np.isin(numbers, sentinels)] = np.nan
                values[:, position] = numbers
            is_empty &= np.isnan(values[:, position])
            faults = found | faults
        labels = seconds = devices = None
        if roles.label:
            labels, found = cells.labels(columns[roles.label])
            faults = found | faults
            if self._label_holds:
                is_empty &= [label is None for label in labels]
        if self._time:
            seconds, found = self._spelling.seconds(times.joined([columns[n] for n in self._time]))
            faults = found | faults
        if roles.device:
            devices, found = cells.devices(columns[roles.device])
            faults = found | faults
        faults = dict.fromkeys(np.flatnonzero(is_empty).tolist(), Reason.NO_FEATURES) | faults
        self._rejected.update(faults.values())
        readings = Rows(values, labels, seconds, devices, nominal)
        return readings[np.delete(np.arange(len(values)), list(faults))] if faults else readings


def _located(roles: Roles, sample: Columns, hints: RoleHints) -> Roles:
    """Add where the log comes from: its time zone and its topic."""
    stamps = times.joined([sample[name] for name in roles.time] or [[]])
    zone = times.own_zone(roles.time, stamps, hints.zone)
    return replace(roles, zone=zone, topic=common_filter(sample.get(TOPIC, ())))
