"""A replay's choices and summary, as lines for a person."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from agent.engine.settings import MIN_WINDOW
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
    if tally.engine.settings.detects:
        yield ""
        yield from _concepts(summary["concepts"], tally.engine.concept)
    if tally.last_verdicts:
        yield ""
        yield "Last verdicts"
        for alarm in tally.last_verdicts:
            yield f"  {_minute(alarm.time) or f'reading {alarm.seq:,}'}  {alarm.summary}"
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
    if tally.engine.settings.detects:
        verdicts = f"{summary['new_concepts']:,} new, {summary['recurring_concepts']:,} recurring"
        yield _entry("Changes", f"{summary['changes']:,} (concepts: {verdicts})")
    used, cap = format_size(summary["model_bytes"]), format_size(tally.pipeline.memory)
    yield _entry("Memory", f"{used} of {cap}")


def _concepts(concepts: list[dict[str, Any]], current: int) -> Iterator[str]:
    features = list(concepts[0]["typical"] if concepts else ())[:MOST_TYPICAL_VALUES]
    rows = [["Concept", "Visits", "Readings", *features]]
    for concept in sorted(concepts, key=lambda concept: concept["id"]):
        name = f"{'(current) ' if concept['id'] == current else ''}{concept['id']}"
        typical = (_value(concept["typical"][feature]) for feature in features)
        rows.append([name, f"{concept['visits']:,}", f"{concept['readings']:,}", *typical])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  ".join(map(str.rjust, row, widths))


def _advice(summary: dict[str, Any], tally: Tally) -> Iterator[str]:
    settings, readings = tally.engine.settings, tally.engine.readings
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
