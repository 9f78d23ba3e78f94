import json
import math

import msgpack
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agent.config import StreamConfig
from agent.ingest.duplicates import REMEMBERED
from agent.ingest.payloads import MAX_PAYLOAD_BYTES
from agent.ingest.reader import Message, Reader
from agent.ingest.rejects import Reject

ARRIVAL = 1000.0
MORNING = 1772435700  # date -u -d 2026-03-02T07:15:00Z +%s


def reader(state=None, **keys):
    stream = {"name": "s", "topic": "#", "features": ["a", "b"], "label": "y", "time": "t"}
    return Reader(StreamConfig.model_validate(stream | keys), state)


def message(payload, topic="lab"):
    encoded = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
    return Message(topic, encoded, ARRIVAL)


def outcome(reader, message):
    try:
        reader.read(message)
    except Reject as reject:
        return reject.reason
    return "accepted"


def test_msgpack_and_json_give_the_same_reading():
    document = {"a": 1.5, "b": 2, "y": "x", "t": MORNING}
    assert reader().read(message(msgpack.packb(document))) == reader().read(message(document))


def test_msgpack_timestamp_is_a_time():
    payload = msgpack.packb({"a": 1, "t": msgpack.Timestamp(MORNING)})
    assert reader().read(message(payload)).time == MORNING


def test_paths_reach_into_objects_arrays_and_keys_with_dots():
    paths = ["air.t", "phases.1.amps", "air.pm2.5", "switch:0.power"]
    document = {"air": {"t": 1, "pm2.5": 3}, "phases": [{}, {"amps": 2}], "switch:0": {"power": 4}}
    assert reader(features=paths).read(message(document)).values == [1, 2, 3, 4]


@pytest.mark.parametrize(("value", "number"), [("012.50", 12.5), (True, 1), ("OFF", 0), (-3, -3)])
def test_numbers_as_devices_spell_them(value, number):
    assert reader().read(message({"a": value})).values[0] == number


@pytest.mark.parametrize("value", [None, "", "nan", "unavailable", math.nan])
def test_missing_value_leaves_the_rest_of_the_reading(value):
    a, b = reader().read(message({"a": value, "b": 2})).values
    assert math.isnan(a)
    assert b == 2


def test_nominal_value_stays_text():
    nominal = reader(features=[{"name": "a", "kind": "nominal"}])
    assert [nominal.read(message({"a": v})).values for v in ("on", 1.0)] == [["on"], ["1"]]


@pytest.mark.parametrize("label", [1, 1.0, "1"])
def test_label_is_text(label):
    assert reader().read(message({"a": 0, "y": label})).label == "1"


@pytest.mark.parametrize(
    "time",
    [
        "2026-03-02T07:15:00Z",
        "2026-03-02t07:15:00.000000000z",
        "2026-03-02T02:15:00-05:00",
        "2026-03-02 08:15:00",
        str(MORNING),
        *(MORNING * 1000**power for power in range(4)),
    ],
)
def test_spellings_of_one_moment(time):
    assert reader(timezone="Europe/Berlin").read(message({"a": 0, "t": time})).time == MORNING


def test_message_without_its_time_gets_the_arrival_time():
    assert reader().read(message({"a": 0})).time == ARRIVAL


@pytest.mark.parametrize(
    ("payload", "reason"),
    [
        (b"", "malformed"),
        (b'{"a":,"b":}', "malformed"),
        (b"\x82\xa1a", "malformed"),
        pytest.param(b"[" * 100_000, "malformed", id="deep JSON"),
        pytest.param(b"\x91" * 100_000, "malformed", id="deep msgpack"),
        pytest.param(b'{"a": 1}' + b" " * MAX_PAYLOAD_BYTES, "too_large", id="large"),
        (b"21.5", "no_features"),
        ({"a": None, "c": 1}, "no_features"),
        ({"a": "N", "b": 1}, "bad_value"),
        ({"a": "1_0"}, "bad_value"),
        ({"a": [1]}, "bad_value"),
        (b'{"a": 1e999}', "out_of_range"),
        ({"a": 10**400}, "out_of_range"),
        ({"a": 1, "y": {}}, "bad_label"),
        ({"a": 1, "y": "x" * 257}, "bad_label"),
        ({"a": 1, "y": "\ud800"}, "bad_label"),
        ({"a": 1, "t": "yesterday"}, "bad_time"),
        ({"a": 1, "t": 10**400}, "bad_time"),
        ({"a": 1, "t": "9999-12-31T23:59:59-12:00"}, "bad_time"),
    ],
)
def test_bad_message_is_rejected_with_its_reason(payload, reason):
    assert outcome(reader(), message(payload)) == reason


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (message({"a": 1, "t": 5}), message({"a": 1, "t": 5}), "duplicate"),
        (message({"a": 1, "t": 5}), message({"a": 1, "t": 5}, topic="other"), "accepted"),
        (message({"a": 1, "t": 5}), message({"a": 1, "t": 6}), "accepted"),
        (message({"a": 1, "t": 5}), message({"a": 2, "t": 5}), "accepted"),
        (message({"a": 1}), message({"a": 1}), "accepted"),
    ],
)
def test_duplicate_repeats_topic_time_and_payload_even_across_a_restart(first, second, expected):
    before = reader()
    before.read(first)
    assert outcome(reader(before.state()), second) == expected


def test_memory_of_messages_is_bounded():
    remembering = reader()
    for time in range(REMEMBERED + 1):
        remembering.read(message({"a": 1, "t": time}))
    assert outcome(remembering, message({"a": 1, "t": 1})) == "duplicate"
    assert outcome(remembering, message({"a": 1, "t": 0})) == "accepted"


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**63) | st.floats() | st.text(),
    lambda inner: st.lists(inner, max_size=2),
    max_leaves=2,
)
DOCUMENTS = st.dictionaries(st.sampled_from("abyt"), VALUES)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.binary() | DOCUMENTS | DOCUMENTS.map(msgpack.packb))
def test_any_payload_gives_a_usable_reading_or_a_reject(payload):
    try:
        reading = reader().read(message(payload))
    except Reject:
        return
    assert any(map(math.isfinite, reading.values))
    assert not any(map(math.isinf, reading.values))
    assert math.isfinite(reading.time)
