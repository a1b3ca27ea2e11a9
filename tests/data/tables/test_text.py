import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from pellucid.checks import Concern
from pellucid.data.tables import read_table
from pellucid.errors import PellucidError

NAMES = ["flow", "temp", "y"]
ROWS = [[1234.5, -0.25, 3.125], [834.25, 0.5, 4.5], [12000.0, 1.75, 2.25], [7.5, -2.5, 7.75], [56.0, 3.0, 1.5]]
BODY = "".join(f"{a},{b},{c}\n" for a, b, c in ROWS)
CLEAN = f"flow,temp,y\n{BODY}"
SPACED = BODY.replace(",", "   ")
GERMAN = CLEAN.replace(",", ";").replace(".", ",")

SAME_TABLE = {
    "clean": CLEAN,
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "empty lines": CLEAN.replace("\n", "\n\n"),
    "lines of spaces": CLEAN.replace("4.5\n", "4.5\n   \n"),
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", " "),
    "tabs and spaces": CLEAN.replace(",", " \t  ").replace("\n", " \n  "),
    "spaces, with mac line ends": CLEAN.replace(",", " ").replace("\n", "\r"),
    "padded": CLEAN.replace(",", " , "),
    "quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.split()),
    "quoted and padded": "".join('"' + line.replace(",", '", "') + '"\n' for line in CLEAN.split()),
    "markdown": "| flow | temp | y |\n|---|---|--:|\n" + "".join(f"| {a} | {b} | {c} |\n" for a, b, c in ROWS),
    "code fence": f"```csv\n{CLEAN}```\n",
    "stated separator": "sep=:\n" + CLEAN.replace(",", ":"),
    "decimal commas": GERMAN,
    "decimal commas and spaces": GERMAN.replace(";", " "),
    "decimal commas and tabs": GERMAN.replace(";", "\t"),
    "quoted decimal commas": "".join('"' + line.replace(";", '","') + '"\n' for line in GERMAN.split()),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"').replace("12000.0", '"12,000"'),
    "thousands points": GERMAN.replace("1234,5", "1.234,5").replace("12000,0", "12.000"),
    "thousands spaces": GERMAN.replace("1234,5", "1\u202f234,5").replace("12000,0", "12\xa0000"),
    "thousands apostrophes": CLEAN.replace("1234.5", "1'234.5"),
    "one decimal comma": CLEAN.replace(",", "\t").replace("4.5\n", "4,5\n"),
    "other minus signs": CLEAN.replace("-0.25", "−0.25").replace("-2.5", "(2.5)"),
    "fortran exponents": CLEAN.replace("1234.5", "1.2345D+03").replace("12000.0", "1.2×10⁴"),
    "units in the cells": "flow,temp,y\n" + "".join(f"${a},{b} °C,{c}%\n" for a, b, c in ROWS),
    "title": f"Pump test, run 3\n\n{CLEAN}",
    "title on the header": f"Pump test,,\n{CLEAN}",
    "settings": f"Rate,100\nGain,2.5\nLimits,1,2\n{CLEAN}",
    "more settings than rows": "".join(f"Setting {i},{i}\n" for i in range(40)) + CLEAN,
    "padded settings": "".join(f"Setting {i},{i},\n" for i in range(40)) + CLEAN,
    "tabs to line up": CLEAN.replace(",", "\t").replace("5\t-", "5\t\t-"),
    "unknown units": f"flow,temp,y\nSLPM,1/min,lb-ft\n{BODY}",
    "doubled line ends": f"flow,temp,y\nm,K,s\n{BODY}".replace("\n", "\r\r\n"),
    "a row of settings": f"rate,gain,offset\n100,2.5,0\n\n{CLEAN}",
    "comments": f"# made on 3 May 2020\n# by 2 rigs\n{CLEAN}".replace("4.5\n", "4.5\n# reset at 3,4\n"),
    "row put out of use": CLEAN.replace("4.5\n", "4.5\n#9.5,9.5,9.5\n"),
    "commented header": f"# flow,temp,y\n{BODY}",
    "numpy header": f"# rig 2\n# flow temp y\n{SPACED}",
    "caption": f"Fit of 2 terms\n b1 = 2 2.5 0.1\n b2 = 3 1.5 0.2\n\nData:  flow  temp  y\n{SPACED}",
    "rule": f"flow temp y\n---- ---- ----\n{SPACED}",
    "remarks": "flow temp y\n" + SPACED.replace("4.5\n", "4.5 # run 2\n"),
    "units row": f"flow,temp,y\nkg/s,°C,-\n{BODY}",
    "bracketed units": f"flow,temp,y\n[widgets],(deg),\n{BODY}",
    "spaced units": f"flow temp y\nm3/h K MPa\n{SPACED}",
    "group names": f"Inputs,,Result\n{CLEAN}",
    "groups and units": f"Inputs,,Result\nflow,temp,y\nl/min,K,mm\n{BODY}",
    "note under the header": f"flow,temp,y\nfirst day\n{BODY}",
    "repeated header": CLEAN.replace("4.5\n", "4.5\n\nflow,temp,y\n"),
    "repeated header and units": f"flow,temp,y\nm,K,s\n{BODY}".replace("4.5\n", "4.5\nflow,temp,y\nm,K,s\n"),
    "footnotes": f"{CLEAN}\nSource: rig 2, 2020\n",
    "spaced footnotes": f"flow temp y\n{SPACED}Measured on 3 May 2020\nPage 1 of 2\n",
    "total": f"{CLEAN}Total,2.5,19.125\n",
    "unlabelled total": f"{CLEAN}14132.25,2.5,19.125\n",
    "statistics": f"{CLEAN}\nMean,0.5,3.825\nStd. dev.,2.1,2.4\n",
    "empty columns": "".join(f",{line.replace(',', ',,', 1)},\n" for line in CLEAN.split()),
    "separator after the data": "flow,temp,y\n" + BODY.replace("\n", ",\n"),
    "separator after the names": f"flow,temp,y,\n{BODY}",
    "rows of separators": f",,\n{CLEAN},,\n,,\n",
    "end-of-file mark": f"{CLEAN}\x1a",
}


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        (tmp_path / "table.csv").write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(tmp_path / "table.csv", **options)

    return read


