"""One model: a detector that names the concept, and a learner that predicts the label.

The detector tells the learner which concept is current. Nothing flows the other way, and labels
reach the detector only where `watch_label` asks for it.
"""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from itertools import groupby
from typing import Self

import numpy as np

from agent.engine.alarms import Source, make_alarm
from agent.engine.arrays import Array, State, array_bytes
from agent.engine.columns import Columns
from agent.engine.concepts import Concept, list_concepts
from agent.engine.detection.calibrated import CalibratedDetector
from agent.engine.detection.detector import JUDGING, Detector, Finding
from agent.engine.detection.layout import LABEL_COLUMNS, lay_out
from agent.engine.detection.paper import PaperDetector
from agent.engine.detection.pool import Entry, Pool
from agent.engine.labels import Labels, Vocabulary
from agent.engine.memory import fixed_bytes, least_bytes
from agent.engine.prediction.methods import make_learner
from agent.engine.scores import Score, ScoreKeeper
from agent.engine.settings import Settings
from agent.errors import InputError
from agent.events import Alarm
from agent.units import format_size

__all__ = ["Concept", "Engine", "Results", "Source"]

COUNTERS = ("readings", "surplus_labels")
NO_SOURCE = Source()


@dataclass(frozen=True)
class Results:
    """An entry for each reading. Before any label, predictions are None and confidences NaN."""

    first_seq: int
    prediction: Array
    confidence: Array
    concept: Array
    alarms: list[Alarm]


