"""Edge lists: a source, a destination and perhaps a weight in each row."""

import pyarrow as pa
import pyarrow.compute as pc
import torch

from tiga._files import table
from tiga._files.numbers import Integers, Reals, integers, refuse
from tiga._files.options import Options
from tiga._files.sniff import sniff
from tiga._files.source import Edges, Source
from tiga._files.text import Text

_NO_ID = "the id {} is not a 64-bit integer; correct it, or pass names=True if ids are names"
_NO_WEIGHT = "the weight {} is not a number; correct it, or leave weights out with columns=(0, 1)"


def open_edge_list(text: Text, options: Options) -> Source:
    """Reads the head of an edge list."""
    found = sniff(text, options)
    sizes = None if options.num_nodes is None else (options.num_nodes, options.num_nodes)
    if sizes and (options.relabel or (found and found[0].names)):
        raise ValueError(
            f"num_nodes is {options.num_nodes}, but the nodes of {text.path} are renumbered, so "
            "the file decides how many there are; omit it"
        )
    if found is None:
        return Source(iter(()), sizes=sizes, names=bool(options.names))
    layout, header = found
    reals = Reals(options.decimal, layout.delimiter, _NO_WEIGHT)

    def convert(columns: list[pa.Array]) -> Edges:
        ends = columns[:2]
        src, dst = _names(ends, header) if layout.names else (_ids(end, options) for end in ends)
        return Edges(src, dst, reals(columns[2]) if len(columns) == 3 else None)

    return Source(
        table.parse(text, layout, convert),
        weights=torch.float64 if len(layout.columns) == 3 else None,
        sizes=sizes,
        names=layout.names,
    )


def _ids(cells: pa.Array, options: Options) -> Integers:
    ids = integers(cells, _NO_ID, options.decimal)
    if not options.relabel:
        refuse(cells, ids < 0, "the id {} is negative; pass relabel=True to renumber the nodes")
    if (nodes := options.num_nodes) is not None:
        refuse(cells, ids >= nodes, f"the id {{}} is not below num_nodes, {nodes}; raise that")
    return ids


def _names(ends: list[pa.Array], header: list[str] | None) -> list[pa.Array]:
    for cells in ends:
        refuse(cells, pc.equal(cells, ""), "an end of the edge has no name; correct the line")
        refuse(cells, pc.match_substring(cells, "\n"), "the name {} spans lines; check its quotes")
    if header is not None:
        again = pc.and_(*map(pc.equal, ends, header))
        refuse(ends[0], again, "the header, {} and so on, comes again; remove this line")
    return ends
