"""Answers the commands that come over MQTT."""

from agent.daemon.keeper import Keeper
from agent.daemon.status import Vitals
from agent.errors import InputError
from agent.mqtt.message import Message
from agent.steering import Checkpoint, Reply, make_request, read_fields
from agent.store.steer import steer


def obey(message: Message, keeper: Keeper, vitals: Vitals) -> Reply:
    """What a reply says was done is on the disk, unless it says otherwise."""
    command, request_id = message.topic.rpartition("/")[2], None
    try:
        fields = read_fields(message.payload)
        request_id = fields.get("id")
        if message.retained:
            raise InputError(
                "ignored the broker's retained copy, which would come again at each start. "
                "Clear it with an empty retained message."
            )
        request = make_request(command, fields)
        summary = steer(request, keeper.recorder)
    except InputError as error:
        return Reply(request_id, command, False, str(error))
    if isinstance(request, Checkpoint):
        keeper.checkpoint()
        if vitals.checkpoint_error:
            return Reply(request_id, command, False, f"cannot save: {vitals.checkpoint_error}.")
    keeper.commit(sync=True)
    if vitals.checkpoint_error:
        summary += f", but cannot save that yet: {vitals.checkpoint_error}"
    return Reply(request_id, command, True, summary)
