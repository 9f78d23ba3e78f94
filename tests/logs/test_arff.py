"""ARFF as Weka and MOA write it gives the readings that it spells, or a message."""

import gzip
from functools import partial

import numpy as np
import pytest

from agent.errors import InputError

HEADER = """% Rooms
@RELATION 'two rooms'

@attribute 'air heat' numeric % in degrees
@Attribute "fan's step"\t{ 1, 2, 3 }
@attribute class {0,1}
@attribute room {hall,'Ann\\'s, 50% lit'}
@data
"""
DENSE = "19.5,1,0,hall\n?,3,1,'Ann\\'s, 50% lit'\n0,2,0,?\n"
READINGS = [(19.5, "1", 0, "hall"), (None, "3", 1, "Ann's, 50% lit"), (0, "2", 0, None)]

SAVED_AS = {
    "dense": DENSE,
    "sparse": "{0 19.5}\n{0 ?, 1 3, 2 1, 3 'Ann\\'s, 50% lit'}\n{1 2,3 ?}\n",
    "comments and blank lines": "% first\n\n" + DENSE.replace("\n", " % it's so\n"),
    "commas at the end": DENSE.replace("\n", ",\n"),
    "weights": DENSE.replace("\n", ", {2}\n"),
    "crlf": DENSE.replace("\n", "\r\n"),
}


@pytest.fixture
def log_of(open_text):
    return partial(open_text, suffix="arff", label="room")


def read(log):
    return [
        (None if np.isnan(heat) else heat, step, flag, label)
        for batch in log
        for (heat, _, flag), step, label in zip(
            batch.values, batch.nominal["fan's step"], batch.labels, strict=True
        )
    ]


@pytest.mark.parametrize("rows", SAVED_AS.values(), ids=SAVED_AS)
def test_every_spelling_gives_the_same_readings(log_of, rows):
    log = log_of(HEADER + rows)
    assert (read(log), log.rejected) == (READINGS, {})


@pytest.mark.parametrize(("suffix", "pack"), [("ARFF.gz", gzip.compress), ("txt", bytes)])
def test_arff_is_known_by_its_name_or_its_first_lines(log_of, suffix, pack):
    assert read(log_of(pack((HEADER + DENSE).encode()), suffix=suffix)) == READINGS


def test_declared_values_are_nominal_unless_they_are_0_and_1(log_of):
    roles = log_of(HEADER + DENSE).roles
    assert list(roles.features) == ["air heat", "fan's step", "class"]
    assert roles.nominal == ("fan's step",)


def test_last_attribute_is_no_feature_without_a_label(log_of):
    assert list(log_of(HEADER + DENSE, label=None).roles.left_out) == ["room"]


def test_empty_sparse_row_has_zeros_and_first_values(log_of):
    assert read(log_of(HEADER + DENSE + "{}\n"))[-1] == (0, "1", 0, "hall")


@pytest.mark.parametrize(
    "row", ["1,2", "1,2,0,hall,5", "1,2,0,'hall", "{4 1}", "{-1 1}", "{0}", "{a 1}", "{0 1"]
)
def test_broken_row_is_counted_and_costs_no_other(log_of, row):
    log = log_of(f"{HEADER}{row}\n{DENSE}")
    assert (read(log), log.rejected) == (READINGS, {"malformed": 1})


def test_long_file_loses_no_row(log_of):
    assert read(log_of(HEADER + DENSE * 12_000)) == READINGS * 12_000


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("@relation a", "no @data"),
        ("a,b\n1,2\n", "line 1 is not @attribute"),
        ("@attribute a real\n@attribute a real\n@data\n", 'two attributes are named "a"'),
        ("@attribute bag relational\n", 'type of "bag"'),
        ("@attribute air heat real\n", "quote a name"),
        (HEADER, "no rows"),
    ],
)
def test_bad_header_names_its_cause(log_of, text, cause):
    with pytest.raises(InputError, match=cause):
        log_of(text)
