"""Small graphs, and kernels made from plain functions, for the front end's tests."""

import torch

import tiga as tg

# Five edges, in no order. Nothing reaches node 3.
SRC = torch.tensor([1, 0, 2, 1, 0])
DST = torch.tensor([1, 2, 0, 2, 0])
GRAPH = tg.Graph.from_coo(SRC, DST, num_src=4, num_dst=4)


def kernel_of(edge, node=None, reducer=None):
    """A kernel whose methods are these functions, which take no `self`."""
    members = {"edge": staticmethod(edge), "reducer": reducer or tg.sum()}
    if node is not None:
        members["node"] = staticmethod(node)
    return type("Kernel", (tg.MessagePassing,), members)()


def randn(*shape, seed=0):
    generator = torch.Generator().manual_seed(seed)
    return torch.randn(shape, dtype=torch.float64, generator=generator).requires_grad_()


def summed(messages):
    """The sum into each node of GRAPH, edge by edge."""
    zero = torch.zeros_like(messages[0])
    return torch.stack([sum(messages[node == DST], zero) for node in range(4)])


def assert_same_to_second_order(actual, expected, leaves):
    """Compares two results, and then two orders of their gradients to `leaves`."""
    found = []
    for result in (actual, expected):
        found.append([result])
        for order in (1, 2):
            latest = found[-1][-len(leaves) :] if order == 2 else [result]
            total = sum((x * randn(*x.shape, seed=order).detach()).sin().sum() for x in latest)
            found[-1] += torch.autograd.grad(
                total, leaves, create_graph=True, materialize_grads=True
            )
    torch.testing.assert_close(*found, rtol=1e-7, atol=1e-7)
