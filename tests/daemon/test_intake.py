"""What the journal learns of the messages behind a step."""

import json

from agent.config.agent import Config
from agent.daemon.intake import Intake
from agent.mqtt.message import Message
from agent.pipeline import Pipeline
from agent.store.playback import Playback
from agent.store.recorder import Recorder

STREAM = {"name": "s", "topic": "in", "features": ["a"], "time": "t"}
CONFIG = Config.model_validate({"name": "lab", "stream": [STREAM]})


def started(entries=()):
    recorder = Recorder(Pipeline(CONFIG.settings(), CONFIG.memory, CONFIG.rules()))
    Playback(recorder.pipeline).play([entries])
    return Intake(CONFIG, recorder), recorder


def entries_for(intake, recorder, *payloads):
    for payload in payloads:
        intake.read(Message("in", json.dumps(payload).encode(), 1000.0))
    list(intake.step())
    return recorder.take()


def test_timed_message_that_comes_again_after_a_crash_counts_once():
    entries = entries_for(*started(), {"a": 1, "t": 1}, {"a": 1, "t": 2})
    intake, recorder = started(entries)
    entries_for(intake, recorder, {"a": 1, "t": 2}, {"a": 1, "t": 3})
    assert recorder.pipeline.engine("s").readings == 3
    assert recorder.pipeline.rejected["s"] == {"duplicate": 1}


def test_each_timed_message_is_noted_once_and_no_other():
    intake, recorder = started()
    entries = entries_for(intake, recorder, {"a": 1, "t": 1}, {"a": 1, "t": 2})
    entries += entries_for(intake, recorder, {"a": 1}, {"a": 1, "t": 3})
    assert [len(entry[2]) for entry in entries if entry[0] == "seen"] == [2, 1]
