"""Which learner each method predicts with, and how its memory is shared among its trees."""

from agent.engine.arrays import Array
from agent.engine.prediction.learner import Inputs, Learner
from agent.engine.prediction.paper_vote import PaperVote, paper_vote_bytes
from agent.engine.prediction.tree import HoeffdingTree, least_tree_bytes
from agent.engine.settings import Settings


def least_learner_bytes(settings: Settings) -> int:
    leaf = least_tree_bytes(settings.columns, settings.class_limit)
    return _fixed_bytes(settings) + _tree_count(settings) * leaf


def make_learner(settings: Settings, is_nominal: Array, memory: int) -> Learner:
    inputs = Inputs(is_nominal, settings.class_limit)
    tree_bytes = (memory - _fixed_bytes(settings)) // _tree_count(settings)
    if settings.method == "ht":
        return HoeffdingTree(inputs, tree_bytes)
    return PaperVote(inputs, settings.pool, settings.window, tree_bytes)


def _tree_count(settings: Settings) -> int:
    return 1 if settings.method == "ht" else settings.pool


def _fixed_bytes(settings: Settings) -> int:
    inputs = 28 * settings.columns
    if settings.method == "ht":
        return inputs
    return inputs + paper_vote_bytes(settings.pool, settings.window, settings.class_limit)
