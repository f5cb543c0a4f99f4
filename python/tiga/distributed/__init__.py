"""Graphs split into parts with halos, after `dgl.distributed`."""

from tiga.distributed._book import RangePartitionBook
from tiga.distributed._dist_graph import DistGraph
from tiga.distributed._loading import load_partition, load_partition_book, load_partition_feats
from tiga.distributed._partitioning import partition_graph

__all__ = [
    "DistGraph",
    "RangePartitionBook",
    "load_partition",
    "load_partition_book",
    "load_partition_feats",
    "partition_graph",
]
