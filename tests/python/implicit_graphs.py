"""Implicit graphs, each with its edges as plain loops list them."""

import itertools
from dataclasses import replace

import numpy as np
import torch

import tiga as tg


def stencil_edges(dims, offsets, periodic):
    """`(src, dst, offset)` of each edge."""
    edges = []
    for dst, cell in enumerate(itertools.product(*map(range, dims))):
        for offset in offsets:
            moves = zip(cell, offset, dims, periodic, strict=True)
            there = [(at + step) % n if wraps else at + step for at, step, n, wraps in moves]
            if all(0 <= at < n for at, n in zip(there, dims, strict=True)):
                edges.append((int(np.ravel_multi_index(there, dims)), dst, offset))
    return edges


def block_edges(blocks):
    edges, first_src, first_dst = [], 0, 0
    for num_src, num_dst, causal in blocks:
        pairs = itertools.product(range(num_dst), range(num_src))
        edges += [(first_src + j, first_dst + i) for i, j in pairs if j <= i or not causal]
        first_src, first_dst = first_src + num_src, first_dst + num_dst
    return edges


def listed(graph, edges):
    """The graph of these edges, with a stencil's offsets in `edata`."""
    src, dst = ([edge[end] for edge in edges] for end in (0, 1))
    coo = tg.Graph.from_coo(src, dst, num_src=graph.num_src, num_dst=graph.num_dst)
    if graph._axes:
        offsets = torch.tensor([edge[2] for edge in edges], dtype=torch.int64)
        coo.edata["offset"] = offsets.reshape(len(edges), graph._axes)
    return coo


def stencil(dims, offsets, periodic):
    graph = tg.Graph.stencil(dims, offsets, periodic=periodic)
    return graph, listed(graph, stencil_edges(dims, offsets, periodic))


def packed(lengths, causal):
    graph = tg.Graph.cu_seqlens([0, *itertools.accumulate(lengths)], causal=causal)
    return graph, listed(graph, block_edges([(n, n, causal) for n in lengths]))


def dense(num_src, num_dst):
    graph = tg.Graph.dense(num_src, num_dst)
    return graph, listed(graph, block_edges([(num_src, num_dst, False)]))


def triangular(count):
    graph = tg.Graph.triangular(count)
    return graph, listed(graph, block_edges([(count, count, True)]))


def transposed(pair):
    graph, coo = (x.transpose() for x in pair)
    coo.edata = {name: -offset for name, offset in coo.edata.items()}
    return graph, coo


def tuned(pair, **options):
    """With `window=`, kernels list that many edges at a time; with `wide=`, in 64 bits."""
    graph, coo = pair
    return tg.Graph(replace(graph._topology.recipe, **options).on(graph._device)), coo
