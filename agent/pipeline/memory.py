"""How the one memory cap is divided among streams and their devices."""

from collections.abc import Mapping

from agent.config.rules import DEFAULT_MAX_DEVICES, Rules
from agent.engine.engine import least_bytes
from agent.engine.settings import Settings
from agent.errors import InputError
from agent.pipeline.stages import Chain
from agent.units import format_size

# Where the number of devices is left open, a model with a label keeps room for its trees to grow.
GROWTH = 1.5


def count_devices(
    streams: Mapping[str, Settings], memory: int, rules: Mapping[str, Rules] | None = None
) -> dict[str, int]:
    """Return how many models each stream may have."""
    all_rules = _complete(streams, rules)
    stated = {name: r.max_devices if r.by_device else 1 for name, r in all_rules.items()}
    cost = {name: _least(settings, all_rules[name]) for name, settings in streams.items()}
    left = memory - sum(cost[name] * (count or 0) for name, count in stated.items())
    one_of_each = sum(
        cost[name] * (GROWTH if streams[name].labelled else 1)
        for name, count in stated.items()
        if count is None
    )
    fitting = max(1, min(DEFAULT_MAX_DEVICES, int(left / (one_of_each or 1))))
    return {name: count or fitting for name, count in stated.items()}


def share_memory(
    streams: Mapping[str, Settings], memory: int, rules: Mapping[str, Rules] | None = None
) -> dict[str, int]:
    """Give each model the least that it needs, and the labelled ones equal parts of the rest."""
    all_rules, counts = _complete(streams, rules), count_devices(streams, memory, rules)
    needed = sum(counts[name] * _least(streams[name], all_rules[name]) for name in streams)
    if needed > memory:
        keys = "max_devices, window or pool" if max(counts.values()) > 1 else "window or pool"
        raise InputError(
            f"memory is {format_size(memory)}, but the models need at least {format_size(needed)}. "
            f"Raise memory, or lower {keys}."
        )
    growing = sum(counts[name] for name, settings in streams.items() if settings.labelled)
    return {
        name: least_bytes(Chain(settings, all_rules[name]).model)
        + ((memory - needed) // growing if settings.labelled else 0)
        for name, settings in streams.items()
    }


def _complete(
    streams: Mapping[str, Settings], rules: Mapping[str, Rules] | None
) -> dict[str, Rules]:
    return {name: (rules or {}).get(name, Rules()) for name in streams}


def _least(settings: Settings, rules: Rules) -> int:
    chain = Chain(settings, rules)
    return least_bytes(chain.model) + chain.nbytes