@pytest.mark.parametrize("variant", SAME_TABLE)
def test_a_table_as_people_save_it_reads_as_the_clean_one(read, variant):
    table = read(SAME_TABLE[variant])
    assert list(table.frame.columns) == NAMES
    assert table.frame.to_numpy().tolist() == ROWS
    assert not any(isinstance(check, Concern) for check in table.checks)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("name", ["T (°C)", "Größe", "Température", "µ", "kg/m³", "Año", "é", "–"])
def test_encodings(read, encoding, name):
    assert list(read(f"{name},temp,y\n{BODY * 50}".encode(encoding)).frame.columns) == [name, "temp", "y"]


def test_any_encoding_can_be_named(read):
    content = f"温度,temp,y\n{BODY}".encode("shift_jis")
    assert read(content).frame.to_numpy().tolist() == ROWS
    assert read(content, encoding="shift_jis").frame.columns[0] == "温度"
    with pytest.raises(PellucidError, match="--encoding"):
        read(content, encoding="utf-8")


def test_the_choices_are_stated(read):
    assert read(f"Pump\n{GERMAN}Total;2,5;19,125\n").checks == (
        "The columns are separated by semicolons.",
        "The names are in line 2.",
        "Skipped line 1, above the data.",
        "The decimal mark is a comma.",
        "Skipped the notes or totals in line 8.",
    )


def test_rows_are_labelled_by_their_line(read):
    frame = read('Title\n\nx,note,y\n1,a,2\n\n3,"two\nlines",4\n# remark\n5,b\n7,c,8\n').frame
    assert frame.index.tolist() == [4, 6, 9, 10]
    assert frame["x"].tolist() == [1, 3, 5, 7]
    assert_array_equal(frame["y"], [2, 4, np.nan, 8])


@pytest.mark.parametrize("content", [BODY, SPACED, f"Results of the second run\n{SPACED}", f"5\n{SPACED}"])
def test_no_header(read, content):
    table = read(content)
    assert (list(table.frame.columns), table.named) == (["col1", "col2", "col3"], False)
    assert table.frame.to_numpy().tolist() == ROWS
    assert list(read(content, names=NAMES).frame.columns) == NAMES


