"""What one rank owns of a homogeneous graph: its part without the halo."""

from dataclasses import dataclass

from torch import Tensor

from tiga._files.sections import FilePath
from tiga._graphs.data import Fields
from tiga._graphs.hetero import NID
from tiga.distributed._config import Config
from tiga.distributed._link import digest
from tiga.distributed._loading import load_partition


@dataclass(frozen=True)
class Owned:
    """All of it is on the CPU."""

    identity: int
    """The same for all the parts of one run."""
    starts: list[int]
    """Each rank's first node, and then the number of nodes."""
    total_edges: int
    src: Tensor
    dst: Tensor
    """The ends of the owned edges, in the book's numbers."""
    ids: Fields
    """For each "node" and "edge" its original id, or in DGL's parts its new one."""
    has_original_ids: bool
    data: dict[str, Fields]


def load_owned(part_config: FilePath, rank: int, ranks: int) -> Owned:
    """Checks that the partition fits a job of so many ranks."""
    config = Config(part_config)
    if config.parts != ranks:
        raise ValueError(
            f"{config.path} has {config.parts} parts, but the process group has {ranks} ranks; "
            "start one rank for each part"
        )
    if len(config.ntypes) > 1 or len(config.etypes) > 1:
        raise ValueError(
            f"{config.path} has several types of node or edge, but a DistGraph is homogeneous; "
            "use load_partition"
        )
    local, node_feats, edge_feats, *_ = load_partition(part_config, rank)
    nodes, edges = len(config.nodes.owned(rank)), len(config.edges.owned(rank))
    src, dst = (local.ndata[NID][ends[:edges]] for ends in local.edges())
    starts, edge_starts = config.nodes.starts.tolist(), config.edges.starts.tolist()
    key = NID if config.run is None else "orig_id"
    return Owned(
        identity=digest(config.run, starts, edge_starts),
        starts=starts,
        total_edges=edge_starts[-1],
        src=src,
        dst=dst,
        ids={"node": local.ndata[key][:nodes].clone(), "edge": local.edata[key][:edges].clone()},
        has_original_ids=config.run is not None,
        data={"ndata": _plain(node_feats), "edata": _plain(edge_feats), "gdata": local.gdata},
    )


def _plain(features: Fields) -> Fields:
    return {key.partition("/")[2]: value for key, value in features.items()}
