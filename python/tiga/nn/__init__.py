"""Ready layers that load PyG's checkpoints, each a short `MessagePassing`."""

from tiga.nn._attention import GATConv, GATv2Conv, TransformerConv
from tiga.nn._convolutions import EdgeConv, GCNConv, GINConv, SAGEConv
from tiga.nn._trace import trace

__all__ = [
    "EdgeConv",
    "GATConv",
    "GATv2Conv",
    "GCNConv",
    "GINConv",
    "SAGEConv",
    "TransformerConv",
    "trace",
]
