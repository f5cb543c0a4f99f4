"""Blocks of delimited text as columns of strings.

Arrow splits a regular block. Any other, and one with a fault, is split row by row with the `csv`
module, which decides what a row means and knows its line.
"""

import contextlib
import csv
import re
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from tiga._files.text import Block, Text

_T = TypeVar("_T")

WHITESPACE = " "
_MARKS = ("#", "%")
# What a spreadsheet writes in the place of a value that it could not compute.
_FAILED_CELL = re.compile(r"#(N/A|REF!|VALUE!|DIV/0!|NAME\?|NUM!|NULL!)")
_NUMBERS_THEN_COMMENT = re.compile(r"([-+\d.,;|eE\s]*\d)\s+[#%].*")


class BadRow(Exception):
    """A fault in the row of this index among a block's rows."""

    def __init__(self, row: int, message: str) -> None:
        super().__init__(message)
        self.row = row


@dataclass(frozen=True)
class Layout:
    """How rows are written, and which of their cells are wanted."""

    delimiter: str
    width: int
    columns: tuple[int, ...]
    empty: tuple[int, ...] = ()  # margins, which may be missing at the end but hold nothing
    ragged: bool = False  # whether anything may follow the wanted cells
    names: bool = False  # whether a cell may start as a comment does
    comment: str | None = None  # the characters that start one; None for the usual ones


def is_comment(line: str, comment: str | None) -> bool:
    """Whether a line is to be skipped."""
    line = line.lstrip()
    if comment is not None:
        return line.startswith(tuple(comment))
    return line.startswith(_MARKS) and not _FAILED_CELL.match(line)


def split_line(line: str, delimiter: str) -> list[str]:
    """The cells of one line, trimmed. It has none if one is longer than the `csv` module takes."""
    try:
        return next(_split([line], delimiter), [])
    except csv.Error:
        return []


def _split(lines: Iterable[str], delimiter: str, strict: bool = False) -> Iterator[list[str]]:
    if delimiter == WHITESPACE:
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    for cells in csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict):
        yield [cell.strip() for cell in cells]


def uncommented(line: str, comment: str | None) -> str:
    """The line without a comment that follows its numbers."""
    if comment is None and ("#" in line or "%" in line):
        match = _NUMBERS_THEN_COMMENT.fullmatch(line)
        return match[1] if match else line
    return line


def split_rows(
    text: Text, lines: Iterable[tuple[int, str]], delimiter: str, comment: str | None
) -> Iterator[tuple[int, list[str]]]:
    """The first line and the cells of each row that is neither blank nor a comment."""
    row: list[tuple[int, str]] = []

    def feed() -> Iterator[str]:
        for number, line in lines:
            if row or not is_comment(line, comment):
                row.append((number, uncommented(line, comment) + "\n"))
                yield row[-1][1]

    try:
        for cells in _split(feed(), delimiter):
            if len(row) > 1:  # a quote that is never closed would swallow the rows after it
                next(_split((line for _, line in row), delimiter, strict=True))
            if any(cells):
                yield row[0][0], cells
            row.clear()
    except csv.Error as error:
        text.fail(row[0][0], f"the row does not end properly ({error}); check its quotes")


def refuse_doubtful_comments(text: Text, lines: Iterable[tuple[int, str]], layout: Layout) -> None:
    """Among names, such as hashtags, a line that starts as a comment may be an edge."""
    if not layout.names or layout.comment is not None:
        return
    for number, line in lines:
        if re.match(r"\s*[#%]\w", line) and len(split_line(line, layout.delimiter)) == layout.width:
            text.fail(
                number,
                f"{shown(line)} may be a comment or an edge; pass comment={line.lstrip()[0]!r} to "
                "skip such lines, or comment='' to read them",
            )


def shown(value: str) -> str:
    """A piece of the file, for a message."""
    return repr(value if len(value) <= 60 else value[:57] + "...")


def parse(text: Text, layout: Layout, convert: Callable[[list[pa.Array]], _T]) -> Iterator[_T]:
    """`convert` of each block's wanted columns. It may raise `BadRow`, and is then run again."""
    # Arrow splits one block while this thread converts the last and reads the next.
    with ThreadPoolExecutor(1) as splitter:
        jobs = ((one, splitter.submit(_split_regular, one.data, layout)) for one in text.blocks())
        ahead = next(jobs, None)
        while ahead is not None:
            (block, split), ahead = ahead, next(jobs, None)
            yield _parse_block(text, block, split.result(), layout, convert)


def _parse_block(
    text: Text,
    block: Block,
    columns: list[pa.Array] | None,
    layout: Layout,
    convert: Callable[[list[pa.Array]], _T],
) -> _T:
    if columns is not None:
        with contextlib.suppress(BadRow):
            return convert(columns)
    refuse_doubtful_comments(text, block.lines(), layout)
    numbers, wanted = [], []
    for number, cells in split_rows(text, block.lines(), layout.delimiter, layout.comment):
        if len(cells) != layout.width or layout.empty:
            _check_width(text, number, cells, layout)
        numbers.append(number)
        wanted += [cells[column] for column in layout.columns]
    count = len(layout.columns)
    try:
        return convert([pa.array(wanted[column::count], pa.string()) for column in range(count)])
    except BadRow as fault:
        text.fail(numbers[fault.row], str(fault))


def _check_width(text: Text, number: int, cells: list[str], layout: Layout) -> None:
    filled = [column for column in range(layout.width) if column not in layout.empty]
    least = 1 + max(layout.columns if layout.ragged else (*filled, *layout.columns))
    margins = [cell for at, cell in enumerate(cells) if at in layout.empty or at >= layout.width]
    if len(cells) < least or (any(margins) and not layout.ragged):
        text.fail(
            number,
            f"{shown(layout.delimiter.join(cells))} has {sum(map(bool, cells))} values, but a row "
            f"of this file has {len(filled)}; correct the line",
        )


def _split_regular(data: bytes, layout: Layout) -> list[pa.Array] | None:
    marks = _MARKS if layout.comment is None else layout.comment
    for mark in (mark.encode() for mark in marks):
        if mark in data and re.search(rb"(?m)(^|\s)" + re.escape(mark), data):
            return None
    quoted, spaced = b'"' in data, layout.delimiter == WHITESPACE
    if quoted and (b"\t" if spaced else b' "') in data:
        return None
    if spaced and b"\t" in data:
        data = data.replace(b"\t", b" ")
    table = _read_csv(data, layout)
    if table is None and spaced and not quoted:
        while b"  " in data:
            data = data.replace(b"  ", b" ")
        table = _read_csv(data.replace(b"\n ", b"\n").replace(b" \n", b"\n").lstrip(), layout)
    if table is None or (quoted and table.num_rows != data.count(b"\n")):
        return None
    columns = [table[column].combine_chunks() for column in layout.columns]
    if layout.names or (not spaced and b" " in data):
        return [pc.utf8_trim_whitespace(column) for column in columns]
    return columns


def _read_csv(data: bytes, layout: Layout) -> pa.Table | None:
    names = [str(column) for column in range(layout.width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(
                column_names=names, use_threads=False, block_size=len(data) + 1
            ),
            pyarrow.csv.ParseOptions(delimiter=layout.delimiter),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()), check_utf8=False
            ),
        )
    except pa.ArrowInvalid:
        return None
    if any(pc.max(pc.binary_length(table[column])).as_py() for column in layout.empty):
        return None
    # Arrow takes two spaces for an empty cell.
    spaced = table.columns if layout.delimiter == WHITESPACE else ()
    return None if any(pc.min(pc.binary_length(cells)).as_py() == 0 for cells in spaced) else table
