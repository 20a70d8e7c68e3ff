"""Tables as people save them (CSV with any separator, or a spreadsheet), and as Haustra writes them."""

import csv
import gzip
import io
import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

from haustra.errors import FileError
from haustra.progress import log
from haustra.storage import limits
from haustra.storage.files import existing, read_text, replacing
from haustra.storage.quantities import Unit, is_unit, quantity, split_unit

SPREADSHEET_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
HEADER_WITHIN_ROWS = 50  # Titles and notes may stand above the header.
SUMMARY_WORDS = ("total", "totals", "grand total", "sum", "mean", "average")
BLANK_WORDS = ("", "nan", "na", "n/a", "#n/a", "null", "none", "-")
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")

Columns = Mapping[str, Sequence[str]]
"""Each column's name, with the other names that people give it. A name such as `x_mm` sets its unit."""

Grid = Iterable[list[str]]


class MissingColumnsError(FileError):
    """No line of the file is the header that was asked for."""


@dataclass(frozen=True)
class _Layout:
    """What the rows of one table share."""

    path: Path
    order: Mapping[str, int]
    """Each column's place among a row's cells."""
    units: dict[str, Unit] = field(default_factory=dict)
    tab: str = ""
    """Its sheet, in a workbook that has several."""


@dataclass(frozen=True, slots=True)
class Row:
    """Its cells are kept as one string, which takes a fifth of a dictionary's memory."""

    _layout: _Layout
    line: int
    _cells: str

    @classmethod
    def of(cls, path: Path, line: int, cells: Mapping[str, str]) -> "Row":
        """For a line of a file that has no header."""
        return cls(
            _Layout(path, {column: at for at, column in enumerate(cells)}), line, "\0".join(cells.values())
        )

    @property
    def path(self) -> Path:
        return self._layout.path

    @property
    def units(self) -> dict[str, Unit]:
        return self._layout.units

    @property
    def cells(self) -> dict[str, str]:
        """Stripped text by column name. An optional column that the table lacks is absent."""
        return dict(zip(self._layout.order, self._cells.split("\0"), strict=False))

    @property
    def place(self) -> str:
        return f"tab {self._layout.tab}, " * bool(self._layout.tab) + f"row {self.line}"

    def error(self, problem: str, remedy: str = "") -> FileError:
        return FileError(self.path, problem, remedy, self.place)

    def text(self, column: str) -> str:
        at = self._layout.order.get(column)
        return "" if at is None else self._cells.split("\0", at + 1)[at]

    def number(self, column: str, empty: float | None = None) -> float:
        """The cell as a finite number in its column's unit. `empty` stands for a blank or NaN."""
        text = self.text(column)
        if empty is not None and text.casefold() in BLANK_WORDS:
            return empty
        if not math.isfinite(value := quantity(text, unit := self.units.get(column))):
            wanted = f", in {unit.wanted}" if unit and unit.wanted else ""
            found = f"{text[:80]!r} {unit.stated if unit else ''}".strip()
            raise self.error(f"{column} is {found}.", f"Write a plain number{wanted}.")
        return value


def refuse_thousands(rows: Sequence[Row], columns: Sequence[str]) -> None:
    """Raise at a cell such as `1,234`, unless another shows what its mark is: `0,5` or `1,234.5`."""
    for mark, other in (".,", ",."):
        marked = ((row, name, text) for row in rows for name in columns if mark in (text := row.text(name)))
        doubtful = None
        for row, column, text in marked:
            if other in text.rpartition(mark)[2]:
                for units in {id(each.units): each.units for each in rows}.values():
                    units.update({name: replace(units[name], thousands=mark) for name in units})
            if not re.fullmatch(r"[1-9]\d?[.,]\d{3}", text):
                break
            doubtful = doubtful or (row, column)
        else:
            if not doubtful:
                continue
            row, column = doubtful
            raise row.error(
                f"{column} is {row.text(column)!r}, which may be thousands or a fraction.",
                "Write it with no separator, or with another number of decimals.",
            )


