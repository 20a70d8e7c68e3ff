"""Tables as people save them (CSV with any separator, or a spreadsheet), and as Haustra writes them."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from haustra.errors import HaustraError
from haustra.progress import log
from haustra.storage import limits
from haustra.storage.files import existing, read_text, replacing

SPREADSHEET_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
HEADER_WITHIN_ROWS = 50  # Titles and notes may stand above the header.
SUMMARY_WORDS = ("total", "totals", "grand total", "sum", "mean", "average")
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")

Columns = Mapping[str, Sequence[str]]
"""Each column's name, with the other names that people give it."""


class MissingColumnsError(HaustraError):
    """No line of the file is the header that was asked for."""


@dataclass(frozen=True, slots=True)
class Row:
    path: Path
    line: int
    cells: dict[str, str]
    """Stripped text by column name. An optional column that the table lacks is absent."""

    def error(self, message: str) -> HaustraError:
        return HaustraError(f"{self.path}, row {self.line}: {message}")

    def text(self, column: str) -> str:
        return self.cells.get(column, "")

    def number(self, column: str, empty: float | None = None) -> float:
        """The cell as a finite number, with a decimal point or comma. `empty` stands for a blank or NaN."""
        text = self.text(column)
        if empty is not None and text.casefold() in ("", "nan", "na", "n/a", "#n/a", "null"):
            return empty
        try:
            value = float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise self.error(f"{column} is {text!r}. Write a plain number, without thousands separators.")
        return value


def refuse_thousands(rows: Sequence[Row], columns: Sequence[str]) -> None:
    """Raise at a cell such as `1,234`, unless another cell shows that its mark is a decimal mark."""
    for mark in ".,":
        marked = [(row, column) for row in rows for column in columns if mark in row.text(column)]
        if marked and all(re.fullmatch(r"[1-9]\d?[.,]\d{3}", row.text(column)) for row, column in marked):
            row, column = marked[0]
            raise row.error(
                f"{column} is {row.text(column)!r}, which may be thousands or a fraction. "
                "Write it with no separator, or with another number of decimals."
            )


def plain_name(name: str) -> str:
    """A name without case, spaces or punctuation: `X (mm)` and `x_mm` are one column."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


def read_table(path: Path, required: Columns, optional: Columns | None = None) -> list[Row]:
    """The rows under the first line that names every required column. Empty rows and totals are skipped."""
    names = {
        plain_name(alias): column
        for column, aliases in {**required, **(optional or {})}.items()
        for alias in (column, *aliases)
    }
    closest: set[str] = set()
    try:
        for grid in grids(path):
            lines = enumerate(grid, start=1)
            for _, header in islice(lines, HEADER_WITHIN_ROWS):
                columns = [names.get(plain_name(cell)) for cell in header]
                if set(required) <= set(columns):
                    return _without_totals(list(_rows(path, header, columns, lines)), required)
                closest = max(closest, set(required).intersection(columns), key=len)
    except csv.Error as error:
        raise HaustraError(f"{path}: this is not a readable table ({error}).") from None
    missing = ", ".join(column for column in required if column not in closest)
    raise MissingColumnsError(f"{path}: no column for {missing}. The header needs: {', '.join(required)}.")


def grids(path: Path) -> Iterator[Iterable[list[str]]]:
    """Each way to see the file as rows of cells: a sheet at a time, or a separator at a time."""
    if path.suffix.lower() in SPREADSHEET_SUFFIXES:
        from python_calamine import CalamineError, CalamineWorkbook

        try:
            book = CalamineWorkbook.from_path(existing(path))
            for name in book.sheet_names:
                rows = book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
                yield ([_cell_text(cell) for cell in row] for row in rows)
        except CalamineError as error:
            raise HaustraError(f"{path}: this is not a readable spreadsheet ({error}).") from None
    else:
        text = read_text(path)
        for separator in ",;\t| ":
            yield csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)


def _cell_text(cell: object) -> str:
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def _rows(
    path: Path, header: list[str], columns: list[str | None], lines: Iterator[tuple[int, list[str]]]
) -> Iterator[tuple[Row, bool]]:
    for column in set(filter(None, columns)):
        if columns.count(column) > 1:
            twins = " and ".join(name for name, found in zip(header, columns, strict=True) if found == column)
            raise HaustraError(f"{path}: the columns {twins} both mean {column}. Rename or remove one.")
    for line, cells in lines:
        limits.ROWS.check(line, path)
        first = next(filter(None, map(str.strip, cells)), "")
        if cells == header or not first:
            continue
        named = {name: _unguard(cell.strip()) for name, cell in zip(columns, cells, strict=False) if name}
        row = Row(path, line, named)
        if "".join(cells[len(header) :]).strip():
            raise row.error("it has more cells than the header. Quote cells that hold the separator.")
        yield row, first.casefold().rstrip(":") in SUMMARY_WORDS


def _without_totals(rows: list[tuple[Row, bool]], required: Columns) -> list[Row]:
    """Each row comes with whether it starts with a word such as Total, which may also be a real name.

    It is a total if it lacks a required cell, or if it stands under all the data and holds no other word.
    """
    last = max((row.line for row, suspect in rows if not suspect), default=math.inf)
    kept = []
    for row, suspect in rows:
        if suspect and not all(map(row.text, required)):
            continue
        if (
            suspect
            and row.line > last
            and sum(any(map(str.isalpha, cell)) for cell in row.cells.values()) < 2
        ):
            log.warning(
                "%s, row %d: skipped as a row of totals. If it is data, rename it.", row.path, row.line
            )
        else:
            kept.append(row)
    return kept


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
