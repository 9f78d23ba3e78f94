"""The streams that a survey calls for, beside those that a configuration has already."""

from dataclasses import dataclass

from pydantic import ValidationError

from agent.config.agent import Config
from agent.config.stream import StreamConfig
from agent.init.devices import Device, find_devices
from agent.init.groups import Group, group
from agent.init.streams import Table, features_read, keep_others_out, paging_devices, stream_table
from agent.init.survey import Survey
from agent.pipeline.memory import memory_in_full


@dataclass(frozen=True)
class Plan:
    # The new streams, in the order of their groups.
    tables: dict[Group, Table]
    # The devices that a stream of the configuration reads already, by its name.
    covered: dict[str, list[Device]]

    @property
    def memory(self) -> int:
        """Return what the new streams take."""
        streams = map(StreamConfig.model_validate, self.tables.values())
        return sum(memory_in_full(stream.settings(), stream.rules()) for stream in streams)

    @property
    def devices(self) -> dict[str, list[Device]]:
        return self.covered | {each.name: each.devices for each in self.tables}


def plan(survey: Survey, timezone: str, existing: Config | None = None) -> Plan:
    streams = existing.stream if existing else []
    ignoring_nothing = [stream.model_copy(update={"ignore": []}) for stream in streams]
    covered: dict[str, list[Device]] = {}
    new = []
    for device in find_devices(survey):
        if reader := next((s for s in streams if _reads(s, device)), None):
            covered.setdefault(reader.name, []).append(device)
        elif any(_reads(stream, device) for stream in ignoring_nothing):
            survey.omissions.add("ignored by the configuration", device.name)
        else:
            new.append(device)
    groups = group(new, survey.omissions, [stream.name for stream in streams])
    paging = paging_devices(groups) + sum(map(len, covered.values()))
    tables = {}
    for each in groups:
        try:
            table = stream_table(each, timezone, paging)
            tables[each] = keep_others_out(table, each, survey.sources.values())
        except ValidationError:
            for device in each.devices:
                survey.omissions.add("a topic that cannot be subscribed to", device.name)
    return Plan(tables, covered)


def _reads(stream: StreamConfig, device: Device) -> bool:
    """Return whether it reads any of what makes the device's kind."""
    needs = stream.rules().needs
    return any(
        path == each.field.path and (name in needs or not needs)
        for each in device.measurements
        if each.quantity.kind == device.kind
        for name, path in features_read(stream, each.source)
    )
