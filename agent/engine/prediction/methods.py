"""Which learner each method predicts with, and the memory that it needs."""

from collections.abc import Callable
from dataclasses import dataclass

from agent.engine.arrays import Array
from agent.engine.prediction.dacc import Cdc, Dacc, least_committee_bytes
from agent.engine.prediction.learner import Inputs, Learner, inputs_bytes
from agent.engine.prediction.paper_vote import PaperVote, paper_vote_bytes
from agent.engine.prediction.tree import HoeffdingTree, least_tree_bytes
from agent.engine.prediction.vote import Vote, vote_bytes
from agent.engine.settings import Settings


@dataclass(frozen=True)
class Method:
    least_bytes: Callable[[Settings], int]
    # From the settings, the shared inputs, and the bytes that it may use beyond the least.
    make: Callable[[Settings, Inputs, int], Learner]


def _one_leaf(settings: Settings) -> int:
    return least_tree_bytes(settings.columns, settings.class_limit)


LEARNERS = {
    "ecd": Method(vote_bytes, Vote),
    "ecd-paper": Method(
        lambda s: paper_vote_bytes(s.pool, s.window, s.class_limit) + s.pool * _one_leaf(s),
        lambda s, inputs, spare: PaperVote(
            inputs, s.pool, s.window, _one_leaf(s) + spare // s.pool
        ),
    ),
    "dacc": Method(
        least_committee_bytes, lambda s, inputs, spare: Dacc(inputs, s.committee, spare)
    ),
    "cdc": Method(least_committee_bytes, lambda s, inputs, spare: Cdc(inputs, s.committee, spare)),
    "ht": Method(_one_leaf, lambda s, inputs, spare: HoeffdingTree(inputs, _one_leaf(s) + spare)),
}


def least_learner_bytes(settings: Settings) -> int:
    shared = inputs_bytes(settings.columns, settings.class_limit)
    return shared + LEARNERS[settings.method].least_bytes(settings)


def make_learner(settings: Settings, is_nominal: Array, memory: int) -> Learner:
    inputs = Inputs(is_nominal, settings.class_limit)
    return LEARNERS[settings.method].make(settings, inputs, memory - least_learner_bytes(settings))
