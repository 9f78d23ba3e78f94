"""How the one memory cap is divided among streams and their devices."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from operator import mul

from agent.config.rules import DEFAULT_MAX_DEVICES, Rules
from agent.engine.engine import least_bytes
from agent.engine.incidents.allowance import MOST_BINS, allowance_for, allowances
from agent.engine.settings import Settings
from agent.errors import InputError
from agent.pipeline.stages import Chain
from agent.units import format_size, parse_size

# Where the number of devices is left open, a model with a label keeps room for its trees to grow.
GROWTH = 1.5
# Beside the cap, as measured on 64 bits: Python with the code, and a full model's objects.
PROCESS_BYTES, OBJECT_BYTES, LABEL_OBJECT_BYTES = 60 * 2**20, 96 * 2**10, 48 * 2**10


@dataclass(frozen=True)
class Plan:
    """There is room for so many devices, each with a share and an allowance for its expectation."""

    share: int
    room: int
    allowance: int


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


def plan_memory(
    streams: Mapping[str, Settings],
    memory: int,
    rules: Mapping[str, Rules] | None = None,
    most_bins: int = MOST_BINS,
) -> dict[str, Plan]:
    """Give each model the least that it needs, and then an expectation if there is room for it.

    The labelled ones get equal parts of the rest.
    """
    all_rules, counts = _complete(streams, rules), count_devices(streams, memory, rules)
    needed = sum(counts[name] * _least(streams[name], all_rules[name]) for name in streams)
    if needed > memory:
        keys = "max_devices, window or pool" if max(counts.values()) > 1 else "window or pool"
        raise InputError(
            f"memory is {format_size(memory)}, but the models need at least {format_size(needed)}. "
            f"Raise memory, or lower {keys}."
        )
    models = [(Chain(streams[name], all_rules[name]).model, counts[name]) for name in streams]
    extras = allowances(models, memory - needed, most_bins)
    spare = memory - needed - sum(map(mul, extras, counts.values()))
    growing = sum(count for model, count in models if model.labelled)
    return {
        name: Plan(least_bytes(model) + (spare // growing if model.labelled else 0), count, extra)
        for name, (model, count), extra in zip(streams, models, extras, strict=True)
    }


def memory_for_all(
    streams: Mapping[str, Settings],
    memory: int,
    rules: Mapping[str, Rules],
    shares: Mapping[str, int],
) -> int:
    """Return a cap from `memory` up under which all have an expectation. It may add devices.

    Each model keeps its share, which its trees may have filled.
    """
    chains = {name: Chain(settings, rules[name]) for name, settings in streams.items()}
    costs = {name: shares[name] + c.nbytes + allowance_for(c.model) for name, c in chains.items()}
    while True:
        counts = count_devices(streams, memory, rules)
        needed = sum(counts[name] * cost for name, cost in costs.items())
        if needed <= memory:
            return memory
        memory = max(needed, parse_size(format_size(needed)))  # as it would be typed in


def memory_in_full(settings: Settings, rules: Rules) -> int:
    """Return what a stream without a label takes with `max_devices` and the longest history."""
    each = _least(settings, rules) + allowance_for(Chain(settings, rules).model, MOST_BINS)
    return each * (rules.max_devices or 1)


def process_bytes(models: Iterable[tuple[Settings, int, int]]) -> int:
    """Return about what the daemon takes, given each stream's room and the bytes of each model."""
    return PROCESS_BYTES + sum(
        room * (size + OBJECT_BYTES + LABEL_OBJECT_BYTES * settings.labelled)
        for settings, room, size in models
    )


def _complete(
    streams: Mapping[str, Settings], rules: Mapping[str, Rules] | None
) -> dict[str, Rules]:
    return {name: (rules or {}).get(name, Rules()) for name in streams}


def _least(settings: Settings, rules: Rules) -> int:
    chain = Chain(settings, rules)
    return least_bytes(chain.model) + chain.nbytes
