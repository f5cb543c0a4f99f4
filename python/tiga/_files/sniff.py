"""Finding an edge list's delimiter, header and columns from its first rows.

A line is passed over only where it cannot be an edge. Whatever could be read in two ways is an
error that names the option which settles it.
"""

import functools
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from tiga._files import headers
from tiga._files.numbers import is_number
from tiga._files.options import Options
from tiga._files.table import (
    WHITESPACE,
    Layout,
    is_comment,
    refuse_doubtful_comments,
    shown,
    split_line,
    split_rows,
    uncommented,
)
from tiga._files.text import Text

SAMPLE_ROWS = 1000
_SAMPLE_CHARACTERS = 1 << 22
# Rarer in names first: a tab is surely a delimiter, and a space only if nothing else is.
_DELIMITERS = ("\t", ";", "|", ",", WHITESPACE)
# The line that a printed table has under its header.
_RULE = re.compile(r"[-=+: ]{4,}")


class Row(NamedTuple):
    """The cells of a row, and the line that it starts on."""

    line: int
    cells: list[str]

    def at(self, columns: Sequence[int]) -> list[str]:
        """Those cells, with empty ones beyond the row's end."""
        return [self.cells[column] if column < len(self.cells) else "" for column in columns]


def sniff(text: Text, options: Options) -> tuple[Layout, list[str] | None] | None:
    """Moves to the first edge, and returns the layout and the header. None without edges."""
    text.skip_to(options.skiprows + 1)
    lines = _sample(text, options.comment)
    content = [(number, line) for number, line in lines if _has_content(line, options.comment)]
    if not content:
        for width in (2, 3):
            for delimiter in _DELIMITERS:
                layout = Layout(delimiter, width, (), names=True, comment=options.comment)
                refuse_doubtful_comments(text, lines, layout)
        return None
    delimiter = options.delimiter or _find_delimiter(text, content, options.comment)
    rows = [Row(*row) for row in split_rows(text, lines, delimiter, options.comment)]
    head = _Head(text, rows, delimiter, options)
    if not head.body:
        return None
    start = head.body[0].line
    comments = [(number, line) for number, line in lines if number < start]
    if head.header is not None:
        comments = [(number, line) for number, line in comments if number > head.header.line]
    elif comments and (cells := head.commented_header(comments[-1][1])):
        head.header = Row(comments.pop()[0], cells)
    layout = head.layout(quoted=dict(lines)[start].startswith('"'))
    refuse_doubtful_comments(text, comments, layout)
    if head.header is None and options.columns is None:
        _refuse_lost_header(text, [(number, line) for number, line in content if number < start])
    text.skip_to(start)
    return layout, None if head.header is None else head.header.at(layout.columns[:2])


def _refuse_lost_header(text: Text, titles: list[tuple[int, str]]) -> None:
    """A header with another delimiter than the edges looks like a title, but may reorder them."""
    for number, line in titles:
        for delimiter in _DELIMITERS:
            if (ends := headers.find_ends(split_line(line, delimiter))) not in (None, (0, 1)):
                text.fail(
                    number,
                    f"{shown(line)} names the columns, but is not divided as the edges are; pass "
                    f"skiprows={number} and columns={ends}",
                )


def _has_content(line: str, comment: str | None) -> bool:
    return bool(line.strip().strip('\t ,;|"')) and not is_comment(line, comment)


def _sample(text: Text, comment: str | None) -> list[tuple[int, str]]:
    lines, rows, characters, quotes = [], 0, 0, 0
    for number, line in text.look():
        lines.append((number, line))
        if _has_content(line, comment):
            rows, characters, quotes = rows + 1, characters + len(line), quotes + line.count('"')
        if rows >= SAMPLE_ROWS * (1 + quotes % 2) or characters > _SAMPLE_CHARACTERS:
            break
    return lines


