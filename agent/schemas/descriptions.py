"""A line about each field, by the name of its class. They live here to cost the daemon nothing.

Settings and commands bring their own.
"""

MODEL = {
    "stream": "The stream's name",
    "device": "The device's name, or null in a stream without devices",
}
READING = MODEL | {
    "seq": "The number of the model's reading, from 1",
    "time": "RFC 3339 in UTC, or null for a log without times",
}
ALARM = READING | {
    "id": "Opaque, and the same when the alarm is delivered twice",
    "summary": "A sentence for people. Do not parse it",
}
FIELD = {
    "name": "What alarms and stored state call it. Default: the path",
    "path": "Keys joined by dots. Default: the name",
    "topic": "A topic filter of its own. Default: the stream's",
}

DESCRIPTIONS: dict[str, dict[str, str]] = {
    "Config": {
        "name": "The MQTT client id, and NAME in topics. Unique on its broker",
        "state_dir": "Where state is kept, relative to this file. Default: $STATE_DIRECTORY",
        "memory": "The cap on all models together",
        "sync_every": "The time between syncs of the journal: the most that a power cut loses",
        "commands": "Obey commands on ecd/NAME/command/+",
        "web_url": "The address at which people reach the web page, for the links in incidents",
        "home_assistant": "Publish Home Assistant's discovery: true, or a discovery prefix",
        "mqtt": "The broker",
        "stream": "The sources of readings, each with one model or one for each device",
    },
    "MqttConfig": {
        "host": "The broker's name or address",
        "port": "The broker's port. With TLS the default is 8883",
        "protocol": "The version of MQTT",
        "username": "The login",
        "password_file": "A file that holds its password",
        "tls": "Encrypt, and verify the broker. Implied by ca_file and cert_file",
        "ca_file": "The authority that signed the broker's certificate. Default: the system's",
        "cert_file": "A client certificate",
        "key_file": "Its key. Default: in cert_file",
    },
    "StreamConfig": {
        "name": "STREAM in topics",
        "topic": "A topic filter. Optional if every feature has its own",
        "features": "The inputs, each a path or a table",
        "label": "The field to predict: a path or a table",
        "time": "The path of the message's own time. Default: its arrival",
        "columns": "The names of the cells of delimited text",
        "where": "Read only messages that have these values, or one of a list, at these paths",
        "ignore": 'Topics that are not read, in which "*" stands for any text',
        "drop_repeats": "A duration within which a repeat with no time of its own is a duplicate",
        "device": "One model for each value of a field, of a topic level or of the topic",
        "prediction_qos": "The MQTT QoS of predictions",
    },
    "FeatureConfig": FIELD
    | {
        "hold": "How long a value stays on the time grid when no new one comes",
        "kind": "nominal is text such as a mode. A counter is seen as its rate per second",
        "suffix": 'How the level at the last "+" of its topic ends. A device\'s name lacks it',
        "range": "The least and the greatest valid value. Any other is missing",
        "missing": "Sentinels: the numbers that the sensor sends when it has no value",
    },
    "LabelConfig": FIELD
    | {
        "hold": "The label is a state, and expires after this long",
        "seq": "The path of the seq of the prediction that a late label answers",
        "time": "The path of the time of the reading that a late label is for",
    },
    "DeviceConfig": {
        "level": "The level of the topic that names the device, from 0",
        "path": "The field that names the device",
        "topic": "The whole topic names the device",
        "rest": "The levels after `level` are part of the name",
    },
    "BridgeConfig": {
        "name": "The MQTT client id, and NAME in topics. It must differ from every agent's",
        "mqtt": "The broker",
        "port": "The serial ports",
    },
    "PortConfig": {
        "device": "The port's path, best under /dev/serial/by-id/",
        "baud": "Its speed",
        "topic": "Where readings are published",
        "columns": "Names for bare values, in order",
        "alarms": "A topic filter whose alarms are written to the device",
        "dtr": "The level of the DTR line",
        "rts": "The level of the RTS line",
        "mute_after": 'Open the port again after so long without a byte, or "never"',
    },
    "Incident": ALARM
    | {
        "id": "Opaque, and the same when the event is delivered twice",
        "incident_id": "The id of the event that opened the incident",
        "event_type": "Notify people of opened and worsened",
        "cause": "An unusual reading, a limit, a concept that is marked as a fault, or a sensor",
        "severity": "A limit is always critical",
        "reason": "Why it has closed, or null",
        "since": "When the trouble began, or null for a log without times",
        "device": "The device's name. Null in a stream without devices, or if there are several",
        "devices": "The devices of sensors that failed together, and otherwise empty",
        "concept": "The concept now, or null",
        "concept_name": "Its name, or null",
        "excess": "How far out it is: 1 is just enough to open. Null where that has no meaning",
        "features": "Up to ten that are out, the furthest first, after any that have just joined",
        "url": "Its address on the web page, or null without web_url",
    },
    "Deviation": {
        "feature": "The feature's name",
        "value": "Its value or recent mean, or the nominal value that is too common, or null",
        "expected": "What was expected of that, or the nominal value that is too rare, or null",
        "low": "The low end of its usual range, or its alert_below, or null",
        "high": "The high end of its usual range, or its alert_above, or null",
    },
    "Alarm": ALARM
    | {
        "change_id": "The id of the change that a verdict settles",
        "event_type": "A change, or the verdict that follows it",
        "concept": "The concept now, or null in a change",
        "concept_name": "Its name, or null",
        "previous": "The concept before",
        "previous_name": "Its name, or null",
        "divergence": "How far the readings had moved when the change fired, in bits from 0 to 1",
        "threshold": "How far they had to move",
        "changes": "The features that moved, the largest move first",
    },
    "FeatureChange": {
        "feature": "The feature's name",
        "before": "Its median before, or the nominal value that lost the most",
        "after": "Its median after, or the nominal value that gained the most",
    },
    "SensorAlarm": ALARM
    | {
        "change_id": "The id of the fault",
        "event_type": "A fault, or its end",
        "feature": "The feature's name, or null for the whole device",
    },
    "Prediction": READING
    | {
        "concept": "The current concept",
        "prediction": "The label as text, or null until a label has been seen",
        "confidence": "From 0 to 1, or null until a label has been seen",
    },
    "ModelState": MODEL
    | {
        "readings": "Accepted readings, which is the latest seq",
        "warm_up": "From 0 to 1. No change fires before it reaches 1",
        "concept": "The current concept",
        "concept_name": "Its name, or null",
        "pool_size": "How many concepts are remembered",
        "labelled": "Readings that had a label",
        "accuracy": "The share of them predicted right, or null without any",
        "baselines": "The same share for two guesses that need no model, or null",
        "wants_label": "Whether a label now would teach it much",
        "last_alarm": "The latest change or verdict, or null",
        "faults": "The sensor faults that are not over",
        "incidents": "The latest event of each incident that is open",
    },
    "Baselines": {
        "majority": "Naming the commonest label so far",
        "last_label": "Repeating the last label",
    },
    "Health": {
        "time": "Now, as RFC 3339 in UTC",
        "started": "When the process started",
        "messages": "Messages received since then",
        "ignored": "Those of them that were for no stream",
        "dropped": "Output since then that found its queue full, or that the broker refused",
        "readings": "Accepted readings of all streams",
        "rejected": "Rejected messages of all streams",
        "rejects": "Their count for each reason",
        "surplus_labels": "Labels that were not learned because max_classes was reached",
        "alarms": "Changes and verdicts of all streams",
        "devices": "The streams that have devices, by name",
        "faults": "Sensor faults that are not over",
        "incidents": "Incidents that are open",
        "retired": "Devices that have made way for others under retire_after",
        "memory_lacking": "The further bytes without which only limits and sensors page, or 0",
        "model_bytes": "The size of all models",
        "memory": "Its cap, in bytes",
        "last_checkpoint": "When this process last wrote a checkpoint, or null",
        "checkpoint_error": "Why the journal or a checkpoint could not be written, or null",
    },
    "DeviceCount": {"count": "Devices that have a model", "room": "How many can have one"},
    "Reply": {
        "id": "The id of the request, or null if it had none",
        "command": "The last level of the request's topic",
        "ok": "Whether the command was carried out",
        "summary": "What was done, or why nothing was. Do not parse it",
    },
}
