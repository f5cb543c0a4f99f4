"""Columns of strings as numbers."""

import contextlib
import re
from typing import Any, NoReturn, TypeAlias

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from tiga._files.table import BadRow, shown

Integers: TypeAlias = npt.NDArray[np.int64]

_NUMBER = re.compile(
    r"(?!\d{1,3}(\.\d{1,3}){3}$)"  # an IP address is a name
    r"[-+\u2212]?((\d[\d.,]*|[.,]\d+)(e[-+]?\d+)?|inf|infinity|nan)",
    re.IGNORECASE,
)
# One and a bit, or a thousand times that.
_GROUPED = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"
# From here on, a spreadsheet shows an integer with an exponent and without its last digits.
_ROUNDED_FROM = 1e11


def is_number(cell: str) -> bool:
    """Whether a cell looks like a number, with either decimal mark."""
    return _NUMBER.fullmatch(cell) is not None


def refuse(cells: pa.Array, faulty: Any, message: str) -> None:
    """Raises for the first of the `faulty` cells, whose value goes to `{}` in the message."""
    for row in np.flatnonzero(np.asarray(faulty))[:1]:
        _refuse_row(cells, int(row), message)


def _refuse_row(cells: pa.Array, row: int, message: str) -> NoReturn:
    raise BadRow(row, message.replace("{}", shown(str(cells[row].as_py())), 1))


def _cast(cells: pa.Array, dtype: pa.DataType, written: pa.Array, message: str) -> Any:
    with contextlib.suppress(pa.ArrowInvalid):
        return cells.cast(dtype).to_numpy()
    cells = pc.replace_substring(cells, "\u2212", "-")  # the minus sign of typesetting
    with contextlib.suppress(pa.ArrowInvalid):
        return cells.cast(dtype).to_numpy()
    # Arrow names the value but not its row.
    good, bad = 0, len(cells)
    while bad - good > 1:
        middle = (good + bad) // 2
        try:
            cells[good:middle].cast(dtype)
            good = middle
        except pa.ArrowInvalid:
            bad = middle
    _refuse_row(written, good, message)


def integers(cells: pa.Array, message: str, decimal: str | None = None) -> Integers:
    """Whole numbers, also where they are written as 3.0 or 3e+00. `message` is for any other."""
    values = _integers(cells, message, decimal)
    if values.min(initial=0) < 0:  # Arrow reads hexadecimal too, and lets that wrap around.
        refuse(cells, (values < 0) & np.asarray(pc.starts_with(cells, "0")), message)
    return values


def _integers(cells: pa.Array, message: str, decimal: str | None) -> Integers:
    # Arrow is slow to refuse, since it words an error for each cell.
    with contextlib.suppress(pa.ArrowInvalid):
        cells[:64].cast(pa.int64())
        return np.asarray(cells.cast(pa.int64()))
    if decimal is None:
        refuse(
            cells,
            pc.match_substring_regex(cells, _GROUPED),
            "{} has a decimal mark or a thousands separator; remove the separators, or pass "
            "decimal='.' or ',' if it is a mark",
        )
    mark = re.escape(decimal or ".,")
    plain = pc.replace_substring_regex(cells, rf"^\+?(-?\d+)(?:[{mark}]0*)?$", r"\1")
    scientific = pc.match_substring_regex(plain, r"^\d(\.\d*)?[eE][-+]?\d\d?$")
    values: Integers = _cast(pc.if_else(scientific, "0", plain), pa.int64(), cells, message)
    reals = pc.if_else(scientific, plain, "0").cast(pa.float64()).to_numpy()
    refuse(cells, reals % 1 != 0, message)
    refuse(cells, reals >= _ROUNDED_FROM, "{} may have been rounded; write it with all its digits")
    return np.asarray(values + reals.astype(np.int64))


class Reals:
    """Reads real numbers with one decimal mark, which the first ones that have a mark settle."""

    def __init__(self, decimal: str | None, delimiter: str, message: str) -> None:
        self._decimal, self._delimiter, self._message = decimal, delimiter, message

    def __call__(self, cells: pa.Array) -> npt.NDArray[np.float64]:
        self._decimal = self._decimal or self._find_mark(cells)
        plain = cells
        if self._decimal == ",":
            dotted = pc.match_substring(cells, ".")
            refuse(cells, dotted, "{} has a point, but the decimal mark is a comma; correct it")
            plain = pc.replace_substring(cells, ",", ".")
        return np.asarray(_cast(plain, pa.float64(), cells, self._message))

    def _find_mark(self, cells: pa.Array) -> str | None:
        marked = {mark: np.asarray(pc.match_substring(cells, mark)) for mark in ".,"}
        mark = max(marked, key=lambda mark: int(marked[mark].sum()))
        if not marked[mark].any():
            return None
        usual = "," if self._delimiter == ";" else "."
        if (
            mark != usual
            and pc.all(pc.match_substring_regex(cells.filter(marked[mark]), _GROUPED)).as_py()
        ):
            refuse(
                cells,
                marked[mark],
                f"{{}} has a decimal mark or a thousands separator; pass decimal={mark!r} if it "
                "is a mark, or else remove the separators",
            )
        return mark
