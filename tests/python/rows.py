"""An unsorted graph with a hub, and a comparison of a reducer with a loop over its rows."""

import torch

import tiga as tg
from kernels import kernel_of


def unsorted_dst(hub):
    """Rows 0 to 8 are short, row 9 is the hub, row 10 has one edge, and row 11 has none."""
    generator = torch.Generator().manual_seed(0)
    short = torch.randint(0, 9, (60,), generator=generator)
    dst = torch.cat([short, torch.full((hub,), 9), torch.tensor([10])])
    return dst[torch.randperm(len(dst), generator=generator)]


def reducing(reducer, dst, size, method="__call__", node=None):
    """A function that sends its arguments to the reducer, as one message an edge each."""
    graph = tg.Graph.from_coo([0] * len(dst), dst, num_src=1, num_dst=size)

    def edge(src, dst, edge, count):
        return tuple(edge[str(k)] for k in range(count)) if count > 1 else edge["0"]

    run = getattr(kernel_of(edge, node, reducer), method)
    return lambda *messages: run(
        graph,
        edge={str(k): torch.as_tensor(message) for k, message in enumerate(messages)},
        count=len(messages),
    )


def by_rows(row, dst, size, *messages):
    """`row` of the messages into each destination, in edge order."""
    return torch.stack([row(*(part[dst == node] for part in messages)) for node in range(size)])


def derivatives(result, inputs):
    """The result, then the first and second gradients of a fixed function of it."""

    def gradients(loss):
        return torch.autograd.grad(loss, inputs, create_graph=True, materialize_grads=True)

    def scramble(tensor):
        phases = torch.arange(tensor.numel(), dtype=tensor.dtype).view(tensor.shape)
        return (tensor.nan_to_num(0, 0, 0) + phases).sin().sum()

    first = gradients(scramble(result))
    return result, first, gradients(sum(map(scramble, first)))


def assert_same_derivatives(actual, expected, inputs):
    torch.testing.assert_close(
        derivatives(actual, inputs), derivatives(expected, inputs), rtol=1e-8, atol=1e-8
    )