@pytest.mark.parametrize(
    ("content", "names"),
    [
        (f"T,T,T_2\n{BODY}", ["T", "T_2_2", "T_2"]),
        (f",a, b \n{BODY}", ["unnamed_1", "a", "b"]),
        (f"0,1,2\n{BODY}", ["0", "1", "2"]),
        (f"depth,2019,2020\n{BODY}", ["depth", "2019", "2020"]),
        (f"m,s,K\n{BODY}", ["m", "s", "K"]),
        (f"Inputs,,Result\nm,s,K\n{BODY}", ["m", "s", "K"]),
        (f"Pump test\nnone,na,y\n{BODY}", ["none", "na", "y"]),
        (f"flow,Heat,\n,in,out\n{BODY}", ["flow", "in", "out"]),
        (f"# runs,temp,y\n{BODY}", ["runs", "temp", "y"]),
        (f"% CO2,temp,y\n{BODY}", ["% CO2", "temp", "y"]),
        (f'"flow\n(kg/s)",temp,y\n{BODY}', ["flow (kg/s)", "temp", "y"]),
        (f"T (K) P [bar] y\n{SPACED}", ["T (K)", "P [bar]", "y"]),
        (f"flow rate   wall temp   y\n{SPACED}", ["flow rate", "wall temp", "y"]),
        (f"\x1b[31mred\x1b[0m,\x07b,c\n{BODY}", ["red", "b", "c"]),
    ],
)
def test_names(read, content, names):
    frame = read(content).frame
    assert list(frame.columns) == names
    assert frame.to_numpy().tolist() == ROWS


def test_r_writes_no_name_over_its_row_names(read):
    frame = read('"x" "y"\n"1" 0.5 2\n"2" 1.5 3\n"3" 2.5 5\n').frame
    assert (frame["x"].tolist(), frame["y"].tolist()) == ([0.5, 1.5, 2.5], [2, 3, 5])


@pytest.mark.parametrize("quote", ['"', ""])
def test_spaces_with_a_last_column_of_words(read, quote):
    cars = ["ford pinto", "fiat 128 sport", "saab 99", "audi"]
    frame = read(
        "mpg hp\tname\n" + "".join(f"1{i}.0   9{i}.\t{quote}{car}{quote}\n" for i, car in enumerate(cars))
    ).frame
    assert frame.to_dict("list") == {"mpg": [10, 11, 12, 13], "hp": [90, 91, 92, 93], "name": cars}


def test_numbers_inside_text_do_not_change_the_separator(read):
    frame = read("when\twhat\ty\n" + "".join(f"{i} Jan 2024\trun {i} of 12\t{i}\n" for i in range(1, 7))).frame
    assert list(frame.columns) == ["when", "what", "y"]


@pytest.mark.parametrize("mark", ["", "?", "n/a", "NA", "NaN", "-", "#DIV/0!", "#N/A", "null", "."])
@pytest.mark.parametrize("row", [0, 2, 4])
def test_missing_values(read, mark, row):
    expected = np.array(ROWS)
    expected[row, 0] = np.nan
    assert_array_equal(read(CLEAN.replace(f"\n{ROWS[row][0]},", f"\n{mark},")).frame.to_numpy(), expected)


@pytest.mark.parametrize("row", range(5))
@pytest.mark.parametrize("units", ["", "m,s\n"])
def test_stray_text_is_kept_where_it_stands(read, row, units):
    cells = ["about 3" if index == row else index + 0.5 for index in range(5)]
    frame = read(f"x,y\n{units}" + "".join(f"{cell},{index}\n" for index, cell in enumerate(cells))).frame
    assert frame["x"].tolist() == cells


def test_a_failed_row_does_not_hide_the_rows_above_it(read):
    assert len(read(CLEAN.replace("4.5\n", "4.5\nover,under,error\n")).frame) == 5


def test_a_column_that_starts_late(read):
    frame = read("x,z,y\n" + "".join(f"{i},{i / 2 if i > 1500 else ''},{i * i}\n" for i in range(4000))).frame
    assert (frame["z"].count(), frame["z"].iloc[-1]) == (2499, 1999.5)


def test_true_and_false_are_one_and_zero(read):
    assert read("on,y\nTRUE,1\nFALSE,2\ntrue,4\n").frame["on"].tolist() == [1, 0, 1]


