"""What validators accept or refuse, and pydantic cannot tell from the types.

Each function takes the name of a class and its schema.
"""

from typing import Any

from agent.config.values import DURATION
from agent.engine import settings
from agent.sizes import DEFAULT_MEMORY
from agent.steering import MAX_NAME_LENGTH, REQUESTS

Schema = dict[str, Any]

TEXT = {"type": "string", "minLength": 1}
SCALAR = {"type": ["boolean", "number", "string"]}
SIZE = r"^ *\d{1,15}(\.\d+)? *([kmgKMG][iI]?[bB]|[bB])? *$"
READINGS = {"type": "integer", "minimum": settings.MIN_WINDOW, "maximum": settings.MAX_WINDOW}

# For each table, the keywords to set on its keys. None takes one away.
KEYS: dict[str, dict[str, Schema]] = {
    "Config": {
        "memory": {
            "type": ["number", "string"],
            "pattern": SIZE,
            "minimum": 0,
            "default": DEFAULT_MEMORY,
        },
        "home_assistant": {"pattern": "^[^+# ]+$"},
    },
    "StreamConfig": {
        "features": {"maxItems": settings.MAX_FEATURES},
        # A dotted key makes a nested table.
        "where": {
            "additionalProperties": {
                "anyOf": [
                    SCALAR,
                    {"type": "array", "minItems": 1, "items": SCALAR},
                    {"type": "object"},
                ]
            }
        },
        "window": {
            "type": None,
            "anyOf": [READINGS, {"type": "string", "pattern": f"^ *{DURATION} *$"}],
        },
        # A stated number must fit in memory, which the default need not.
        "max_devices": {"default": None},
        "pool": {"minimum": 1, "maximum": settings.MAX_POOL},
        "method": {"enum": list(settings.METHODS)},
        "sensitivity": {"enum": list(settings.SENSITIVITIES)},
        "max_classes": {"minimum": 2, "maximum": settings.MAX_CLASSES},
        "members": {"minimum": 1, "maximum": settings.MAX_MEMBERS},
        "maturity": {"minimum": 1, "maximum": settings.MAX_MATURITY},
        "deletion_size": {"minimum": 1, "maximum": settings.MAX_MEMBERS},
        "deletion_threshold": {"minimum": 0, "maximum": 1},
    },
    "FeatureConfig": {"range": {"items": {"type": "number"}}, "min_change": {"minimum": 0}},
    "PortConfig": {"device": {"pattern": "^/"}, "topic": {"pattern": "^[^$+#][^+#]*$"}},
}

# The same for the tables themselves, in which one key may stand in for another.
TABLES: dict[str, Schema] = {
    "StreamConfig": {
        "required": ["name", "features"],
        "anyOf": [
            {"required": ["topic"]},
            {"properties": {"features": {"items": {"type": "object", "required": ["topic"]}}}},
        ],
    },
    "FeatureConfig": {"required": None, "anyOf": [{"required": ["name"]}, {"required": ["path"]}]},
    "LabelConfig": {"required": None},
    "DeviceConfig": {"oneOf": [{"required": ["level"]}, {"required": ["path"]}]},
}

ALSO_TEXT = ("FeatureConfig", "LabelConfig", "DeviceConfig")


def as_written(name: str, table: Schema) -> Schema:
    """Describe a table as it stands in a TOML file."""
    keys = {key: _as_in_toml(value) for key, value in table["properties"].items()}
    for key, keywords in KEYS.get(name, {}).items():
        keys[key] |= keywords
    table = table | {"properties": keys} | TABLES.get(name, {})
    return {"anyOf": [TEXT, table]} if name in ALSO_TEXT else table


def _as_in_toml(value: Schema) -> Schema:
    match value:
        case {"anyOf": [given, {"type": "null"}], **rest}:
            # TOML has no null: the key is left out.
            return {**given, **rest}
        case {"type": "string", "default": float(seconds)}:
            return value | {"default": f"{seconds:g}s"}
    return value


def as_sent(name: str, payload: Schema) -> Schema:
    """Describe a payload as it goes over the network."""
    fields = payload["properties"]
    if name in (request.__name__ for request in REQUESTS.values()):
        fields["id"]["type"] = ["null", "number", "string"]
        if "name" in fields:
            fields["name"]["maxLength"] = MAX_NAME_LENGTH
    return payload
