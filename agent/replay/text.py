"""A replay's choices and summary, as lines for a person."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from agent.config.stream import DEFAULT_MAX_DEVICES
from agent.engine.settings import MIN_WINDOW
from agent.ingest.rejects import Reason
from agent.logs.roles import Roles
from agent.replay.summary import Tally
from agent.sizes import format_size

MOST_NAMES = 12
MOST_TYPICAL_VALUES = 5


def describe_roles(roles: Roles) -> Iterator[str]:
    features = [f"{name} (nominal)" if name in roles.nominal else name for name in roles.features]
    yield _entry("Features", _some(features))
    yield _entry("Label", roles.label or "none")
    yield _entry("Time", " + ".join(roles.time) or "none")
    if roles.left_out:
        yield _entry("Left out", _some([f"{name} ({why})" for name, why in roles.left_out.items()]))


def describe_rejects(rejected: Mapping[str, int]) -> str:
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in rejected.items())
    return _entry("Rejected", reasons or "none")


def describe_baselines(baselines: Mapping[str, float]) -> str:
    return "{majority:.1%} by the majority class, {last_label:.1%} by the last label".format_map(
        baselines
    )


def describe_run(summary: dict[str, Any], tally: Tally) -> Iterator[str]:
    yield ""
    yield from _totals(summary, tally)
    if summary["devices"]:
        yield ""
        yield from _devices(summary["devices"])
    elif tally.stream.settings.detects:
        yield ""
        yield from _concepts(summary["concepts"], tally.engines[0].concept)
    for title, alarms in (("verdicts", tally.last_verdicts), ("sensor faults", tally.last_faults)):
        if alarms:
            yield ""
            yield f"Last {title}"
        for alarm in alarms:
            when = _minute(alarm.time) or f"reading {alarm.seq:,}"
            yield f"  {when}  {'' if alarm.device is None else f'{alarm.device}: '}{alarm.summary}"
    for advice in _advice(summary, tally):
        yield ""
        yield advice


def _totals(summary: dict[str, Any], tally: Tally) -> Iterator[str]:
    readings = f"{summary['readings']:,} in {summary['seconds']['total']:.1f} s"
    if summary["first_time"]:
        readings += f", {_minute(summary['first_time'])} to {_minute(summary['last_time'])} UTC"
    if tally.earlier_readings:
        readings += f", after {tally.earlier_readings:,} in the stored state"
    yield _entry("Readings", readings)
    yield describe_rejects(summary["rejected_by_reason"])
    if summary["labelled"]:
        accuracy = f"{summary['accuracy']:.1%} of {summary['labelled']:,} labelled readings"
        yield _entry("Accuracy", f"{accuracy}, each predicted before it was learned")
        yield _entry("Baselines", describe_baselines(summary["baselines"]))
    if tally.stream.settings.detects:
        verdicts = f"{summary['new_concepts']:,} new, {summary['recurring_concepts']:,} recurring"
        yield _entry("Changes", f"{summary['changes']:,} (concepts: {verdicts})")
    if summary["sensors_silent"] or summary["sensors_stuck"]:
        yield _entry(
            "Sensors", "{sensors_silent:,} silent, {sensors_stuck:,} stuck".format_map(summary)
        )
    if summary["devices"]:
        yield _entry("Devices", f"{len(summary['devices']):,}, with room for {tally.stream.room:,}")
    used, cap = format_size(summary["model_bytes"]), format_size(tally.pipeline.memory)
    yield _entry("Memory", f"{used} of {cap}")


def _concepts(concepts: list[dict[str, Any]], current: int) -> Iterator[str]:
    features = list(concepts[0]["typical"] if concepts else ())[:MOST_TYPICAL_VALUES]
    rows = [["Concept", "Visits", "Readings", *features]]
    for concept in sorted(concepts, key=lambda concept: concept["id"]):
        name = f"{'(current) ' if concept['id'] == current else ''}{concept['id']}"
        typical = (_value(concept["typical"][feature]) for feature in features)
        rows.append([name, f"{concept['visits']:,}", f"{concept['readings']:,}", *typical])
    return _table(rows)


def _devices(devices: dict[str, dict[str, Any]]) -> Iterator[str]:
    """List the devices with the most new concepts and faults first."""
    keys = ("readings", "changes", "new_concepts", "sensors_silent", "sensors_stuck")
    rows = [["Device", "Readings", "Changes", "New concepts", "Silent", "Stuck", "Accuracy"]]
    ranked = sorted(devices.items(), key=lambda item: -sum(item[1][key] for key in keys[2:]))
    for name, device in ranked[:MOST_NAMES]:
        accuracy = f"{device['accuracy']:.1%}" if device["labelled"] else "-"
        rows.append([name, *(f"{device[key]:,}" for key in keys), accuracy])
    has_labels = any(device["labelled"] for device in devices.values())
    yield from _table(rows if has_labels else [row[:-1] for row in rows])
    if len(devices) > MOST_NAMES:
        yield f"and {len(devices) - MOST_NAMES:,} quieter ones, which --json lists"


def _table(rows: list[list[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  ".join(map(str.rjust, row, widths))


def _advice(summary: dict[str, Any], tally: Tally) -> Iterator[str]:
    settings, readings = tally.stream.settings, max(engine.readings for engine in tally.engines)
    if turned_away := summary["rejected_by_reason"].get(Reason.TOO_MANY_DEVICES):
        yield (
            f"{turned_away:,} rows were from devices after the first {tally.stream.room}. Raise "
            f"--memory, and for more than {DEFAULT_MAX_DEVICES}, max_devices in a configuration."
        )
    if settings.detects and readings < 2 * settings.window:
        window = max(MIN_WINDOW, readings // 10)
        remedy = f"Try --window {window}." if window < settings.window else "Give it more."
        yield f"The log is shorter than two windows, so a change can hardly show. {remedy}"
    if summary["surplus_labels"]:
        yield (
            f"{summary['surplus_labels']:,} labels came after the first {settings.class_limit} "
            "classes and were not learned. Check --label, or raise max_classes in a configuration."
        )


def _entry(name: str, text: str) -> str:
    return f"{name:<10}{text}"


def _some(names: Sequence[str]) -> str:
    more = len(names) - MOST_NAMES
    return ", ".join(names[:MOST_NAMES]) + (f" and {more:,} more" if more > 0 else "")


def _minute(time: str | None) -> str:
    return (time or "")[:16].replace("T", " ")


def _value(value: float | str | None) -> str:
    if isinstance(value, float):
        return f"{value:.0f}" if 1e3 <= abs(value) < 1e9 else f"{value:.4g}"
    return "-" if value is None else str(value)
