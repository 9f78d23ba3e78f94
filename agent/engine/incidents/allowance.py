"""How much memory an expectation takes, with the history that it keeps."""

from functools import cache

import numpy as np

from agent.engine.incidents.expectation import Expectation
from agent.engine.incidents.history import bin_bytes
from agent.engine.incidents.limits import Limits
from agent.engine.incidents.peers import peers_bytes
from agent.engine.incidents.timeline import Timeline
from agent.engine.settings import Settings

# A bin is an hour.
LEAST_BINS, MOST_BINS = 2 * 24, 35 * 24
# Where trees could use the spare memory too, history takes no more than this share of it.
BESIDE_TREES = 1 / 4


def allowance_for(settings: Settings, bins: int = LEAST_BINS) -> int:
    columns, (fixed, each) = settings.columns, _fixed_and_per_column()
    return fixed + columns * each + peers_bytes(columns) + bins * bin_bytes(columns)


def bins_within(settings: Settings, allowance: int) -> int:
    """Return 0 if there is no room for an expectation."""
    bins = (allowance - allowance_for(settings, 0)) // bin_bytes(settings.columns)
    return min(bins, MOST_BINS) if bins >= LEAST_BINS else 0


def allowances(models: list[tuple[Settings, int]], spare: int, most_bins: int) -> list[int]:
    """Divide spare memory among so many models of each kind, the cheapest first. 0 is none."""
    costs = [count * allowance_for(settings) for settings, count in models]
    chosen = []
    for index in sorted(range(len(models)), key=costs.__getitem__):
        if most_bins and costs[index] <= spare:
            chosen.append(index)
            spare -= costs[index]
    share = BESIDE_TREES if any(settings.labelled for settings, _ in models) else 1
    a_bin = sum(models[index][1] * bin_bytes(models[index][0].columns) for index in chosen)
    bins = min(most_bins, LEAST_BINS + int(share * spare) // (a_bin or 1))
    return [allowance_for(s, bins) * (index in chosen) for index, (s, _) in enumerate(models)]


@cache
def _fixed_and_per_column() -> tuple[int, int]:
    """Measure them, so that no formula has to follow the fields."""
    one, two = (
        Expectation(np.zeros((columns, 3)), 1, 1, 1, Timeline(1), None).size()  # type: ignore[arg-type]
        + Limits(np.zeros((columns, 3)), 1).size()
        - peers_bytes(columns)
        - bin_bytes(columns)
        for columns in (1, 2)
    )
    return 2 * one - two, two - one
