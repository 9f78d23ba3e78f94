"""A replay's events as JSON lines, field for field as the daemon publishes them."""

import heapq
import json
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from itertools import count, repeat
from operator import itemgetter

from agent.events import format_time
from agent.pipeline import Events
from agent.pipeline.outcome import Outcome, Place, Stretch

_encode = json.JSONEncoder(allow_nan=False, ensure_ascii=False).encode


def alarm_lines(events: Events) -> Iterable[str]:
    return (f"{_encode(asdict(alarm))}\n" for alarm in events.alarms)


def prediction_lines(events: Events) -> Iterable[str]:
    """Spell `events.predictions()` a column at a time, since there is one for every reading."""
    merged = heapq.merge(*map(_placed, events.outcomes), key=itemgetter(0, 1))
    return map(itemgetter(2), merged)


def _placed(outcome: Outcome) -> Iterator[tuple[Place, str, str]]:
    for stretch in outcome.stretches:
        places = zip(stretch.moments.tolist(), stretch.rows.tolist(), strict=True)
        yield from zip(places, repeat(stretch.source.device or ""), _lines(stretch))


def _lines(stretch: Stretch) -> list[str]:
    results, source = stretch.results, stretch.source
    origin = f'"stream": {_encode(source.stream)}, "device": {_encode(source.device)}'
    labels = results.prediction.tolist()
    spelled = {label: _encode(label) for label in set(labels)}
    times = repeat(None) if stretch.times is None else map(format_time, stretch.times.tolist())
    columns = times, results.concept.tolist(), labels, results.confidence.tolist()
    return [
        f'{{"seq": {seq}, "time": {_encode(time) if time else "null"}, {origin}, '
        f'"concept": {concept}, "prediction": {spelled[label]}, '
        f'"confidence": {"null" if label is None else round(confidence, 4)}}}\n'
        for seq, time, concept, label, confidence in zip(count(results.first_seq), *columns)
    ]
