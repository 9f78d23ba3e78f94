"""The memory that one model needs."""

from agent.engine.arrays import array_bytes
from agent.engine.columns import Columns
from agent.engine.detection.layout import lay_out
from agent.engine.prediction.methods import least_learner_bytes
from agent.engine.scores import ScoreKeeper
from agent.engine.settings import Settings


def least_bytes(settings: Settings) -> int:
    """Return the least memory for one model. Only trees make use of more."""
    learner = least_learner_bytes(settings) if settings.labelled else 0
    return fixed_bytes(settings) + learner


def fixed_bytes(settings: Settings) -> int:
    """Return the size of all but the learner."""
    columns = Columns(settings)
    layout = lay_out(settings, columns.is_nominal[columns.watched])
    classes = settings.class_limit if settings.labelled else 0
    labels = array_bytes(ScoreKeeper(classes).state()) + 8 * (classes + 1)
    one_reading = 8 * len(settings.features) + 24
    return columns.nbytes + labels + one_reading + (layout.nbytes if settings.detects else 0)