def test_a_category_named_like_a_total_stays(read):
    assert len(read("load,x,y\nmin,1,2\nmax,2,5\nmin,3,4\nmax,4,9\n").frame) == 4


@pytest.mark.parametrize("labels", [("Subtotal", "Subtotal"), ("a Total", "b Total")])
def test_subtotals_are_skipped(read, labels):
    frame = read("kind,x,y\na,1,2\na,2,5\n{},3,7\nb,3,4\nb,4,9\n{},7,13\nc,1,1\n".format(*labels)).frame
    assert frame["kind"].tolist() == list("aabbc")


def test_two_tables_are_not_merged(read):
    content = f"{CLEAN}\np,q,r\n1,2,3\n4,5,6\n7,8,10\n"
    first = read(content)
    assert first.frame.to_numpy().tolist() == ROWS
    assert isinstance(first.checks[-1], Concern) and "line 8" in first.checks[-1]
    assert read(content, header=8).frame.to_dict("list") == {"p": [1, 4, 7], "q": [2, 5, 8], "r": [3, 6, 10]}


def test_a_longer_second_table_is_read_and_the_first_pointed_out(read):
    table = read(f"p,q,r\n1,2,3\n4,5,6\n7,8,10\n\n{CLEAN}")
    assert table.frame.to_numpy().tolist() == ROWS
    assert any(isinstance(check, Concern) and "lines 2 to 4" in check for check in table.checks)


def test_a_short_spaced_line_is_not_shifted(read):
    table = read("flow temp y\n" + SPACED.replace("0.5   4.5", "4.5"))
    assert table.frame.to_numpy().tolist() == [ROWS[0], *ROWS[2:]]
    assert isinstance(table.checks[-1], Concern) and "line 3" in table.checks[-1]


@pytest.mark.parametrize(
    ("content", "values"),
    [
        ("x;y\n1,234;1\n2,500;2\n", [1.234, 2.5]),
        ("x;y\n1.234;1\n2.500;2\n", [1.234, 2.5]),
        ("x;y\n1.234;1,5\n900;2\n", [1234, 900]),
        ("x\ty\n1,234\t1.5\n900\t2\n", [1234, 900]),
        ('x,y\n"1,234",1\n900,2\n', [1234, 900]),
        ("x\n1,5\n2,25\n", [1.5, 2.25]),
    ],
)
def test_marks_that_only_the_rest_of_the_table_explains(read, content, values):
    assert read(content).frame["x"].tolist() == values


@pytest.mark.parametrize(("decimal", "first"), [(".", 1.2), (",", 1200)])
def test_an_ambiguous_mark_is_refused_until_it_is_given(read, decimal, first):
    content = "x;y\n1;900\n2;1.200\n3;13.000\n"
    with pytest.raises(PellucidError, match=r"'1\.200' in line 3 may be 1\.2 or 1200.*--decimal"):
        read(content)
    assert read(content, decimal=decimal).frame["y"].iloc[1] == first


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("x,y\n", "no rows of numbers"),
        ("\n\n", "no rows of numbers"),
        (CLEAN.replace("1234.5", "1,234.5"), "line 2 has 4 values"),
        (CLEAN.replace("12000.0", "12,000.0"), "line 4 has 4 values"),
        (CLEAN.replace(".", ","), "3 names.*6 values"),
        (CLEAN.replace("\n", ",\n").replace("12000.0", "12,000.0"), "line 4 has 5 values"),
        ("id,y\n1,2,5\n2,3,5\n3,4,25\n", "2 names.*3 values"),
        (CLEAN[:-7], "cut short"),
        ('x,note,y\n1,a,2\n3,"5 inch,4\n5,b,6\n7,c,8\n', "quote.*line 3"),
        ('x,y,note\n1,2,a\n3,4,"5 inch\n5,6,b\n7,8,c"\n9,1,d\n', "quote.*line 3"),
        ('x,y\n1,2\n3,4\n"' + "5,6\n" * 20, "quote.*line 4"),
        ("<html>\n<td>1</td>\n", "HTML"),
        ('{"x": [1, 2]}', "JSON"),
    ],
)
def test_what_cannot_be_read_is_refused_with_the_cause(read, content, message):
    with pytest.raises(PellucidError, match=message):
        read(content)


