"""Which columns of an edge list hold the sources, the destinations and the weights."""

import re
from collections.abc import Sequence

from tiga._files.numbers import is_number

_SOURCES = {"source", "src", "from", "u", "start", "origin", "head", "sender", "node1"}
_DESTINATIONS = {
    *("target", "tgt", "destination", "dest", "dst", "to", "v", "end", "tail", "receiver", "node2")
}
_WEIGHTS = {"weight", "edgeweight", "w", "value"}
_ROW_NUMBERS = {"", "id", "index", "edge", "unnamed0", "no", "nr", "row"}
# What often stands before the ends of an edge, and is seldom one of them.
_NOT_ENDS = _ROW_NUMBERS | {"count", "year", "date", "time", "timestamp"}
# Nodes are called so too.
_ALSO_NODES = {"u", "v", "start", "end", "head", "tail", "origin", "node1", "node2"}
_MISSING = {"na", "n/a", "#n/a", "<na>", "null", "none", "-", "?"}


def _plain(name: str) -> str:
    """The same for "FromNodeId" as for "from"."""
    name = re.sub(r"[\W_]", "", name.lower())
    return re.sub(r"(?<=.)(node|vertex)?(id|idx|index|name|s)?$", "", name, count=1)


def _find(header: Sequence[str], known: set[str]) -> list[int]:
    return [at for at, name in enumerate(header) if _plain(name) in known]


def _qualified(header: Sequence[str], known: set[str]) -> dict[tuple[str, ...], int]:
    """The columns with a name such as "from_station", by its other words."""
    found = {}
    for at, name in enumerate(header):
        words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
        others = tuple(word for word in words if word not in known)
        if len(others) == len(words) - 1:
            found[others] = at
    return found


def find_ends(header: Sequence[str]) -> tuple[int, int] | None:
    """The columns of the sources and the destinations, if their names say so."""
    sources, destinations = _find(header, _SOURCES), _find(header, _DESTINATIONS)
    if sources or destinations:
        return (sources[0], destinations[0]) if len(sources) == len(destinations) == 1 else None
    starts, ends = (_qualified(header, known - _ALSO_NODES) for known in (_SOURCES, _DESTINATIONS))
    pairs = [(at, ends[others]) for others, at in starts.items() if others in ends]
    return pairs[0] if len(pairs) == 1 else None


def is_unmistakable(header: Sequence[str]) -> bool:
    """Whether it names the ends as no nodes would be named."""
    ends = find_ends(header)
    return ends is not None and not any(_plain(header[at]) in _ALSO_NODES for at in ends)


def is_missing(cell: str) -> bool:
    """Whether a cell stands for a value that is not known."""
    return cell.lower() in _MISSING


def is_positions(cells: Sequence[str]) -> bool:
    """Whether these are the names that pandas gives to columns that have none."""
    return len(cells) > 1 and list(cells) == [str(at) for at in range(len(cells))]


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
    elif columns := _by_position(names, rows, filled, header is not None):
        return columns
    raise ValueError(
        f"there are {len(filled)} columns; say which hold the source, the destination and perhaps "
        "a weight, as in columns=(0, 1) or columns=('from', 'to', 'cost')"
    )


def _by_position(
    names: list[str], rows: list[list[str]], filled: list[int], has_header: bool
) -> tuple[int, ...] | None:
    """The source comes first, unless the header speaks against that."""
    if has_header and len(filled) > 2 and re.fullmatch(r"|Unnamed: 0|#", names[filled[0]]):
        filled = filled[1:]
    weights = [at for at in _find(names, _WEIGHTS) if at in filled]
    if len(weights) == 1 and (len(filled) == 3 or filled[2:3] == weights):
        filled = [*[at for at in filled if at not in weights][:2], *weights]
    if len(filled) < 2:
        return None
    first, second = (_plain(names[at]) for at in filled[:2])
    if has_header and len(filled) > 2 and first in _NOT_ENDS:
        raise ValueError(
            f"the column {names[filled[0]]!r} may number the edges or hold their sources; "
            "say which to read, as in columns=(1, 2)"
        )
    if first in _DESTINATIONS - _ALSO_NODES or second in _SOURCES - _ALSO_NODES:
        raise ValueError(
            f"{names[filled[0]]!r} comes before {names[filled[1]]!r}, so the source may not be "
            "first; say which to read, as in columns=(1, 0)"
        )
    if has_header and all(is_number(row[at]) for row in rows for at in filled[:2]):
        filled = [at for at in filled if at in weights or not _is_text(rows, at)]
    return tuple(filled) if len(filled) in (2, 3) else None


def _is_text(rows: list[list[str]], column: int) -> bool:
    cells = [row[column] for row in rows]
    return not any(is_number(cell) or is_missing(cell) or re.search(r"\d", cell) for cell in cells)


def _position(column: int | str, header: list[str] | None, width: int) -> int:
    if isinstance(column, str):
        if header is None or header[:width].count(column) != 1:
            found = "there is no header" if header is None else f"the header is {header}"
            raise ValueError(f"columns has {column!r}, but {found}; correct it, or pass positions")
        return header.index(column)
    if column >= width:
        raise ValueError(f"columns has {column}, but there are {width} columns; count them from 0")
    return column
