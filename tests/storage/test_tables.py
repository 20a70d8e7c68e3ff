import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from haustra.errors import HaustraError
from haustra.storage.tables import read_table, refuse_thousands, write_table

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


@pytest.mark.parametrize(
    "text",
    [
        "name,x\na,30.5 mm",
        "name,x\na,3.05cm",
        "name,X (cm)\na,3.05",
        "name;x [m]\na;0,0305",
        "name,x\n,mm\na,30.5",
        "name,x\ntext,(cm)\na,3.05",
        "name,x (cm)\na,30.5 mm",
        "name,x\n-,-\na,\N{FULLWIDTH DIGIT THREE}0.5",
    ],
)
def test_a_unit_in_a_cell_a_header_or_a_row_of_its_own_is_converted(tmp_path, text):
    (tmp_path / "t.csv").write_text(text, encoding="utf-8")
    assert [row.number("x_mm") for row in read_table(tmp_path / "t.csv", COLUMNS)] == [pytest.approx(30.5)]


@pytest.mark.parametrize(
    "text", ["name,x\na,3 px", "name,x (s)\na,3", "name,x\n,px\na,3", "name,x\na,3 in", "name,x\na,1_0"]
)
def test_a_unit_of_another_kind_is_never_dropped(tmp_path, text):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(HaustraError, match="Write a plain number, in mm"):
        read_table(tmp_path / "t.csv", COLUMNS)[0].number("x_mm")


@pytest.mark.parametrize("cells", [("1,080", "1,200.5"), ("1.080", "1.200,5"), ("1 080", "1\xa0200,5")])
def test_thousands_are_read_where_a_cell_shows_their_mark(tmp_path, cells):
    (tmp_path / "t.csv").write_text("name;x\na;{}\nb;{}".format(*cells), encoding="utf-8")
    refuse_thousands(rows := read_table(tmp_path / "t.csv", COLUMNS), ["x_mm"])
    assert [row.number("x_mm") for row in rows] == [1080, 1200.5]


@pytest.mark.parametrize("name", ["total", "Mean"])
def test_a_last_row_named_like_a_total_is_kept_unless_it_adds_up(tmp_path, name):
    (tmp_path / "t.csv").write_text(f"name,x\na,1\nb,2\n{name},7\n")
    assert [row.text("name") for row in read_table(tmp_path / "t.csv", COLUMNS)] == ["a", "b", name]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "native"])
@pytest.mark.parametrize(
    ("word", "native"),
    [*((word, "gbk") for word in ("息肉", "腺瘤", "盲肠", "王芳.mp4", "结肠镜检查 患者")),
     *((word, "cp1252") for word in ("Müller", "Ångström", "São Paulo", "µm", "€", "Läsion größer"))],
)  # fmt: skip
def test_one_word_of_any_script_survives_in_a_short_table(tmp_path, word, native, encoding):
    (tmp_path / "t.csv").write_bytes(f"name;x\r\n{word};1\r\n".encode(encoding.replace("native", native)))
    assert read_table(tmp_path / "t.csv", COLUMNS)[0].text("name") == word


def peak_bytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("ending", [b"\n", b"\r"])
def test_a_table_past_the_limit_is_refused_before_it_is_loaded(tmp_path, ending):
    (tmp_path / "t.csv").write_bytes(b"name,x" + (ending + b"a,1") * 5_100_000 + ending)

    def read():
        with pytest.raises(HaustraError, match="5,100,000 rows is over the limit"):
            read_table(tmp_path / "t.csv", COLUMNS)

    assert peak_bytes(read) < 5_000_000


def test_a_row_of_nine_numbers_takes_under_300_bytes(tmp_path):
    columns = dict.fromkeys("abcdefghi", ())
    write_table(tmp_path / "t.csv", columns, ([row + 0.125] * 9 for row in range(5000)))
    read_table(tmp_path / "t.csv", columns)
    assert peak_bytes(lambda: read_table(tmp_path / "t.csv", columns)) < 300 * 5000