def _find_delimiter(text: Text, content: list[tuple[int, str]], comment: str | None) -> str:
    later = content[len(content) // 2 :][:50]  # below any title
    lines = [uncommented(line, comment)[:10_000] for _, line in later]
    split = {
        delimiter: [list(filter(None, split_line(line, delimiter))) for line in lines]
        for delimiter in _DELIMITERS
    }
    split = {
        delimiter: rows
        for delimiter, rows in split.items()
        if 2 * sum(len(cells) > 1 for cells in rows) >= len(rows)
    }
    if not split:
        text.fail(
            later[0][0],
            f"{shown(later[0][1])} has one value, but an edge has two ends; pass delimiter= if "
            "they are not divided by spaces, tabs, commas, semicolons or bars",
        )
    pairs = {
        delimiter: sum(len(cells) > 1 and all(map(is_number, cells[:2])) for cells in rows)
        for delimiter, rows in split.items()
    }
    best = max(split, key=pairs.__getitem__)
    if 2 * pairs[best] >= len(lines):
        return best
    best = next(iter(split))
    if rival := _rival(best, split):
        text.fail(
            later[0][0],
            f"{shown(later[0][1])} can be split in two ways; pass delimiter={best!r} or {rival!r}",
        )
    return best


def _rival(best: str, split: dict[str, list[list[str]]]) -> str | None:
    """Another delimiter that makes as good sense of names."""
    if best in ";|" and "," in split and all("," in cells[0] for cells in split[best] if cells):
        return ","
    weights = [cells[-1] if len(cells) == 3 else "" for cells in split.get(WHITESPACE, [[]])]
    if best == "," and all(re.fullmatch(r"-?\d+(,\d+)?", cell) for cell in weights):
        return WHITESPACE if all(len(cells) <= 2 for cells in split[best]) else None
    return None


class _Head:
    """The first rows, divided into titles, a header and the body."""

    def __init__(self, text: Text, rows: list[Row], delimiter: str, options: Options) -> None:
        self._text, self._delimiter, self._options = text, delimiter, options
        later = rows[len(rows) // 2 :]
        widths = Counter(len(row.cells) for row in rows[max(len(rows) - 2 * len(later) + 1, 0) :])
        self._width = max({len(row.cells) for row in later}, key=widths.__getitem__, default=0)
        columns = list(zip(*(row.at(range(self._width)) for row in later), strict=True))
        self._filled = [at for at, cells in enumerate(columns) if any(cells)]
        self._numeric = [
            at for at in self._filled if 2 * sum(map(is_number, columns[at])) >= len(later)
        ]
        self._ids_are_numbers = self._numeric[:2] == self._filled[:2]
        self.header: Row | None = None
        if options.header is None and rows:
            start = self._start_by_numbers(rows) if self._numeric else self._start_by_names(rows)
        else:
            start = int(bool(options.header))
            self.header = rows[0] if start and rows else None
            if self.header and not self._numeric and not self._fits(self.header):
                self._doubt(self.header, "may be a title above the header; correct it, or")
        if self.header and any(_RULE.fullmatch("".join(row.cells)) for row in rows[start:][:1]):
            start += 1
        self.body = rows[start:]

    def commented_header(self, line: str) -> list[str] | None:
        """The names of the columns, where a comment just above the edges has known ones.

        A "#" may also be the name of a column that numbers the rows.
        """
        if self._options.header is False or not is_comment(line, self._options.comment):
            return None
        cells = split_line(line.strip().lstrip("#% "), self._delimiter)
        if len(cells) != self._width:
            return None
        rows = [row.at(range(self._width)) for row in self.body]
        numbered = not cells[0] and all(cells[1:]) and headers.counts(rows, 0)
        return cells if numbered or headers.find_ends(cells) else None

    def layout(self, quoted: bool) -> Layout:
        """Which columns hold the edges. `quoted` is whether the first edge starts with a quote."""
        cells = [[*row.at(range(self._width))] for row in self.body]
        filled = [at for at in range(self._width) if any(row[at] for row in cells)]
        header = None if self.header is None else self.header.cells
        if header is not None and len(header) == self._width - 1 and headers.counts(cells, 0):
            if self._width == 3 and not quoted and self._options.columns is None:
                self._text.fail(
                    self.body[0].line,
                    "the header has two names, so the first of three values may number the rows; "
                    "say which to read, as in columns=(1, 2) or columns=(0, 1, 2)",
                )
            header = ["", *header]  # R leaves the column of row numbers out of its header
        # NetworkX ends each edge that has no attributes with an empty dict.
        useful = [at for at in filled if any(row[at] != "{}" for row in cells)]
        try:
            columns = headers.choose_columns(header, cells, useful, self._options.columns)
        except ValueError as error:
            self._text.fail((self.header or self.body[0]).line, str(error))
        names = self._options.names
        if names is None:
            ends = [[row[column] for row in cells] for column in columns[:2]]
            names = any(2 * sum(map(is_number, end)) < len(cells) for end in ends)
            if all(re.fullmatch("'.*'", cell) for end in ends for cell in end):
                self._text.fail(
                    self.body[0].line,
                    "the ends are in single quotes, and only double ones quote; remove them, or "
                    "pass names=True to keep them in the names",
                )
        named = {*filled, *columns, *(at for at, name in enumerate(header or ()) if name)}
        return Layout(
            self._delimiter,
            self._width,
            columns,
            empty=tuple(at for at in range(self._width) if at not in named),
            ragged=self._options.columns is not None and self._delimiter == WHITESPACE,
            names=names,
            comment=self._options.comment,
        )

    def _fits(self, row: Row) -> bool:
        """Whether a row has the shape of an edge."""
        return all(row.at(self._filled[:2])) and not any(row.cells[self._width :])

    def _start_by_numbers(self, rows: list[Row]) -> int:
        def numbers(row: Row) -> list[bool]:
            return [is_number(cell) for cell in row.at(self._numeric)]

        start = next((at for at, row in enumerate(rows) if all(numbers(row))), 0)
        above, first = rows[:start], rows[start]
        if above and above[-1].cells[0] == "" and headers.is_positions(above[-1].cells[1:]):
            self.header = above.pop()
            self._check_titles(above)
            return start
        for at, row in reversed(list(enumerate(above))):
            if headers.find_ends(row.cells) and len(row.cells) == self._width:
                self.header = row  # any other row below it is a faulty edge, which parsing names
                self._check_titles(above[:at])
                return at + 1
        if above and not any(numbers(last := above[-1])) and self._could_be_header(last):
            if any(map(headers.is_missing, last.cells)) or self._recurs(rows, start - 1):
                self._doubt(last, "may be a header or an edge that lacks a number; correct it, or")
            self.header = above.pop()
            self._check_titles(above)
            return start
        if not self._ids_are_numbers and not self._recurs(rows, start):
            years = re.fullmatch(r"(19|20)\d\d", first.at(self._numeric)[-1]) and not any(
                re.fullmatch(r"\d{4}", row.at(self._numeric)[-1]) for row in rows[start + 1 :]
            )
            if (years or headers.is_positions(first.cells)) and len(rows) > start + 1:
                self._ask_for_header(first)
        for row in above:
            words = [word for cell in row.cells for word in cell.split()]
            wordy = 2 * sum(map(is_number, words)) < len(words) and not words[0][0].isdigit()
            if not self._ids_are_numbers or not wordy or self._fits(row):
                self._doubt(row, "is neither a header nor an edge like the others; correct it, or")
        return start

    def _could_be_header(self, row: Row) -> bool:
        """An index column has no name, and a row of names that lacks its weight is no header."""
        named = row.at(self._filled)
        return headers.find_ends(row.cells) is not None or (
            sum(map(bool, named)) >= 2
            and not any(row.cells[self._width :])
            and (all(named[1:]) or self._ids_are_numbers)
        )

    def _recurs(self, rows: list[Row], at: int, any_digits: bool = False) -> bool:
        """Whether a later row has one of this row's ends, perhaps with other digits in it."""

        def ends(row: Row) -> list[str]:
            cells = row.at(self._filled[:2])
            return [re.sub(r"\d+", "0", cell) for cell in cells] if any_digits else cells

        others = (row for row in rows[at + 1 :] if row.cells != rows[at].cells)
        names = set(ends(rows[at])) - {""}
        return any(not names.isdisjoint(ends(row)) for row in others)

    def _start_by_names(self, rows: list[Row]) -> int:
        recurs = functools.partial(self._recurs, rows)
        for at, row in enumerate(rows):
            if headers.find_ends(row.cells) and not recurs(at, any_digits=True):
                self.header = row
                self._check_titles(rows[:at])
                return at + 1
            if self._fits(row) and recurs(at):
                break
        first = rows[0]
        if not self._fits(first):
            self._doubt(first, "is neither a header nor an edge like the others; correct it, or")
        if recurs(0) and not headers.find_ends(first.cells):
            return 0
        if not any(isinstance(column, str) for column in self._options.columns or ()):
            self._ask_for_header(first)
        self.header = first
        return 1

    def _check_titles(self, titles: list[Row]) -> None:
        cells = self.header.cells if self.header else []
        doubtful = list(filter(self._fits, titles))
        if (self._numeric and headers.find_ends(cells)) or (
            len(doubtful) == 1 and headers.is_unmistakable(cells)
        ):
            return
        for row in doubtful:
            if not self._ids_are_numbers or is_number(row.at(self._filled)[0]):
                self._doubt(row, "may be a title or an edge; pass header=False to read it, or")

    def _ask_for_header(self, row: Row) -> None:
        self._text.fail(
            row.line,
            f"{self._show(row)} may be a header or an edge; pass header=True or header=False",
        )

    def _doubt(self, row: Row, fault: str) -> None:
        self._text.fail(row.line, f"{self._show(row)} {fault} pass skiprows={row.line} to skip it")

    def _show(self, row: Row) -> str:
        return shown(self._delimiter.join(row.cells))