def test_each_choice_can_be_overruled(read):
    assert read(CLEAN.replace(",", "~"), separator="~").frame.to_numpy().tolist() == ROWS
    assert read(CLEAN.replace(",", "\t"), separator="tab").frame.to_numpy().tolist() == ROWS
    assert list(read(f"400,500,600\n{BODY}", header=1).frame.columns) == ["400", "500", "600"]
    assert len(read(f"0,1,2\n{BODY}", header=0).frame) == 6
    assert read("word\n" * 3000 + CLEAN, header=3001).frame.to_numpy().tolist() == ROWS


@pytest.mark.parametrize(
    "option",
    [
        {"decimal": ";"},
        {"separator": "ab"},
        {"header": -1},
        {"header": 99},
        {"sheet": 1},
        {"names": ["a"]},
        {"encoding": "nope"},
    ],
)
def test_bad_options(read, option):
    with pytest.raises(PellucidError):
        read(CLEAN, **option)


@given(
    rows=st.lists(st.tuples(*[st.floats(allow_nan=False, allow_infinity=False)] * 3), min_size=2, max_size=8),
    separator=st.sampled_from([",", ";", "\t", " ", "|"]),
    decimal=st.sampled_from(".,"),
)
def test_floats_come_back_exactly(tmp_path_factory, rows, separator, decimal):
    rows = [(0.5, 0.25, 0.125), *rows]
    path = tmp_path_factory.getbasetemp() / "floats.txt"
    pd.DataFrame(rows, columns=NAMES).to_csv(path, sep=separator, decimal=decimal, index=False)
    assert_array_equal(read_table(path).frame.to_numpy(), rows)


@pytest.mark.parametrize("separator", [",", " "])
def test_a_table_of_several_blocks_matches_a_plain_loop(read, rng, separator):
    lines = [separator.join(map(repr, row)) for row in rng.normal(size=(40_000, 3)).tolist()]
    lines[35_000], lines[36_000] = "a note", ""
    frame = read("\n".join([separator.join(NAMES), *lines])).frame
    expected = {n: [float(cell) for cell in line.split(separator)] for n, line in enumerate(lines, 2) if "." in line}
    assert frame.index.tolist() == list(expected)
    assert frame.to_numpy().tolist() == list(expected.values())


@pytest.mark.parametrize(
    ("heading", "names"),
    [
        (
            "sugar,oxygen,acid\nconcn,level,yield\n(x1) (g/L),(x2) (mg/L),(%)",
            "sugar concn (x1),oxygen level (x2),acid yield",
        ),
        ("sugar,oxygen,acid\nconcn,level,yield\nx1,x2,Y", "sugar concn x1,oxygen level x2,acid yield Y"),
        ("Run 3\nInlet,Outlet,Mass\nTemperature,Pressure,Flow", "Inlet Temperature,Outlet Pressure,Mass Flow"),
        ("Inlet,,Outlet\nT,p,T\nK,bar,K", "Inlet T,Inlet p,Outlet T"),
        ("Temperature,Head,Discharge\ntemp,z,Q_v", "temp,z,Q_v"),
        ("Operator:,Smith,Rig A\nflow,temp,power", "flow,temp,power"),
    ],
)
def test_names_that_run_over_several_rows(read, heading, names):
    table = read(f"{heading}\n{BODY}")
    assert list(table.frame.columns) == names.split(",")
    assert table.frame.to_numpy().tolist() == ROWS


@pytest.mark.parametrize(
    ("content", "units"),
    [
        (SAME_TABLE["units row"], {"flow": "kg/s", "temp": "°C", "y": "-"}),
        (SAME_TABLE["units in the cells"], {"flow": "$", "temp": "°C", "y": "%"}),
        (SAME_TABLE["spaced units"], {"flow": "m3/h", "temp": "K", "y": "MPa"}),
        (f"flow,temp,y\n[l/min],W/(m K),(J/(kg K))\n{BODY}", {"flow": "l/min", "temp": "W/(m K)", "y": "J/(kg K)"}),
        (SAME_TABLE["note under the header"], {}),
    ],
)
def test_units_are_kept(read, content, units):
    for table in (read(content), read(content, header=1)):
        assert table.units == table.frame.attrs["units"] == units
    assert read(content, names=list("abc")).frame.attrs["units"] == dict(zip("abc", units.values(), strict=False))
