"""`partition_graph`: its arguments, and its steps."""

from pathlib import Path
from typing import SupportsIndex, TypeAlias

from torch import Tensor

from tiga._files.sections import FilePath, as_path
from tiga._graphs.graph import Graph
from tiga._graphs.hetero import EdgeType, HeteroGraph
from tiga._host.ids import as_integer
from tiga.distributed._config import MAX_PARTS
from tiga.distributed._folder import earlier_run
from tiga.distributed._owners import PerNode, chosen_owners, given_owners
from tiga.distributed._whole import flatten
from tiga.distributed._writing import Partition

Mappings: TypeAlias = tuple[Tensor, Tensor] | tuple[dict[str, Tensor], dict[EdgeType, Tensor]]

_MAX_NAME_BYTES = 200  # which leaves a file's name room for its run
_MAX_NTYPES = 32_768  # their ids are int16


def partition_graph(
    g: Graph | HeteroGraph,
    graph_name: str,
    num_parts: SupportsIndex,
    out_path: FilePath,
    num_hops: SupportsIndex = 1,
    part_method: str = "metis",
    balance_ntypes: PerNode | None = None,
    balance_edges: bool = False,
    return_mapping: bool = False,
    *,
    assignment: PerNode | None = None,
) -> Mappings | None:
    """Splits `g` with its `ndata` and `edata`, and writes `<out_path>/<graph_name>.json`.

    Nodes are renumbered so that each part owns a range of them, and an edge belongs to the part of
    its destination. A part also stores a halo, `num_hops` in-edges deep and one out-edge deep.

    Owners come from `assignment`, or else from `part_method`: "metis" or "random". METIS's parts
    own equally many nodes to within 5%. `balance_ntypes`, a class for each node, asks the same for
    each class, and `balance_edges` for the edges. For a `HeteroGraph`, what has a value for each
    node is a dict by node type.

    With `return_mapping` it returns the original id of each new node and edge. An earlier partition
    of that name is replaced, and stays whole unless this one succeeds.
    """
    config = Path(as_path("out_path", out_path)) / f"{_checked_name(graph_name)}.json"
    parts, hops = as_integer("num_parts", num_parts), as_integer("num_hops", num_hops)
    if not 1 <= parts <= MAX_PARTS:
        raise ValueError(f"num_parts is {parts}; pass 1 to {MAX_PARTS:,}")
    if not 0 <= hops < 2**63:
        raise ValueError(f"num_hops is {hops}; pass the depth of the halo, such as 1")
    if part_method not in ("metis", "random"):
        raise ValueError(
            f"part_method is {part_method!r}; pass 'metis' or 'random', or give an assignment"
        )
    if assignment is not None and (balance_ntypes is not None or balance_edges):
        raise ValueError(
            "assignment fixes each node's owner, so nothing can be balanced; omit it, or omit "
            "balance_ntypes and balance_edges"
        )
    if isinstance(g, HeteroGraph) and len(g.ntypes) > _MAX_NTYPES:
        raise ValueError(f"g has {len(g.ntypes):,} node types; use at most {_MAX_NTYPES:,}")
    if (nearest := next(filter(Path.exists, config.parents))).is_file():
        raise FileExistsError(f"{nearest} is a file, so the parts cannot go in it; name a folder")
    earlier_run(config)
    whole = flatten(g)
    if assignment is None:
        owners = chosen_owners(whole, parts, part_method, balance_ntypes, bool(balance_edges))
    else:
        owners, part_method = given_owners(whole, assignment, parts), "custom"
    partition = Partition(whole, owners, parts, hops)
    partition.write(config, graph_name, part_method)
    if not return_mapping:
        return None
    nodes, edges = partition.nodes.mappings(), partition.edges.mappings()
    if not whole.has_types:
        return nodes[0], edges[0]
    return (
        dict(zip(whole.nodes.names, nodes, strict=True)),
        dict(zip(whole.etypes, edges, strict=True)),
    )


def _checked_name(name: object) -> str:
    if not isinstance(name, str):
        raise TypeError(f"graph_name is a {type(name).__name__}; pass a str")
    if not name or "/" in name or not name.isprintable() or len(name.encode()) > _MAX_NAME_BYTES:
        raise ValueError(
            f"graph_name is {name!r:.80}, but it names files; pass 1 to {_MAX_NAME_BYTES} bytes of "
            "printable text without '/'"
        )
    return name
