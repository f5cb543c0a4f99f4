"""Ready layers that load PyG's checkpoints, each a short `MessagePassing`."""

from tiga.nn._convolutions import EdgeConv, GCNConv, GINConv, SAGEConv
from tiga.nn._gat import GATConv, GATv2Conv
from tiga.nn._trace import trace
from tiga.nn._transformer import TransformerConv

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
