"""Matrix Market. Entry (i, j) is the edge from j to i."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import torch

from tiga._files import table
from tiga._files.numbers import Integers, Reals, integers, refuse
from tiga._files.source import Edges, Source
from tiga._files.text import Text

_BANNER = "%%matrixmarket"

_FIELDS = {"real": torch.float64, "double": torch.float64, "integer": torch.int64}
# What the entry across the diagonal is multiplied by.
_MIRRORS = {"general": 0, "symmetric": 1, "hermitian": 1, "skew-symmetric": -1}


def read_counts(text: Text, wanted: str, lengths: range) -> tuple[int, list[str]]:
    """Consumes the first line that is no comment, and returns its number and its integers."""
    number, line = next(
        ((number, line) for number, line in text.look() if line.strip()[:1] not in ("", "%")),
        (1, ""),
    )
    words = line.split()
    if len(words) not in lengths or not all(
        word.isascii() and word.isdigit() and len(word) <= 18 for word in words
    ):
        text.fail(number, f"{table.shown(line)} should be {wanted}")
    text.skip_to(number + 1)
    return number, words


def open_matrix_market(text: Text) -> Source:
    """Reads the head of a matrix."""
    matrix = _Matrix(text)
    weights = _FIELDS.get(matrix.field, torch.float64)
    return Source(matrix.blocks(), weights, sizes=(matrix.columns, matrix.rows))


class _Matrix:
    def __init__(self, text: Text) -> None:
        self._text = text
        number, line = next(((at, line) for at, line in text.look() if line.strip()), (1, ""))
        banner, kind, form, self.field, symmetry = (line.lower().split() + [""] * 5)[:5]
        self._dense = form == "array"
        known = [*_FIELDS] if self._dense else [*_FIELDS, "pattern"]
        if (banner, kind) != (_BANNER, "matrix") or not (
            form in ("coordinate", "array") and self.field in known and symmetry in _MIRRORS
        ):
            text.fail(
                number,
                f"{table.shown(line)} should be %%MatrixMarket matrix; coordinate or array; real, "
                "integer or pattern; and general, symmetric or skew-symmetric",
            )
        self._mirror = _MIRRORS[symmetry]
        wanted = "the numbers of rows and columns" + ("" if self._dense else ", and of entries")
        self._size_line, words = read_counts(text, wanted, range(3 - self._dense, 4 - self._dense))
        self.rows, self.columns, *entries = map(int, words)
        if self._mirror and self.rows != self.columns:
            text.fail(self._size_line, f"a {symmetry} matrix must be square; correct the sizes")
        self._entries = entries[0] if entries else self._start_of(self.columns)
        if self._entries >= 2**60:
            text.fail(self._size_line, f"no file holds {self._entries} entries; correct the sizes")
        self._reals = Reals(".", table.WHITESPACE, "the value {} is not a number; correct it")
        self._done = 0
        self._side = 0  # of the diagonal, on which a symmetric matrix has its entries

    def blocks(self) -> Iterator[Edges]:
        """Each entry, followed by its mirror image if it has one."""
        width = 1 if self._dense else 2 if self.field == "pattern" else 3
        layout = table.Layout(table.WHITESPACE, width, tuple(range(width)), comment="%")
        for entries in table.parse(self._text, layout, self._convert):
            rows, columns, values = entries
            self._done += len(values)
            if self._dense:
                rows, columns, values = (part[values != 0] for part in (rows, columns, values))
            if self._mirror:
                kept = np.stack([np.full(len(rows), True), rows != columns], 1)
                pairs = (rows, columns), (columns, rows), (values, self._mirror * values)
                rows, columns, values = (np.stack(pair, 1)[kept] for pair in pairs)
            yield Edges(columns, rows, values)
        if self._done < self._entries:
            self._text.fail(
                self._size_line,
                f"the matrix has {self._entries} entries, but the file ends after {self._done}; "
                "copy it again, or correct the count",
            )

    def _convert(self, cells: list[pa.Array]) -> tuple[Integers, Integers, npt.NDArray[Any]]:
        count = len(cells[0])
        if self._done + count > self._entries:
            raise table.BadRow(
                self._entries - self._done,
                f"this is one more than the {self._entries} entries that line {self._size_line} "
                "announces; correct the count",
            )
        values: npt.NDArray[Any]
        if self.field == "pattern":
            values = np.ones(count)
        elif self.field == "integer":
            values = integers(cells[-1], "the value {} is not a 64-bit integer; correct it", ".")
            if self._mirror < 0:
                message = "the opposite of {} is not a 64-bit integer; correct it"
                refuse(cells[-1], values == np.iinfo(np.int64).min, message)
        else:
            values = self._reals(cells[-1])
        if self._dense:
            return *self._places(np.arange(self._done, self._done + count)), values
        rows, columns = self._ids(cells[0], self.rows), self._ids(cells[1], self.columns)
        if self._mirror:
            self._check_triangle(cells[0], np.sign(rows - columns), values)
        return rows, columns, values

    def _ids(self, cells: pa.Array, size: int) -> Integers:
        message = f"the index {{}} is not an integer from 1 to {size}; correct it"
        ids = integers(cells, message, ".")
        refuse(cells, (ids < 1) | (ids > size), message)
        return ids - 1

    def _check_triangle(self, rows: pa.Array, sides: Integers, values: npt.NDArray[Any]) -> None:
        if self._mirror < 0:
            message = "row {} of a skew-symmetric matrix has a value on the diagonal; remove it"
            refuse(rows, (sides == 0) & (values != 0), message)
        self._side = self._side or int(sides[sides != 0][:1].sum())
        refuse(
            rows,
            sides * self._side < 0,
            "this entry of row {} is across the diagonal from the earlier ones, but a symmetric "
            "matrix lists one triangle; write 'general' in the first line if it lists both",
        )

    def _start_of(self, column: Any) -> Any:
        """An array lists whole columns, or with a symmetry their parts below the diagonal."""
        if not self._mirror:
            return column * self.rows
        return column * (self.rows - (self._mirror < 0)) - column * (column - 1) // 2

    def _places(self, entries: Integers) -> tuple[Integers, Integers]:
        columns = np.zeros_like(entries)
        for bit in reversed(range(self.columns.bit_length())):
            further = np.minimum(columns + (1 << bit), self.columns)
            columns = np.where(self._start_of(further) <= entries, further, columns)
        first_rows = columns + (self._mirror < 0) if self._mirror else 0
        return entries - self._start_of(columns) + first_rows, columns
