"""Titles, units, delimiters and notations change no reading."""

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from agent.errors import InputError

T = 1704067200
HEADER = "time,heat,pressure\n"
BODY = "".join(f"2024-01-01T00:0{n}:00,{19.5 + n},{1013.25 - n}\n" for n in range(3))
CLEAN = HEADER + BODY
READINGS = [(T + 60 * n, 19.5 + n, 1013.25 - n) for n in range(3)]
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")

SAVED_AS = {
    "title": "Boiler room, January\n\n" + CLEAN,
    "titles padded by a spreadsheet": "Boiler room,,\nSerial,4711,\n,,\n" + CLEAN,
    "sep line": "sep=;\n" + SEMICOLONS,
    "units": HEADER + "UTC,°C,hPa\n,Avg,Avg\n" + BODY,
    "toa5": "TOA5,a,b,c,d,e,f,g\n" + HEADER + "TS,degC,hPa\n,Avg,Smp\n" + BODY,
    "comments": "# site, floor, room\n" + CLEAN.replace("25\n", "25\n# door open, 1, 2\n"),
    "header as a comment": "# by hand\n# " + CLEAN,
    "spaces": CLEAN.replace(",", " "),
    "lined up": " " + CLEAN.replace(",", "    ").replace("\n", "\n "),
    "spaces and a time with one": CLEAN.replace(",", " ").replace("T", " "),
    "bars": CLEAN.replace(",", "|"),
    "tabs and decimal commas": SEMICOLONS.replace(";", "\t"),
    "spaces and decimal commas": SEMICOLONS.replace(";", " "),
    "quoted decimal commas": '"' + SEMICOLONS.replace(";", '","').replace("\n", '"\n"')[:-1],
    "thousands with points": SEMICOLONS.replace(";10", ";1.0"),
    "thousands with spaces": SEMICOLONS.replace(";10", ";1\u00a00"),
    "thousands with commas": CLEAN.replace(",10", ',"1,0').replace("25\n", '25"\n'),
    "row numbers with no name": HEADER
    + "".join(f"{n},{row}\n" for n, row in enumerate(BODY.split(), 7)),
    "empty last cells left off": "time,heat,pressure,note\n" + BODY,
}


@pytest.mark.parametrize("text", SAVED_AS.values(), ids=SAVED_AS)
def test_way_of_saving_changes_no_name_and_no_reading(open_text, rows_of, text):
    log = open_text(text)
    assert list(log.roles.features) == ["heat", "pressure"]
    assert (rows_of(log), log.rejected) == (READINGS, {})


@pytest.mark.parametrize(
    "text", [BODY, "Boiler\n" + BODY, "a,b,c\n" + BODY, BODY.replace(",", " ")]
)
def test_columns_names_the_rows_whatever_is_above_them(open_text, rows_of, text):
    log = open_text(text, columns=("time", "heat", "pressure"))
    assert (rows_of(log), log.rejected) == (READINGS, {})


def test_empty_cell_between_single_spaces_keeps_its_place(open_text, rows_of):
    text = CLEAN.replace(",", " ").replace("20.5", "")
    assert rows_of(open_text(text))[1] == (T + 60, None, 1012.25)


def test_cut_off_last_row_is_counted(open_text, rows_of):
    log = open_text(CLEAN + "2024-01-01T00:03:00,2")
    assert (rows_of(log), log.rejected) == (READINGS, {"malformed": 1})


@pytest.mark.parametrize("rows", ["19.5\n20\n21.5\n", "19,5\n20\n21,5\n", "19,5\n20,0\n21,5\n"])
def test_one_column_is_a_table(open_text, rows_of, rows):
    assert rows_of(open_text("air heat\n" + rows)) == [(None, 19.5), (None, 20), (None, 21.5)]


def test_first_decimal_comma_may_come_after_many_whole_numbers(open_text, rows_of):
    assert rows_of(open_text("a;b\n" + "1;2\n" * 50_000 + "1,5;2\n"))[-1] == (None, 1.5, 2)


def test_table_of_words_has_its_first_line_for_a_header(open_text):
    log = open_text("sky,wind\n" + "clear,calm\ngrey,gale\n" * 3)
    assert (log.roles.nominal, sum(map(len, log))) == (("sky", "wind"), 6)


@pytest.mark.parametrize("header", ["0,1,2,3", "1,2,3,heat"])
def test_columns_may_be_named_by_their_numbers(open_text, header):
    log = open_text(header + "\n0.5,0.25,7.5,19.5" * 3)
    assert list(log.roles.features) == header.split(",")


def test_commas_as_delimiters_and_decimals_are_refused(open_text):
    with pytest.raises(InputError, match="3 names and the rows have 5 fields"):
        open_text(CLEAN.replace(".", ","))


@pytest.mark.parametrize(
    ("values", "asked", "read"),
    [
        ("19 -127 21", None, [19, None, 21]),
        ("-150 -200 30", None, [-150, -200, 30]),
        ("19 -127 21", (), [19, -127, 21]),
        ("19 85 21", (85,), [19, None, 21]),
    ],
)
def test_sentinel_is_missing_if_named_or_far_from_all_values(
    open_text, rows_of, values, asked, read
):
    log = open_text("a,b\n" + "".join(f"{v},1\n" for v in values.split()), sentinels=asked)
    assert [row[1] for row in rows_of(log)] == read


def test_row_with_no_device_is_rejected(open_text):
    log = open_text("id,heat\n7.0,19\n,20\nb,21\n", device="id")
    assert ([batch.devices for batch in log], log.rejected) == ([["7", "b"]], {"no_device": 1})


PARTS = [*',;\t \n\n\n"#{}[]:/=', "a", "time", "1", "2.5", "2024-01-01", "1/2/24", "value", "topic"]


@settings(
    derandomize=True, deadline=None, max_examples=300, suppress_health_check=list(HealthCheck)
)
@given(st.lists(st.sampled_from(PARTS), max_size=40).map("".join))
def test_any_text_gives_readings_or_one_line_of_refusal(open_text, text):
    try:
        log = open_text(text)
        assert sum(map(len, log)) + log.rejected.total() <= text.count("\n") + 1
    except InputError as error:
        assert "\n" not in str(error)
