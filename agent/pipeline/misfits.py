"""Whether stored state can be resumed under today's configuration."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from agent.config.rules import Rules
from agent.engine.settings import Settings


def find_misfits(
    state: dict[str, Any], streams: Mapping[str, Settings], rules: Mapping[str, Rules] | None = None
) -> dict[str, str]:
    """Return the stored streams that cannot be resumed with these settings, and why."""
    misfits = {}
    for name, stored in state["streams"].items():
        if name not in streams:
            misfits[name] = f'stream "{name}" is stored, but no longer configured'
            continue
        stored_rules = Rules.from_state(stored["rules"])
        before = _meaning(Settings(**stored["settings"]), stored_rules)
        now = _meaning(streams[name], (rules or {}).get(name, Rules()))
        if key := next((key for key in before if before[key] != now[key]), None):
            was, is_now = (json.dumps(s[key], ensure_ascii=False) for s in (before, now))
            misfits[name] = f'stream "{name}": {key} was {was} and is now {is_now}'
    return misfits


def _meaning(settings: Settings, rules: Rules) -> dict[str, Any]:
    """Spell settings so that those which mean the same are equal."""
    watched = set(settings.watch or settings.features)
    return {
        **asdict(settings),
        **asdict(settings.committee),
        # These two only move thresholds, so all that was learned holds whatever they are.
        "sensitivity": None,
        "min_change": None,
        # A model takes over as many concepts as it has room for.
        "pool": None,
        "watch": [name for name in settings.features if name in watched],
        "nominal": sorted(settings.nominal),
        "without": sorted(settings.without),
        "max_classes": settings.class_limit if settings.labelled else None,
        "device": "set" if rules.by_device else "unset",
        "counters": sorted(rules.counters),
    }
