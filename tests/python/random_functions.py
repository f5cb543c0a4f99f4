"""Seeded functions of calls, maths, views, writes, random numbers, branches and loops."""

import random

import torch
import torch.nn.functional as F

import tiga as tg
from kernels import kernel_of

NODES, EDGES, WIDTH = 7, 19, 4

KERNELS = [
    kernel_of(lambda src, dst, edge: edge.w * src.x),
    kernel_of(lambda src, dst, edge: (src.x - dst.y).tanh() * edge.w, reducer=tg.mean()),
    kernel_of(lambda src, dst, edge: src.x * dst.y + edge.w, reducer=tg.max()),
    kernel_of(lambda src, dst, edge: (edge.w * dst.y, src.x), reducer=tg.online_softmax()),
    kernel_of(lambda src, dst, edge: src.x.cos() + edge.w, reducer=tg.prod()),
]
TO_EDGES = kernel_of(lambda src, dst, edge: (src.x * dst.y).sum(1, True), reducer=tg.per_edge())

MATHS = [
    lambda a, b: a + b,
    lambda a, b: (a * b).tanh(),
    lambda a, b: F.silu(a) - 0.5 * b,
    lambda a, b: torch.where(a > b.roll(1, 1), a, b.sin()),
    lambda a, b: a * b.square().mean().cos(),
    lambda a, b: a - b.mean(0),
    lambda a, b: a * b[2],
    lambda a, b: torch.cat([a[:, :1], b[:, 1:]], 1),
    lambda a, b: a.softmax(1) * b.detach(),
    lambda a, b: a @ b[:WIDTH].tanh(),
    lambda a, b: a.cumsum(0).sin() + b.flip(0),
    lambda a, b: F.dropout(a, 0.5) + torch.rand(NODES, 1, dtype=a.dtype),
    lambda a, b: a.t().exp().t().clamp(max=3) + b[:, :1],
]
VIEWS = [
    lambda a: a.view(len(a), 2, 2).flatten(1),
    lambda a: a[:],
    lambda a: a.t().t(),
    lambda a: a.unsqueeze(1).squeeze(1),
]
WRITES = [
    lambda a, b: a.add_(b.cos()),
    lambda a, b: a.mul_(0.5),
    lambda a, b: a[:, 1:3].copy_(b[:, :2].sin()),
    lambda a, b: a.__setitem__(3, b[1] + 1),
    lambda a, b: a.__setitem__((slice(None), 0), 0.25),
]


def graphs_for(seed):
    generator = torch.Generator().manual_seed(seed)
    ends = torch.randint(NODES, (2, EDGES), generator=generator)
    graph = tg.Graph.from_edge_index(ends, NODES)
    return graph, graph.transpose()


def tensors_for(seed):
    """Three node fields, of which the last is a buffer to write to, and an edge field."""
    generator = torch.Generator().manual_seed(seed)
    shapes = [(NODES, WIDTH)] * 3 + [(EDGES, 1)]
    tensors = [torch.randn(shape, dtype=torch.float64, generator=generator) for shape in shapes]
    return [x.requires_grad_(i != 2) for i, x in enumerate(tensors)]


class Eager:
    """What the forms mean."""

    call = staticmethod(lambda kernel, graph, **fields: kernel.reference(graph, **fields))

    @staticmethod
    def cond(predicate, if_true, if_false, operands):
        return (if_true if predicate else if_false)(*operands).clone()

    @staticmethod
    def repeat(state, body, iterations):
        for _ in range(iterations):
            state = body(state).clone()
        return state


class Captured:
    call = staticmethod(lambda kernel, graph, **fields: kernel(graph, **fields))
    cond, repeat = staticmethod(tg.cond), staticmethod(tg.repeat)


def random_function(seed, forms, length=14):
    """A function of two graphs and `tensors_for`. The same seed makes the same choices."""

    def block(seed, graphs, nodes, edges, length, depth, buffer=None):
        choose = random.Random(seed)
        nodes, edges = list(nodes), list(edges)

        def inner(count):
            seed, outer = choose.random(), list(nodes)
            return lambda x: block(seed, graphs, [*outer, x], edges, count, depth + 1)[-1].tanh()

        for _ in range(length):
            a, b = choose.choice(nodes[-3:]), choose.choice(nodes)
            fields = {"src": {"x": a}, "dst": {"y": b}, "edge": {"w": choose.choice(edges)}}
            kinds = ["call"] * 3 + ["maths"] * 4 + ["edges", "view", "write", "write"]
            match choose.choice(kinds + ["cond", "repeat"] * (depth < 2)):
                case "call":
                    kernel = choose.choice(KERNELS)
                    nodes.append(forms.call(kernel, choose.choice(graphs), **fields))
                case "edges":
                    edges.append(forms.call(TO_EDGES, choose.choice(graphs), **fields).sin())
                case "maths":
                    nodes.append(choose.choice(MATHS)(a, b))
                case "view":
                    nodes.append(choose.choice(VIEWS)(b))
                case "write" if depth == 0 and choose.random() < 0.4:
                    nodes.append(b + buffer)
                    with torch.no_grad():
                        choose.choice(WRITES)(buffer, a)
                    nodes.append(a - buffer)
                case "write":
                    target = b.clone()
                    nodes += [choose.choice(VIEWS)(target)] * choose.randrange(2) + [target + 1]
                    choose.choice(WRITES)(target, a)
                    nodes.append(target)
                case "cond":
                    nodes.append(forms.cond(a.sum() > b.mean(), inner(2), inner(1), (a,)))
                case "repeat":
                    count = choose.choice([0, 1, 2, 3, 18 if depth == 0 else 2])
                    nodes.append(forms.repeat(a, inner(2), iterations=count))
        return nodes

    def function(graphs, x, y, buffer, w):
        nodes = block(seed, graphs, [x, y], [w], length, 0, buffer)
        return nodes[-1], nodes[-2] * nodes[len(nodes) // 2]

    return function
