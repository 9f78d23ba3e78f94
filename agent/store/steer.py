"""Carries out a request on a pipeline, by way of its recorder, and says what was done."""

from agent.engine.concepts import describe_typical
from agent.errors import InputError, did_you_mean
from agent.events import concept_title
from agent.pipeline import Pipeline
from agent.pipeline.stream import Stream
from agent.steering import Forget, Name, Request, Retire
from agent.store.entries import Recorder


def steer(request: Request, recorder: Recorder) -> str:
    """A request that cannot be met raises InputError, and changes nothing."""
    if not isinstance(request, Name | Forget | Retire):
        return "Wrote a checkpoint"
    stream = _stream(recorder.pipeline, request.stream)
    _check_device(stream, request.device)
    if isinstance(request, Retire):
        recorder.retire(stream.name, request.device)
        return f'Retired device "{request.device}" of stream "{stream.name}"'
    model = f'stream "{stream.name}"'
    if request.device is not None:
        model += f', device "{request.device}"'
    concepts = stream.devices[request.device].engine.concepts()
    concept = next((concept for concept in concepts if concept.id == request.concept), None)
    try:
        if isinstance(request, Forget):
            recorder.forget(stream.name, request.device, request.concept)
            done, name = "Forgot", concept.name if concept else None
        else:
            recorder.name(stream.name, request.device, request.concept, request.name or None)
            done, name = "Named" if request.name else "Took the name from", request.name
    except InputError as error:
        raise InputError(f"{model}: {error}") from None
    if concept is None:
        return f"Concept {request.concept} of {model} had gone already"
    # By these a person sees whether it was the concept that they meant.
    typical = describe_typical(concept.typical)
    return f"{done} {concept_title(concept.id, name)} of {model}: {typical or 'still warming up'}"


def _stream(pipeline: Pipeline, name: str | None) -> Stream:
    streams = pipeline.streams
    if name is None and len(streams) == 1:
        return next(iter(streams.values()))
    if name is None or name not in streams:
        cause = "there are several streams" if name is None else f'there is no stream "{name}"'
        raise InputError(f"{cause}. Give one of these as the stream: {', '.join(streams)}.")
    return streams[name]


def _check_device(stream: Stream, name: str | None) -> None:
    if name in stream.devices:
        return
    if not stream.rules.by_device:
        raise InputError(f'stream "{stream.name}" has no devices, but one model for all.')
    if name is None:
        raise InputError(f'stream "{stream.name}" has a model for each device. Give the device.')
    hint = did_you_mean(name, map(str, stream.devices)) or ' "ecd-agent inspect" lists them.'
    raise InputError(f'stream "{stream.name}" has no device "{name}".{hint}')
