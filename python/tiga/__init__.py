"""Tiga compiles message passing on graphs, forward and backward, for PyTorch."""

# The extension must load after torch, so that it finds torch's OpenMP runtime and not a second one.
import torch as _torch  # noqa: F401

from tiga import distributed, nn, scatter, stencil
from tiga._batches.batch import batch
from tiga._batches.batched_graph import BatchedGraphField
from tiga._batches.graph_field import GraphField
from tiga._core import UnsupportedError
from tiga._files.reading import convert, read
from tiga._files.stored import load, save
from tiga._graphs.graph import Graph
from tiga._graphs.hetero import EID, ETYPE, NID, NTYPE, HeteroGraph
from tiga._jit.branch import cond
from tiga._jit.function import jit
from tiga._jit.loops import repeat, while_loop
from tiga._jit.solve import linear_solve
from tiga._kernel.message_passing import FallbackWarning, MessagePassing
from tiga._reducers.custom import Reducer
from tiga._reducers.plain import argmax, argmin, max, mean, min, per_edge, prod, sum
from tiga._reducers.softmax import edge_softmax, logsumexp, online_softmax
from tiga._reducers.spread import std, var
from tiga._running.paging import execution

__version__ = "0.1.0"

__all__ = [
    "EID",
    "ETYPE",
    "NID",
    "NTYPE",
    "BatchedGraphField",
    "FallbackWarning",
    "Graph",
    "GraphField",
    "HeteroGraph",
    "MessagePassing",
    "Reducer",
    "UnsupportedError",
    "argmax",
    "argmin",
    "batch",
    "cond",
    "convert",
    "distributed",
    "edge_softmax",
    "execution",
    "jit",
    "linear_solve",
    "load",
    "logsumexp",
    "max",
    "mean",
    "min",
    "nn",
    "online_softmax",
    "per_edge",
    "prod",
    "read",
    "repeat",
    "save",
    "scatter",
    "std",
    "stencil",
    "sum",
    "var",
    "while_loop",
]
