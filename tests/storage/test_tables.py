import pytest
from hypothesis import given
from hypothesis import strategies as st

from haustra.errors import HaustraError
from haustra.storage.tables import read_table, write_table

COLUMNS = {"name": (), "x_mm": ("x",)}


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("name,x_mm\nMüller,1.5\n", "utf-8"),
        ("Name;X (mm)\r\n\r\nMüller;1,5\r\n;\r\n", "cp1252"),
        ("Polyps, 2026\n\nNAME\tx\nMüller\t1.5\n", "utf-16"),
        ('x, note, name\r1.5, "a, b", Müller\r', "utf-8-sig"),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, text, encoding):
    (tmp_path / "t.csv").write_bytes(text.encode(encoding))
    rows = read_table(tmp_path / "t.csv", COLUMNS)
    assert [(row.text("name"), row.number("x_mm")) for row in rows] == [("Müller", 1.5)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name,y\na,1\n", "no column for x_mm"),
        ("name,x\na,1,5\n", "row 2: it has more cells"),
        ("name,x\n\na,far\n", "row 3: x_mm is 'far'"),
        ("name,x,x_mm\na,1,2\n", "both mean x_mm"),
    ],
)
def test_a_fault_is_named_with_its_row(tmp_path, text, cause):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(HaustraError, match=cause):
        [row.number("x_mm") for row in read_table(tmp_path / "t.csv", COLUMNS)]


def test_utf8_is_never_taken_for_another_encoding(tmp_path):
    (tmp_path / "t.csv").write_text("name,x\na,\N{MINUS SIGN}2\n", encoding="utf-8")
    assert read_table(tmp_path / "t.csv", COLUMNS)[0].number("x_mm") == -2


@given(st.text('=+-@ab,;"é', min_size=1), st.floats(-1e9, 1e9))
def test_what_is_written_reads_back_and_is_never_a_formula(tmp_path_factory, name, x):
    path = tmp_path_factory.mktemp("table") / "t.csv"
    write_table(path, COLUMNS, [(name, x)])
    (row,) = read_table(path, COLUMNS)
    assert (row.text("name"), row.number("x_mm")) == (name, x)
    assert path.read_text(encoding="utf-8").splitlines()[1].removeprefix('"')[0] not in "=+-@"


def test_a_row_of_totals_is_no_data(tmp_path, caplog):
    (tmp_path / "t.csv").write_text("name,x\na,1\nSum,\ntotal colectomy,2\nTOTAL:,3\n")
    assert [row.number("x_mm") for row in read_table(tmp_path / "t.csv", COLUMNS)] == [1, 2]
    assert "row 5: skipped" in caplog.text


@pytest.mark.parametrize("rows", ["Sum,1,\na,2,", "a,1,flat\nmean,2,flat", "total,1,\naverage,2,"])
def test_data_that_is_named_like_a_total_is_kept(tmp_path, rows):
    (tmp_path / "t.csv").write_text(f"name,x,kind\n{rows}\n")
    assert [row.number("x_mm") for row in read_table(tmp_path / "t.csv", COLUMNS, {"kind": ()})] == [1, 2]
