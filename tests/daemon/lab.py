"""An agent that has learned three concepts, and a way to send it a command."""

import numpy as np

from agent.config.agent import load_config
from agent.pipeline import Pipeline, Rows
from agent.store.directory import StateDirectory
from agent.store.recovery import recover
from tests.conftest import write_lab

STAY = 200


def levels(*levels):
    return np.repeat(levels, STAY) + np.random.default_rng(0).normal(size=len(levels) * STAY)


class Lab:
    """An agent whose state has seen the levels 0, 20 and 40, in each of its rooms."""

    def __init__(self, directory, port, top="commands = true", stream="", login=""):
        table = f'[[stream]]\nname = "s"\ntopic = "lab/in"\nfeatures = ["t"]\nwindow = 50\n{stream}'
        self.config, self.state = write_lab(directory, port, table, top, login), directory / "state"
        config, values = load_config(self.config), levels(0, 20, 40)[:, None]
        pipeline = Pipeline.for_config(config)
        for room in ("hall", "a/b") if stream else (None,):
            pipeline.step("s", Rows(values, devices=room and [room] * len(values)))
        with StateDirectory(self.state) as store:
            store.save(pipeline)

    def names(self):
        return {c.id: c.name for c in recover(self.state).pipeline.engine("s").concepts()}


def ask(broker, command, request):
    client = broker.client("ecd/lab/reply")
    client.publish(f"ecd/lab/command/{command}", request)
    return client.payloads("ecd/lab/reply", 1)[0]
