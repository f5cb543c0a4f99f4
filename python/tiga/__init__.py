"""Tiga compiles message passing on graphs, forward and backward, for PyTorch."""

# The extension must load after torch, so that it finds torch's OpenMP runtime and not a second one.
import torch as _torch  # noqa: F401

from tiga._graph import Graph

__all__ = ["Graph"]
