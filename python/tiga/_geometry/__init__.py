"""Graphs whose nodes have positions: finding their edges, and what kernels read of them."""
