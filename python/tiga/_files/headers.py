"""Which columns of an edge list hold the sources, the destinations and the weights."""

import re
from collections.abc import Sequence

from tiga._files.numbers import is_number

_SOURCES = {"source", "src", "from", "u", "start", "origin", "head", "sender", "node1"}
_DESTINATIONS = {
    *("target", "tgt", "destination", "dest", "dst", "to", "v", "end", "tail", "receiver", "node2")
}
_WEIGHTS = {"weight", "edgeweight", "w", "value"}
_ROW_NUMBERS = {"", "id", "index", "edge", "unnamed0"}


def _plain(name: str) -> str:
    """The same for "FromNodeId" as for "from"."""
    name = re.sub(r"[\W_]", "", name.lower())
    return re.sub(r"(?<=.)(node|vertex)?(id|idx|index|name|s)?$", "", name, count=1)


def _find(header: Sequence[str], known: set[str]) -> list[int]:
    return [at for at, name in enumerate(header) if _plain(name) in known]


def find_ends(header: Sequence[str]) -> tuple[int, int] | None:
    """The columns of the sources and the destinations, if their names say so."""
    sources, destinations = _find(header, _SOURCES), _find(header, _DESTINATIONS)
    return (sources[0], destinations[0]) if len(sources) == len(destinations) == 1 else None


def counts(rows: list[list[str]], column: int) -> bool:
    """Whether a column numbers the rows."""
    cells = [row[column] for row in rows]
    numbers = [str(number) for number in range(len(rows) + 1)]
    return len(rows[0]) > 2 and cells in (numbers[:-1], numbers[1:])


def choose_columns(
    header: list[str] | None,
    rows: list[list[str]],
    filled: list[int],
    given: Sequence[int | str] | None,
) -> tuple[int, ...]:
    """The source, the destination and perhaps the weight, among the columns that are `filled`."""
    width = len(rows[0])
    if given is not None:
        return tuple(_position(column, header, width) for column in given)
    names = ((header or []) + [""] * width)[:width]
    if header is not None and (ends := find_ends(names)):
        weights = _find(names, _WEIGHTS) or [
            at
            for at in filled
            if at not in ends
            and (_plain(names[at]) not in _ROW_NUMBERS or (not names[at] and at > max(ends)))
            and any(is_number(row[at]) for row in rows)
        ]
        if len(weights) <= 1:
            return (*ends, *weights)
    else:
        if header is not None and len(filled) > 2 and _plain(names[filled[0]]) in _ROW_NUMBERS:
            if _plain(names[filled[0]]) not in ("", "unnamed0"):
                raise ValueError(
                    f"the column {names[filled[0]]!r} may number the edges or hold their sources; "
                    "say which to read, as in columns=(1, 2)"
                )
            filled = filled[1:]
        if len(filled) in (2, 3):
            return tuple(filled)
    raise ValueError(
        f"there are {len(filled)} columns; say which hold the source, the destination and perhaps "
        "a weight, as in columns=(0, 1) or columns=('from', 'to', 'cost')"
    )


def _position(column: int | str, header: list[str] | None, width: int) -> int:
    if isinstance(column, str):
        if header is None or header[:width].count(column) != 1:
            found = "there is no header" if header is None else f"the header is {header}"
            raise ValueError(f"columns has {column!r}, but {found}; correct it, or pass positions")
        return header.index(column)
    if column >= width:
        raise ValueError(f"columns has {column}, but there are {width} columns; count them from 0")
    return column
