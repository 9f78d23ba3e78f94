"""Recorded messages and tables in long form give the readings that they spell."""

import json

import pytest

from agent.config.stream import StreamConfig
from agent.errors import InputError

T = 1704067200
MESSAGES = [
    (T + 60 * n, "home/living room", {"air": {"heat": 19.5 + n}, "open": n == 1}) for n in range(3)
]
READINGS = [(T, 19.5, 0), (T + 60, 20.5, 1), (T + 120, 21.5, 0)]


def envelope(time, topic, payload, retain=0):
    return json.dumps({"tst": time, "topic": topic, "qos": 0, "retain": retain, "payload": payload})


WRITERS = {
    "json lines": lambda t, _, p: json.dumps({"ts": t} | p),
    "-v": lambda t, topic, p: f"{topic} {json.dumps(p | {'time': t})}",
    "-F %j": lambda t, topic, p: envelope(t, topic, json.dumps(p)),
    "-F %J": lambda t, topic, p: envelope(f"2024-01-01T01:0{t % 600 // 60}:00.0Z+0100", topic, p),
    "-F %U %t %p": lambda t, topic, p: f"{t}.000000000 {topic} {json.dumps(p)}",
    "tabs": lambda t, topic, p: f"{t}\t{topic}\t{json.dumps(p)}\t",
    "line protocol": lambda t, _, p: f"m air.heat={p['air']['heat']},open={p['open']} {t}000000000",
}


def stream_of(**keys):
    return StreamConfig.model_validate({"name": "s", "topic": "home/+"} | keys)


@pytest.mark.parametrize(
    "stream", [None, stream_of(features=["air.heat", "open"])], ids=["", "toml"]
)
@pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)
def test_every_recorder_gives_the_same_readings(open_text, rows_of, write, stream):
    log = open_text("".join(f"{write(*message)}\n" for message in MESSAGES), stream=stream)
    assert list(log.roles.features) == ["air.heat", "open"]
    assert (rows_of(log), log.rejected) == (READINGS, {})


@pytest.mark.parametrize("stream", [None, stream_of(features=["v"], time="time")], ids=["", "toml"])
def test_retained_repeated_and_broken_messages_are_counted(open_text, rows_of, stream):
    good = envelope(T, "home/a", {"time": T, "v": 1})
    lines = [envelope(T, "home/a", {"v": 9}, retain=1), good, good, good[:-9]]
    log = open_text("\n".join(lines), stream=stream)
    assert rows_of(log) == [(T, 1)]
    assert log.rejected == {"retained": 1, "duplicate": 1, "malformed": 1}


def test_equal_messages_with_no_time_are_all_readings(open_text, rows_of):
    assert rows_of(open_text('home/a {"v":1}\n' * 3)) == [(None, 1)] * 3


def test_configuration_picks_topics_and_devices(open_text):
    text = 'home/a {"v":1}\nshed/c {"v":2}\nhome/b 3\n'
    (batch,) = open_text(text, stream=stream_of(features=["v"], device={"level": 1}))
    assert (batch.devices, batch.values.tolist()) == (["a", "b"], [[1], [3]])


def test_bare_values_become_a_feature_for_each_topic(open_text, rows_of):
    log = open_text("node/heat 19.5\nnode/status online\nnode/damp 40\nnode/heat 20\n")
    assert list(log.roles.features) == ["node/damp", "node/heat"]
    assert rows_of(log)[-1] == (None, 40, 20)


@pytest.mark.parametrize("text", ['[{"v":1},{"v":2}', '{\n  "v": 1\n}'])
def test_json_that_is_not_in_lines_is_refused_with_a_remedy(open_text, text):
    with pytest.raises(InputError, match="jq -c"):
        open_text(text)


HISTORY = (
    "entity_id,state,last_changed\n"
    f"heat,19.5,{T}\nheat,unavailable,{T + 120}\nheat,21,{T + 180}\n"
    f"door,off,{T}\ndoor,on,{T + 60}\n"
)


def test_long_form_holds_each_state_until_its_next_row(open_text, rows_of):
    log = open_text(HISTORY)
    assert list(log.roles.features) == ["door", "heat"]
    assert rows_of(log) == [(T, 0, 19.5), (T + 60, 1, 19.5), (T + 120, 1, None), (T + 180, 1, 21)]
    assert log.out_of_order == 2


def test_long_form_leaves_the_holding_to_a_time_grid(open_text, rows_of):
    assert rows_of(open_text(HISTORY, on_grid=True))[1] == (T + 60, 1, None)


def test_entity_can_be_the_label(open_text):
    (batch,) = open_text(HISTORY, label="door")
    assert batch.labels == ["off", "on", "on"]


def test_entity_can_be_the_device(open_text):
    (batch,) = open_text(HISTORY, device="entity_id")
    assert batch.devices == ["heat", "door", "door", "heat"]


def test_devices_in_long_form_hold_their_own_values(open_text, rows_of):
    text = f"time,device,metric,value\n{T},a,x,1\n{T},b,y,2\n{T + 1},a,y,3\n{T + 1},b,x,4\n"
    assert rows_of(open_text(text, device="device"))[2:] == [(T + 1, 1, 3), (T + 1, 4, 2)]


def test_entity_that_first_comes_late_is_a_feature(open_text):
    text = "name,value,time\n" + f"a,1,{T}\n" * 20_000 + f"b,2,{T}\n"
    assert list(open_text(text).roles.features) == ["a", "b"]