def plain_name(name: str) -> str:
    """A name without case, spaces or punctuation: `X (mm)` and `x_mm` are one column."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


def read_table(
    path: Path, required: Columns, optional: Columns | None = None, errors: list[FileError] | None = None
) -> list[Row]:
    """The rows under the first line that names every required column, in every tab that has such a line.

    Empty rows, a row of units and rows of totals are skipped.

    Args:
        path: A text file or a spreadsheet.
        required: The columns that the header must have.
        optional: Other columns to read, if they are there.
        errors: If given, a row that does not fit the header is added to it, and reading goes on.

    Raises:
        MissingColumnsError: No line is such a header.
        FileError: The file is no table, or a row does not fit the header.
    """
    columns, found, closest = {**required, **(optional or {})}, dict[str, list[Row]](), set[str]()
    names = {plain_name(alias): column for column in columns for alias in (column, *columns[column])}
    other_tabs = []
    for tab, grid in _tabs(path):
        lines, is_empty = enumerate(grid, start=1), True
        for _, header in islice(lines, HEADER_WITHIN_ROWS):
            named = [
                names.get(plain_name(cell)) or names.get(plain_name(split_unit(cell)[0])) for cell in header
            ]
            if set(required) <= set(named):
                found[tab] = _Table(path, tab, header, named, columns).rows(lines, required, errors)
                break
            closest = max(closest, set(required).intersection(named), key=len)
            is_empty &= not any(header)
        else:
            other_tabs += [tab] * bool(tab and not is_empty)
        if "" in found:
            break
    needs = f"The header needs: {', '.join(required)}."
    if not found:
        raise MissingColumnsError(
            path, f"no column for {', '.join(c for c in required if c not in closest)}.", needs
        )
    if other_tabs:
        log.warning("%s: these tabs are left out: %s. %s", path, ", ".join(other_tabs), needs)
    return [row for rows in found.values() for row in rows]


def grids(path: Path) -> Iterator[Grid]:
    """Each way to see the file as rows of cells: a sheet at a time, or a separator at a time."""
    return (grid for _, grid in _tabs(path))


def _tabs(path: Path) -> Iterator[tuple[str, Grid]]:
    if path.suffix.lower() not in SPREADSHEET_SUFFIXES:
        limits.ROWS.check(_line_count(path) - 1, path)
        # It stays in memory beside the rows, of which it would otherwise be a third.
        packed = gzip.compress(read_text(path).rstrip("\x1a").encode(), compresslevel=1)
        yield from (("", _split(path, packed, separator)) for separator in ",;\t| ")
        return
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_path(existing(path))
        for name in book.sheet_names:
            rows = book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
            yield name * (len(book.sheet_names) > 1), ([_cell_text(cell) for cell in row] for row in rows)
    except CalamineError as error:
        raise FileError(path, f"this is not a readable spreadsheet ({error}).", "Save it again.") from None


def _line_count(path: Path) -> int:
    limits.TEXT_BYTES.check(existing(path).stat().st_size, path)
    feeds = returns = 0
    with path.open("rb") as file:
        while block := file.read(2**20):
            feeds, returns = feeds + block.count(b"\n"), returns + block.count(b"\r")
    return feeds or returns


def _split(path: Path, packed: bytes, separator: str) -> Grid:
    lines = io.TextIOWrapper(gzip.GzipFile(fileobj=io.BytesIO(packed)), "utf-8")
    try:
        yield from csv.reader(lines, delimiter=separator, skipinitialspace=True)
    except csv.Error as error:
        raise FileError(path, f"this is not a readable table ({error}).", "Close each quote.") from None


def _cell_text(cell: object) -> str:
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell).replace("\0", "")


class _Table:
    """What a header says of the rows under it."""

    def __init__(
        self, path: Path, tab: str, header: list[str], named: list[str | None], columns: Columns
    ) -> None:
        self.path, self.header = path, header
        self.places = {column: at for at, column in enumerate(named) if column}
        for column in self.places:
            if len(twins := [name for name, each in zip(header, named, strict=True) if each == column]) > 1:
                problem = f"the columns {' and '.join(twins)} both mean {column}."
                raise FileError(path, problem, "Rename or remove one.", f"tab {tab}" * bool(tab))
        self.units: dict[str, Unit] = {}
        self.layout = _Layout(path, {column: at for at, column in enumerate(self.places)}, self.units, tab)
        for column, at in self.places.items():
            names = [column, *columns[column]]
            is_name = plain_name(header[at]) in map(plain_name, names)  # `x_min` is not x in minutes.
            self.units[column] = Unit.of("" if is_name else split_unit(header[at])[1], names)

    def rows(
        self, lines: Iterator[tuple[int, list[str]]], required: Columns, errors: list[FileError] | None
    ) -> list[Row]:
        rows: list[Row] = []
        for line, cells in lines:
            first = next(filter(None, map(str.strip, cells)), "")
            if cells == self.header or not re.search(r"[\w%]", "".join(cells)):  # Empty, or a rule of dashes.
                continue
            cells += [""] * (len(self.header) - len(cells))
            own = (_unguard(cells[at].strip()) for at in self.places.values())
            row = Row(self.layout, line, "\0".join(own))
            if "".join(cells[len(self.header) :]).strip():
                error = row.error(
                    "it has more cells than the header.", "Quote cells that hold the separator."
                )
                if errors is None:
                    raise error
                errors.append(error)
            elif not rows and _holds_units(row):
                for column, text in row.cells.items():
                    if is_unit(text):
                        self.units[column] = replace(self.units[column], stated=split_unit(f"_ {text}")[1])
            elif first.casefold().rstrip(":") in SUMMARY_WORDS and _is_total(row, rows, required):
                log.warning(
                    "%s, %s: skipped as a row of totals. If it is data, rename it.", self.path, row.place
                )
            else:
                rows.append(row)
        return rows


def _holds_units(row: Row) -> bool:
    cells = list(row.cells.values())
    return any(map(is_unit, cells)) and not any(map(str.isdigit, "".join(cells)))


def _is_total(row: Row, above: Sequence[Row], required: Columns) -> bool:
    """A video or a target may be named Total too. A true total lacks a cell, or its numbers add up."""
    if not all(map(row.text, required)):
        return True
    numbers = [column for column, text in row.cells.items() if math.isfinite(quantity(text))]
    words = [text for column, text in row.cells.items() if text and column not in numbers]
    if not above or not numbers or len(words) > 1 or set(words) & set(above[-1].cells.values()):
        return False
    sums = {column: sum(quantity(each.text(column) or "0") for each in above) for column in numbers}
    return any(
        all(abs(quantity(row.text(column)) - sums[column] / count) <= 0.051 for column in numbers)
        for count in (1, len(above))
    )


def _guard(cell: object) -> object:
    """Keep a spreadsheet from running text as a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(FORMULA_STARTS) else cell


def _unguard(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and cell[1:].startswith(FORMULA_STARTS) else cell


@contextmanager
def writing_table(path: Path, columns: Sequence[str]) -> Iterator[Callable[[Iterable[object]], object]]:
    """Yield a function that writes one CSV row. Pass numbers as numbers: text is guarded against formulas."""
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(columns)
        yield lambda row: writer.writerow(map(_guard, row))


def write_table(path: Path, columns: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    with writing_table(path, columns) as write:
        for row in rows:
            write(row)