class Engine:
    def __init__(self, settings: Settings, memory: int, source: Source = NO_SOURCE) -> None:
        if memory < (needed := least_bytes(settings)):
            raise InputError(
                f"memory is {format_size(memory)}, but this model needs {format_size(needed)}. "
                "Raise memory, or lower pool, window or max_classes."
            )
        self.settings, self.memory, self.source = settings, memory, source
        self.columns = Columns(settings)
        self.classes = Vocabulary(settings.class_limit)
        self.detector = self._make_detector() if settings.detects else None
        self.learner = None
        self._fixed_bytes = fixed_bytes(settings)
        if settings.labelled:
            spare = memory - self._fixed_bytes
            self.learner = make_learner(settings, self.columns.is_nominal, spare)
        self.scores = ScoreKeeper(settings.class_limit if settings.labelled else 0)
        self.readings = self.surplus_labels = 0
        self.alarm_counts = {"change": 0, "new_concept": 0, "recurring_concept": 0}
        self.last_alarm: Alarm | None = None
        self._one_reading = (
            np.empty((1, len(settings.features))),
            np.empty(1, np.int32),
            *_no_results(1),
        )

    @property
    def concept(self) -> int:
        return self.detector.pool.current.id if self.detector else 0

    @property
    def concept_name(self) -> str | None:
        return self.detector.pool.current.name if self.detector else None

    @property
    def pool_size(self) -> int:
        return len(self.detector.pool.entries) if self.detector else 0

    @property
    def nbytes(self) -> int:
        """Return the memory in use: all but the pages that no tree has grown into yet."""
        learned = array_bytes(self.learner.state()) if self.learner else 0
        return self._fixed_bytes + learned

    @property
    def score(self) -> Score:
        return self.scores.score

    @property
    def warm_up_progress(self) -> float:
        return min(1.0, self.readings / self.settings.warm_up) if self.detector else 1.0

    def step(
        self, values: list[float], label: str | None, time: float | None
    ) -> tuple[str | None, float, list[Alarm]]:
        """Return the prediction, confidence and alarms of `step_many`, with no arrays to make."""
        row, classes, predicted, confidence, concept = self._one_reading
        row[0], classes[0] = values, (code := self.classes[label])
        self.surplus_labels += code == self.classes.limit
        readings, times = self.columns.expand(row), None if time is None else [time]
        alarms = self._run(readings, classes, times, predicted, confidence, concept)
        self.scores.test_then_train(classes, predicted, classes)
        return self.classes.text(predicted.item()), confidence.item(), alarms

    def step_many(
        self,
        values: Array,
        labels: Labels | None = None,
        times: Array | None = None,
        withheld: Array | None = None,
    ) -> Results:
        """Predict, detect and learn, one reading after another. NaN is a missing value.

        A label for which `withheld` is true scores its prediction, and has no other effect.
        """
        count, first_seq = len(values), self.readings + 1
        readings = self.columns.expand(np.ascontiguousarray(values, np.float64))
        classes, truths = self._classes_of(labels, withheld, count)
        predicted, confidence, concept = _no_results(count)
        alarms = self._run(readings, classes, times, predicted, confidence, concept)
        if self.learner is None:
            predicted.fill(-1)
            confidence.fill(math.nan)
        elif labels is not None:
            self.scores.test_then_train(truths, predicted, classes)
        return Results(first_seq, self.classes.decode(predicted), confidence, concept, alarms)

    def learn_late(
        self, values: Array, labels: Labels, concepts: Sequence[int] | Array, age: float = math.inf
    ) -> None:
        """Learn labels that came after their readings, given the concept that each reading got.

        The readings are neither counted, watched nor scored again. `age` readings have come since
        the last of them.
        """
        if self.learner is None:
            return
        readings = self.columns.expand(np.ascontiguousarray(values, np.float64))
        classes = self._learnable(labels)
        ids = self.detector.pool.ids if self.detector else [0]
        start = 0
        for concept, run in groupby(concepts):
            rows = slice(start, start := start + len(list(run)))
            slot = ids.index(concept) if concept in ids else -1
            self.learner.learn_late(readings[rows], classes[rows], slot, age)
        self.scores.learn(classes)

    def predict(self, values: Array) -> tuple[str | None, float]:
        """Return the label expected for one reading and its confidence, changing nothing."""
        reading = self.columns.expand(np.array([values], np.float64))
        label, confidence = self.learner.guess(reading) if self.learner else (-1, math.nan)
        return self.classes.text(label), confidence

    def concepts(self) -> list[Concept]:
        return list_concepts(self.detector, self.columns) if self.detector else []

    def divergence(self) -> tuple[float, float] | None:
        """Return how near an alarm is, as a divergence and its threshold, changing nothing."""
        return self.detector.divergence() if self.detector else None

    def name(self, concept: int, name: str | None) -> None:
        pool = self._pool()
        pool.entries[pool.slot_of(concept)].name = name

    def forget(self, concept: int) -> None:
        """Drop a concept and its classifier. One that has gone already is no error."""
        pool = self._pool()
        if 0 <= concept < pool.next_id and concept not in pool.ids:
            return
        slot = pool.slot_of(concept)
        if slot == pool.slot:
            raise InputError(f"concept {concept} is the current one. Forget it once it has ended.")
        if self.learner:
            others = [other for other in range(len(pool.entries)) if other != slot]
            self.learner.restore(self.learner.with_slots(self.learner.state(), others))
        pool.remove(slot)

    def state(self) -> State:
        """Return views of the live arrays: write them out before the next step."""
        state = {name: getattr(self, name) for name in COUNTERS}
        state |= {
            "settings": asdict(self.settings),
            "memory": self.memory,
            "source": asdict(self.source),
            "classes": self.classes.texts,
            "scores": self.scores.state(),
            "nominal_values": {name: known.texts for name, known in self.columns.values.items()},
            "alarm_counts": self.alarm_counts,
            "last_alarm": asdict(self.last_alarm) if self.last_alarm else None,
        }
        if self.detector:
            state["detector"] = self.detector.state()
        if self.learner:
            state |= {"inputs": self.learner.inputs.state(), "learner": self.learner.state()}
        return state

    def restore(self, state: State) -> None:
        """The state may come from a model with another `pool` or `memory`. What no longer fits is
        dropped: the least used concepts, and the trees' latest splits."""
        for name in COUNTERS:
            setattr(self, name, state[name])
        self.classes = Vocabulary(self.classes.limit, state["classes"])
        self.scores.restore(state["scores"])
        for name, known in self.columns.values.items():
            self.columns.values[name] = Vocabulary(known.limit, state["nominal_values"][name])
        self.alarm_counts = dict(state["alarm_counts"])
        self.last_alarm = state["last_alarm"] and Alarm.from_dict(state["last_alarm"])
        slots = [0]
        if self.detector:
            self.detector.restore(state["detector"])
            slots = self.detector.pool.shrink()
        if self.learner:
            self.learner.inputs.restore(state["inputs"])
            self.learner.restore(self.learner.with_slots(state["learner"], slots))

    @classmethod
    def from_state(cls, state: State) -> Self:
        settings = Settings(**state["settings"])
        engine = cls(settings, state["memory"], Source(**state["source"]))
        engine.restore(state)
        return engine

    def _run(
        self,
        readings: Array,
        classes: Array,
        times: Array | list[float] | None,
        predicted: Array,
        confidence: Array,
        concept: Array,
    ) -> list[Alarm]:
        """Fill the last three arrays. The learner follows the detector from finding to finding."""
        detector, learner, count, alarms = self.detector, self.learner, len(readings), []
        if detector is None:
            if learner:
                learner.test_then_train(readings, classes, predicted, confidence)
            concept.fill(0)
            self.readings += count
            return []
        watched, start = self._watched(readings, classes), 0
        while start < count:
            entry, was_judging = detector.pool.current, detector.phase == JUDGING
            taken, finding = detector.scan(watched[start:])
            stop = start + taken
            if learner:
                learner.test_then_train(readings, classes, predicted, confidence, start, stop)
            concept[start:stop] = entry.id
            self.readings += taken
            entry.readings += taken
            time = math.nan if times is None else float(times[stop - 1])
            if not was_judging:
                entry.last_seq, entry.last_time = self.readings, time
            if finding:
                alarms.append(self._announce(finding, detector, entry, time))
                concept[stop - 1] = self.concept
            start = stop
        return alarms

    def _pool(self) -> Pool:
        if self.detector is None:
            raise InputError(f'the method "{self.settings.method}" has no concepts.')
        return self.detector.pool

    def _make_detector(self) -> Detector:
        settings, columns = self.settings, self.columns
        layout = lay_out(settings, columns.is_nominal[columns.watched])
        if settings.method == "ecd-paper":
            return PaperDetector(layout)
        least = [settings.min_change.get(columns.name(c), 0) for c in columns.watched.tolist()]
        min_change = np.append(least, np.zeros(layout.label_columns))
        return CalibratedDetector(layout, settings.sensitivity, min_change)

    def _watched(self, readings: Array, classes: Array) -> Array:
        watched = readings[:, self.columns.watched] if self.settings.watch else readings
        if not self.settings.watch_label:
            return watched
        marks = np.minimum(classes, LABEL_COLUMNS - 1)[:, None] == np.arange(LABEL_COLUMNS)
        return np.hstack([watched, np.where(classes[:, None] < 0, np.nan, marks)])

    def _classes_of(
        self, labels: Labels | None, withheld: Array | None, count: int
    ) -> tuple[Array, Array]:
        """Return each reading's class to learn, and its class to be scored by. -1 is none."""
        if labels is None or self.learner is None:
            return (np.full(count, -1, np.int32),) * 2
        if withheld is None:
            return (self._learnable(labels),) * 2
        given = [None if hide else text for text, hide in zip(labels, withheld, strict=True)]
        classes = self._learnable(given)
        # Peeking, so that a class takes no place until one of its labels is given.
        truths = list(map(self.classes.peek, labels))
        return classes, np.array(truths, np.int32)

    def _learnable(self, labels: Labels) -> Array:
        classes = self.classes.encode(labels)
        if len(self.classes.texts) == self.classes.limit:
            self.surplus_labels += int(np.count_nonzero(classes == self.classes.limit))
        return classes

    def _announce(
        self, finding: Finding, detector: Detector, previous: Entry, time: float
    ) -> Alarm:
        entry = detector.pool.current
        self.last_alarm = make_alarm(
            finding,
            self.source,
            self.columns,
            self.readings,
            time,
            previous,
            entry,
            self.last_alarm,
        )
        self.alarm_counts[finding.event_type] += 1
        if finding.event_type == "change":
            if self.learner:
                self.learner.doubt()
        else:
            entry.last_seq, entry.last_time = self.readings, time
            if self.learner:
                self.learner.enter(detector.pool.slot, finding.event_type == "new_concept")
        return self.last_alarm


def _no_results(count: int) -> tuple[Array, Array, Array]:
    return np.empty(count, np.int32), np.empty(count), np.empty(count, np.int64)
