"""What someone with a few labels would try first. Each returns its accuracy in percent."""

import math
import warnings
from collections.abc import Callable
from importlib.metadata import version
from typing import Any

import numpy as np

from benchmarks.cache import cached
from benchmarks.datasets import Array
from benchmarks.labels.tasks import Task
from benchmarks.prediction.peers import MEMBERS

Rival = Callable[[Task, Array], float]

# River's forest is slow to predict, so it is scored on about so many readings of each run.
FOREST_SAMPLE = 3000


def last_label(task: Task, given: Array) -> float:
    return _holding(task, given, task.classes[given])


def commonest(task: Task, given: Array) -> float:
    counts = np.eye(task.classes.max() + 1)[task.classes[given]].cumsum(axis=0)
    return _holding(task, given, counts.argmax(axis=1))


def cart(task: Task, given: Array) -> float:
    from sklearn.tree import DecisionTreeClassifier

    return _refitted(task, given, DecisionTreeClassifier(random_state=0), lambda seen, rows: rows)


def logistic(task: Task, given: Array) -> float:
    from sklearn.linear_model import LogisticRegression

    def standardised(seen: Array, rows: Array) -> Array:
        deviation = np.nanstd(seen, axis=0)
        return np.nan_to_num((rows - np.nanmean(seen, axis=0)) / np.where(deviation, deviation, 1))

    return _refitted(task, given, LogisticRegression(), standardised)


def forest(task: Task, given: Array) -> float:
    from river.forest import ARFClassifier

    later = np.arange(given[0] + 1, len(task))
    scored = set(np.random.default_rng(given[0]).permutation(later)[:FOREST_SAMPLE].tolist())
    model, labelled, hits = ARFClassifier(n_models=MEMBERS, seed=0), set(given.tolist()), []
    for row in sorted(scored | labelled):
        reading = {n: v for n, v in enumerate(task.values[row].tolist()) if not math.isnan(v)}
        if row in scored:
            hits.append(model.predict_one(reading) == str(task.classes[row]))
        if row in labelled:
            model.learn_one(reading, str(task.classes[row]))
    return 100 * float(np.mean(hits))


def _holding(task: Task, given: Array, guesses: Array) -> float:
    """Score guesses that each stand from one label to the next."""
    return task.percent(guesses[np.searchsorted(given, np.arange(len(task))) - 1], given)


def _refitted(
    task: Task, given: Array, model: Any, prepare: Callable[[Array, Array], Array]
) -> float:
    predictions = np.full(len(task), task.classes[given[0]])
    for count, (last, end) in enumerate(zip(given, [*given[1:], len(task)], strict=True), 1):
        seen, labels = task.values[given[:count]], task.classes[given[:count]]
        if len(set(labels.tolist())) > 1 and len(rows := task.values[last + 1 : end + 1]):
            with warnings.catch_warnings(action="ignore"):
                model.fit(prepare(seen, seen), labels)
                predictions[last + 1 : end + 1] = model.predict(prepare(seen, rows))
    return task.percent(predictions, given)


def _kept(library: str, rival: Rival) -> Rival:
    def run(task: Task, given: Array) -> float:
        key = f"{library} {version(library)} {rival.__name__}", task.values, task.classes, given
        return float(cached(key, lambda: {"percent": rival(task, given)})["percent"])

    return run


TRIVIAL: dict[str, Rival] = {"Last label": last_label, "Commonest": commonest}
PEERS: dict[str, Rival] = {
    "CART": _kept("scikit-learn", cart),
    "Logistic": _kept("scikit-learn", logistic),
    "River ARF": _kept("river", forest),
}
