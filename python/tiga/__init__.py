"""Tiga compiles message passing on graphs, forward and backward, for PyTorch."""

# The extension must load after torch, so that it finds torch's OpenMP runtime and not a second one.
import torch as _torch  # noqa: F401

from tiga._core import UnsupportedError
from tiga._graph import Graph
from tiga._message_passing import FallbackWarning, MessagePassing
from tiga._reducers import argmax, argmin, max, mean, min, per_edge, prod, sum

__all__ = [
    "FallbackWarning",
    "Graph",
    "MessagePassing",
    "UnsupportedError",
    "argmax",
    "argmin",
    "max",
    "mean",
    "min",
    "per_edge",
    "prod",
    "sum",
]
