"""A file that is one JSON document, as web services export: its rows are an array of objects."""

import json
from collections.abc import Iterator
from typing import Any

from agent.errors import InputError
from agent.ingest import senml
from agent.logs.files import LogFile

# A document is parsed whole, which takes about ten times its size.
MAX_DOCUMENT_CHARACTERS = 2**23

Arrays = dict[str, list[Any]]  # by their paths, as jq spells them


def document_lines(file: LogFile) -> Iterator[str]:
    """Yield the document's rows as JSON lines."""
    text = ""
    for piece in file.pieces():
        if len(text := text + piece) > MAX_DOCUMENT_CHARACTERS:
            raise _refusal(file, f"is over {MAX_DOCUMENT_CHARACTERS:,} characters long")
    try:
        document = json.loads(text)
        arrays = {"": [document]} if senml.is_pack(document) else _arrays(document, "")
    except (ValueError, RecursionError) as error:
        raise _refusal(file, f"is neither one document nor one on each line ({error})") from None
    if not arrays:
        raise _refusal(file, "has no array of objects to take for rows")
    if len(arrays) > 1:
        longest = max(arrays, key=lambda path: len(arrays[path]))
        raise InputError(
            f"{file.name}: this JSON has {len(arrays):,} arrays of objects. "
            f"Choose one, as with jq -c '{longest}[]'."
        )
    return map(json.dumps, *arrays.values())


def holds_rows(line: str) -> bool:
    """Tell whether a file's only line is such a document, and not a message."""
    try:
        document = json.loads(line)
        return not senml.is_pack(document) and len(_arrays(document, "")) == 1
    except (ValueError, RecursionError):
        return False


def _arrays(value: Any, path: str) -> Arrays:
    """Find the arrays of objects. A row may have arrays of its own, but none longer than all."""
    found: Arrays = {}
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            if isinstance(inner, dict | list):
                found |= _arrays(inner, f"{path or '.'}[{json.dumps(key)}]")
    are_rows = isinstance(value, list) and all(isinstance(row, dict) for row in value)
    if are_rows and len(value) > max(map(len, found.values()), default=1 if path else 0):
        return {path: value}
    return found


def _refusal(file: LogFile, fault: str) -> InputError:
    return InputError(
        f"{file.name}: this JSON {fault}. Put each row on a line: with jq -c '.[]' for an array, "
        "jq -c '.key[]' for one under a key, or jq -c . for a series of objects."
    )
