"""Neighbourhoods for `Graph.stencil`, in any number of dimensions."""

from tiga._graphs.neighbourhood import Neighbourhood, moore, von_neumann

__all__ = ["Neighbourhood", "moore", "von_neumann"]
